"""`batch` and `eval` in front of a backend that is busy, fussy or replaced."""

import pytest
from typer.testing import CliRunner

from sherlock_infer.app.cli import cli
from sherlock_infer.errors import EngineUnavailable
from tests.evaluation.samples import read_jsonl, write_jsonl
from tests.fake_backend import Answer
from tests.servers import backend_in_thread


@pytest.fixture(params=["batch", "eval"])
def run(request, tmp_path):
    """Runs the command in `vote` on three rows, and returns the answers that it stored."""
    rows = [{"question": f"How many in box {box}?", "answer": 7} for box in range(3)]
    data, out = write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out.jsonl"

    def run(backend, seed=None):
        if request.param == "batch":
            own = [out, "--mode", "vote", *(["--seed", seed] if seed else [])]
        else:
            own = ["--out", tmp_path / "run", "--modes", "vote" + f":seed={seed}" * bool(seed)]
        arguments = [request.param, data, *own, "--backend", backend.url]
        CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        if request.param == "batch":
            return {line.get("answer") for line in read_jsonl(out)}
        lines = read_jsonl(tmp_path / "run/traces.jsonl")
        return {(line.get("trace") or {}).get("answer") for line in lines}

    return run


def test_it_waits_out_a_rate_limit(run):
    busy = Answer(status=429, error="busy", headers={"Retry-After": "0"})
    with backend_in_thread(busy, "7", busy, busy, "7") as backend:
        assert run(backend) == {"7"}


@pytest.mark.parametrize("seed", [None, 5])
def test_only_a_seed_that_the_user_gave_is_insisted_on(run, seed):
    with backend_in_thread("7") as backend:
        backend.dialect, backend.refuses = "plain", ["seed", "max_tokens"]
        assert (None in run(backend, seed)) == bool(seed)


def test_it_stops_if_the_backend_changes_its_model(run):
    def swap(_):
        backend.models[0]["id"] = "another"
        return "7"

    with backend_in_thread(swap) as backend, pytest.raises(EngineUnavailable):
        run(backend)
