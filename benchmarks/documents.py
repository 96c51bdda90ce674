"""What PDFs and folders themselves cost, before a scripted backend that answers at once."""

import argparse
import asyncio
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageDraw

from benchmarks.evaluation import COMMAND, ROOT, scripted_backend, seconds_of
from sherlock_infer import connect

_LINES = 40
_REPEATS = 3


def write_pdf(path: Path, pages: int, *, scanned: bool = False) -> None:
    """Each page has forty lines, and no two files are alike, so that no cache helps."""
    texts = [
        [
            f"{path.stem} page {page} item {line}: a coil of rope, {line}.50"
            for line in range(_LINES)
        ]
        for page in range(pages)
    ]
    if scanned:
        first, *rest = images = [Image.new("L", (1224, 1584), "white") for _ in texts]
        for image, lines in zip(images, texts, strict=True):
            ImageDraw.Draw(image).text((144, 144), "\n".join(lines), font_size=22, spacing=12)
        return first.save(path, save_all=True, append_images=rest, resolution=144)
    import matplotlib
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages(path) as file:
        for lines in texts:
            figure = Figure((8.5, 11))
            figure.text(0.12, 0.1, "\n".join(lines), size=11, linespacing=1.4)
            file.savefig(figure)
    return None


async def time_pdfs(sizes: list[int], folder: Path, url: str) -> None:
    async with connect(backend=[url]) as sherlock:

        async def ask(name: str, pages: int, scanned: bool) -> float:
            write_pdf(path := folder / f"{name}.pdf", pages, scanned=scanned)
            started = time.perf_counter()
            await sherlock.ask(path, "What is the total?")
            return time.perf_counter() - started

        await ask("warm", 1, scanned=True)
        for pages in sizes:
            times = [await ask(f"typed{pages}x{n}", pages, False) for n in range(_REPEATS)]
            print(f"{pages} pages with a text layer: {statistics.median(times):.2f} s", flush=True)
        print(f"{sizes[0]} scanned pages, with OCR: {await ask('scan', sizes[0], True):.2f} s")


def time_folder(files: int, folder: Path, url: str) -> None:
    """Every other file is a PNG, and the rest are PDFs of one page."""
    (inbox := folder / f"inbox{files}").mkdir()
    write_pdf(document := folder / "one.pdf", 1)
    for number in range(files):
        source = document if number % 2 else ROOT / "app/playground/examples/receipt.png"
        shutil.copy(source, inbox / f"{number}{source.suffix}")
    command = [str(COMMAND), "batch", inbox.name, f"{files}.csv", "--question", "Total?"]
    command += ["--mode", "direct", "--backend", url]
    first, again = seconds_of(command, folder), seconds_of(command, folder)
    print(f"{files} files: {first:.1f} s; run again when finished: {again:.1f} s", flush=True)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks documents", description=__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[2, 20])
    parser.add_argument("--files", type=int, nargs="*", default=[200, 2000])
    options = parser.parse_args(argv)
    with scripted_backend() as url, tempfile.TemporaryDirectory() as folder:
        asyncio.run(time_pdfs(options.pages, Path(folder), url))
        for files in options.files:
            time_folder(files, Path(folder), url)
