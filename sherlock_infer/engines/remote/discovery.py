"""Asks a server what it is, and says what is wrong with one that cannot be used."""

import re
from dataclasses import dataclass, replace
from typing import Any

import aiohttp

from sherlock_infer.answers.thinking import OPENING_TAGS
from sherlock_infer.engines import EngineInfo
from sherlock_infer.engines.remote.dialects import Dialect, dialect_of, version_number
from sherlock_infer.errors import EngineUnavailable, SetupError

QUICKLY = aiohttp.ClientTimeout(total=10)
_LAST_VLLM_WITH_MLLAMA = (0, 10)
_MLLAMA_NAME = re.compile(r"mllama|llama.*(vision|sherlock)|llama-3\.2v", re.IGNORECASE)


@dataclass(frozen=True)
class Server:
    info: EngineInfo
    dialect: Dialect
    may_be_mllama: bool
    mixes_images: bool
    """It may let a request see the image of another in its batch."""


async def discover(http: aiohttp.ClientSession, url: str, model_name: str | None) -> Server:
    """Raises `EngineUnavailable` if waiting may help, and `SetupError` if it will not."""
    status, listing = await _fetch(http, f"{url}/models")
    if status in (401, 403):
        raise SetupError(
            f"Backend {shown(url)} refused the key ({status}): "
            "give --backend-api-key, or --verifier-api-key for a verifier."
        )
    if status == 429 or status >= 500:
        raise EngineUnavailable(f"Its model list answered {status}.")
    try:
        models = {str(model["id"]): model for model in listing["data"]}
    except (KeyError, TypeError):
        raise SetupError(
            f"Backend {shown(url)} is not an OpenAI-compatible base URL, which usually ends in "
            f"/v1: its /models answered {status} with no list of models."
        ) from None
    name = model_name or (next(iter(models)) if len(models) == 1 else "")
    if name not in models:
        problem = f"does not serve {name}" if name else f"serves {len(models)} models"
        raise SetupError(
            f"Backend {shown(url)} {problem}. With --model (or --verifier-model), "
            f"name one of: {', '.join(list(models)[:20]) or '(none)'}."
        )
    _, about = await _fetch(http, f"{root_of(url)}/version")
    version = str(about.get("version", "")) if isinstance(about, dict) else None
    dialect = dialect_of(version, models[name].get("owned_by"))
    source = str(models[name].get("root") or "")
    info = EngineInfo(name, "" if source == name else source, dialect is Dialect.VLLM)
    if dialect is not Dialect.PLAIN:
        info = replace(info, opens_thinking=await _opens_thinking(http, url, name))
    if (version_number(version) or (0, 0)) > _LAST_VLLM_WITH_MLLAMA:
        mllama = False
    elif dialect is Dialect.PLAIN:  # Perhaps a proxy with an old vLLM behind it.
        mllama = _MLLAMA_NAME.search(f"{name} {source}") is not None
    else:
        mllama = not await _lacks_image_token(http, url, name)
    return Server(info, dialect, mllama, mllama and not models[name].get("mllama_repaired"))


def shown(url: str) -> str:
    """Without a name and password, for messages."""
    return re.sub(r"(?<=//)[^/]*@", "", url)


def root_of(url: str) -> str:
    return url.removesuffix("/v1")


def unreachable(error: Exception) -> EngineUnavailable:
    return EngineUnavailable(f"The backend cannot be reached: {str(error) or 'timed out'}.")


async def _lacks_image_token(http: aiohttp.ClientSession, url: str, name: str) -> bool:
    """vLLM does not say what architecture it runs, but its tokenizer can rule Mllama out."""
    request = {"model": name, "prompt": "<|image|>", "add_special_tokens": False}
    _, reply = await _fetch(http, f"{root_of(url)}/tokenize", request)
    tokens = reply.get("tokens") if isinstance(reply, dict) else None
    return isinstance(tokens, list) and len(tokens) > 2


async def _opens_thinking(http: aiohttp.ClientSession, url: str, name: str) -> bool:
    """Whether the chat template ends in an opening tag, so that replies only close it."""
    request = {
        "model": name,
        "messages": [{"role": "user", "content": "?"}],
        "return_token_strs": True,
    }
    _, reply = await _fetch(http, f"{root_of(url)}/tokenize", request)
    pieces = reply.get("token_strs") if isinstance(reply, dict) else None
    return "".join(map(str, pieces or ())).rstrip(" \n\u010a\u2581").endswith(OPENING_TAGS)


async def _fetch(http: aiohttp.ClientSession, url: str, body: Any = None) -> tuple[int, Any]:
    request = http.post if body else http.get
    try:
        async with request(url, json=body, timeout=QUICKLY, allow_redirects=False) as response:
            try:
                return response.status, await response.json(content_type=None)
            except ValueError:
                return response.status, None
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError, ValueError) as error:
        raise SetupError(
            f"Backend {error} is not usable: a base URL looks like http://127.0.0.1:8001/v1."
        ) from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise unreachable(error) from error
