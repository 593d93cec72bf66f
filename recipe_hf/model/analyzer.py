"""From the model's outputs to predictions, over PyTorch or ONNX Runtime. This file needs neither."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from .amounts import IngredientLine, Kind
from .batching import (
    SerializedRecipe,
    Table,
    Target,
    build_table,
    read_known_foods,
    serialize,
    spans,
    starts_of,
    target_key,
    targets_of,
    tokenize,
    with_ngrams,
)
from .pasted import RecipeLike, as_iterable, as_mapping, texts_of
from .servings import dish_noun
from .verdicts import Verdicts, packaged_contents
from .wording import food_noun, word_list

# --- Finds the servings and lines of a recipe that cannot be right as read, and how far they could move its nutriments.


LIMIT_UNITS = {"calories": "kcal", "sodium_mg": "mg of sodium", "salt_g": "g of salt", "grams": "g"}
DISHES = word_list("dishes")


class Review(NamedTuple):
    warnings: list[str]
    low: np.ndarray  # (lines,) factors on each line's part, which give the least that a serving could hold
    high: np.ndarray


def review_all(
    serialized: Sequence[SerializedRecipe], outputs: Mapping[str, np.ndarray], config: Any
) -> tuple[list[list[str]], np.ndarray, np.ndarray]:
    """Each recipe's warnings about its lines and servings, and the least and the most of its nutriments."""
    parts, nutriments = outputs["line_nutriments"].astype(np.float64), outputs["nutriments"].astype(np.float64)
    warnings, least, most, start = [], nutriments.copy(), nutriments.copy(), 0
    for row, recipe in enumerate(serialized):
        own, start = parts[start : start + len(recipe.lines)], start + len(recipe.lines)
        found = review(recipe, own, float(outputs["servings"][row]), config)
        warnings.append(found.warnings)
        least[row] += (found.low - 1) @ own
        most[row] += (found.high - 1) @ own
    return warnings, least.clip(min=0), most


def review(recipe: SerializedRecipe, line_nutriments: np.ndarray, servings: float, config: Any) -> Review:
    foods, is_per_serving = recipe.foods, config.basis == "per_serving"
    if not foods:
        return Review([], np.ones(0), np.ones(0))
    parts = dict(zip(config.nutriment_names, line_nutriments.T, strict=True))
    low, high = np.array([food.low for food in foods]), np.array([food.high for food in foods])
    warnings = [f"{_quoted(recipe, index)} {food.doubt}" for index, food in enumerate(foods) if food.doubt]
    settings, measured = (
        config.post_processing,
        (parts if is_per_serving else {}) | {"grams": _weights(recipe) / servings},
    )
    strictness = settings["single_serving_share"] if recipe.servings == 1 else 1.0
    for name in filter(measured.__contains__, LIMIT_UNITS):
        values, (most, small) = measured[name], settings["serving_limits"][name]
        total, top = float(values.sum()), int(values.argmax())
        if total <= strictness * most:
            continue
        excess = f"a serving would hold {total:,.0f} {LIMIT_UNITS[name]}"
        if values[top] > settings["dominant_line_share"] * total or not recipe.servings:
            warnings.append(f"{excess}, most of all from {_quoted(recipe, top)}: check its amount, and the servings")
            low[top] = 0.0
            if not recipe.servings:
                high *= np.where(np.arange(len(foods)) == top, 1.0, servings)  # that line swelled their estimate
        else:
            warnings.append(f"{excess}: check the servings ({servings:g}), and the amount of {_quoted(recipe, top)}")
        if recipe.servings and is_per_serving:
            low *= min(small / max(float(values @ low), 1e-9), 1.0)
        break
    if "calories" in parts and is_per_serving and recipe.servings > settings["max_ordinary_servings"]:
        total = float(parts["calories"].sum())
        is_dish = any(dish_noun(title) in DISHES for title in recipe.titles)
        if total < settings["min_dish_calories" if is_dish else "min_calories"]:
            warnings.append(f"a serving would hold only {total:.0f} kcal: check the servings ({servings:g})")
            high *= min(settings["large_serving_calories"] / max(total, 1e-9), servings)
    return Review(list(dict.fromkeys(warnings)), low, high)


def _weights(recipe: SerializedRecipe) -> np.ndarray:
    """Grams or millilitres. Water may be poured away."""
    return np.array(
        [line.amount * (line.kind is not Kind.COUNT and food_noun(line.text) != "water") for line in recipe.lines]
    )


def _quoted(recipe: SerializedRecipe, index: int) -> str:
    place = recipe.foods[index].place
    return "the dish" if place is None else f'the line "{recipe.ingredients[place]}"'


# --- 90% intervals. They widen with the part of a nutriment that comes from uncertain lines.

CASES = ("estimated", "stated", "unmeasured")  # servings are estimated or stated, or few amounts were read
UNCERTAINTY_FEATURES = 1 + len(Kind) + 1


def floors_of(config: Any) -> np.ndarray:
    floors = {channel["name"]: channel["floor"] for channel in config.channels}
    return np.array([floors[name] for name in config.nutriment_names])


def uncertainty_features(
    outputs: Mapping[str, np.ndarray], kinds: np.ndarray, recipes: np.ndarray, config: Any
) -> np.ndarray:
    """(recipes, nutriments, features): 1, then the share from each kind of amount, and that from unknown words.

    `kinds` and `recipes` have a value for each line.
    """
    traits = np.column_stack([kinds[:, None] == np.arange(len(Kind)), 1 - outputs["line_familiarity"]])
    parts = np.zeros((*outputs["nutriments"].shape, UNCERTAINTY_FEATURES - 1))
    np.add.at(parts, recipes, outputs["line_nutriments"][:, :, None] * traits[:, None].astype(np.float64))
    return np.insert(parts / (outputs["nutriments"] + floors_of(config))[:, :, None], 0, 1, 2)


def intervals_of(nutriments: np.ndarray, uncertainty: np.ndarray, cases: np.ndarray, config: Any) -> np.ndarray:
    """(recipes, nutriments, 2). NaN where the validation split had too few labels to tell."""
    fitted = config.calibration.get("interval_weights", {})
    weights = np.array(
        [
            [fitted.get(case, {}).get(name, [np.nan] * UNCERTAINTY_FEATURES) for name in config.nutriment_names]
            for case in CASES
        ]
    ).reshape(len(CASES), -1, UNCERTAINTY_FEATURES)
    log_ratios = (uncertainty * weights[cases]).sum(2, keepdims=True).clip(
        max=np.log(config.post_processing["max_interval_ratio"])
    ) * [-1, 1]
    floors = floors_of(config)[:, None]
    return np.maximum((nutriments[:, :, None] + floors) * np.exp(log_ratios) - floors, 0)


def intervals_between(
    least: np.ndarray, most: np.ndarray, uncertainty: np.ndarray, cases: np.ndarray, config: Any
) -> np.ndarray:
    """As `intervals_of`, for nutriments that doubtful amounts could put anywhere from `least` to `most`."""
    lows, highs = (intervals_of(ends, uncertainty, cases, config) for ends in (least, most))
    return np.stack([lows[:, :, 0], highs[:, :, 1]], 2)


# --- The model's outputs as predictions.

Outputs = Mapping[str, np.ndarray]
Prediction = dict[str, Any]

UNITS = {Kind.NONE: None, Kind.MASS: "g", Kind.VOLUME: "ml", Kind.COUNT: "pieces"}

NO_TEXT = "no text to read in title, ingredients or steps"
ESTIMATED_SERVINGS = "servings were not stated, and are estimated"
FEW_AMOUNTS = "few amounts were read, so the nutriments are rough"
UNFAMILIAR = "the text is unlike the training data: another language, or not a recipe"
SELDOM_TAGGED = "the training data hardly tags recipes of this kind, so no tags are given"


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 * (1 + np.tanh(0.5 * logits.astype(np.float64)))


def softmax(logits: np.ndarray) -> np.ndarray:
    probabilities = np.exp(logits.astype(np.float64) - logits.max(1, keepdims=True, initial=-np.inf))
    return probabilities / probabilities.sum(1, keepdims=True)


def tag_gate(z_final: np.ndarray, config: Any) -> np.ndarray:
    """(recipes,): near 0 for kinds of recipe that the training data leaves untagged, and near 1 for the others."""
    probe = config.calibration.get("tag_ground")
    if not probe:
        return np.ones(len(z_final))
    return sigmoid(z_final[:, : len(probe["weights"])] @ np.array(probe["weights"]) + probe["bias"])


def calibration_key(target: Target) -> str:
    """Where `config.calibration` has the thresholds of a head's tags, or the half-width of its number's interval."""
    return "tag_thresholds" if target.name == "tags" else target.output_key


class Ranking(NamedTuple):
    labels: list[str]  # those that are predicted, the likeliest first. Of a category, all
    probabilities: dict[str, float]


def rank_labels(target: Target, outputs: Outputs, config: Any, gate: np.ndarray | None = None) -> Iterator[Ranking]:
    """For each recipe. `gate` scales the probabilities of its tags."""
    logits, names = outputs[target.output_key], target.labels.names
    if target.kind == "category":
        probabilities, counts = softmax(logits), np.full(len(logits), len(names))
        order = np.argsort(-probabilities, 1, kind="stable")
    else:
        gate = np.ones((len(logits), 1)) if gate is None else gate[:, None]
        probabilities = sigmoid(logits) * gate
        thresholds = np.array(config.calibration.get(calibration_key(target), 0.5))
        is_predicted = (probabilities >= thresholds) & (gate >= 0.5)
        order, counts = np.argsort(-probabilities * is_predicted, 1, kind="stable"), is_predicted.sum(1)
    for row, places, count in zip(probabilities.round(6).tolist(), order, counts, strict=True):
        yield Ranking([names[place] for place in places[:count].tolist()], dict(zip(names, row, strict=True)))


def decode_targets(outputs: Outputs, config: Any, further: Sequence[Target]) -> list[Prediction]:
    """The fields that a prediction has for the heads beyond the built-in ones."""
    rows: list[Prediction] = [
        {"targets": {}, "target_probabilities": {}, "target_intervals": {}} for _ in outputs["z_final"]
    ]
    for key in filter(lambda key: key.startswith(target_key("")), outputs):  # as they are, if nothing more is known
        for row, value in zip(rows, outputs[key].astype(np.float64).round(6).tolist(), strict=True):
            row["targets"][key.removeprefix(target_key(""))] = value
    for target, described in zip(further, config.targets, strict=True):
        if target.kind != "number":
            for row, (labels, probabilities) in zip(rows, rank_labels(target, outputs, config), strict=True):
                row["targets"][target.name] = labels if target.kind == "tags" else next(iter(labels), None)
                row["target_probabilities"][target.name] = probabilities
        elif (half_width := config.calibration.get(calibration_key(target))) is not None:
            values, floor = outputs[target.output_key].astype(np.float64)[:, None], described["floor"]
            gaps = half_width * np.array([-1, 1])
            ends = values + gaps if floor is None else (values + floor) * np.exp(gaps) - floor
            for row, interval in zip(rows, ends.clip(*described["range"]).round(6).tolist(), strict=True):
                row["target_intervals"][target.name] = interval
    return rows


def explain_lines(recipe: SerializedRecipe, shares: np.ndarray, names: Sequence[str]) -> list[dict[str, Any]]:
    """Each ingredient line, its amount as read, and its part of each nutriment. `shares` has a row for each food."""
    rows: dict[int | None, list[int]] = {}
    for row, food in enumerate(recipe.foods):
        rows.setdefault(food.place, []).append(row)

    def part(line: IngredientLine | None, own: list[int]) -> dict[str, Any]:
        return {
            "food": (line and " plus ".join(dict.fromkeys(recipe.lines[row].text for row in own))) or None,
            "amount": (line and round(line.amount, 3)) or None,
            "unit": line and UNITS[line.kind],
            "nutriments": dict(zip(names, shares[own].sum(0).round(4).tolist(), strict=True)),
        }

    explanation = []
    for place, text in enumerate(recipe.ingredients):
        reading, own = read_known_foods(text), rows.get(place, [])
        explanation.append({"line": text, **part(reading.line, own)})
        if len(own) > 1:
            explanation[-1]["foods"] = [part(line, [row]) for line, row in zip(reading.foods, own, strict=True)]
    if None in rows:
        explanation.append({"line": None, **part(None, rows[None])})  # a dish with no ingredient lines
    return explanation


def decode(
    recipes: Sequence[Mapping[str, Any]],
    serialized: Sequence[SerializedRecipe],
    outputs: Outputs,
    config: Any,
    explain: bool = False,
) -> list[Prediction]:
    names, (category, tags, *further) = config.nutriment_names, targets_of(config)
    stated = np.array([recipe.servings > 0 for recipe in serialized])
    nutriments = outputs["nutriments"].astype(np.float64)
    kinds = np.array([line.kind for recipe in serialized for line in recipe.lines], np.int64)
    line_counts = np.array([len(recipe.lines) for recipe in serialized])
    owners = np.repeat(np.arange(len(serialized)), line_counts)
    unmeasured = (
        np.bincount(owners[kinds != Kind.NONE], minlength=len(serialized)) < config.min_measured_share * line_counts
    )
    uncertainty = uncertainty_features(outputs, kinds, owners, config)
    line_warnings, least, most = review_all(serialized, outputs, config)
    intervals = intervals_between(least, most, uncertainty, np.where(unmeasured, 2, stated), config).round(3).tolist()
    gate = tag_gate(outputs["z_final"], config)
    tag_rows, category_rows = (
        list(rank_labels(tags, outputs, config, gate)),
        list(rank_labels(category, outputs, config)),
    )
    own_targets = decode_targets(outputs, config, further)
    unfamiliar = outputs["familiarity"] < config.calibration.get("least_familiarity", 0.0)
    first_lines, values = np.append(0, line_counts.cumsum()), nutriments.round(3).tolist()

    predictions = []
    for row, (recipe, read) in enumerate(zip(recipes, serialized, strict=True)):
        verdicts = Verdicts(packaged_contents(), texts_of(recipe, "ingredients"))
        prediction: Prediction = {
            "id": recipe.get("id"),
            "nutriments": {},
            "intervals": {},
            "basis": config.basis,
            "servings": None,
            "tags": [],
            "tag_probabilities": {},
            "category": None,
            "category_probabilities": {},
            "contains": verdicts.contains(),
            "diets": verdicts.diets(),
            "warnings": [NO_TEXT],
            **{field: values if read.lines else {} for field, values in own_targets[row].items()},
        }
        if read.lines:
            warned = {
                ESTIMATED_SERVINGS: not stated[row],
                FEW_AMOUNTS: unmeasured[row],
                UNFAMILIAR: unfamiliar[row],
                SELDOM_TAGGED: gate[row] < 0.5,
            }
            prediction.update(
                nutriments=dict(zip(names, values[row], strict=True)),
                intervals={name: ends for name, ends in zip(names, intervals[row], strict=True) if ends[0] >= 0},
                servings=read.servings or round(float(outputs["servings"][row]), 2),
                tags=list(filter(verdicts.allow_tag, tag_rows[row].labels)),
                tag_probabilities=tag_rows[row].probabilities,
                category=next(filter(verdicts.allow_category, category_rows[row].labels), None),
                category_probabilities=category_rows[row].probabilities,
                warnings=[warning for warning, holds in warned.items() if holds] + line_warnings[row],
            )
        if explain:
            shares = outputs["line_nutriments"][first_lines[row] : first_lines[row + 1]].astype(np.float64)
            prediction["explanation"] = explain_lines(read, shares, names)
        predictions.append(prediction)
    return predictions


# --- Inference on any number of recipes, in chunks, over PyTorch or ONNX Runtime. This file needs neither.

RECIPES_PER_CHUNK = 512
REMEMBERED_SEGMENTS = {"line": 50_000, "step": 10_000}  # lines repeat most, and titles are kept with them


class Backend(Protocol):
    def encode(self, role: str, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Segment vectors: (segments, hidden)."""

    def compose(self, table: Table) -> Outputs:
        """The fields of `RecipeOutput`, for a table that holds its `{role}_vectors`."""

    def title_projection(self) -> tuple[np.ndarray, np.ndarray]:
        """`title_centre` and `title_axes` of the heads."""

    def version(self) -> object:
        """A value that changes when the encoder does. The call drops all that was made from the older one."""


class Chunk(NamedTuple):
    """Some recipes, and all that the model makes of them."""

    recipes: list[Mapping[str, Any]]
    serialized: list[SerializedRecipe]
    table: Table  # the model's inputs, with the segment vectors
    outputs: Outputs


class Analyzer:
    """Takes records, or recipes pasted as text. Every result has one row for each recipe, in input order.

    Several threads may call it at once.
    """

    def __init__(self, config: Any, tokenizer: Any, backend: Backend) -> None:
        self.config = config
        self.tokenizer = tokenizer  # a `tokenizers.Tokenizer`
        self.backend = backend
        self.lock = threading.RLock()  # around the remembered vectors, and the backend's view of the weights
        self.forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config, self.tokenizer, self.backend)  # a lock cannot be copied

    def forget(self) -> None:
        """Drop the vectors of the segments met so far."""
        with self.lock:
            self.remembered = {role: OrderedDict[bytes, np.ndarray]() for role in REMEMBERED_SEGMENTS}
            self.version = self.backend.version()

    def follow_weights(self) -> None:
        if self.backend.version() != self.version:
            self.forget()

    def vectors(self, role: str, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        remembered = self.remembered[role]
        starts = starts_of(lengths)
        keys = [
            ids[start:end].tobytes() for start, end in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
        ]
        rows = [remembered.pop(key, None) for key in keys]
        new = np.flatnonzero([row is None for row in rows])
        vectors = self.backend.encode(role, ids[spans(starts[new], lengths[new])], lengths[new])
        for place, vector in zip(new, vectors, strict=True):
            rows[place] = vector.copy()  # a view would keep the whole chunk alive
        remembered.update(zip(keys, rows, strict=True))  # type: ignore[arg-type]
        while len(remembered) > REMEMBERED_SEGMENTS[role]:
            remembered.popitem(last=False)
        return np.array(rows) if rows else vectors

    def chunks(self, recipes: RecipeLike | Iterable[RecipeLike]) -> Iterator[Chunk]:
        waiting = map(as_mapping, as_iterable(recipes))
        while chunk := list(islice(waiting, RECIPES_PER_CHUNK)):
            serialized = [serialize(recipe) for recipe in chunk]
            table = with_ngrams(build_table(serialized, self.tokenizer), self.config.ngram_slots)
            # Titles and lines pass through the same layers, so they share blocks.
            both = (np.concatenate([table[f"title_{part}"], table[f"line_{part}"]]) for part in ("ids", "lengths"))
            titles = len(table["title_lengths"])
            with self.lock:
                self.follow_weights()
                table["title_vectors"], table["line_vectors"] = np.split(self.vectors("line", *both), [titles])
                table["step_vectors"] = self.vectors("step", table["step_ids"], table["step_lengths"])
            outputs = dict(self.backend.compose(table))
            has_text = np.array([bool(recipe.lines) for recipe in serialized])
            outputs["z_final"] = outputs["z_final"] * has_text[:, None]
            yield Chunk(chunk, serialized, table, outputs)

    def decode(self, chunk: Chunk, explain: bool = False) -> list[Prediction]:
        return decode(chunk.recipes, chunk.serialized, chunk.outputs, self.config, explain)

    def predictions(
        self, recipes: RecipeLike | Iterable[RecipeLike], explain: bool = False, z_final: bool = False
    ) -> Iterator[Prediction]:
        """A stream. `explain` adds each line's part of the nutriments, and `z_final` the embedding, as an array."""
        for chunk in self.chunks(recipes):
            for prediction, embedding in zip(self.decode(chunk, explain), chunk.outputs["z_final"], strict=True):
                yield prediction | {"z_final": embedding} if z_final else prediction

    def predict(
        self, recipes: RecipeLike | Iterable[RecipeLike], explain: bool = False, z_final: bool = False
    ) -> list[Prediction]:
        return list(self.predictions(recipes, explain, z_final))

    def encode_query(self, texts: str | Iterable[str]) -> np.ndarray:
        """(texts, projection_dim). Each is read as a recipe that has only a title."""
        vectors = self.embed({"title": text} for text in ([texts] if isinstance(texts, str) else texts))
        vectors[:, self.config.meaning_dim :] = 0  # the other parts tell of lines and amounts, and a query has none
        return vectors

    def project_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Any texts in the space where `reconstruction` begins: the decoder's estimate of a recipe's title."""
        with self.lock:
            self.follow_weights()
            vectors = self.vectors("line", *tokenize(self.tokenizer, list(texts)))
        normalised = (vectors - vectors.mean(1, keepdims=True)) / np.sqrt(vectors.var(1, keepdims=True) + 1e-5)
        centre, axes = self.backend.title_projection()
        return (normalised - centre) @ axes

    def embed(self, recipes: RecipeLike | Iterable[RecipeLike]) -> np.ndarray:
        """`z_final`: (recipes, projection_dim). A recipe with no text has a row of zeros."""
        rows = [chunk.outputs["z_final"] for chunk in self.chunks(recipes)]
        return np.concatenate(rows) if rows else np.zeros((0, self.config.projection_dim), np.float32)
