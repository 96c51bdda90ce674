"""Wrote the files in v1/, other than training/, which holds the small files of a smoke run.

It runs from a checkout of commit f7520bc: `python -m write_v1 FOLDER`. The tests import its model
and questions, so that they can resume those files.
"""

# ruff: noqa: ASYNC240
import asyncio
import os
import re
import sys
from math import log
from pathlib import Path

from PIL import Image

import sherlock_infer
from tests.fakes import Reply, ScriptedEngine, scripted, verdict

MODES = "correct,correct:select=last,vote:samples=3,verify,critique:rounds=1,auto,views"


def reply(prompt):
    """Right on even items. Wrong on the others, unless the question is put twice."""
    text = prompt.turns[-1].text
    item = int(re.search(r"item (\d+)", text)[1])
    if item % 2 == 0 or text.count("What is") > 1:
        return Reply(str(100 + item), logprob=log(0.9))
    return Reply("7", logprob=log(0.1))


def model():
    return scripted(ScriptedEngine(reply), ScriptedEngine(verdict("Yes")))


async def write():
    from sherlock_infer.calibration import calibrate
    from sherlock_infer.evaluation import evaluate, parse_arms, read_rows
    from sherlock_infer.evaluation.batch import run_batch
    from sherlock_infer.profiles import load_profile, save_profile

    Image.new("RGB", (32, 32), "white").save("blank.png")
    lines = [f"{item},What is item {item}?,blank.png,{100 + item}\n" for item in range(20)]
    Path("questions.csv").write_text("id,question,image,answer\n" + "".join(lines))
    rows = read_rows("questions.csv")
    await evaluate(model(), rows, parse_arms(MODES), Path("evaluation"), limit=2)
    for name, options in BATCHES.items():
        await run_batch(model(), rows[:2], sherlock_infer.Strategy(**options), Path(name))
    trace = await model().ask("blank.png", "What is item 1?", mode="verify", draft="8")
    Path("trace.json").write_text(trace.model_dump_json())
    run = await evaluate(model(), rows, parse_arms("views"), Path("calibration"))
    for outcome in (each for arm in run.outcomes.values() for each in arm.values()):
        for attempt in outcome.trace.attempts:
            attempt.seconds = 1.0
    save_profile(calibrate(run, budget=1000).profile, Path("calibrated.toml"))
    save_profile(load_profile("smolvlm-500m"), Path("smolvlm-500m.toml"))


BATCHES = {
    "direct.jsonl": {"mode": "direct"},
    "last.jsonl": {"mode": "correct", "select": "last"},
    "vote.jsonl": {"mode": "vote", "samples": 3},
    "auto.jsonl": {},
}

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    asyncio.run(write())
