"""The confusion matrix as a PNG.

It is drawn with Pillow, because importing matplotlib takes longer than the whole HR experiment.
"""

import importlib.util
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

INK, EMPTY, FULL = "#1c2733", (244, 248, 252), (21, 82, 148)
GRID_PIXELS = 400
MOST_LABELLED = 30


def confusion_png(labels: Sequence[Any], counts: np.ndarray) -> bytes:
    """A cell is shaded by its share of the actual class, so a rare class shows as clearly as a common one."""
    labelled = len(labels) <= MOST_LABELLED
    side = max(GRID_PIXELS // len(labels), 56 if labelled else 2)
    grid, font = side * len(labels), _font(16)
    names = [" ".join(str(label).split())[:24] for label in labels] if labelled else []
    longest = max((int(font.getlength(name)) for name in names), default=0)
    upright = longest < side - 6
    left, top = longest + 56, (16 if upright else longest) + 56
    image = Image.new("RGB", (left + grid + 110, top + grid + 20), "white")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image.paste(_shaded(shares, grid, grid), (left, top))
    image.paste(_shaded(np.linspace(1, 0, 101)[:, None], 14, grid), (left + grid + 16, top))
    draw = ImageDraw.Draw(image)

    def draw_sideways(text: str, middle_x: int, bottom: int) -> None:
        strip = Image.new("L", (int(font.getlength(text)) + 1, 22))
        ImageDraw.Draw(strip).text((0, 11), text, 255, font, "lm")
        image.paste(INK, (middle_x - 11, bottom - strip.width), strip.rotate(90, expand=True))

    draw.text((left + grid // 2, 20), "Predicted", INK, font, "mm")
    draw_sideways("Actual", 20, top + grid // 2 + 25)
    for text, y, anchor in (("100%", top, "lt"), ("0%", top + grid, "lb")):
        draw.text((left + grid + 36, y), text, INK, font, anchor)
    draw_sideways("share of the actual class", left + grid + 48, top + grid // 2 + 98)
    for i, name in enumerate(names):
        middle = i * side + side // 2
        draw.text((left - 10, top + middle), name, INK, font, "rm")
        if upright:
            draw.text((left + middle, top - 16), name, INK, font, "mm")
        else:
            draw_sideways(name, left + middle, top - 8)
        for j, count in enumerate(counts[i]):
            colour = "white" if shares[i, j] > 0.55 else INK
            draw.text((left + j * side + side // 2, top + middle), f"{count:,}", colour, font, "mm")
    output = io.BytesIO()
    image.save(output, "PNG")
    return output.getvalue()


def _shaded(shares: np.ndarray, width: int, height: int) -> Image.Image:
    colours = np.add(EMPTY, shares[..., None] * np.subtract(FULL, EMPTY)).astype(np.uint8)
    return Image.fromarray(colours).resize((width, height), Image.Resampling.NEAREST)


def _font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's font, which has far more letters than Pillow's, found without importing it."""
    spec = importlib.util.find_spec("matplotlib")
    assert spec and spec.origin
    return ImageFont.truetype(
        str(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"), size
    )
