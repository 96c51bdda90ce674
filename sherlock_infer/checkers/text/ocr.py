"""Reads the text in an image: once for each image and caller, in a bounded pool of threads."""

import asyncio
import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from typing import Any

from cachetools import TTLCache, cached
from PIL import Image

from sherlock_infer.core.memory import release_freed_memory
from sherlock_infer.core.trace import Region
from sherlock_infer.errors import SetupError, SherlockError
from sherlock_infer.media.picture import MIN_EDGE, Picture

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_WORKERS = min(max(_CORES // 4, 1), 4)
_MOST_WAITING = 256
_KEPT_LINES, _KEEP_SECONDS = 100_000, 900
_READ_PIXELS = 20_000_000
_SEARCHED_EDGE, _SEARCHED_PIXELS = 1280, 4_000_000
_UPRIGHT_SURENESS = 0.9
"""A less sure reading is tried again, with the lines that look upside down turned over."""
_SETTINGS = {
    "Global.use_cls": False,
    "Global.use_preprocess_img": False,
    "Global.log_level": "error",
    "Det.limit_type": "max",
    # One line at a time, unpadded, takes half the time of padded batches on a CPU.
    "Rec.rec_batch_num": 1,
    "Rec.rec_img_shape": [3, 48, 32],
    "EngineConfig.onnxruntime.intra_op_num_threads": min(_CORES, 4),
}


class TextReader:
    """`model` is the file of another recognition model, such as one for another script."""

    def __init__(self, model: str | None = None) -> None:
        self._settings = _SETTINGS | ({"Rec.model_path": model} if model else {})
        self._pool = ThreadPoolExecutor(_WORKERS, "ocr")
        self._of_thread = threading.local()
        self._waiting = 0
        self._lock = threading.Condition()
        self._known: TTLCache[tuple[str, str], tuple[Region, ...]] = TTLCache(
            _KEPT_LINES, _KEEP_SECONDS, getsizeof=lambda lines: len(lines) + 1
        )
        once = cached(self._known, lambda _, key: key, condition=self._lock)
        self._read_once = once(lambda picture, _: self._read(picture))

    async def read(self, picture: Picture, caller: str) -> tuple[Region, ...]:
        if picture.printed is not None:
            return picture.printed
        key = caller, await asyncio.to_thread(lambda: picture.original_digest)
        with self._lock:
            if (lines := self._known.get(key)) is not None:
                return lines
        if self._waiting >= _MOST_WAITING:
            raise SherlockError(f"{_MOST_WAITING} images are already waiting to be read.")
        self._waiting += 1
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._pool, self._read_once, picture, key)
        finally:
            self._waiting -= 1

    async def load(self) -> None:
        """Load the models now, and not at the first image."""
        try:
            await asyncio.get_running_loop().run_in_executor(self._pool, self._ocr)
        except Exception as error:  # RapidOCR and ONNX Runtime share no base class.
            raise SetupError(f"The text checker cannot start: {error!s:.300}") from error

    def _ocr(self) -> Any:
        if not hasattr(self._of_thread, "ocr"):
            from rapidocr import RapidOCR

            ocr, blank = RapidOCR(params=self._settings), Image.new("RGB", (MIN_EDGE, MIN_EDGE))
            ocr(blank, use_det=False)  # Each model loads on its first use.
            ocr(blank, use_det=True)
            self._of_thread.ocr = ocr
        return self._of_thread.ocr

    def _read(self, picture: Picture) -> tuple[Region, ...]:
        (width, height), ocr = picture.size, self._ocr()
        edge = max(width, height)
        pixels = picture.original(round(edge * min(1, math.sqrt(_READ_PIXELS / (width * height)))))
        # Lines are found on a smaller copy, which is most of the saving, and read at full size.
        share = min(0.5, math.sqrt(_SEARCHED_PIXELS / (pixels.width * pixels.height)))
        ocr.text_det.limit_side_len = max(_SEARCHED_EDGE, round(max(pixels.size) * share))
        result, scale = ocr(pixels, use_cls=False), max(1, edge / max(pixels.size))
        if 0 < _sureness(result) < _UPRIGHT_SURENESS:
            result = max(result, ocr(pixels, use_cls=True), key=_sureness)
        release_freed_memory()
        texts = getattr(result, "txts", None) or ()
        corners = [(box * scale).clip(0, (width, height)) for box in result.boxes] if texts else []
        return tuple(
            Region(
                image=0, text=text.strip(), box=(*map(round, box.min(0)), *map(round, box.max(0)))
            )
            for text, box in zip(texts, corners, strict=True)
        )


def _sureness(result: Any) -> float:
    scores = getattr(result, "scores", None) if hasattr(result, "txts") else None
    return fmean(scores) if scores else 0.0
