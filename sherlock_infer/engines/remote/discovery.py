"""Asks a server what it is, and says what is wrong with one that cannot be used."""

from typing import Any

import aiohttp

from sherlock_infer.engines import EngineInfo
from sherlock_infer.engines.remote.dialects import Dialect, dialect_of
from sherlock_infer.errors import EngineUnavailable, SetupError

QUICKLY = aiohttp.ClientTimeout(total=10)


async def discover(
    http: aiohttp.ClientSession, url: str, model_name: str | None
) -> tuple[EngineInfo, Dialect]:
    """Raises `EngineUnavailable` if waiting may help, and `SetupError` if it will not."""
    status, listing = await _get(http, f"{url}/models")
    if status in (401, 403):
        raise SetupError(
            f"Backend {url} refused the key ({status}): "
            "give --backend-api-key, or --verifier-api-key for a verifier."
        )
    if status == 429 or status >= 500:
        raise EngineUnavailable(f"Its model list answered {status}.")
    try:
        models = {str(model["id"]): model for model in listing["data"]}
    except (KeyError, TypeError):
        raise SetupError(
            f"Backend {url} is not an OpenAI-compatible base URL, which usually ends in /v1: "
            f"{url}/models answered {status} with no list of models."
        ) from None
    name = model_name or (next(iter(models)) if len(models) == 1 else "")
    if name not in models:
        problem = f"does not serve {name}" if name else f"serves {len(models)} models"
        raise SetupError(
            f"Backend {url} {problem}. With --model (or --verifier-model), "
            f"name one of: {', '.join(list(models)[:20]) or '(none)'}."
        )
    _, about = await _get(http, f"{root_of(url)}/version")
    version = str(about.get("version", "")) if isinstance(about, dict) else None
    dialect = dialect_of(version, models[name].get("owned_by"))
    source = str(models[name].get("root") or "")
    return EngineInfo(name, "" if source == name else source, dialect is Dialect.VLLM), dialect


def root_of(url: str) -> str:
    return url.removesuffix("/v1")


def unreachable(error: Exception) -> EngineUnavailable:
    return EngineUnavailable(f"The backend cannot be reached: {str(error) or 'timed out'}.")


async def _get(http: aiohttp.ClientSession, url: str) -> tuple[int, Any]:
    try:
        async with http.get(url, timeout=QUICKLY, allow_redirects=False) as response:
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
