#!/usr/bin/env bash
# Installs other people's gateways and clients into a venv of their own: benchmarks/peers.sh DIR
# `python -m benchmarks gateway --peers DIR` and tests/server/test_clients.py use it.
set -euo pipefail
venv=${1:?usage: benchmarks/peers.sh DIR}
"${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/pip" install "litellm[proxy]==1.108.22" langchain-openai==1.8.11 guidellm==0.8.1 \
  instructor==1.18.0 torch==2.13.0 pillow azure-identity cerebras_cloud_sdk flask math-verify networkx z3-solver
# Its other requirements take gigabytes, and its pass-through uses none of them.
"$venv/bin/pip" install --no-deps optillm==0.4.0
