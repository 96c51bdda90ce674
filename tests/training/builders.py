"""Small examples and jobs for the tiny models."""

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from sherlock_infer.profiles import load_profile
from tests.fakes import sectioned
from training.data.examples import Example, Pair
from training.data.perturbation import cut_response
from training.files import write_lines
from training.optimise.job import Job
from training.presets import load_settings

GOOD = sectioned("4", "Two and two. That is four.")
BAD = sectioned("5", "Two and three. So five.").replace("A chart", "Dots")


def short_profile():
    generic = load_profile("generic")
    templates = generic.templates.model_copy(update={"correction": "Fix: {question} {draft}"})
    return generic.model_copy(update={"templates": templates, "sections": True})


def example(folder, number=0, **fields):
    pixels = np.random.default_rng(number).integers(0, 256, (48, 64, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(folder / f"{number}.png")
    defaults = {"question": f"How many{'?' * (number + 1)}", "response": GOOD}
    return Example(id=str(number), images=(f"{number}.png",), **defaults | fields)


def pair(cut, *, online=True, noise=0.3):
    chosen_prefix, chosen_suffix = cut_response(GOOD, cut)
    rejected_prefix, rejected_suffix = cut_response(BAD, cut)
    return Pair(
        cut=cut,
        noise=noise,
        chosen_prefix=chosen_prefix,
        chosen_suffix=chosen_suffix,
        rejected_prefix=rejected_prefix if online else chosen_prefix,
        rejected_suffix=rejected_suffix,
    )


def job(start, folder, examples, *changes, stage="offline"):
    """The examples' images are in the parent of `folder`."""
    made = Job(
        stage=stage,
        settings=load_settings("smoke", changes),
        profile=short_profile(),
        start=start,
        image_folder=folder.parent,
        folder=folder,
    )
    folder.mkdir(exist_ok=True)
    write_lines(made.examples, examples)
    return made


def pairs(folder, count=5):
    return [example(folder, n, pair=pair(n % 4 + 1, online=n % 2 == 0)) for n in range(count)]


def update(finished):
    """All that training changed, as one vector."""
    before, after = (
        load_file(at / "model.safetensors") for at in (finished.start, finished.weights)
    )
    assert before.keys() == after.keys()
    return {name: after[name] - before[name] for name in before}


def assert_same_update(first, second):
    one, other = (
        torch.cat([x.flatten() for x in update(each).values()]) for each in (first, second)
    )
    assert (one - other).norm() < 0.01 * one.norm()
    for ours, theirs in zip(first.steps(), second.steps(), strict=True):
        assert ours.means == pytest.approx(theirs.means, rel=1e-3, abs=1e-3)
        assert ours.grad_norm == pytest.approx(theirs.grad_norm, rel=1e-3)
