#!/usr/bin/env bash
# Trains a vision model to correct itself. docs/training.md is the manual.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

if (($# == 0)); then
  echo "usage: training/run_all.sh PRESET OUT [--set NAME=VALUE]... [--until STAGE] [--rebuild]"
  for preset in "$root"/training/presets/*.toml; do
    printf '\n%-10s %s\n' "$(basename "$preset" .toml)" "$(sed -n 's/^summary = "\(.*\)"/\1/p' "$preset")"
    printf '%-10s needs %s\n' "" "$(sed -n 's/^needs = "\(.*\)"/\1/p' "$preset")"
  done
  exit
fi

# SHERLOCK_PYTHON names an environment that is ready, as in the training image.
python=${SHERLOCK_PYTHON:-$root/.venv/bin/python}
if [[ -z ${SHERLOCK_PYTHON:-} ]]; then
  installed=$root/.venv/training-installed
  if [[ ! $installed -nt $root/pyproject.toml || ! $installed -nt $root/constraints.txt ]]; then
    [[ -x $root/.venv/bin/pip ]] || "${PYTHON:-python3}" -m venv "$root/.venv"
    "$python" -m pip install --constraint "$root/constraints.txt" --editable "${root}[training]"
    touch "$installed"
  fi
fi

PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "$python" -P -m training "$@"
