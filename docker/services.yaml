# Templates that the compose files extend. docs/deployment.md lists the variables.
services:
  gateway:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: gateway
      args:
        EXTRAS: ${GATEWAY_EXTRAS:-otel}
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: ${GATEWAY_MEMORY:-6g}
    stop_grace_period: 40s  # Longer than --drain-seconds.
    ports: ["${GATEWAY_PORT:-8000}:8000"]
    env_file: [{path: .env, required: false}]
    environment:
      SHERLOCK_API_KEY: ${SHERLOCK_API_KEY:?set it, in docker/.env, to the key that clients will send}
    volumes: ["gateway-cache:/cache", "${RUNS:-runs}:/runs:ro"]
    logging: &bounded-logs
      driver: local
    healthcheck: &health
      test:
        - CMD
        - python3
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8000/health")
      interval: 10s
      timeout: 15s
      retries: 5
      start_period: 3h  # The first start downloads the weights.

  # No port is published: vLLM's key leaves endpoints open, and 0.10.2 has known remote holes.
  vllm:
    restart: unless-stopped
    init: true
    security_opt: ["no-new-privileges:true"]
    shm_size: 8g
    environment:
      HF_TOKEN:
      VLLM_NO_USAGE_STATS: "1"
    volumes: ["model-cache:/root/.cache", "${RUNS:-runs}:/runs:ro"]
    logging: *bounded-logs
    healthcheck: *health

  # The last vLLM to run Mllama, the released weights' architecture. It cannot cache or speculate.
  # The image adds our plugin, without which images cross between requests. --middleware stops the
  # server if the plugin has not loaded, and otherwise tells the gateway that it has.
  generator-mllama:
    extends: vllm
    build: {context: .., dockerfile: docker/Dockerfile, target: mllama}
    entrypoint: [python3, -m, vllm.entrypoints.openai.api_server]
    command: >-
      --model ${GENERATOR_MODEL:-Tuwhy/Llama-3.2V-11B-Sherlock-iter2}
      --dtype bfloat16
      --max-model-len 8192
      --max-num-seqs 16
      --enforce-eager
      --limit-mm-per-prompt '{"image": 1}'
      --middleware sherlock_mllama.announce.Repaired
      ${GENERATOR_ARGS:-}

  # The flags are those of sherlock_infer/engines/launch/command.py, which explains them.
  generator-current:
    extends: vllm
    image: &current vllm/vllm-openai:v0.36.0
    entrypoint: [vllm, serve]
    command: >-
      ${GENERATOR_MODEL:-Qwen/Qwen3-VL-8B-Instruct}
      --speculative-config '{"method": "ngram", "num_speculative_tokens": 16,
      "prompt_lookup_min": 3, "prompt_lookup_max": 16,
      "num_speculative_tokens_per_batch_size": [[1, 4, 16], [5, 16, 8], [17, 32, 3], [33, 256, 0]]}'
      --structured-outputs-config '{"backend": "guidance", "disable_any_whitespace": true}'
      --encoder-cache-size 32768
      --max-model-len auto
      --limit-mm-per-prompt '{"video": 0}'
      ${GENERATOR_ARGS:-}

  verifier:
    extends: vllm
    image: *current
    entrypoint: [vllm, serve]
    command: >-
      ${VERIFIER_MODEL:-lhpku20010120/MM-Verify}
      --encoder-cache-size 32768
      --max-model-len auto
      --limit-mm-per-prompt '{"video": 0}'
      ${VERIFIER_ARGS:-}
