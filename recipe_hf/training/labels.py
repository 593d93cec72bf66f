"""A corpus's labels: choosing their names and scales, masking what cannot be true, and giving them as arrays."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml
from scipy.stats import skew

from ..data.dataset import recipes_at
from ..data.options import printable, quoted
from ..evaluation.comparison import some
from ..model.batching import LabelIndex, Table, Target, label_key, spans, starts_of, target_key, targets_of
from ..model.configuration_recipe import CORE_NUTRIMENTS, FLOOR_SHARE, RecipeConfig, usual_channel
from ..model.processing_recipe import Reader, added_labels
from ..model.records import Recipe, RecipeError
from .processes import announce

LabelMap = dict[str, dict[str, str | None]]

MAX_IN_100G_BY_UNIT = {"g": 102.0, "mg": 1e5}
MAX_OF_UNKNOWN_UNIT = 1e8
HEAVIEST_SERVING = 10  # times 100 g, of the richest food that there is
MIN_STD = 0.3
LABELS_FOR_A_SCALE = 20
MIN_SKEW_FOR_LOG = 1.0
CALORIES_PER_GRAM = {"protein_g": 4, "fat_g": 9, "carbs_g": 3}  # 3, since fibre and polyols give less than 4
PARTS = {"sugar_g": "carbs_g", "saturated_fat_g": "fat_g"}
NO_LABEL = ("", "~", "null")

# --- The names of tags and categories.


def column_of(records: pa.Table, name: str) -> pa.Array:
    """The built-in tags or category, or one of the user's targets."""
    column = records[name] if name in ("tags", "category") else pc.struct_field(records["targets"], [name])
    return column.combine_chunks()


def label_counts(column: pa.Array) -> Counter[str]:
    values = column.flatten() if pa.types.is_list(column.type) else column.drop_null()
    return Counter({each["values"]: each["counts"] for each in pc.value_counts(values).to_pylist()})


def read_label_map(given: Mapping[str, Any] | str | Path, kinds: Mapping[str, str]) -> LabelMap:
    """By head. An entry outside any head's section is for all of them. `kinds` has the heads that have labels."""
    name, entries = "label_map", given
    if isinstance(given, str | Path):
        try:  # every value as text, or `No` would be false and `1.10` a number
            name, entries = str(given), yaml.load(Path(given).read_bytes(), yaml.BaseLoader) or {}
        except yaml.YAMLError as error:
            raise RecipeError(f"{given} cannot be read: {' '.join(str(error).split())}") from None
    if not isinstance(entries, Mapping):
        raise RecipeError(f"{name} must map labels to labels, as in `Dinner: Main`.")
    sections = {
        head: value or {}
        for head, value in entries.items()
        if isinstance(value, Mapping) or (head in kinds and not value)
    }
    if strangers := sections.keys() - kinds.keys():
        raise RecipeError(
            f"{name} has a section {quoted(min(strangers))}. The heads with labels are: {', '.join(kinds)}."
        )
    label_map: LabelMap = {}
    for head, kind in kinds.items():
        shared = {spelling: label for spelling, label in entries.items() if spelling not in sections}
        for spelling, label in (shared | dict(sections.get(head, {}))).items():
            if not isinstance(spelling, str) or not isinstance(label, str | None):
                raise RecipeError(f"{name}: {quoted(spelling)} is {quoted(label)}. Give one label, or null to drop it.")
            label = None if label is None or label in NO_LABEL else " ".join(label.split())
            label_map.setdefault(head, {})[spelling] = label and (label.lower() if kind == "tags" else label)
    return label_map


def choose_labels(head: str, counts: Counter[str], label_map: Mapping[str, str | None], min_count: int) -> list[str]:
    """One name for each label: the map's, or else its commonest spelling."""
    index, chosen = LabelIndex((), label_map), {label.casefold(): label for label in label_map.values() if label}
    names = {label_key(label): label for label in index.map_by_key.values() if label}
    groups = defaultdict[str, Counter[str]](Counter)
    for spelling, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        if (label := index.mapped(spelling)) is not None:
            groups[chosen.get(label.casefold()) or names.setdefault(label_key(label), label)][spelling] = count
    merged = [f"{' + '.join(map(quoted, each))} as {quoted(name)}" for name, each in groups.items() if len(each) > 1]
    rare = [name for name, spellings in groups.items() if spellings.total() < min_count]
    if merged:
        announce(printable(f"Merged labels of {head}: {some(merged, 12)}."))
    if rare:
        announce(printable(f"Left out of {head}, being on under {min_count} recipes: {some(list(map(quoted, rare)))}."))
    return sorted(groups.keys() - set(rare))


# --- The scales of numbers and nutriments.


def log_scale(values: np.ndarray, floor: float) -> dict[str, float]:
    logs = np.log(values + floor)
    logs = logs.clip(*np.quantile(logs, [0.005, 0.995]))
    return {"floor": floor, "mean": float(logs.mean()), "std": max(float(logs.std()), MIN_STD)}


def describe_number(values: np.ndarray) -> dict[str, Any]:
    """Numbers with a long tail, such as minutes, are learned on a log scale."""
    described = {"range": [float(values.min()), float(values.max())]}
    if values.min() >= 0 and values.std() > 0 and skew(values) > MIN_SKEW_FOR_LOG:
        return described | log_scale(values, FLOOR_SHARE * float(np.median(values[values > 0])))
    return described | {"floor": None, "mean": float(values.mean()), "std": float(values.std()) or 1.0}


def limit_of(name: str) -> float:
    by_unit = MAX_IN_100G_BY_UNIT.get(name.rpartition("_")[2], MAX_OF_UNKNOWN_UNIT)
    return CORE_NUTRIMENTS[name][1] if name in CORE_NUTRIMENTS else by_unit


def describe_channel(name: str, labels: np.ndarray) -> dict[str, Any]:
    labels = labels[~np.isnan(labels)].astype(np.float64)
    positive = labels[labels > 0]
    usual = float(np.median(positive)) if len(positive) else 1.0
    if len(positive) >= LABELS_FOR_A_SCALE:
        return {"name": name, **log_scale(labels, FLOOR_SHARE * usual), "limit": limit_of(name)}
    return usual_channel(name, CORE_NUTRIMENTS[name][0] if name in CORE_NUTRIMENTS else usual, limit_of(name))


def describe_channels(columns: Mapping[str, np.ndarray], kept: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """`kept`, from the model of a warm start, stay first and as they are: its weights rest on them."""
    present = {channel["name"] for channel in kept}
    new = [name for name in dict.fromkeys([*CORE_NUTRIMENTS, *columns]) if name not in present]
    return [*kept, *(describe_channel(name, columns.get(name, np.zeros(0))) for name in new)]


# --- Nutriments that cannot be true.


class Masked(NamedTuple):
    row: int
    nutriment: str
    value: float
    reason: str


def impossible_values(columns: Mapping[str, np.ndarray], basis: str) -> list[tuple[str, np.ndarray, str]]:
    """For each rule: the nutriment, the rows that break it, and the reason. NaN breaks none."""
    portions = 1 if basis == "per_100g" else HEAVIEST_SERVING
    broken = []
    for name, values in columns.items():
        broken.append((name, values < 0, "negative"))
        broken.append((name, values > portions * limit_of(name), "more than any food holds"))
    for part, whole in PARTS.items():
        if part in columns and whole in columns:
            rows = columns[part] > 1.2 * columns[whole] + 2
            broken += [(name, rows, f"{part} is more than {whole}") for name in (part, whole)]
    sources = [name for name in CALORIES_PER_GRAM if name in columns]
    if "calories" in columns and sources:
        energy = sum(np.nan_to_num(columns[name]) * CALORIES_PER_GRAM[name] for name in sources)
        rows = energy > 1.5 * columns["calories"] + 50
        broken += [(name, rows, "calories are too few for the other nutriments") for name in ("calories", *sources)]
    return [(name, np.flatnonzero(rows & ~np.isnan(columns[name])), reason) for name, rows, reason in broken]


def nutriment_columns(records: pa.Table) -> Table:
    """By sorted name, in the letter case first met: a value for each recipe, or NaN."""
    struct, spellings, columns = records["nutriments"], dict[str, str](), dict[str, np.ndarray]()
    for field in struct.type if pa.types.is_struct(struct.type) else ():
        name = spellings.setdefault(field.name.casefold(), field.name)
        values = pc.struct_field(struct, [field.name]).to_numpy().astype(np.float32)
        columns[name] = np.fmax(columns.get(name, values), values)
    return {name: columns[name] for name in sorted(columns) if not np.isnan(columns[name]).all()}


def usable_nutriments(records: pa.Table, basis: str, false_zeros: np.ndarray) -> tuple[Table, list[Masked]]:
    """The columns, the core ones first, with NaN for the values that are masked."""
    columns, masked = nutriment_columns(records), list[Masked]()

    def mask(broken: list[tuple[str, np.ndarray, str]]) -> None:
        for name, rows, reason in broken:
            masked.extend(Masked(row, name, float(columns[name][row]), reason) for row in rows.tolist())
        for name, rows, _ in broken:
            columns[name][rows] = np.nan

    zeros = (false_zeros[false_zeros[:, 0] == place, 1] for place in range(len(columns)))
    mask([(name, rows, "0 stands for not given") for name, rows in zip(columns, zeros, strict=True)])
    mask(impossible_values(columns, basis))  # second, or a false 0 of calories would take true macros with it
    return {name: columns[name] for name in dict.fromkeys([*CORE_NUTRIMENTS, *columns]) if name in columns}, masked


# --- Labels as arrays.


def numbered(values: pa.Array, labels: LabelIndex) -> np.ndarray:
    """Each value's column, or -1."""
    encoded = values.dictionary_encode()
    columns = np.array([*map(labels.find, encoded.dictionary.to_pylist()), -1], np.int64)
    return columns[encoded.indices.fill_null(-1).to_numpy()]


class TagColumn:
    """Indexed like a matrix (recipes, tags) of 0, 1 and NaN, which would be too large."""

    def __init__(self, tags: pa.Array, labels: LabelIndex) -> None:
        self.width, self.columns = len(labels.names), numbered(tags.flatten(), labels)
        self.is_known = tags.is_valid().to_numpy(zero_copy_only=False)
        self.counts = tags.value_lengths().fill_null(0).to_numpy().astype(np.int64)
        self.starts = starts_of(self.counts)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        tags, counts = np.zeros((len(rows), self.width + 1), np.float32), self.counts[rows]
        tags[np.repeat(np.arange(len(rows)), counts), self.columns[spans(self.starts[rows], counts)]] = 1
        tags[~self.is_known[rows]] = np.nan
        return tags[:, :-1]


class Labels:
    """The labels of `records`, for the heads of a model."""

    def __init__(
        self, records: pa.Table, config: RecipeConfig, false_zeros: np.ndarray, readers: Mapping[str, Reader]
    ) -> None:
        stated, masked = usable_nutriments(records, config.basis, false_zeros)
        reported = {name.casefold(): name for name in config.nutriment_names}
        self.nutriments = {reported[key]: stated[name] for name in stated if (key := name.casefold()) in reported}
        self.masked = [
            each._replace(nutriment=reported[key]) for each in masked if (key := each.nutriment.casefold()) in reported
        ]
        self.channels, self.unknown = config.channel_names, np.full(len(records), np.nan, np.float32)
        self.targets, self.columns = targets_of(config), dict[str, Any]()
        for target in self.targets:
            column = column_of(records, target.name)
            if target.kind == "number":
                self.columns[target.label_key] = column.to_numpy(zero_copy_only=False).astype(np.float32)
            else:
                self.columns[target.label_key] = (TagColumn if target.kind == "tags" else numbered)(
                    column, target.labels
                )
        for name, read in readers.items():
            recipes = (recipe for row in np.arange(len(records))[:, None] for recipe in recipes_at(records, row))
            self.columns[target_key(name)] = added_labels(read, recipes)

    def is_labelled(self, target: Target) -> np.ndarray:
        """(recipes,), for tags or a category."""
        column = self.columns[target.label_key]
        return column.is_known & (column.width > 0) if target.kind == "tags" else column >= 0

    def one_hot(self, target: Target, rows: np.ndarray) -> np.ndarray:
        """(rows, labels) of 0 and 1, or NaN where unknown."""
        taken = self.columns[target.label_key][rows]
        if target.kind == "tags":
            return taken
        return np.where(taken[:, None] < 0, np.float32("nan"), taken[:, None] == np.arange(len(target.labels.names)))

    def without_masked(self, records: pa.Table, rows: np.ndarray) -> list[Recipe]:
        """The records of `rows`. Labels that are not trained on are not scored against either."""
        masked, recipes = {(each.row, each.nutriment.casefold()) for each in self.masked}, recipes_at(records, rows)
        for row, recipe in zip(rows.tolist(), recipes, strict=True):
            stated = (recipe["nutriments"] or {}).items()
            recipe["nutriments"] = {name: value for name, value in stated if (row, name.casefold()) not in masked}
        return recipes

    def nutriments_of(self, rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
        return np.stack([self.nutriments.get(name, self.unknown)[rows] for name in names], 1)

    def take(self, rows: np.ndarray) -> Table:
        """As the processor gives them."""
        taken = {key: column[rows] for key, column in self.columns.items()}
        return {"nutriment_labels": self.nutriments_of(rows, self.channels), **taken}
