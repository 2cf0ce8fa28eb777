# A supervised process on this interpreter, confined by bubblewrap. See docs/sandboxes.md.
kind: local
base_image: null
build_network: null
