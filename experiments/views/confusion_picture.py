"""The confusion matrix as a PNG.

It is drawn with Pillow, because importing matplotlib takes longer than a whole small experiment.
"""

import importlib.util
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

INK = "#1c2733"
# A cell's shade shows its share of its row.
EMPTY = (244, 248, 252)  # the colour of a share of 0
FULL = (21, 82, 148)  # the colour of a share of 1
DARK_SHARE = 0.55  # a cell with a larger share is so dark that its count is written in white

MOST_LABELLED = 30  # with more classes, no names or counts are written
MOST_NAME_LETTERS = 24

# In pixels.
GRID_PIXELS = 400  # the grid's side, unless the cells would then be too small
LEAST_LABELLED_CELL = 56
LEAST_CELL = 2
FONT_SIZE = 16
LINE_HEIGHT = 22
TITLE_MARGIN = 56  # room for the titles, to the left of the class names and above them
TITLE_MIDDLE = 20  # from the picture's edge to a title's centre line
SCALE_MARGIN = 110  # to the right of the grid
BOTTOM_MARGIN = 20
NAME_PADDING = 6  # the least room between the names of two columns
BAR_WIDTH = 14  # of the colour scale
# A sideways title is centred by starting it half its length below the grid's middle.
HALF_OF_ROW_TITLE = 25
HALF_OF_SCALE_TITLE = 98


def confusion_png(labels: Sequence[Any], counts: np.ndarray) -> bytes:
    """Return a picture of `counts`, (n_classes, n_classes), with a row for each actual class.

    A cell is shaded by its share of its row, so a rare class shows as clearly as a common one.
    """
    row_totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.maximum(row_totals, 1)
    picture = _Picture(labels)
    picture.shade_cells(shares)
    picture.write_titles()
    picture.draw_scale()
    for row in range(len(picture.names)):
        picture.write_name(row)
        picture.write_counts(row, counts[row], shares[row])

    output = io.BytesIO()
    picture.image.save(output, "PNG")
    return output.getvalue()


class _Picture:
    """An image, and where the grid of cells lies in it.

    Text is placed by Pillow's anchors. An anchor's first letter means left, middle or right, and
    its second means top, middle or bottom, so "lt" is the text's top left corner.
    """

    def __init__(self, labels: Sequence[Any]) -> None:
        is_labelled = len(labels) <= MOST_LABELLED
        self.names = [_short_name(label) for label in labels] if is_labelled else []
        self.font = _font(FONT_SIZE)

        least_side = LEAST_LABELLED_CELL if is_labelled else LEAST_CELL
        self.cell_side = max(GRID_PIXELS // len(labels), least_side)
        self.grid_side = self.cell_side * len(labels)

        name_width = max((self._width_of(name) for name in self.names), default=0)
        self.names_fit_columns = name_width < self.cell_side - NAME_PADDING
        heading_height = FONT_SIZE if self.names_fit_columns else name_width
        self.left = TITLE_MARGIN + name_width
        self.top = TITLE_MARGIN + heading_height
        self.right = self.left + self.grid_side
        self.bottom = self.top + self.grid_side

        size = (self.right + SCALE_MARGIN, self.bottom + BOTTOM_MARGIN)
        self.image = Image.new("RGB", size, "white")
        self.draw = ImageDraw.Draw(self.image)

    def shade_cells(self, shares: np.ndarray) -> None:
        cells = _shaded(shares, width=self.grid_side, height=self.grid_side)
        self.image.paste(cells, (self.left, self.top))

    def write_titles(self) -> None:
        half = self.grid_side // 2
        self._write("Predicted", self.left + half, TITLE_MIDDLE, anchor="mm")
        bottom = self.top + half + HALF_OF_ROW_TITLE
        self._write_sideways("Actual", middle_x=TITLE_MIDDLE, bottom=bottom)

    def draw_scale(self) -> None:
        falling_shares = np.linspace(1, 0, 101)[:, None]
        bar = _shaded(falling_shares, width=BAR_WIDTH, height=self.grid_side)
        bar_x = self.right + 16
        labels_x = self.right + 36
        title_x = self.right + 48
        title_bottom = self.top + self.grid_side // 2 + HALF_OF_SCALE_TITLE
        self.image.paste(bar, (bar_x, self.top))
        self._write("100%", labels_x, self.top, anchor="lt")
        self._write("0%", labels_x, self.bottom, anchor="lb")
        self._write_sideways("share of the actual class", middle_x=title_x, bottom=title_bottom)

    def write_name(self, position: int) -> None:
        """Write a class's name beside its row and above its column."""
        name = self.names[position]
        middle = self._middle_of(position)
        self._write(name, self.left - 10, self.top + middle, anchor="rm")
        if self.names_fit_columns:
            self._write(name, self.left + middle, self.top - 16, anchor="mm")
        else:
            self._write_sideways(name, middle_x=self.left + middle, bottom=self.top - 8)

    def write_counts(self, row: int, counts: np.ndarray, shares: np.ndarray) -> None:
        y = self.top + self._middle_of(row)
        for column, count in enumerate(counts):
            x = self.left + self._middle_of(column)
            colour = "white" if shares[column] > DARK_SHARE else INK
            self._write(f"{count:,}", x, y, anchor="mm", colour=colour)

    def _middle_of(self, position: int) -> int:
        """Return how far the middle of a row or column is from the grid's edge."""
        return position * self.cell_side + self.cell_side // 2

    def _width_of(self, text: str) -> int:
        return int(self.font.getlength(text))

    def _write(self, text: str, x: int, y: int, anchor: str, colour: str = INK) -> None:
        self.draw.text((x, y), text, fill=colour, font=self.font, anchor=anchor)

    def _write_sideways(self, text: str, middle_x: int, bottom: int) -> None:
        """Write upwards from `bottom`. Pillow cannot turn text, so a turned mask is pasted."""
        half_line = LINE_HEIGHT // 2
        mask = Image.new("L", (self._width_of(text) + 1, LINE_HEIGHT))
        ImageDraw.Draw(mask).text((0, half_line), text, fill=255, font=self.font, anchor="lm")
        corner = (middle_x - half_line, bottom - mask.width)
        self.image.paste(INK, corner, mask.rotate(90, expand=True))


def _short_name(label: Any) -> str:
    on_one_line = " ".join(str(label).split())
    return on_one_line[:MOST_NAME_LETTERS]


def _shaded(shares: np.ndarray, width: int, height: int) -> Image.Image:
    """Return an image with a block of colour for each of `shares`, (n_rows, n_columns)."""
    empty_to_full = np.subtract(FULL, EMPTY)
    colours = np.add(EMPTY, shares[..., None] * empty_to_full)
    one_pixel_per_share = Image.fromarray(colours.astype(np.uint8))
    return one_pixel_per_share.resize((width, height), Image.Resampling.NEAREST)


def _font(size: int) -> ImageFont.FreeTypeFont:
    """Return matplotlib's font without importing matplotlib. Pillow's font lacks many letters."""
    spec = importlib.util.find_spec("matplotlib")
    assert spec and spec.origin
    path = Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(str(path), size)
