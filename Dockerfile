# The image that candidates run in. The build context holds only a task's requirements.txt.
ARG BASE_IMAGE=python:3.13-slim
FROM ${BASE_IMAGE}

# The official images ship no bytecode, and a job cannot write any, so each would compile again.
RUN python -m compileall -q -x 'site-packages|/tests?/|lib2to3' \
    "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

COPY requirements.txt /requirements.txt
RUN python -m pip install --no-cache-dir --disable-pip-version-check -r /requirements.txt

USER 65534:65534
