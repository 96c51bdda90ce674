"""What each kind of server may be sent. They ignore unknown fields, so a 200 proves nothing."""

import hashlib
import re
from collections.abc import Set
from enum import Enum
from typing import Any

from sherlock_infer.core.question import Prompt, Turn
from sherlock_infer.engines import Sampling
from sherlock_infer.errors import InputError
from sherlock_infer.media.picture import Picture

_FIRST_CURRENT_VLLM = (0, 32)


class Dialect(Enum):
    VLLM = "vLLM"
    OLD_VLLM = "old vLLM"
    """0.10.2, the last to run Mllama. It has known holes, so it never gets a sender's bytes."""
    PLAIN = "plain"


def version_number(version: str | None) -> tuple[int, int] | None:
    number = re.match(r"(\d+)\.(\d+)", version or "")
    return (int(number[1]), int(number[2])) if number else None


def dialect_of(version: str | None, owner: str | None) -> Dialect:
    """From `/version`, and the model's `owned_by`, which gives away a vLLM behind a router."""
    if number := version_number(version):
        return Dialect.VLLM if number >= _FIRST_CURRENT_VLLM else Dialect.OLD_VLLM
    return Dialect.OLD_VLLM if owner == "vllm" else Dialect.PLAIN


def chat_request(
    dialect: Dialect, prompt: Prompt, sampling: Sampling, caller: str, uploaded: Set[Picture]
) -> dict[str, Any]:
    """The body, but for `model`. It may encode images, so keep it off the event loop."""
    messages = [_message(dialect, turn, caller, uploaded) for turn in prompt.turns]
    body: dict[str, Any] = {
        "messages": messages,
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": sampling.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
    }
    if sampling.seed is not None:
        body["seed"] = sampling.seed
    if sampling.stop:
        body["stop"] = sampling.stop
    # Old vLLM scores after temperature and top-p, which makes a sampled answer look too sure.
    if sampling.logprobs and not (dialect is Dialect.OLD_VLLM and sampling.temperature):
        body["logprobs"] = True
    if dialect is not Dialect.PLAIN:
        # vLLM fills in what is omitted from the model's own config: Qwen's has a top_k of 1.
        body |= {"top_k": -1, "min_p": 0, "repetition_penalty": 1}
        body["include_stop_str_in_output"] = True
    if prompt.prefill:
        _require(dialect is not Dialect.PLAIN, "continue a reply that is already begun")
        messages.append({"role": "assistant", "content": prompt.prefill})
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    if sampling.json_schema is not None and dialect is not Dialect.OLD_VLLM:
        schema = {"name": "answer", "schema": sampling.json_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if dialect is Dialect.VLLM:
        body["cache_salt"] = _for_caller(caller, "prefix")
    return body


def _message(dialect: Dialect, turn: Turn, caller: str, uploaded: Set[Picture]) -> dict[str, Any]:
    if not turn.images:
        return {"role": turn.role, "content": turn.text}
    parts = [_image_part(dialect, picture, caller, uploaded) for picture in turn.images]
    if turn.text:
        parts.append({"type": "text", "text": turn.text})
    return {"role": turn.role, "content": parts}


def _image_part(
    dialect: Dialect, picture: Picture, caller: str, uploaded: Set[Picture]
) -> dict[str, Any]:
    if dialect is Dialect.VLLM:
        source = None if picture in uploaded else {"url": picture.url}
        uuid = _for_caller(caller, picture.digest)
        return {"type": "image_url", "image_url": source, "uuid": uuid}
    url = picture.reencoded_url if dialect is Dialect.OLD_VLLM else picture.url
    return {"type": "image_url", "image_url": {"url": url}}


def _for_caller(caller: str, name: str) -> str:
    """vLLM trusts cache keys, so each caller has its own."""
    return hashlib.sha256(f"{name}:{caller}".encode()).hexdigest()


def _require(supported: bool, ability: str) -> None:
    if not supported:
        raise InputError(f"This backend cannot {ability}.", code="unsupported_parameter")
