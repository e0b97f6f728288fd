# One image for the operator, its instances and the simulator.
ARG BASE_IMAGE=python:3.15-slim

FROM ${BASE_IMAGE} AS dependencies
COPY constraints.txt /
RUN python -m venv --without-pip /opt/benchtask \
 && pip --python /opt/benchtask/bin/python install --no-cache-dir --no-deps -r /constraints.txt

FROM ${BASE_IMAGE} AS package
RUN pip install --no-cache-dir hatchling
WORKDIR /src
COPY . .
# The interpreter's path goes into the scripts, so it must be the one that the image has.
RUN pip wheel --no-deps --no-build-isolation --wheel-dir /wheels . \
 && python -m venv --without-pip /opt/benchtask \
 && pip --python /opt/benchtask/bin/python install --no-deps --no-index /wheels/*.whl

FROM ${BASE_IMAGE}
# The root is read-only, so what is not compiled here would be compiled at every start of a pod.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git \
 && rm -rf /var/lib/apt/lists/* \
 && python -m compileall -q -x 'site-packages|/tests?/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')"
COPY --from=dependencies /opt/benchtask /opt/benchtask
COPY --from=package /opt/benchtask /opt/benchtask
ENV PATH=/opt/benchtask/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 65532:65532
WORKDIR /tmp
CMD ["benchtask", "--help"]
