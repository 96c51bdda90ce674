"""What a model contributes to the next stage's data: drafts, and pairs. One example at a time."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sherlock_infer.answers import same_answer, sections
from sherlock_infer.checkers.schema import schema_findings
from sherlock_infer.core.question import Question
from sherlock_infer.core.strategy import Strategy
from sherlock_infer.core.trace import Attempt
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.engines.model import Model
from sherlock_infer.errors import EngineError
from sherlock_infer.evaluation.scoring.judge import grade
from sherlock_infer.profiles import prompts
from sherlock_infer.schemas.accepting import Schema
from sherlock_infer.sherlock import Sherlock
from training.data.examples import Example, Pair, Unusable
from training.data.perturbation import CUTS, cut_response, is_well_formed, seeded, with_noise
from training.settings import Settings

_CORRECTIONS = 3
_OUT_OF_TOKENS = "ran out of tokens"


@dataclass(frozen=True)
class Generator:
    sherlock: Sherlock
    settings: Settings
    image_folder: Path
    judge: Model | None = None

    async def add_draft(self, example: Example) -> Example:
        question, random = await self._begin(example, "draft")
        (draft,) = await self._attempts(question, 0, random)
        return example.model_copy(update={"draft": draft.text})

    async def offline_pair(self, example: Example) -> Example:
        question, random = await self._begin(example, "offline")
        pair = await self._pair(question, example.response, example.response, random)
        return example.model_copy(update={"pair": pair})

    async def online_pair(self, example: Example) -> Example:
        """With no label, a last correction is trusted if the two before it agree with it."""
        question, random = await self._begin(example, "online")
        first, *earlier, last = await self._attempts(question, _CORRECTIONS, random)
        for correction in earlier:
            if not await self._agree(correction.answer, last.answer, question.text):
                raise Unusable("the corrections disagree")
        if not (is_well_formed(first.text) and is_well_formed(last.text)):
            raise Unusable("the response is not the four sections")
        await self._check(last, question, example.json_schema)
        pair = await self._pair(question, last.text, first.text, random)
        return example.model_copy(update={"pair": pair})

    async def _begin(self, example: Example, task: str) -> tuple[Question, np.random.Generator]:
        question = await asyncio.to_thread(example.load, self.image_folder)
        return question, seeded(self.settings.seed, task, example.id)

    async def _attempts(
        self, question: Question, corrections: int, random: np.random.Generator
    ) -> list[Attempt]:
        strategy = Strategy(
            mode="correct" if corrections else "direct",
            rounds=corrections,
            temperature=self.settings.temperature,
            correction_temperature=0
            if self.settings.pairs.greedy_corrections
            else self.settings.temperature,
            top_p=1,
            seed=_seed(random),
            early_stop="off",
            select="last",
        )
        trace = await self.sherlock.run(question, strategy)
        if trace.stop_reason == "engine_error":  # No fault of the example's: try again on resume.
            raise EngineError("The model failed during a correction.")
        if trace.stop_reason == "context_limit":
            raise Unusable("over the length limit")
        if any(attempt.finish_reason != "stop" for attempt in trace.attempts):
            raise Unusable(_OUT_OF_TOKENS)
        if not all(attempt.complete for attempt in trace.attempts):
            raise Unusable("an empty response")
        return trace.attempts

    async def _pair(
        self, question: Question, chosen: str, to_spoil: str, random: np.random.Generator
    ) -> Pair:
        drawn_cut, noise = int(random.integers(1, CUTS + 1)), random.random()
        cut = self.settings.pairs.cut or drawn_cut
        chosen_prefix, chosen_suffix = cut_response(chosen, cut)
        rejected_prefix, usual_suffix = cut_response(to_spoil, cut)
        noisy = [
            await asyncio.to_thread(with_noise, each, noise, random) for each in question.images
        ]
        model = self.sherlock.generator
        noisy_question = replace(question, images=tuple(noisy))
        prompt = prompts.direct_prompt(model.profile, noisy_question, rejected_prefix)
        sampling = Sampling(
            model.profile.max_tokens,
            self.settings.temperature,
            seed=_seed(random),
            stop=(sections.CLOSE_CONCLUSION,),
        )
        reply = await complete(
            model.engine, replace(prompt, guess=usual_suffix), sampling, Session()
        )
        rejected_suffix = reply.text.rstrip() if rejected_prefix else reply.text.strip()
        if reply.finish_reason != "stop":
            raise Unusable(_OUT_OF_TOKENS)
        if not rejected_suffix:
            raise Unusable("an empty response")
        if rejected_suffix.strip() == chosen_suffix.strip():
            raise Unusable("the two suffixes are the same")
        return Pair(
            cut=cut,
            noise=noise,
            chosen_prefix=chosen_prefix,
            chosen_suffix=chosen_suffix,
            rejected_prefix=rejected_prefix,
            rejected_suffix=rejected_suffix,
        )

    async def _check(self, attempt: Attempt, question: Question, schema: Schema | None) -> None:
        """Only after the corrections, which are the paper's and see no findings."""
        if schema and (misfits := schema_findings(attempt.answer, schema)):
            raise Unusable("the schema checker contradicts it", misfits[0].note)
        for name, checker in self.sherlock.checkers.items():
            try:
                report = await checker.check(attempt, question, Session(), lambda _: None)
            except Exception as error:  # A user's checker can raise anything.
                raise Unusable(f"the {name} checker failed", repr(error)) from error
            for finding in report.findings:
                if finding.verdict == "no":
                    raise Unusable(f"the {name} checker contradicts it", finding.note)

    async def _agree(self, first: str, second: str, question: str) -> bool:
        if same_answer(first, second, question):
            return True
        if self.judge is None:
            return False
        verdict = await grade(self.judge, question, second, first, partial_credit=False)
        if verdict is None:
            raise Unusable("the judge gave no verdict")
        return verdict == 1


def _seed(random: np.random.Generator) -> int:
    return int(random.integers(2**31))
