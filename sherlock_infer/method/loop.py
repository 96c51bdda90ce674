"""The main loop: answer, then review and correct until a rule says stop."""

from sherlock_infer.core.trace import StopReason
from sherlock_infer.method.run import Run
from sherlock_infer.method.stopping import stop_reason


async def refine(run: Run) -> StopReason:
    """Serves `direct`, `correct`, `verify`, `critique`, and `auto` when it turns to them."""
    attempt = run.attempts[0] if run.attempts else await run.first_attempt()
    while True:
        if run.strategy.mode == "verify" and attempt.complete:
            await run.verify(attempt)
        if reason := stop_reason(run.attempts, run.strategy):
            return reason
        if run.strategy.mode == "critique":
            await run.criticise(attempt)
        attempt = await run.correct(attempt)
