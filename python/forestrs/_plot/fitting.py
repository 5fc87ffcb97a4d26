"""Keeps a diagram's text within its boxes. Importing this needs matplotlib."""

from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text

from .._render.layout import CELL, FONT_SIZE

_SAMPLE, _STEP, _LEAST_SIZE = "M" * 20, 0.97, 1.0


class TextFitter(Artist):
    """Sets the size of the texts just before each drawing of them.

    Only then are the axes' size and the renderer known, and a renderer that rounds each glyph to
    whole pixels makes small text much wider.
    """

    zorder = 0

    def __init__(self, texts: list[Text]) -> None:
        super().__init__()
        self._texts = texts
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        origin, unit = self.get_transform().transform([(0, 0), (1, 1)])
        across, down = abs(unit - origin)
        size = FONT_SIZE * min(across, down) / renderer.points_to_pixels(1.0)
        size = max(round(float(size), 2), _LEAST_SIZE)
        while size > _LEAST_SIZE and _cell(renderer, size) > CELL * across:
            size = max(size * _STEP, _LEAST_SIZE)
        for text in self._texts:
            if text.get_fontsize() != size:
                text.set_fontsize(size)


def _cell(renderer: RendererBase, size: float) -> float:
    font = FontProperties(family=["monospace"], weight="bold", size=size)
    return renderer.get_text_width_height_descent(_SAMPLE, font, ismath=False)[0] / len(_SAMPLE)
