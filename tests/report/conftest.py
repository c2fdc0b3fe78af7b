import base64
import io
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
from PIL import Image

from trajcache.report.build import build_report

_VOID = {"meta", "img"}


class Page(HTMLParser):
    """The page as a tree. It closes the elements whose end tags HTML lets a page leave out."""

    def __init__(self, path):
        super().__init__()
        self._builder, self._open = TreeBuilder(), []
        self.feed(path.read_text())
        self.root = self._builder.close()

    def handle_starttag(self, tag, attributes):
        for siblings in (("li",), ("td", "th"), ("dt", "dd")):
            if tag in siblings and self._open[-1] in siblings:
                self.handle_endtag(self._open[-1])
        self._builder.start(tag, dict(attributes))
        self._open.append(tag)
        if tag in _VOID:
            self.handle_endtag(tag)

    def handle_endtag(self, tag):
        while self._builder.end(self._open.pop()).tag != tag:
            pass

    def handle_data(self, text):
        if self._open:
            self._builder.data(text)

    @property
    def text(self):
        return _text(self.root.find("body"))

    def _figures(self, kind):
        return [figure for figure in self.root.iter("figure") if figure.get("class").startswith(kind)]

    @property
    def strips(self):
        """By caption: each tile's label, with its pixels or None."""
        return {
            _text(figure.find("figcaption")): {_text(tile).split()[-1]: _pixels(tile) for tile in figure.iter("li")}
            for figure in self._figures("strip")
        }

    @property
    def faults(self):
        return [int(_text(tile).split()[-1]) for tile in self.root.iterfind(".//li[@class='fault']")]

    @property
    def histograms(self):
        return {
            _text(figure.find("figcaption")): {_text(name): _text(value) for name, value in figure.find("dl")}
            for figure in self._figures("histogram")
        }

    @property
    def actions(self):
        """A row a dimension: min, max, mean, std and, if there are any, how many are not finite."""
        rows = [row for figure in self._figures("actions") for row in figure.iterfind(".//tbody/tr")]
        return np.array([[float(_text(cell)) for cell in row if "number" in cell.get("class")] for row in rows])


def _text(element):
    return " ".join("".join(element.itertext()).split())


def _pixels(tile):
    if (image := tile.find("img")) is None:
        return None
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(image.get("src").partition(",")[2]))))


@pytest.fixture
def page(workdir):
    return lambda *paths, **options: Page(build_report(*paths, **options))
