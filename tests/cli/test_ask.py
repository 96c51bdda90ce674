import json
import os
import pty
import re
import select
import signal
import subprocess
from contextlib import contextmanager

import pytest

from sherlock_infer import Trace
from tests.fake_backend import Answer
from tests.fakes import sectioned, verdict
from tests.servers import COMMAND, ROOT, backend_in_thread, environment, script, wait_until

SALES = ROOT / "app/playground/examples/sales.png"
WRONG, RIGHT = sectioned("North", "North is tallest."), sectioned("South", "South is tallest.")


@pytest.fixture(scope="module")
def backend():
    with backend_in_thread() as running:
        yield running


def ask(*arguments, **options):
    command = [COMMAND, "ask", *arguments]
    return subprocess.run(command, capture_output=True, env=environment(), timeout=60, **options)


class Terminal:
    def __init__(self, screen, process):
        self.screen, self.process, self.shown = screen, process, b""

    def shows(self, text):
        while select.select([self.screen], [], [], 0.05)[0] and text.encode() not in self.shown:
            self.shown += os.read(self.screen, 65536)
        return text.encode() in self.shown


@contextmanager
def ask_in_terminal(*arguments, stdout=None):
    screen, device = pty.openpty()
    streams = {"stdin": device, "stdout": stdout or device, "stderr": device}
    variables = environment(TERM="xterm-256color", COLUMNS="100", LINES="30")
    with subprocess.Popen([COMMAND, "ask", *arguments], env=variables, **streams) as process:
        try:
            yield Terminal(screen, process)
        finally:
            process.kill()
            os.close(screen)
            os.close(device)


def test_piped_output_is_the_whole_story_in_plain_text(backend):
    script(backend, WRONG, verdict("No", "Look again."), RIGHT, verdict("Yes"))
    flags = ["--mode", "verify", "--backend", backend.url, "--verifier-backend", "self"]
    done = ask(SALES, "Which is tallest?", *flags, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    display = [
        *("Round 0", "Reasoning: North is tallest.", "Verdict: wrong", "Look again."),
        *("Round 1", "Reasoning: South is tallest.", "Verdict: correct", "(verified)", "tokens"),
    ]
    assert re.search(".*".join(map(re.escape, display)), done.stdout, re.DOTALL)
    assert done.stdout.endswith("Answer (from round 1; verified)\nSouth\n")
    assert "\x1b" not in done.stdout


def test_json_is_the_result_alone_with_a_draft_and_two_images(backend):
    script(backend, RIGHT)
    flags = ["--draft", "North", "--rounds", "1", "--select", "last", "--backend", backend.url]
    done = ask(SALES, "/dev/stdin", "Which?", "--json", *flags, input=SALES.read_bytes())
    trace = Trace.model_validate_json(done.stdout)
    assert [attempt.answer for attempt in trace.attempts] == ["North", "South"]
    assert trace.answer == "South"
    kinds = [part["type"] for part in backend.requests[0]["messages"][0]["content"]]
    assert kinds.count("image_url") == 2


def test_a_question_needs_no_image(backend):
    script(backend, "Paris\x9b")
    done = ask("What is the capital of France?", "--json", "--backend", backend.url)
    assert done.stdout.isascii()
    assert json.loads(done.stdout)["answer"] == "Paris\x9b"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.png", "What?"], "image: cannot read missing.png"),
        ([SALES, __file__, "What?"], "image 2: "),
        ([SALES], "The question comes last"),
        ([SALES, "What?", "--rounds", "-1"], "--rounds"),
        ([SALES, "What?", "--rounds", "17"], "--max-rounds"),
        ([SALES, "What?", "--mode", "critique"], "--verifier-model"),
        ([SALES, "What?", "--checkers", "txet"], "no checker `txet`"),
        ([SALES, "What?", "--checker", "absent:check"], "No module named 'absent'"),
        ([SALES, "What?", "--draft", " "], "The draft is empty"),
        ([" "], "The question is empty"),
    ],
)
def test_bad_input_is_one_line_before_any_model_loads(arguments, cause, tmp_path):
    done = ask(*arguments, "--model", tmp_path, text=True)  # Loading it would be another error.
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_a_terminal_gets_a_diff_and_none_of_the_models_escape_codes(backend):
    script(backend, WRONG, sectioned("South", "[blink]South[/] \x1b]0;title\x07 is tallest."))
    flags = ["--mode", "correct", "--rounds", "1", "--backend", backend.url]
    with ask_in_terminal(SALES, "Which?", *flags) as terminal:
        wait_until(lambda: terminal.shows("from round"))
    assert b"\x1b[9;31mNorth\x1b[0m" in terminal.shown
    assert rb"[blink]South[/] \x1b]0;title\x07" in terminal.shown
    assert b"\x1b]" not in terminal.shown


def test_text_shows_as_it_is_written_and_ctrl_c_ends_the_work(backend):
    # A shell's background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    script(backend, Answer("Looking closely" + " still" * 1500, delay=0.1))
    flags = [SALES, "Which?", "--backend", backend.url]
    with ask_in_terminal(*flags, stdout=subprocess.PIPE) as terminal:
        wait_until(lambda: terminal.shows("Looking closely"))
        terminal.process.send_signal(signal.SIGINT)
        wait_until(lambda: terminal.shows("Cancelled."))
        assert terminal.process.wait(30) == 130
        assert b"\x1b" not in terminal.process.stdout.read()
    assert b"Traceback" not in terminal.shown
    assert terminal.shown.rfind(b"\x1b[?25h") > terminal.shown.rfind(b"\x1b[?25l"), "cursor hidden"
    wait_until(lambda: backend.stats["aborted"] == 1)
