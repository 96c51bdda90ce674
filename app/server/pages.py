"""`POST /v1/pages`: a document's pages as pictures, to draw a result's regions on."""

import asyncio
from typing import Literal

from pydantic import BaseModel, Field
from starlette.requests import Request

from sherlock_infer.app.server.exchange import Service, admitted_body
from sherlock_infer.app.server.job import PagesField
from sherlock_infer.app.server.typed import Files
from sherlock_infer.media.fitting import Fit

_SHOWN = Fit(1600, stretches=True)


class PagesRequest(Files, frozen=True, extra="forbid"):
    pages: PagesField = None


class PagePicture(BaseModel):
    file: int = Field(description="Index among the request's images and documents.")
    page: int | None = Field(description="From 1. Null for an image.")
    size: tuple[int, int] = Field(description="The pixels that boxes are measured in.")
    url: str = Field(description="A data URL, whose picture may be smaller than `size`.")


class PageList(BaseModel):
    object: Literal["list"] = "list"
    data: list[PagePicture] = Field(description="In the order of a result's `images`.")


async def render_pages(request: Request, service: Service) -> PageList:
    async with admitted_body(request, PagesRequest) as (body, hold):
        files = await service.sherlock.media.fitting(_SHOWN).load_files(
            body.labelled, body.pages, lambda each: hold(each.memory_bytes)
        )
        data = await asyncio.to_thread(
            lambda: [
                PagePicture(
                    file=at, page=each.place and each.place.page, size=each.size, url=each.url
                )
                for at, pictures in enumerate(files.values())
                for each in pictures
            ]
        )
    return PageList(data=data)
