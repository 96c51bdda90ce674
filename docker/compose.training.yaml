# The training recipe on all of the host's GPUs.
#   docker compose -f compose.training.yaml run --rm training PRESET /runs/NAME
name: sherlock

services:
  training:
    build: {context: .., dockerfile: docker/Dockerfile, target: training}
    init: true
    shm_size: 32g
    environment:
      HF_TOKEN:
    volumes: ["model-cache:/root/.cache", "${RUNS:-runs}:/runs"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

volumes:
  model-cache:
  runs:
