# No GPU: one container that runs the model itself.
#   docker compose -f compose.cpu.yaml up -d
name: sherlock-cpu

services:
  gateway:
    extends: {file: services.yaml, service: gateway}
    build:
      target: cpu
    mem_limit: ${GATEWAY_MEMORY:-10g}
    tmpfs: [/tmp]

volumes:
  gateway-cache:
  runs:
    name: sherlock_runs
