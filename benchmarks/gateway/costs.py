"""The gateway's own cost: for a round, for a streamed chunk, and as inputs grow."""

import statistics
import time
from functools import partial
from typing import Any

import orjson

from benchmarks.gateway.photos import phone_photo, photos
from benchmarks.gateway.rig import CHAT, Process, Rig, at_once, chat_body, print_table

_ROUNDS = 3


async def per_round(rig: Rig, requests: int) -> None:
    images, rows = photos("JPEG", 200_000, 2 * requests), []
    for dialect in ("0.36.0", "plain", "0.10.2"):
        gateway = await rig.gateway([await rig.backend(dialect)])
        medians = []
        for rounds, share in ((0, images[:requests]), (_ROUNDS, images[requests:])):
            options = {"rounds": rounds, "early_stop": "off", "select": "last"}
            bodies = [
                chat_body("sherlock-correct", "words=100", each, sherlock=options) for each in share
            ]
            times = await at_once(1, partial(rig.seconds, gateway.url + CHAT), bodies)
            medians.append(statistics.median(times) * 1e3)
        first, whole = medians
        figures = (first, (whole - first) / _ROUNDS, whole / (_ROUNDS + 1))
        rows.append((dialect, *(f"{figure:.1f}" for figure in figures)))
    print_table(
        "Milliseconds a round: 200 KB JPEG, 100 tokens, the scripted backend's time included",
        ("backend", "first round", "each correction", f"mean of {_ROUNDS + 1}"),
        rows,
    )


async def chunks(rig: Rig, gateway: Process, words: int) -> None:
    rows = []
    for label, streams, asked in (
        ("250 streams, a token each 10 ms", 250, f"words={words} delay=0.01"),
        ("8 streams, unpaced", 8, f"words={min(4 * words, 2000)}"),
    ):
        bodies = [chat_body("sherlock-direct", asked, stream=True)] * 250
        started, cpu = time.perf_counter(), gateway.cpu_seconds()
        replies = await at_once(streams, partial(rig.send, gateway.url + CHAT), bodies)
        seconds, cpu = time.perf_counter() - started, gateway.cpu_seconds() - cpu
        count = sum(reply.count(b'{"content":" w"}') for _, reply in replies)
        rows.append((label, f"{count:,}", f"{count / seconds:,.0f}", f"{cpu / seconds:.0%}"))
    print_table("Streamed chunks", ("load", "chunks", "a second", "of the gateway's core"), rows)


async def growth(rig: Rig, gateway: Process, repeats: int) -> None:
    async def median(path: str, body: dict[str, Any] | None) -> float:
        data = orjson.dumps(body) if body else None
        times = await at_once(1, partial(rig.seconds, gateway.url + path), [data] * repeats)
        return statistics.median(times) * 1e3

    rows = []
    for (path, what, small), (_, _, large) in zip(_inputs(1), _inputs(10), strict=True):
        first, second = await median(path, small), await median(path, large)
        rows.append((f"`{path}`", what, f"{first:.1f}", f"{second:.1f}"))
    for path in ("/v1/models", "/health", "/metrics", "/openapi.json", "/"):
        rows.append((f"`{path}`", "none", f"{await median(path, None):.1f}", ""))
    print_table("Milliseconds as the input grows", ("endpoint", "input", "1x", "10x"), rows)


def _inputs(scale: int) -> list[tuple[str, str, dict[str, Any]]]:
    direct, responses = "/v1/sherlock/direct", "/v1/responses"
    turns = [{"role": role, "content": "Some words. " * 8} for role in ("assistant", "user")]
    photo = phone_photo(round(8000 * (scale / 10) ** 0.5))
    long_reply = f"words={200 * scale}"
    return [
        (direct, "100 KB JPEG", {"image": photos("JPEG", 100_000 * scale, 1)[0]}),
        (direct, "100 KB PNG", {"image": photos("PNG", 100_000 * scale, 1)[0]}),
        (direct, "4.8-megapixel JPEG, shrunk", {"image": photo}),
        (direct, "30 KB question", {"question": "Some <b> words. " * 1875 * scale}),
        (direct, "200-token stream", {"question": long_reply, "stream": True}),
        ("/v1/sherlock/vote", "3 samples", {"question": "words=20", "samples": 3 * scale}),
        ("/v1/sherlock/correct", "200-token drafts", {"question": long_reply}),
        (CHAT, "50 messages", {"messages": turns * 25 * scale}),
        (CHAT, "`n` of 3", {"messages": turns, "n": 3 * scale}),
        (responses, "50 messages", {"input": turns * 25 * scale}),
        (responses, "200-token stream", {"input": long_reply, "stream": True}),
    ]
