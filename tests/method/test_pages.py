import pytest

from sherlock_infer import Question, Strategy, Turn
from sherlock_infer.core import events
from sherlock_infer.core.trace import Usage
from sherlock_infer.errors import ContextOverflow, DeadlineExceeded, EngineError, InputError
from sherlock_infer.evaluation import Row, evaluate
from tests.fakes import Reply, ScriptedEngine, plain_picture, reading, scripted, verdict
from tests.media.documents import pdf, scan, tiff
from tests.media.pictures import saved

REPORT = pdf(
    "Harbour Supplies\nEstablished 1987\nOrder 5521",
    "Rope\t18.40\nAnchor\t100.00\nTotal due\t118.40",
    "Terms of sale\nLate fee\t25.00",
)
TOTAL = "What is the total due?"


def pages_of(prompt):
    return [each.place.page for each in prompt.images if each.place]


def by_page(*replies):
    return lambda prompt: replies[pages_of(prompt)[0] - 1]


def one_at_a_time(*replies, **profile):
    return scripted(ScriptedEngine(by_page(*replies)), max_images=1, max_edge=64, **profile)


async def test_pages_that_fit_one_call_are_asked_together():
    sherlock = scripted(engine := ScriptedEngine("118.40"), max_edge=64)
    trace = await sherlock.ask([plain_picture(), REPORT], TOTAL, pages="2-3")
    assert [pages_of(prompt) for prompt, _, _ in engine.calls] == [[2, 3]]
    assert trace.model_dump()["images"] == [
        {"size": (64, 48), "seen": (64, 48)},
        {"size": (1224, 1584), "seen": (49, 64), "file": 1, "page": 2},
        {"size": (1224, 1584), "seen": (49, 64), "file": 1, "page": 3},
    ]
    (region,) = trace.attempts[0].findings[0].regions
    assert (trace.outcome, region.image, region.text) == ("supported", 1, "118.40")
    assert region.box == pytest.approx((544, 214, 630, 246), abs=6)


@pytest.mark.parametrize("mode", ["direct", "auto", "correct", "vote"])
@pytest.mark.parametrize(
    "others",
    [
        ("99.95", "99.95"),
        ("5521", "25.00"),
        ("The total due is not shown on this page.", "I cannot tell."),
    ],
    ids=["invented", "printed under another label", "denied"],
)
async def test_the_page_that_holds_the_answer_wins(mode, others):
    first, last = (Reply(each, logprob=-0.01) for each in others)
    sherlock = one_at_a_time(first, Reply("118.40", logprob=-1), last)
    trace = await sherlock.ask(REPORT, TOTAL, mode=mode, samples=3)
    assert (trace.answer, trace.attempts[trace.chosen].images) == ("118.40", [1])
    assert trace.outcome == ("unchecked" if mode == "direct" else "supported")
    assert [each.page for each in trace.images] == [1, 2, 3]
    if mode == "vote":
        assert {trace.attempts[at].answer for at in trace.tally[0].attempts} == {"118.40"}


async def test_two_pages_with_equal_claims_are_a_dispute():
    bills = pdf("Total due\t118.40", "Total due\t61.00")
    sherlock = one_at_a_time(Reply("118.40", logprob=-1), Reply("61.00", logprob=-0.1))
    trace = await sherlock.ask(bills, TOTAL)
    assert (trace.answer, trace.outcome) == ("61.00", "disputed")


async def test_the_events_and_the_usage_tell_the_same_story_as_the_trace():
    replies = Reply("99.95", delay=0.02), "118.40", "25.00"
    sherlock = scripted(
        ScriptedEngine(by_page(*replies)), ScriptedEngine(verdict("No")), max_images=1, max_edge=64
    )
    question = Question(TOTAL, await sherlock.media.load_all([REPORT]))
    told = [each async for each in sherlock.stream(question, Strategy(mode="verify", rounds=1))]
    trace = told.pop().result
    started = [each for each in told if isinstance(each, events.AttemptStarted)]
    assert [each.index for each in started] == list(range(len(trace.attempts)))
    assert [each.part for each in started] == [f"page {a.images[0] + 1}" for a in trace.attempts]
    assert [each.part for each in started] == sorted(each.part for each in started)
    for index, attempt in enumerate(trace.attempts):
        own = [each for each in told if each.index == index]
        texts = [each for each in own if isinstance(each, events.Text) and each.source == "attempt"]
        found = [each.finding for each in own if isinstance(each, events.Found)]
        assert "".join(each.text for each in texts) == attempt.text
        assert found == [each for each in attempt.findings if each.checker == "text"]
        assert {region.image for each in found for region in each.regions} <= {*attempt.images}
    steps = [step for each in trace.attempts for step in (each, each.review) if step]
    assert trace.usage == sum((each.usage for each in steps), Usage())
    calls = sherlock.generator.engine.calls + sherlock.verifier.engine.calls
    assert trace.usage.prompt_tokens == 10 * len(calls)


async def test_a_backend_that_takes_fewer_pages_is_asked_in_halves():
    def reply(prompt):
        pages = pages_of(prompt)
        return ContextOverflow("long") if len(pages) > 2 else "77.10" if 9 in pages else "N/A"

    sherlock = scripted(engine := ScriptedEngine(reply), max_edge=64)
    trace = await sherlock.ask(pdf(*["Terms"] * 8, "Total due 77.10", "Terms"), TOTAL)
    answered = [pages for p, _, _ in engine.calls if len(pages := pages_of(p)) <= 2]
    assert sorted(page for pages in answered for page in pages) == list(range(1, 11))
    assert (trace.answer, len(trace.attempts)) == ("77.10", len(engine.calls))


async def test_a_page_that_was_not_answered_is_an_error_that_names_it():
    sherlock = one_at_a_time("5521", EngineError("It broke."), Reply("25.00", delay=30))
    with pytest.raises(EngineError, match=r"It broke.*page 2"):
        await sherlock.ask(REPORT, TOTAL)
    assert sherlock.generator.engine.active == 0
    question = Question(TOTAL, await sherlock.media.load_all([REPORT], "1,3"))
    with pytest.raises(DeadlineExceeded, match="at page 3"):
        await sherlock.run(question, Strategy(mode="direct"), deadline=1)


async def test_whole_images_and_the_history_go_with_every_page():
    sherlock = scripted(engine := ScriptedEngine("118.40"), max_images=2, max_edge=64)
    history = Turn("user", "Read this.", await sherlock.media.load_all([REPORT]))
    question = Question(TOTAL, (plain_picture(),), (history, Turn("assistant", "Done.")))
    trace = await sherlock.run(question, Strategy(mode="direct"))
    assert [[len(turn.images) for turn in p.turns] for p, _, _ in engine.calls] == [[1, 0, 1]] * 3
    assert [each.images for each in trace.attempts] == [[0, 3], [1, 3], [2, 3]]
    with pytest.raises(InputError, match="takes at most 1"):
        await one_at_a_time().ask([REPORT, plain_picture()], TOTAL)


@pytest.mark.parametrize(("draft", "outcome"), [("118.40", "supported"), ("25.00", "corrected")])
async def test_a_draft_is_held_against_the_page_that_has_the_answer(draft, outcome):
    trace = await one_at_a_time("5521", "118.40", "25.00").ask(REPORT, TOTAL, draft=draft)
    assert (trace.answer, trace.outcome, trace.attempts[0].kind) == ("118.40", outcome, "draft")


async def test_a_description_keeps_every_page():
    def is_short(answer):
        return len(answer) < 40

    sherlock = one_at_a_time("A cover page.", "A list of goods.", "The terms.")
    trace = await sherlock.ask(REPORT, "Summarise this.", checkers=[is_short])
    assert trace.answer == "Page 1: A cover page.\n\nPage 2: A list of goods.\n\nPage 3: The terms."
    assert (trace.attempts[trace.chosen].kind, trace.outcome) == ("merged", "disputed")


async def test_scanned_pages_are_read_by_ocr():
    pages = tiff(scan("Terms of sale", size=(600, 300)), scan("Total due 118.40", size=(600, 300)))
    trace = await one_at_a_time("99.95", "118.40").ask(pages, TOTAL)
    (region,) = trace.attempts[trace.chosen].findings[0].regions
    assert (trace.answer, region.image, region.text) == ("118.40", 1, "Total due 118.40")


async def test_an_evaluation_merges_scanned_pages_as_serving_does(tmp_path):
    pages = tiff(scan("Terms of sale", size=(600, 300)), scan("Total due 118.40", size=(600, 300)))
    rows = [Row("1", TOTAL, (pages,), "118.40")]
    run = await evaluate(one_at_a_time("99.95", "118.40"), rows, {}, tmp_path)
    assert [score for _, score in run.outcomes["direct"]["1"].scored_attempts] == [1]


async def test_the_pieces_of_a_long_image_are_one_entry_with_its_own_pixels():
    def reply(prompt):
        return "118.40" if prompt.images[0].place.box[1] == 1200 else "N/A"

    sherlock = scripted(ScriptedEngine(reply), max_images=1, max_edge=300)
    trace = await reading(sherlock, "Total due 118.40").ask(saved(scan(size=(300, 2400))), TOTAL)
    (image,) = trace.images
    assert (image.size, image.seen, image.page) == ((300, 2400), (150, 1200), None)
    assert image.pieces == [(0, top, 300, top + 600) for top in range(0, 2400, 600)]
    (region,) = trace.attempts[trace.chosen].findings[0].regions
    assert (region.image, region.box) == (0, (0, 1200, 100, 1215))
