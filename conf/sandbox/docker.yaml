# A container for each job. See docs/sandboxes.md.
kind: docker
# Any image with `python` and pip, such as this one from your mirror.
base_image: python:3.13-slim
# The network that pip uses while the image is built. Null is the engine's default; try `host`.
build_network: null
