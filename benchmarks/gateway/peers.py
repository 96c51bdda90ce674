"""What a gateway adds to one call with a 1 MB image: ours, optillm's and LiteLLM's."""

import statistics
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import orjson

from benchmarks.gateway.photos import photos
from benchmarks.gateway.rig import CHAT, KEY, Process, Rig, at_once, chat_body, print_table

_CLIENTS = 8
_WARM_UP = 8
# LiteLLM would otherwise download these lists.
_LITELLM_LISTS = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)
OFFLINE = {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_LISTS} | {
    "LITELLM_TELEMETRY": "False",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_API_KEY": "none",
}


@dataclass
class _Side:
    name: str
    process: Process
    model: str
    rest_megabytes: float = field(init=False)

    def __post_init__(self) -> None:
        self.rest_megabytes = self.process.megabytes()


async def compare(rig: Rig, venv: Path | None, requests: int) -> None:
    backend = await rig.backend()
    sides = [
        _Side("no gateway", backend, "scripted"),
        _Side("sherlock-infer", await rig.gateway([backend]), "sherlock-direct"),
        *(await _start_peers(rig, venv, f"{backend.url}/v1") if venv else []),
    ]
    for kind in ("JPEG", "PNG"):
        images = photos(kind, 1_000_000, _WARM_UP + requests // 3 + requests)
        await _compare_on(rig, sides, kind, images[:-requests], images[-requests:])
    rows = [
        (each.name, f"{each.rest_megabytes:.0f}", f"{each.process.megabytes():.0f}")
        for each in sides[1:]
    ]
    print_table("Resident memory, MB", ("gateway", "at rest", "after the runs above"), rows)


async def _compare_on(
    rig: Rig, sides: list[_Side], kind: str, for_latency: list[str], for_throughput: list[str]
) -> None:
    # The sides take turns on each image, so that a slow moment of the machine hits them all.
    turns = [[await _call(rig, side, image) for side in sides] for image in for_latency]
    medians = [statistics.median(column) for column in zip(*turns[_WARM_UP:], strict=True)]
    added = [median - medians[0] for median in medians]
    rates, rows = [], []
    for side, median, extra in zip(sides, medians, added, strict=True):
        started, cpu = time.perf_counter(), side.process.cpu_seconds()
        await at_once(_CLIENTS, partial(_call, rig, side), for_throughput)
        rates.append(len(for_throughput) / (time.perf_counter() - started))
        cpu = (side.process.cpu_seconds() - cpu) / len(for_throughput)
        figures = (median * 1e3, extra * 1e3, rates[-1], cpu * 1e3)
        rows.append((side.name, *(f"{figure:.1f}" for figure in figures)))
    print_table(
        f"A different {len(for_latency[0]) * 0.75 / 1e6:.2f} MB {kind} in every request",
        ("", "median ms", "added ms", f"requests/s, {_CLIENTS} clients", "CPU ms a request"),
        rows,
    )
    if len(sides) > 2:
        print(
            f"\nAgainst the best of the others: {added[1] / min(added[2:]):.2f} of the added "
            f"latency, {rates[1] / max(rates[2:]):.2f} times the requests a second."
        )


async def _call(rig: Rig, side: _Side, image: str) -> float:
    body = chat_body(side.model, "tag=photo", image)
    started = time.perf_counter()
    _, reply = await rig.send(side.process.url + CHAT, body)
    seconds = time.perf_counter() - started
    if f'"tag=photo image={len(image)}"'.encode() not in reply:
        raise RuntimeError(f"{side.name} did not pass the image on whole: {reply[:300]!r}")
    return seconds


async def _start_peers(rig: Rig, venv: Path, backend: str) -> list[_Side]:
    address = ["--host", "127.0.0.1", "--port", "{port}"]
    variables = OFFLINE | {"OPENAI_BASE_URL": backend, "LITELLM_MASTER_KEY": KEY}
    (rig.home / ".optillm").mkdir()
    (rig.home / ".optillm/proxy_config.yaml").write_text("providers: []")
    optillm = [str(venv / "bin/optillm"), "--base-url", backend, *address]
    route = {"model": "openai/scripted", "api_base": backend, "api_key": "none"}
    config = {"model_list": [{"model_name": "scripted", "litellm_params": route}]}
    (rig.home / "litellm.yaml").write_bytes(orjson.dumps(config))
    litellm = [str(venv / "bin/litellm"), "--config", "litellm.yaml", *address]
    # By default optillm loads the CA certificates again for each request.
    tuned = [*optillm, "--no-ssl-verify", "--log", "error"]
    return [
        _Side(name, await rig.start(command, health, variables), model)
        for name, command, health, model in (
            ("optillm", optillm, "/health", "proxy-scripted"),
            ("optillm --no-ssl-verify --log error", tuned, "/health", "proxy-scripted"),
            ("LiteLLM", litellm, "/health/liveliness", "scripted"),
        )
    ]
