"""A backend process whose reply the question dictates, so that a client can check every reply.

`tag=a words=3 delay=0.1` is answered `tag=a image=N w w w`: N characters of image data arrived.
"""

import asyncio
import re
import sys

import uvloop

from tests.fake_backend import Answer, FakeBackend, last_text


def answer(body):
    asked = dict(re.findall(r"(tag|words|delay)=(\S+)", last_text(body)))
    content = body["messages"][-1]["content"]
    images = [] if isinstance(content, str) else [part.get("image_url") for part in content]
    size = sum(len(image["url"]) for image in images if image)
    text = f"tag={asked.get('tag')} image={size}" + " w" * int(asked.get("words", 0))
    return Answer(text, float(asked.get("delay", 0)))


async def serve(port, dialect):
    async with FakeBackend(answer, port=int(port), dialect=dialect, record=False):
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
