# Four images, built from the repository's root: docker build -f docker/Dockerfile --target NAME .
FROM python:3.11.14-slim-bookworm AS python


FROM python AS builder
ENV UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
RUN python -m venv /opt/uv \
    && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0 \
    && python -m venv --without-pip /opt/venv
WORKDIR /source
COPY . .


FROM builder AS gateway-packages
ARG EXTRAS=otel
RUN /opt/uv/bin/uv pip install --python /opt/venv --constraints constraints.txt \
    --excludes docker/gateway-excludes.txt ".[${EXTRAS}]"


FROM builder AS cpu-packages
ARG EXTRAS=otel
RUN /opt/uv/bin/uv pip install --python /opt/venv --constraints constraints.txt \
    --torch-backend cpu ".[${EXTRAS}]"


FROM python AS server
# A new volume takes its owner from this folder, which is the only one that the server writes to.
RUN useradd --uid 10001 --home-dir /cache --no-create-home sherlock \
    && install --directory --owner sherlock /cache
ENV PATH=/opt/venv/bin:$PATH SHERLOCK_HOST=0.0.0.0 SHERLOCK_CACHE_DIR=/cache
USER 10001
EXPOSE 8000
ENTRYPOINT ["sherlock-infer"]
CMD ["serve"]


FROM server AS cpu
COPY --from=cpu-packages /opt/venv /opt/venv


FROM python AS training
# Triton compiles its GPU kernels at run time. The base image's release fixes the compiler's.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /sherlock
COPY . .
RUN python -m venv .venv \
    && .venv/bin/pip install --no-cache-dir --constraint constraints.txt --editable ".[training]"
ENV SHERLOCK_PYTHON=/sherlock/.venv/bin/python
ENTRYPOINT ["training/run_all.sh"]


FROM vllm/vllm-openai:v0.10.2 AS mllama
COPY docker/vllm-plugin /plugin
RUN python3 -m pip install --no-cache-dir --no-deps /plugin


FROM server AS gateway
COPY --from=gateway-packages /opt/venv /opt/venv
