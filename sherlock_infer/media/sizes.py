"""One limit in bytes, for request bodies, files and downloads."""

from sherlock_infer.core.limits import Limits
from sherlock_infer.errors import InputError


def max_bytes(limits: Limits) -> int:
    return int(limits.max_body_mb * 2**20)


def check_bytes(limits: Limits, size: int, what: str) -> None:
    if size > max_bytes(limits):
        raise InputError(
            f"{what} is over the limit of {limits.max_body_mb:g} MB (--max-body-mb).",
            code="request_too_large",
        )
