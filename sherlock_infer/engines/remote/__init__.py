"""Models behind an HTTP server: vLLM, or anything else that speaks OpenAI's chat API."""

import asyncio
import logging
from collections.abc import Sequence

from sherlock_infer.engines import Engine
from sherlock_infer.engines.remote.discovery import shown
from sherlock_infer.engines.remote.engine import RemoteEngine
from sherlock_infer.engines.remote.patience import Patient
from sherlock_infer.engines.replicas import Replicas
from sherlock_infer.errors import EngineUnavailable, SetupError

__all__ = ["open_remote"]


async def open_remote(
    urls: Sequence[str],
    model_name: str | None = None,
    api_key: str | None = None,
    *,
    trust_batching: bool = False,
    patient: bool = False,
) -> Engine:
    """Reach one server, or replicas of one model. A replica that is down now can join later."""
    engines = [
        RemoteEngine(url, model_name, api_key, trust_batching) for url in dict.fromkeys(urls)
    ]
    try:
        outcomes = await asyncio.gather(
            *(each.discover() for each in engines), return_exceptions=True
        )
        failures = {
            each: error
            for each, error in zip(engines, outcomes, strict=True)
            if isinstance(error, BaseException)
        }
        live = [each for each in engines if each not in failures]
        for error in failures.values():
            if not isinstance(error, EngineUnavailable):
                raise error
        down = [
            f"Backend {shown(each.url)} is not ready. {error}" for each, error in failures.items()
        ]
        if not live:
            raise SetupError(" ".join(down))
        if len({each.info.model for each in live}) > 1:
            served = ", ".join(f"{shown(each.url)} serves {each.info.model}" for each in live)
            raise SetupError(f"Replicas must serve one model, but {served}.")
    except BaseException:
        await asyncio.gather(*(each.aclose() for each in engines))
        raise
    for engine, warning in zip(failures, down, strict=True):
        logging.getLogger(__name__).warning("%s It will join when it is.", warning)
        engine.model_name = live[0].info.model
    whole: Engine = Replicas(live, absent=list(failures)) if len(engines) > 1 else engines[0]
    return Patient(whole) if patient else whole
