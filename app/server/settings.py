"""The options of `serve` that are not about the model."""

from ipaddress import ip_address
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator


class ServerSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    host: str = Field("127.0.0.1", description="Any but a loopback address needs --api-key.")
    port: int = Field(8000, ge=0, le=65535, description="0 takes a free one.")
    api_key: list[str] = Field(
        [], description="Key that clients must send. Repeat it for more.", repr=False
    )
    no_auth: bool = Field(False, description="Serve a network address without a key.")
    cors_origin: list[str] = Field([], description="A web origin whose pages may call the API.")
    max_concurrency: int = Field(256, ge=1, description="Requests that are worked on at once.")
    max_queue: int = Field(256, ge=0, description="Requests that may wait. More get a 429.")
    max_memory_mb: int = Field(
        2048, ge=1, description="For the bodies and images of all open requests. More get a 429."
    )
    max_text_chars: int = Field(1_000_000, ge=1, description="Text in one request.")
    deadline: float = Field(600, gt=0, description="Seconds for a request, waiting included.")
    drain_seconds: float = Field(25, ge=0, description="For open requests to end after SIGTERM.")
    heartbeat_seconds: float = Field(5, gt=0, description="Longest silence in a stream.")
    record: Path | None = Field(
        None, description="A folder in which to keep questions, files and traces, to train on."
    )
    record_mb: float = Field(2000, gt=0, description="Recording stops at this size.")
    log_level: Literal["info", "warning", "error"] = Field(
        "info", description="`info` logs one line a request."
    )
    otlp_endpoint: str | None = Field(
        None, description="Base URL of an OTLP/HTTP collector for spans. Needs the `otel` extra."
    )

    @field_validator("api_key")
    @classmethod
    def _fit_a_header(cls, keys: list[str]) -> list[str]:
        keys = [key.strip() for key in keys]
        if not all(key and key.isascii() and key.isprintable() for key in keys):
            raise ValueError("a key must be printable ASCII, and not blank.")
        return keys

    @model_validator(mode="after")
    def _is_not_open_by_accident(self) -> Self:
        if not (self.api_key or self.no_auth or is_loopback(self.host)):
            raise ValueError(
                f"--host {self.host} can be reached from other machines: "
                "set --api-key, or --no-auth to serve without one."
            )
        return self


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
