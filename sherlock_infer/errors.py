"""Every failure that a caller can act on. Front doors print `str(error)` and never a traceback."""


class SherlockError(Exception):
    """`code` is OpenAI's error code where one fits; `param` names the field at fault."""

    code = "sherlock_error"

    def __init__(self, message: str, *, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.param = param


class SetupError(SherlockError):
    """A model, backend, profile or option is unusable, so nothing can be served."""

    code = "setup_error"


class InputError(SherlockError):
    """The request or file is at fault: sending it again will not help."""

    code = "invalid_value"


class ContextOverflow(InputError):
    """The prompt does not fit the model. LiteLLM recognises this case by its wording."""

    code = "context_length_exceeded"

    def __init__(self, detail: str) -> None:
        super().__init__(
            f"This model's maximum context length is exceeded: {detail}", param="messages"
        )


class EngineError(SherlockError):
    """The model failed while it was working."""

    code = "engine_error"


class EngineUnavailable(EngineError):
    """No model could be reached, and no work was done."""

    code = "engine_unavailable"
    retry_after: float | None = None
    """Seconds, if the backend said how long to wait."""


class RateLimited(EngineUnavailable):
    """The backend has too much work for now."""

    code = "rate_limit_exceeded"


class SchemaMismatch(SherlockError):
    """No attempt fits the JSON schema. `text` is what the model wrote last."""

    code = "schema_mismatch"
    text = ""


class DeadlineExceeded(SherlockError):
    """Time ran out before any attempt finished."""

    code = "deadline_exceeded"
