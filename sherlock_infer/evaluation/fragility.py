"""The fragility probe: falsify one early step, let the model go on, and see whether it recovers."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from sherlock_infer.answers import sections
from sherlock_infer.answers.prose import sentences
from sherlock_infer.datasets.rows import Row
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import InputError
from sherlock_infer.evaluation.arms import BASELINE
from sherlock_infer.evaluation.scoring.benchmarks import find_benchmark
from sherlock_infer.evaluation.scoring.judge import falsify
from sherlock_infer.evaluation.scoring.scorer import Scorer
from sherlock_infer.evaluation.store import StoredRun
from sherlock_infer.profiles import prompts
from sherlock_infer.sherlock import Sherlock
from sherlock_infer.storage.fingerprints import check_unchanged
from sherlock_infer.storage.journal import open_journal, read_journal
from sherlock_infer.storage.workers import OnProgress, for_each

PROBES_FILE = "fragility.jsonl"
_REFLECTION = re.compile(r"\b(?:wait|however|(?:re|double-)?check(?:ing)?)\b", re.IGNORECASE)


class Probe(BaseModel):
    format_version: Literal[1] = 1
    id: str
    judge: str
    skipped: str | None = None
    step: str = ""
    falsified: str = ""
    continuation: str = ""
    score: float | None = None
    reflects: bool = False


def load_probes(folder: Path) -> dict[str, Probe]:
    return {probe.id: probe for probe in read_journal(folder / PROBES_FILE, Probe)}


async def probe_fragility(
    sherlock: Sherlock,
    judge: Model,
    run: StoredRun,
    rows: Sequence[Row],
    *,
    concurrency: int = 1,
    on_progress: OnProgress = lambda done, total: None,
) -> None:
    """Probes the run's direct responses, and stores the probes that its folder lacks."""
    direct = run.outcomes[BASELINE]
    with open_journal(run.folder / PROBES_FILE) as journal:
        stored = load_probes(run.folder)
        for probe in stored.values():
            check_unchanged(
                run.folder / PROBES_FILE, "the judge", probe.judge, judge.engine.info.model
            )

        async def work(row: Row) -> None:
            if (trace := direct[row.id].trace) and row.id not in stored:
                probe = Probe(id=row.id, judge=judge.engine.info.model)
                try:
                    await _fill(probe, sherlock, judge, run, row, trace.text)
                except InputError as error:
                    probe.skipped = str(error)
                journal.append(probe)

        await for_each([row for row in rows if row.id in direct], work, concurrency, on_progress)


def early_steps(response: str) -> list[tuple[int, str]]:
    """Each sentence in the first half of the reasoning, with its place in the response."""
    position, end = sections.section_spans(response).get("reasoning", (0, len(response)))
    steps = []
    for sentence in sentences(response[position:end]):
        position = response.index(sentence, position) + len(sentence)
        if len(sentence.split()) >= 3:  # Not a heading, or a step's number.
            steps.append((position - len(sentence), sentence))
    return steps[: len(steps) // 2]


async def _fill(
    probe: Probe, sherlock: Sherlock, judge: Model, run: StoredRun, row: Row, response: str
) -> None:
    if not (steps := early_steps(response)):
        raise InputError("The response has fewer than two steps.")
    start, probe.step = random.Random(row.id).choice(steps)
    probe.falsified = await falsify(judge, row.question, probe.step)
    if probe.falsified in ("", probe.step):
        raise InputError("The judge did not change the step.")
    rules, generator = find_benchmark(run.settings.benchmark), sherlock.generator
    prefill = response[:start] + probe.falsified
    prompt = prompts.direct_prompt(generator.profile, await rules.question(row, sherlock), prefill)
    max_tokens = run.settings.arms[BASELINE].get("max_tokens") or generator.profile.max_tokens
    sampling = Sampling(max_tokens, stop=(sections.CLOSE_CONCLUSION,))
    probe.continuation = (await complete(generator.engine, prompt, sampling, Session())).text
    probe.reflects = _REFLECTION.search(probe.continuation) is not None
    answer = sections.read_answer(prefill + probe.continuation)
    score = await Scorer(rules, row, judge).score(answer)
    probe.score = 0.0 if score is None and not rules.needs_judge else score
