# For a host with eight GPUs: six more generators, on GPUs 2 to 7.
#   docker compose -f compose.yaml -f compose.replicas.yaml up -d
x-replica: &replica
  extends: {file: services.yaml, service: "generator-${GENERATOR_VLLM:-mllama}"}
  depends_on:
    generator: {condition: service_healthy}  # It downloads the weights for all.

x-gpu: &gpu {driver: nvidia, capabilities: [gpu]}

services:
  gateway:
    environment:
      SHERLOCK_BACKEND: "http://generator:8000/v1,\
        http://generator-2:8000/v1,http://generator-3:8000/v1,http://generator-4:8000/v1,\
        http://generator-5:8000/v1,http://generator-6:8000/v1,http://generator-7:8000/v1"

  generator-2:
    <<: *replica
    deploy: {resources: {reservations: {devices: [{<<: *gpu, device_ids: ["2"]}]}}}

  generator-3:
    <<: *replica
    deploy: {resources: {reservations: {devices: [{<<: *gpu, device_ids: ["3"]}]}}}

  generator-4:
    <<: *replica
    deploy: {resources: {reservations: {devices: [{<<: *gpu, device_ids: ["4"]}]}}}

  generator-5:
    <<: *replica
    deploy: {resources: {reservations: {devices: [{<<: *gpu, device_ids: ["5"]}]}}}

  generator-6:
    <<: *replica
    deploy: {resources: {reservations: {devices: [{<<: *gpu, device_ids: ["6"]}]}}}

  generator-7:
    <<: *replica
    deploy: {resources: {reservations: {devices: [{<<: *gpu, device_ids: ["7"]}]}}}
