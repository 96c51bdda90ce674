"""Stands in for the `vllm` command. The model's name says how it behaves."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.fake_backend import FakeBackend

FAILURES = {
    "retired": "  Value error, Model architecture Old was supported in vLLM until v0.10.2, and",
    "unknown": "ValueError: Model architectures ['New'] are not supported for now.",
    "huge": "torch.OutOfMemoryError: CUDA out of memory.\nRuntimeError: Engine core failed.",
}


async def serve(model, port):
    async with FakeBackend(model=model, port=port, api_key=os.environ["VLLM_API_KEY"]):
        await asyncio.Event().wait()


if __name__ == "__main__":
    model = sys.argv[2]
    worker = subprocess.Popen(["sleep", "300"])
    start = {"argv": sys.argv[1:], "pids": [os.getpid(), worker.pid]}
    with Path(os.environ["FAKE_VLLM_LOG"]).open("a") as log:
        print(json.dumps(start | {"gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}), file=log)
    if failure := FAILURES.get(Path(model).name):
        sys.exit(failure)
    asyncio.run(serve(model, int(sys.argv[sys.argv.index("--port") + 1])))
