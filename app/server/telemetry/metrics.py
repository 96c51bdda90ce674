"""Prometheus metrics. No label takes a value that a client chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from sherlock_infer.answers import same_answer
from sherlock_infer.app.server.admission import Admission
from sherlock_infer.core.trace import Trace
from sherlock_infer.errors import EngineError, EngineUnavailable

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 40, 80, 160, 320, 640)


class Metrics:
    def __init__(self, admission: Admission) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"sherlock_{name}", meaning, labels, registry=registry)

        def seconds(name: str, meaning: str, *labels: str) -> Histogram:
            name = f"sherlock_{name}_seconds"
            return Histogram(name, meaning, labels, buckets=_SECONDS, registry=registry)

        self.requests = counter("requests", "Ended requests.", "route", "status", "key")
        self.errors = counter("errors", "Refusals and failures, in mid-stream too.", "code")
        self.tokens = counter("tokens", "Tokens of every model call.", "mode", "kind", "key")
        self.results = counter("results", "Answers, by why work stopped.", "mode", "stop_reason")
        self.verdicts = counter("verdicts", "Reviews of attempts.", "mode", "verdict")
        self.outcomes = counter("outcomes", "Answers, by what happened.", "mode", "outcome")
        self.findings = counter("findings", "Of checkers.", "mode", "checker", "verdict")
        self.check_failures = counter("check_failures", "Checks that could not be made.", "checker")
        self.changed = counter("answers_changed", "Answers that are not the first one.", "mode")
        self.engine_errors = counter("engine_errors", "Requests that an engine failed.", "engine")
        self.engine_up = Gauge(
            "sherlock_engine_up", "1 if the engine is ready.", ["engine"], registry=registry
        )
        self.open_requests = Gauge(
            "sherlock_open_requests", "Running or queued.", ["key"], registry=registry
        )
        self.latency = seconds("request", "From first byte in to last byte out.", "route")
        self.queue_wait = seconds("queue", "Time spent waiting for a slot.")
        self.first_text = seconds("first_text", "From first byte in to the model's first text.")
        self.rounds = Histogram(
            "sherlock_rounds",
            "Attempts after the first.",
            ["mode"],
            buckets=(0, 1, 2, 3, 4, 8, 16, 32),
            registry=registry,
        )
        for name, meaning, read in (
            ("running_requests", "Requests that hold a slot.", lambda: admission.running),
            ("queued_requests", "Admitted requests without a slot.", lambda: admission.waiting),
            ("held_bytes", "Bodies and images of open requests.", lambda: admission.held_bytes),
        ):
            Gauge(f"sherlock_{name}", meaning, registry=registry).set_function(read)

    def request_ended(
        self, route: str, key: str, status: int, error: str | None, seconds: float
    ) -> None:
        self.requests.labels(route, status, key).inc()
        self.latency.labels(route).observe(seconds)
        if error:
            self.errors.labels(error).inc()
        if error in (EngineError.code, EngineUnavailable.code):
            self.engine_errors.labels("generator").inc()  # A verifier's failure fails no request.

    def answered(self, trace: Trace, key: str) -> None:
        mode = trace.mode
        self.results.labels(mode, trace.stop_reason).inc()
        self.outcomes.labels(mode, trace.outcome).inc()
        self.rounds.labels(mode).observe(len(trace.attempts) - 1)
        self.tokens.labels(mode, "prompt", key).inc(trace.usage.prompt_tokens)
        self.tokens.labels(mode, "completion", key).inc(trace.usage.completion_tokens)
        for attempt in trace.attempts:
            for finding in attempt.findings:
                self.findings.labels(mode, finding.checker, finding.verdict).inc()
                self.check_failures.labels(finding.checker).inc(finding.failed)
            if attempt.review:
                self.verdicts.labels(mode, attempt.review.verdict).inc()
        if trace.stop_reason == "engine_error":
            self.engine_errors.labels("generator").inc()
        if any(attempt.review and attempt.review.error for attempt in trace.attempts):
            self.engine_errors.labels("verifier").inc()
        first = next((each.answer for each in trace.attempts if each.complete), trace.answer)
        kept = first == trace.answer or same_answer(first, trace.answer, trace.question)
        self.changed.labels(mode).inc(not kept)
