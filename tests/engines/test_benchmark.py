"""The vLLM benchmark's bookkeeping, on scripted servers."""

import json

from benchmarks import vllm
from tests.fakes import plain_picture
from tests.servers import backend_in_thread


def test_it_counts_rounds_and_differences_and_shares_no_cache(tmp_path, capsys):
    rows = [{"image": f"{colour}.png", "question": "Q"} for colour in ("red", "green", "blue")]
    for row in rows:
        plain_picture(row["image"][:-4]).pixels.save(tmp_path / row["image"])
    (data := tmp_path / "charts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with backend_in_thread("one") as default, backend_in_thread("another") as tuned:
        servers = ["--default", default.url, "--tuned", tuned.url]
        vllm.main([str(data), *servers, "--charts", "1", "--clients", "1"])
    table = capsys.readouterr().out.splitlines()[2:]
    assert [row.endswith("| 2 of 4 | 0 | 0 |") for row in table] == [True] * 4
    salts = {request["cache_salt"] for request in default.requests + tuned.requests}
    assert len(salts) == 2 * (2 + 4)  # On each server, two warm-ups and four workloads.
