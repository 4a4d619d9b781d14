# From the repository's root: docker build --file deploy/Dockerfile --tag fairtrial .
# BASE is any image with Python 3.14, and pip.
ARG BASE=python:3.14-slim

FROM $BASE AS base
# The root file system is read-only when it runs, and Python's images ship no bytecode.
# The folders are for Compose: a new volume takes its owner from the folder that it covers.
RUN python3 -m compileall -qq -j 0 -x '/(test|site-packages|idlelib)/' \
      "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && useradd --uid 10001 --user-group --no-log-init --home-dir /tmp fairtrial \
 && install -d -o fairtrial -g fairtrial -m 700 /var/lib/fairtrial /var/lib/fairtrial/sockets \
      /backups /etc/fairtrial/keys $(printf '/etc/fairtrial/copies/%s ' \
      public api web endpoint secrets runner app-host gateway verifier)
# To build with no package index, put the wheels into deploy/wheels.
COPY requirements/image.txt requirements/build.txt deploy/wheels/*.whl /build/

FROM base AS wheel
ARG PIP_OPTIONS
RUN python3 -m pip install $PIP_OPTIONS --quiet --no-deps --require-hashes --no-compile \
      --find-links /build --requirement /build/build.txt --target /build/tools
WORKDIR /source
COPY . .
RUN PYTHONPATH=/build/tools python3 -m hatchling build --target wheel

FROM base
ARG PIP_OPTIONS
# Kubernetes' generated classes are a third of all the code, and are never imported.
RUN python3 -m venv --without-pip /opt/fairtrial \
 && python3 -m pip --python /opt/fairtrial/bin/python install $PIP_OPTIONS --quiet --no-deps \
      --require-hashes --no-compile --no-cache-dir --only-binary :all: \
      --find-links /build --requirement /build/image.txt \
 && python3 -m compileall -qq -j 0 -x '/kubernetes/(aio/)?client/(api|models)/[^_]' /opt/fairtrial
ENV PATH=/opt/fairtrial/bin:/usr/local/bin:/usr/bin:/bin
COPY --from=wheel /source/dist /build/dist
RUN pip install --quiet --no-index --no-deps --no-cache-dir /build/dist/*.whl
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["fairtrial"]
