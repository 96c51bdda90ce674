# The gateway, a generator on GPU 0 and MM-Verify on GPU 1. See docs/deployment.md.
name: sherlock

services:
  gateway:
    extends: {file: services.yaml, service: gateway}
    environment:
      SHERLOCK_BACKEND: http://generator:8000/v1
      SHERLOCK_VERIFIER_BACKEND: http://verifier:8000/v1
      HF_TOKEN: ""  # It is in .env for the engines alone.
    depends_on:
      generator: {condition: service_healthy}
      verifier: {condition: service_healthy}

  generator:
    extends: {file: services.yaml, service: "generator-${GENERATOR_VLLM:-mllama}"}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["${GENERATOR_GPU:-0}"], capabilities: [gpu]}]

  verifier:
    extends: {file: services.yaml, service: verifier}
    # vLLM sizes its cache by measuring the GPU, so two that share one must start in turn.
    depends_on:
      generator: {condition: service_healthy}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["${VERIFIER_GPU:-1}"], capabilities: [gpu]}]

volumes:
  gateway-cache:
  model-cache:
  runs:
