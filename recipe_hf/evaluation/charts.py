"""The report's charts, as inline SVG. Each draws a bounded number of things, and its text stays text."""

import io
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from markupsafe import Markup
from matplotlib import colormaps, style
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator
from sklearn.manifold import TSNE

from ..data.options import printable
from .comparison import Labelled
from .figures import directions, format_number, nutriment_words

# --- matplotlib figures as inline SVG. Text stays text: the browser draws it, in any script.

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


# --- The charts.

MAX_DOTS = 4_000
MAX_MAPPED = 800  # t-SNE is the slowest part of the report
MIN_MAPPED = 5
MAX_CATEGORIES = 20
MAX_LOSS_POINTS = 200
MAP_COLOURS = [colormaps["tab10"](number) for number in (0, 1, 2, 3, 4, 5, 6, 8, 9)] + ["#1b2a6b"]  # no grey


class TagRow(NamedTuple):
    name: str
    stated: int
    asserted: int
    precision: float  # NaN where it was never asserted
    recall: float  # NaN where no recipe states it


def random_rows(count: int, limit: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:limit])


def finish_scatter(figure: Figure, title: str, summary: str) -> Markup:
    axes = figure.axes[0]
    axes.set(xlabel="stated", ylabel="predicted")
    axes.set_title(shortened(title, 34), pad=18)
    axes.text(0, 1.025, summary, transform=axes.transAxes, color="#59626d")
    axes.grid()
    return as_svg(figure, f"{title}: predicted against stated")


def number_chart(title: str, summary: str, values: np.ndarray) -> Markup:
    """On linear scales, as for a rating. `values` are (stated and predicted, recipes)."""
    figure = Figure((3.7, 3.7))
    axes, ends = figure.add_axes((0.17, 0.12, 0.78, 0.75)), [values.min(), values.max()]
    axes.plot(ends, ends, color=ORANGE, linewidth=0.7)
    axes.scatter(values[0], values[1], 10, color=BLUE, alpha=0.5, linewidths=0, rasterized=True)
    return finish_scatter(figure, title, summary)


def nutriment_chart(name: str, stated: np.ndarray, predicted: np.ndarray, is_nutriment: bool = True) -> Markup:
    title, rows = "".join(nutriment_words(name)), random_rows(len(stated), MAX_DOTS)
    summary = f"{len(stated):,} recipes, median error {format_number(np.median(np.abs(predicted - stated)))}"
    values = np.array([stated[rows], predicted[rows]])
    if not is_nutriment and (values.min() < 0 or values.max() < 10 * max(values.min(), 1)):
        return number_chart(title, summary, values)
    values = values.clip(min=0)
    floor = float(np.median(values[values > 0])) / 10 if values.any() else 1.0  # a log scale with room for 0
    ends = np.array([0, max(values.max(), floor) * 1.2])
    figure = Figure((3.7, 3.7))
    axes = figure.add_axes((0.17, 0.12, 0.78, 0.75))

    def scaled(amounts: Any) -> np.ndarray:
        return np.log1p(np.asarray(amounts) / floor)

    line = floor * np.expm1(np.linspace(0, scaled(ends[1]), 30))
    axes.fill_between(scaled(line), scaled(0.8 * line), scaled(1.2 * line), color=ORANGE, alpha=0.22, linewidth=0)
    axes.plot(scaled(ends), scaled(ends), color=ORANGE, linewidth=0.7)
    size, alpha = (16, 0.7) if len(rows) < 300 else (5, 0.35)
    across, up = scaled(values)
    axes.scatter(across, up, size, color=BLUE, alpha=alpha, linewidths=0, rasterized=True, zorder=2)
    powers = 10.0 ** np.arange(np.floor(np.log10(floor)), np.log10(ends[1]))
    marks = np.outer(powers, [1, 3] if ends[1] < 1000 * floor else [1]).ravel()
    marks = marks[(marks >= floor / 2) & (marks <= ends[1])]
    ticks = [0, *marks[:: len(marks) // 8 + 1]]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(scaled(ticks), [f"{tick:,g}" for tick in ticks])
    limits = (-0.08, float(scaled(ends[1])))
    axes.set(xlim=limits, ylim=limits)
    return finish_scatter(figure, title, summary)


def tag_chart(rows: Sequence[TagRow], slots: int) -> Markup:
    height = 0.2 * slots + 0.6
    figure = Figure((3.7, height))
    axes = figure.add_axes((0.5, 0.28 / height, 0.46, 1 - 0.6 / height))
    places, precision, recall = range(len(rows)), [row.precision for row in rows], [row.recall for row in rows]
    axes.hlines(places, precision, recall, color="#c5cbd2", zorder=1)
    axes.plot(precision, places, "o", color=BLUE, markersize=5, label="precision")
    axes.plot(recall, places, "D", color=ORANGE, markersize=3.8, label="recall")
    axes.set_yticks(places, [f"{shortened(row.name, 20)} ({row.stated:,})" for row in rows], fontsize=8)
    axes.set(xlim=(-0.05, 1.05), ylim=(slots - 0.5, -0.5), xticks=[0, 0.5, 1])
    axes.tick_params(axis="y", length=0)
    axes.legend(loc="lower center", bbox_to_anchor=(0.45, 1), ncols=2, borderpad=0, handletextpad=0, columnspacing=0.6)
    axes.grid()
    return as_svg(figure, "Precision and recall by tag")


def confusion_chart(pairs: Sequence[tuple[str, str]]) -> Markup:
    counts = Counter(pairs)
    uses = Counter(stated for stated, _ in pairs)
    uses.update(dict.fromkeys((predicted for _, predicted in counts), 0))
    places = {name: place for place, (name, _) in enumerate(uses.most_common(MAX_CATEGORIES))}
    names = [shortened(name, 22) for name in places] + ["(all others)"] * (len(uses) > len(places))
    matrix = np.zeros((len(names), len(names)), int)
    for (stated, predicted), count in counts.items():
        matrix[places.get(stated, -1), places.get(predicted, -1)] += count
    shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
    figure = Figure((7.6, min(2.4 + 0.32 * len(names), 7.6)), layout="constrained")
    axes = figure.add_subplot()
    axes.pcolormesh(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for row, column in zip(*matrix.nonzero(), strict=True):
        colour, size = "white" if shares[row, column] > 0.35 else "black", 9 if len(names) <= 12 else 6.5
        text = f"{matrix[row, column]:,}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=size, in_layout=False)
    centres = np.arange(len(names)) + 0.5
    axes.set_xticks(centres, names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(centres, names)
    axes.set(xlabel="predicted", ylabel="stated", ylim=(len(names), 0), frame_on=False)
    axes.tick_params(length=0)
    return as_svg(figure, "Confusion matrix of the categories")


def loss_chart(key: str, history: Sequence[Mapping[str, Any]]) -> Markup:
    """A panel for each stage, since one may have a hundred times the steps of the other."""
    title = "Weighted total" if key == "loss" else key.removesuffix("_loss").capitalize()
    stages, checked = sorted({entry["stage"] for entry in history}), f"validation_{key}"
    figure = Figure((3.7, 2.3))
    margins = {"left": 0.16, "right": 0.96, "bottom": 0.2, "top": 0.86, "wspace": 0.12}
    panels = figure.subplots(1, len(stages), sharey=True, squeeze=False, gridspec_kw=margins)[0]
    for axes, stage in zip(panels, stages, strict=True):
        # A loss is 0 over steps that had no label for it.
        points = np.array([(entry["step"], entry[key]) for entry in history if entry["stage"] == stage and entry[key]])
        if len(points):
            parts = np.array_split(points, min(len(points), MAX_LOSS_POINTS))
            means = np.array([part.mean(0) for part in parts])
            axes.plot(*means.T, ".-", color=BLUE if stage == 1 else ORANGE, linewidth=1.2, markersize=3)
        validated = [
            (entry["step"], entry[checked]) for entry in history if entry["stage"] == stage and checked in entry
        ]
        if validated:
            axes.plot(*np.transpose(validated), "D--", color="black", linewidth=0.8, markersize=3)
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.set_xlabel(f"stage {stage}, step")
        axes.grid()
    values = [entry[key] for entry in history if entry[key]]
    if max(values) > 10 * min(values) > 0:
        panels[0].set_yscale("log")
        panels[0].yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        panels[0].minorticks_off()
    panels[0].yaxis.set_major_formatter("{x:.3g}")
    panels[0].set_title(shortened(title))
    return as_svg(figure, f"{title} loss over training")


def map_chart(sample: Sequence[tuple[Labelled, np.ndarray]]) -> Markup | None:
    chosen = [sample[row] for row in random_rows(len(sample), MAX_MAPPED)]
    if len(chosen) < MIN_MAPPED:
        return None
    distinct, copies = np.unique(directions(chosen), axis=0, return_inverse=True)
    if len(distinct) < MIN_MAPPED:
        return None
    points = TSNE(perplexity=min(25, len(distinct) / 4), max_iter=400, random_state=0).fit_transform(distinct)[copies]
    categories = [recipe.get("category") or "" for recipe, _ in chosen]
    common = [name for name, _ in Counter(filter(None, categories)).most_common(len(MAP_COLOURS))]
    groups = np.array([common.index(name) if name in common else -1 for name in categories])
    figure = Figure((9.4, 5.8))
    axes = figure.add_axes((0, 0.01, 0.78, 0.98))
    tooltips, handles, labels = {}, [], []
    for group in np.unique(groups):
        rows, name = np.flatnonzero(groups == group), f"group{group}"
        colour = "#c5cbd2" if group < 0 and common else GREY if group < 0 else MAP_COLOURS[group]
        size = 5.5 if len(chosen) > 200 else 8
        handles += axes.plot(*points[rows].T, "o", color=colour, markersize=size, markeredgewidth=0, gid=name)
        labels.append("other, or not stated" if group < 0 else shortened(common[group], 22))
        tooltips[name] = [shortened(chosen[row][0].get("title") or chosen[row][0].get("id"), 70) for row in rows]
    axes.legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5), title="Stated category", alignment="left")
    axes.set_axis_off()
    return as_svg(figure, "A map of the embeddings", tooltips)
