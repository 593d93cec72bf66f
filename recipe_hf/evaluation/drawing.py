"""matplotlib figures as inline SVG. Text stays text: the browser draws it, in any script."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from ..data.text import printable

BLUE, ORANGE, GREY = "#2563a8", "#d9711c", "#8a929c"
XLINK = "{http://www.w3.org/1999/xlink}"
SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "recipe",  # the same figures give the same page
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e8ebee",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": "#333a42",
    "ytick.labelcolor": "#333a42",
    "legend.frameon": False,
}


@contextmanager
def drawing() -> Iterator[None]:
    with style.context(["default", SETTINGS]), warnings.catch_warnings():  # type: ignore[list-item]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def shortened(text: object, most: int = 26) -> str:
    shown = printable(str(text)[: most + 1])
    return shown if len(shown) <= most else f"{shown[: most - 1]}…"


def as_svg(figure: Figure, label: str, tooltips: Mapping[str, Sequence[str]] | None = None) -> Markup:
    """`tooltips` has a text for each point of the scatter plots that have those `gid`s."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=130, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    root = ElementTree.fromstring(buffer.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # HTML has no namespaces
        if link := element.attrib.pop(f"{XLINK}href", None):
            element.set("href", link)
    for group in root.iter("g"):
        texts = (tooltips or {}).get(group.attrib.pop("id", ""), ())  # ids would repeat from figure to figure
        for point, text in zip(list(group.iter("use")), texts, strict=False):
            ElementTree.SubElement(point, "title").text = text
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": printable(label)}
    return Markup(ElementTree.tostring(root, encoding="unicode"))
