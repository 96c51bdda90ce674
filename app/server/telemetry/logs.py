"""One line an event on standard error: JSON, or coloured text on a terminal."""

import logging
import sys
import traceback

import structlog
from structlog.processors import JSONRenderer, TimeStamper, add_log_level
from structlog.typing import Processor

from sherlock_infer.errors import SherlockError

log = structlog.stdlib.get_logger()


def configure_logs(level: str) -> None:
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else JSONRenderer()
    stamps: list[Processor] = [add_log_level, TimeStamper("iso")]
    structlog.configure(
        processors=[*stamps, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=stamps))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)


def unexpected(error: Exception, request_id: str) -> SherlockError:
    """Log where a bug struck, but not its message, which may quote the question."""
    frames = traceback.extract_tb(error.__traceback__)
    where = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames[-8:]]
    log.error("unexpected error", id=request_id, type=type(error).__name__, where=where)
    return SherlockError(
        f"The server failed. Its log has the place, under id {request_id}.", code="internal_error"
    )
