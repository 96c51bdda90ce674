import pytest

from sherlock_infer.answers.sections import parse_sections
from tests.fakes import Reply, ScriptedEngine, scripted, sectioned
from tests.training.builders import example
from training.data.examples import Unusable
from training.data.perturbation import is_well_formed
from training.data.teaching import Teacher
from training.presets import load_settings


def teacher(folder, engine):
    return Teacher(scripted(engine), load_settings("smoke", ["teacher.lead_tokens=50"]), folder)


async def test_the_base_is_led_through_three_sections_and_the_label_concludes(tmp_path):
    engine = ScriptedEngine(" count. ", Reply(" four red do", "length"), " there are {4}\n")
    row = example(tmp_path, response="", answer="4<OR>four")
    response = (await teacher(tmp_path, engine).lead(row)).response
    assert is_well_formed(response) and list(parse_sections(response).values()) == [
        "The task is to count.",
        "The image shows four red.",
        "We can read that there are {4}.",
        "4",
    ]
    assert [sampling.max_tokens for _, sampling, _ in engine.calls] == [10, 10, 30]
    assert all("answer is 4." in prompt.turns[0].text for prompt, _, _ in engine.calls)
    assert engine.calls[1][0].prefill == "The task is to count. The image shows"


async def test_a_backend_never_sees_the_label_and_its_sections_are_kept(tmp_path):
    engine = ScriptedEngine("Sure!\n" + sectioned("There are 1,200.", "Count them."))
    row = example(tmp_path, response="", answer="1200")
    response = (await teacher(tmp_path, engine).ask(row)).response
    assert is_well_formed(response) and "1200" not in engine.prompts[0]
    assert parse_sections(response)["reasoning"] == "Count them."


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (sectioned("5"), "not the label"),
        ("4", "four sections"),
        (Reply(sectioned("4")[:-5], "length"), "out of tokens"),
    ],
)
async def test_a_backends_unfit_response_is_dropped_with_its_reason(tmp_path, reply, reason):
    with pytest.raises(Unusable) as dropped:
        await teacher(tmp_path, ScriptedEngine(reply)).ask(example(tmp_path, answer="4"))
    assert reason in dropped.value.reason
