"""Draws the playground's example images: `python app/playground/examples/draw.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Polygon, Rectangle
from PIL import Image

BLUE, ORANGE, GREEN, RED = "#2f6fb3", "#e08a1e", "#2e9457", "#d23b3b"


def sales(axes: Axes) -> None:
    bars = axes.bar(["North", "South", "East", "West"], [42, 67, 35, 58], 0.6, color=BLUE)
    axes.bar_label(bars, padding=3)
    axes.set(title="Bicycle sales by region", ylabel="Bicycles sold", ylim=(0, 75))


def visitors(axes: Axes) -> None:
    years, counts = ["2020", "2021", "2022", "2023", "2024"], [120, 95, 160, 210, 185]
    axes.plot(years, counts, color=ORANGE, marker="o", linewidth=3, markersize=8)
    for index, count in enumerate(counts):
        axes.text(index, count + 13, str(count), ha="center")
    axes.set(title="Museum visitors", ylabel="Thousands", ylim=(0, 250), xlim=(-0.4, 4.4))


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


def main() -> None:
    plt.rcParams.update({"font.size": 15, "axes.spines.top": False, "axes.spines.right": False})
    for draw in (sales, visitors, shapes, receipt):
        figure, axes = plt.subplots(figsize=(6.4, 4.8), dpi=100, layout="constrained")
        draw(axes)
        path = Path(__file__).with_name(f"{draw.__name__}.png")
        figure.savefig(path)
        Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)


if __name__ == "__main__":
    main()
