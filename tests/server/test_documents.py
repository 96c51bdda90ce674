import pytest

from tests.media.documents import pdf
from tests.media.pictures import as_url, bytes_of
from tests.method.test_pages import REPORT, TOTAL, one_at_a_time
from tests.server.harness import IMAGE

URL = as_url(REPORT, "application/pdf")


@pytest.fixture
async def server(serve):
    return await serve(one_at_a_time("99.95", "118.40", "25.00"), api_key=["k"])


@pytest.mark.parametrize(
    "part",
    [
        {"type": "file", "file": {"filename": "a.pdf", "file_data": URL}},
        {"type": "image_url", "image_url": {"url": URL}},
    ],
    ids=["file", "image"],
)
async def test_a_streamed_chat_gives_only_the_merged_answer_as_content(server, part):
    messages = [{"role": "user", "content": [part, {"type": "text", "text": TOTAL}]}]
    stream = await server.sdk.chat.completions.create(
        model="sherlock-direct", messages=messages, stream=True
    )
    deltas = [chunk.choices[0].delta async for chunk in stream]
    assert "".join(each.content or "" for each in deltas) == "118.40"
    work = "".join(getattr(each, "reasoning", "") for each in deltas)
    assert work.startswith("[Attempt 1: answer, page 1]\n99.95\n\n[Attempt 2: answer, page 2]")


async def test_responses_takes_an_input_file_and_pages(server):
    parts = [{"type": "input_file", "file_data": URL}, {"type": "input_text", "text": TOTAL}]
    reply = await server.sdk.responses.create(
        model="sherlock",
        input=[{"role": "user", "content": parts}],
        extra_body={"sherlock": {"pages": "2-"}},
    )
    assert reply.output_text == "118.40"
    assert [each["page"] for each in reply.sherlock["images"]] == [2, 3]


async def test_an_upload_and_its_page_pictures_agree(server):
    form = {"files": {"file": ("a.pdf", REPORT)}, "data": {"pages": "1-2"}}
    pictures = (await server.http.post("/v1/pages", **form)).json()["data"]
    form["data"]["question"] = TOTAL
    result = (await server.http.post("/v1/sherlock/auto", **form)).json()
    assert result["answer"] == "118.40"
    assert [(each["page"], each["size"]) for each in result["images"]] == [
        (each["page"], each["size"]) for each in pictures
    ]
    assert [bytes_of(each["url"])[:4] for each in pictures] == [b"\x89PNG"] * 2


async def test_page_pictures_need_the_key_and_keep_the_limits(server):
    reply = await server.post("/v1/pages", images=[IMAGE, URL], pages=[3])
    assert [(each["file"], each["page"]) for each in reply.json()["data"]] == [(0, None), (1, 3)]
    reply = await server.post("/v1/pages", image=as_url(pdf(*[""] * 101)))
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "limit_exceeded")
    reply = await server.http.post("/v1/pages", json={}, headers={"Authorization": "Bearer x"})
    assert reply.status_code == 401


@pytest.mark.parametrize(
    ("file", "cause"),
    [({"file_id": "file-1"}, "File ids"), ({"file_data": URL[:828]}, "cut short")],
)
async def test_a_bad_file_is_refused_by_its_place(server, file, cause):
    reply = await server.chat(
        messages=[{"role": "user", "content": [{"type": "file", "file": file}]}]
    )
    error = reply.json()["error"]
    assert (reply.status_code, error["param"]) == (400, "messages[0].content[0]")
    assert cause in error["message"]
