"""Runs the manual's `bash` and `python` blocks in order, in a scratch folder for each page.

A block is left out if the line before it is `<!-- not run: reason -->`. The server is the real
one, and the model is scripted.
"""

import json
import re
import subprocess
import sys
from textwrap import dedent

import pytest

from tests.fake_backend import last_text
from tests.fakes import sectioned, verdict
from tests.servers import ROOT, backend_in_thread, environment, serving

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(
    r"^(?P<before>.*)\n(?P<indent> *)```(?P<language>\w*)\n(?P<code>(?s:.*?))^(?P=indent)```$", re.M
)
EXCUSE = re.compile(r"<!-- not run: \S.* -->")
STRICT_BASH = 'set -euo pipefail; curl() { command curl --fail-with-body "$@"; }\n'
# The Python API reads no SHERLOCK_* variable, so its default is changed instead.
SCRIPTED_PYTHON = """
import os, sherlock_infer
sherlock_infer.EngineOptions.model_fields["backend"].default = [os.environ["SHERLOCK_BACKEND"]]
sherlock_infer.EngineOptions.model_rebuild(force=True)
"""


def examples(markdown):
    return [
        (block["language"], dedent(block["code"]))
        for block in BLOCK.finditer("\n" + markdown)
        if block["language"] in ("bash", "python") and not EXCUSE.fullmatch(block["before"].strip())
    ]


def reply(body):
    if wanted := body.get("response_format"):
        empty = {"string": "South", "number": 0, "array": []}
        fields = wanted["json_schema"]["schema"]["properties"]
        return json.dumps({name: empty[field["type"]] for name, field in fields.items()})
    return verdict("Yes") if "(Yes/No)" in last_text(body) else sectioned("South")


@pytest.fixture(scope="module")
def run():
    with (
        backend_in_thread(reply) as backend,
        serving("--backend", backend.url, "--verifier-backend", "self") as address,
    ):

        def run_example(language, code, folder):
            code = re.sub(r"http://(127\.0\.0\.1|localhost):8000", address, code)
            preamble = SCRIPTED_PYTHON if "sherlock_infer" in code else ""
            command = {
                "bash": ["bash", "-c", STRICT_BASH + code],
                "python": [sys.executable, "-c", preamble + code],
            }[language]
            variables = environment(SHERLOCK_BACKEND=backend.url)
            return subprocess.run(
                command, cwd=folder, env=variables, capture_output=True, text=True, timeout=180
            )

        yield run_example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_lead_somewhere(page, run, tmp_path):
    markdown = page.read_text()
    (tmp_path / "app").symlink_to(ROOT / "app")
    for language, code in examples(markdown):
        done = run(language, code, tmp_path)
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"
    links = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", BLOCK.sub("", markdown))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_only_an_excuse_with_a_reason_leaves_a_block_out():
    page = "```bash\none\n```\n<!-- not run: slow -->\n```bash\ntwo\n```\n"
    page += "```json\n{}\n```\n\n<!-- not run: -->\n  ```python\n  three\n  ```\n"
    assert examples(page) == [("bash", "one\n"), ("python", "three\n")]


def test_a_refused_request_fails_its_example(run, tmp_path):
    assert run("bash", "curl -s http://127.0.0.1:8000/health | cat", tmp_path).returncode == 0
    assert run("bash", "curl -s http://127.0.0.1:8000/absent | cat", tmp_path).returncode != 0
