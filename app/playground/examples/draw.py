"""Draws the playground's example images: `python app/playground/examples/draw.py`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon, Rectangle
from PIL import Image

BLUE, GREEN, RED = "#2f6fb3", "#2e9457", "#d23b3b"


def sales(axes: Axes) -> None:
    bars = axes.bar(["North", "South", "East", "West"], [42, 67, 35, 58], 0.6, color=BLUE)
    axes.bar_label(bars, padding=3)
    axes.set(title="Bicycle sales by region", ylabel="Bicycles sold", ylim=(0, 75))


def shapes(axes: Axes) -> None:
    for centre in [(1.5, 4.6), (6.4, 4.4), (4.1, 1.4)]:
        axes.add_patch(Circle(centre, 0.8, color=RED))
    axes.add_patch(Rectangle((3.2, 3.4), 1.5, 1.5, color=BLUE))
    axes.add_patch(Polygon([(0.7, 0.8), (2.5, 0.8), (1.6, 2.4)], color=GREEN))
    axes.set(xlim=(0, 8), ylim=(0, 6), aspect="equal")
    axes.set_axis_off()


def receipt(axes: Axes) -> None:
    rows = [("Coffee", 3.50), ("Sandwich", 7.25), ("Apple pie", 4.00)]
    lines = [f"{name:<14}${price:.2f}" for name, price in rows]
    total = f"{'TOTAL':<13}${sum(price for _, price in rows):.2f}"
    text = "\n".join(["CORNER CAFE", "", *lines, "-" * 19, total])
    axes.text(0.5, 0.5, text, family="monospace", size=24, ha="center", va="center")
    axes.set_axis_off()


def page() -> tuple[Figure, Callable[..., None]]:
    """A whole page, whose print is small once it is shrunk for the model, and its pen."""
    figure = plt.figure(figsize=(8.27, 11.69), dpi=200)

    def row(top: float, left: str, right: str = "", **style: Any) -> None:
        style.setdefault("size", 7.5)
        figure.text(0.1, top, left, **style)
        figure.text(0.9, top, right, ha="right", **style)

    return figure, row


def invoice() -> None:
    figure, row = page()
    items = [("Chain, 11-speed", 38.90), ("Brake pads, 2 pairs", 26.80), ("Tyre, 700 x 32", 54.35)]
    items += [("Inner tube", 8.65), ("Labour, 1.5 hours", 97.50)]
    row(0.92, "Riverside Cycle Works", "INVOICE", size=16, weight="bold", color=BLUE)
    row(0.89, "Unit 4, Mill Lane", "Invoice number: RC-86035-B8")
    row(0.875, "Repairs and spares", "Date: 18 June 2026")
    row(0.81, "Item", "Price", weight="bold")
    for place, (name, price) in enumerate(items):
        row(0.785 - 0.02 * place, name, f"${price:.2f}")
    row(0.665, "Total due", f"${sum(price for _, price in items):.2f}", weight="bold")
    row(0.6, "Please pay within 30 days, and quote the invoice number.")
    save(figure, "invoice")


def booking() -> None:
    """Two pages, with the reference on the first and the total on the second."""
    first, row = page()
    row(0.92, "Harbour Light Hotel", "BOOKING", size=20, weight="bold", color=GREEN)
    row(0.86, "Booking reference", "HL-40718", size=12)
    row(0.83, "Guest", "Maren Okafor", size=12)
    row(0.80, "Arrival", "9 October 2026", size=12)
    row(0.77, "Room", "Double, sea view", size=12)
    row(0.70, "The charges are on the next page.", size=12)
    second, row = page()
    charges = [("Room, 3 nights", 387.00), ("Breakfast", 52.50), ("Parking", 24.00)]
    row(0.92, "Charges", size=20, weight="bold", color=GREEN)
    for place, (name, price) in enumerate(charges):
        row(0.86 - 0.03 * place, name, f"${price:.2f}", size=12)
    row(0.75, "Total", f"${sum(price for _, price in charges):.2f}", size=12, weight="bold")
    path = Path(__file__).with_name("booking.pdf")
    with (
        plt.rc_context({"pdf.fonttype": 42}),
        PdfPages(path, metadata={"CreationDate": None}) as pdf,
    ):
        pdf.savefig(first)
        pdf.savefig(second)


def save(figure: Figure, name: str) -> None:
    path = Path(__file__).with_name(f"{name}.png")
    figure.savefig(path)
    Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)


def main() -> None:
    plt.rcParams.update({"font.size": 15, "axes.spines.top": False, "axes.spines.right": False})
    for draw in (sales, shapes, receipt):
        figure, axes = plt.subplots(figsize=(6.4, 4.8), dpi=100, layout="constrained")
        draw(axes)
        save(figure, draw.__name__)
    invoice()
    booking()


if __name__ == "__main__":
    main()
