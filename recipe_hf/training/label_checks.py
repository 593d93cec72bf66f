"""Nutriment labels held against the ingredient lines: whole columns that are off, and zeros that mean "not given"."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.stats import beta

from ..data.findings import BASIS_WORDS
from ..data.usda.preparations import USUAL_PIECES
from ..data.usda.table import Ingredient, load_ingredients
from ..model.amounts import Kind
from ..model.batching import Table, serialize
from ..model.configuration_recipe import CORE_NUTRIMENTS
from ..model.records import RecipeError
from .corpus import TEXT_COLUMNS
from .labels import impossible_values, nutriment_columns

# --- Rough nutriments of recipes, from their amounts and USDA's values for the foods that they name. No model is used.

WORD = re.compile(r"[^\W\d_]+")
PLURAL = re.compile(r"(?<=[oh])es$|s$")
ASIDE = re.compile(r"[,(;]| (?:or|for|in|with|plus) ")  # what follows mostly names other foods
MAX_NAME_WORDS = 4
LEAN_QUANTILE = 0.25  # of the table's foods: it stands in for a food that is not known
UNMEASURED_GRAMS = 5.0  # at least, of each line in a recipe that has few amounts
USUAL_GRAMS = {Kind.NONE: 3.0, Kind.MASS: 1.0, Kind.VOLUME: 0.7, Kind.COUNT: 40.0}  # in a unit of an unknown food
MIN_MEASURED_SHARE = 0.5  # of the lines
MIN_KNOWN_SHARE = 0.8  # of the lines that have an amount


class Estimates(NamedTuple):
    totals: dict[str, np.ndarray]  # in the whole recipe, for each nutriment that USDA has
    grams: np.ndarray
    servings: np.ndarray  # NaN where they are not stated
    is_known: np.ndarray  # most lines have an amount and a known food. The totals of the others run low


def stems(text: str) -> tuple[str, ...]:
    return tuple(PLURAL.sub("", word) for word in WORD.findall(text.lower()))


class FoodTable:
    def __init__(self) -> None:
        self.foods = load_ingredients()
        self.numbers = {stems(name): number for number, food in enumerate(self.foods) for name in food.names}
        self.nutriments = sorted({name for food in self.foods for name in food.nutriments})
        per_gram = np.array([[food.nutriments.get(name, 0) / 100 for name in self.nutriments] for food in self.foods])
        self.per_gram = np.vstack([per_gram, np.quantile(per_gram, LEAN_QUANTILE, 0)])  # -1 is an unknown food

    def find(self, text: str) -> int:
        """The food with the longest name in the line, and of equals the last, since English ends on the noun."""
        for words in (stems(ASIDE.split(text)[0]), stems(text)):
            for length in range(MAX_NAME_WORDS, 0, -1):
                for start in range(len(words) - length, -1, -1):
                    if (number := self.numbers.get(words[start : start + length])) is not None:
                        return number
        return -1


@cache
def food_table() -> FoodTable:
    return FoodTable()


def piece_grams(text: str, food: Ingredient) -> float | None:
    pieces, words = USUAL_PIECES.get(food.form, {}) | food.pieces, stems(text)
    return next((pieces[word] for word in words if word in pieces), food.grams_per_piece)


@lru_cache(maxsize=1 << 16)
def food_and_unit(text: str, kind: Kind) -> tuple[int, float, bool]:
    """The food's number, the grams in one unit of the line's amount, and whether both are known."""
    table = food_table()
    if (number := table.find(text)) < 0:
        return number, USUAL_GRAMS[kind], False
    food = table.foods[number]
    grams = piece_grams(text, food) if kind is Kind.COUNT else food.grams_per_ml if kind is Kind.VOLUME else 1.0
    return number, grams or USUAL_GRAMS[kind], bool(grams)


def estimate(records: pa.Table, rows: np.ndarray) -> Estimates:
    table, texts = food_table(), records.select(TEXT_COLUMNS)
    found: list[Sequence[float]] = []
    for row in rows.tolist():
        recipe = serialize(texts.slice(row, 1).to_pylist()[0])
        foods = [food_and_unit(line.text, line.kind) for line in recipe.lines]
        numbers, unit_grams, known = map(np.array, zip(*foods, strict=True))
        amounts = np.array([line.amount for line in recipe.lines])
        has_amounts = np.mean(amounts > 0) >= MIN_MEASURED_SHARE
        grams = np.where(amounts > 0, amounts * unit_grams, 0 if has_amounts else UNMEASURED_GRAMS)
        is_known = has_amounts and known[amounts > 0].mean() >= MIN_KNOWN_SHARE
        found.append([*grams @ table.per_gram[numbers], grams.sum(), recipe.servings or np.nan, float(is_known)])
    *totals, grams, servings, known = np.reshape(found, (-1, len(table.nutriments) + 3)).T
    return Estimates(dict(zip(table.nutriments, totals, strict=True)), grams, servings, known > 0)


MAX_RECIPES_CHECKED = 2000
CONFIDENCE = 0.99
MACROS = {"protein_g": 4, "fat_g": 9, "carbs_g": 4}  # kcal in a gram
KJ_PER_KCAL = 4.184
USUAL_SERVING_GRAMS = 150.0
MAX_USUAL_CALORIES = {"per_serving": 1100.0, "per_100g": 550.0}
# As ratios. The estimate is within 1.5 of good labels for 7 to 9 recipes in 10, and rougher for a single nutriment.
MAX_FITTING_RATIO, MAX_USUAL_RATIO, MAX_UNIT_RATIO, MAX_GUESSED_UNIT_RATIO = 1.5, 1.75, 10.0, 100.0
# Of recipes. Where chance alone seldom gives a sign of a fault, a minority is enough: files are often merged.
MINORITY, MAJORITY, LARGE_MAJORITY = 0.25, 0.5, 0.7
# What a true 0 may hide, by rounding and by the estimate's error. By name, or else by unit.
MAX_TRUE_ZERO = {"calories": 15.0, "sodium_mg": 50.0, "salt_g": 0.5, "iron_mg": 1.5, "g": 1.5, "mg": 10.0}

NO_ZEROS = np.zeros((0, 2), np.int64)
AS_KJ = "Name the unit in the column or key, as in `energy_kj`, or give --columns 'COLUMN=energy_kj'."


def max_true_zero(name: str) -> float:
    return MAX_TRUE_ZERO.get(name) or MAX_TRUE_ZERO[name.rpartition("_")[2]]


def portions_of(lines: Estimates, basis: str) -> np.ndarray:
    """How many of a label's portions each recipe makes. Servings that are not stated are guessed from the weight."""
    if basis == "per_100g":
        return lines.grams / 100
    return np.where(lines.servings > 0, lines.servings, np.maximum(lines.grams / USUAL_SERVING_GRAMS, 1))


def is_within(ratios: np.ndarray, most: float) -> np.ndarray:
    return (ratios > 1 / most) & (ratios < most)


def counted(signs: np.ndarray, judged: np.ndarray, share: float) -> str | None:
    """In words, if surely more than `share` of such recipes show the sign. A handful of recipes proves nothing."""
    count, total = int((signs & judged).sum()), int(judged.sum())
    is_sure = count and beta.ppf(1 - CONFIDENCE, count, total - count + 1) > share
    return f"in {count:,} of {total:,} recipes checked" if is_sure else None


def size_ratios(labels: Table, lines: Estimates) -> np.ndarray:
    """Each recipe's labels as a share of its lines' totals. NaN where that cannot be told."""
    names = [name for name in ("calories", *MACROS) if name in labels] or labels.keys() & lines.totals.keys()
    ratios = np.reshape([labels[name] / lines.totals[name] for name in names], (len(names), len(lines.grams)))
    medians = np.ma.median(np.ma.masked_invalid(ratios), 0).filled(np.nan) if names else np.nan
    return np.where(lines.is_known, medians, np.nan)


def faults(labels: Table, lines: Estimates, basis: str) -> Iterator[str]:
    """The most specific come first. `labels` are above 0, or NaN."""
    nothing = np.full(len(lines.grams), np.nan)
    calories = labels.get("calories", nothing)
    macro_calories = sum(labels.get(name, nothing) * energy for name, energy in MACROS.items())
    has_both = calories * macro_calories > 0
    if found := counted(is_within(calories / macro_calories / KJ_PER_KCAL, 1.15), has_both, MINORITY):
        yield f"calories look like kJ: they are 4.2 times what protein, fat and carbs give {found}. {AS_KJ}"

    ratios = size_ratios(labels, lines)
    # The labels over what the lines give, if they are on each basis.
    on_basis = {"per_recipe": ratios, "per_serving": ratios * lines.servings, "per_100g": ratios * lines.grams / 100}
    fits = {name: is_within(values, MAX_FITTING_RATIO) for name, values in on_basis.items()}
    is_judged, words = on_basis[basis] > 0, BASIS_WORDS | {"per_recipe": "for the whole recipe"}
    perhaps_kj = "" if has_both.any() or "calories" not in labels else f" Or are the calories kJ? {AS_KJ}"
    for other in sorted(fits.keys() - {basis}, key=lambda name: -fits[name].sum()):
        found = counted(fits[other] & ~fits[basis], is_judged & (on_basis[other] > 0), MINORITY)
        if other == "per_100g":  # with no servings to compare with, a serving may weigh 100 g, as of bread
            found = found or counted(fits[other], ~is_judged & (ratios > 0), LARGE_MAJORITY)
        if found:
            yield (
                f"the nutriments were read as {words[basis]}, but they match the ingredient lines {words[other]} "
                f"{found}. If that is what they are, give --basis {other}, or correct the basis that the file states."
                + perhaps_kj
                * (other == "per_recipe")
            )

    advice = (
        "Check the servings, and give --basis per_recipe (which divides by them) if the nutriments are for the whole "
        f"recipe, or else --basis per_serving or --basis per_100g.{perhaps_kj}"
    )
    if found := counted(~is_within(on_basis[basis], MAX_USUAL_RATIO), is_judged, MAJORITY):
        yield (
            f"the nutriments, read as {words[basis]}, are far from the ingredient lines {found}: typically "
            f"{np.median(on_basis[basis][is_judged]):.2g} times as much. {advice}"
        )
    energy, most = np.where(calories > 0, calories, macro_calories), MAX_USUAL_CALORIES[basis]
    if found := counted((energy > most) & ~fits[basis], energy > 0, MINORITY):
        yield f"the nutriments, read as {words[basis]}, come to more than {most:,.0f} kcal {found}. {advice}"

    for name in (name for name in labels if name in lines.totals and name != "calories"):
        yield from unit_faults(name, labels[name], lines, basis)
    for name, rows, reason in impossible_values(labels, basis):
        if found := counted(np.isin(np.arange(len(nothing)), rows), labels[name] > 0, MAJORITY):
            yield f"{name} cannot be true {found}: {reason}. Check the units, --columns and --basis."


def unit_faults(name: str, values: np.ndarray, lines: Estimates, basis: str) -> Iterator[str]:
    """A nutriment is held against its lines, or where they are not known against a usual serving."""
    stem, _, unit = name.rpartition("_")
    usual = CORE_NUTRIMENTS[name][0] if name in CORE_NUTRIMENTS else max_true_zero(name)
    expected = np.where(lines.is_known, lines.totals[name] / portions_of(lines, basis), usual)
    has_portions = (lines.servings > 0) | (basis == "per_100g")
    most = np.where(lines.is_known & has_portions, MAX_UNIT_RATIO, MAX_GUESSED_UNIT_RATIO)
    is_judged = np.maximum(values, expected) > max_true_zero(name)  # traces differ by any ratio
    # Without its lines, a dish may truly have next to no fat or sugar.
    too_low = (values * most < expected) & (lines.is_known | (unit == "mg"))
    for signs, side in ((too_low, "low"), (values > most * np.maximum(expected, max_true_zero(name)), "high")):
        if found := counted(signs, is_judged, MINORITY):
            other = f"{stem}_{'g' if (unit, side) == ('mg', 'low') else 'mg' if unit == 'g' else 'ug'}"
            yield (
                f"{name} is far too {side} {found}: typically {np.median(values[signs]):.3g}, where about "
                f"{np.median(expected[signs]):.3g} is expected. If it is in another unit, name that in the column or "
                f"key, as in `{other}`, or give --columns 'COLUMN={other}'."
            )


@np.errstate(divide="ignore", invalid="ignore")
def check_labels(records: pa.Table, basis: str, flag: str) -> None:
    """Stops at labels that are off as a whole, on a sample. The loss withstands single wrong ones."""
    columns = nutriment_columns(records)
    rows = np.flatnonzero(np.any([values > 0 for values in columns.values()], 0))
    if len(rows):
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:MAX_RECIPES_CHECKED])
        labels = {name: np.where(values[rows] > 0, values[rows], np.nan) for name, values in columns.items()}
        if fault := next(faults(labels, estimate(records, rows), basis), None):
            raise RecipeError(f"{flag}: {fault} To train on these labels as they are, add --allow_unusual_labels.")


@np.errstate(divide="ignore", invalid="ignore")
def false_zeros(records: pa.Table, basis: str) -> np.ndarray:
    """(zeros, 2): the place in `nutriment_columns`, and the row, of each 0 that stands for "not given"."""
    columns = nutriment_columns(records)
    rows = np.flatnonzero(np.any([values == 0 for values in columns.values()], 0))
    if not len(rows):
        return NO_ZEROS
    lines, false = estimate(records, rows), {}
    for name, values in columns.items():
        is_zero = values[rows] == 0
        if name not in lines.totals:
            false[name] = np.zeros_like(is_zero)
            continue
        false[name] = is_zero & (lines.totals[name] / portions_of(lines, basis) > max_true_zero(name))
        # True zeros lie among small values, but for cholesterol, which plants lack.
        small = ((values > 0) & (values <= 2 * max_true_zero(name))).sum()
        stand_apart = is_zero.sum() > small and name != "cholesterol_mg"
        if name == "calories" or stand_apart or false[name].sum() > MAJORITY * is_zero.sum():
            false[name] |= is_zero & ~lines.is_known  # only the lines can vouch for such zeros
    is_blank = false.get("calories", False)  # a recipe without its calories was never worked out
    found = [rows[false[name] | (is_blank & (values[rows] == 0))] for name, values in columns.items()]
    return np.column_stack([np.repeat(np.arange(len(found)), list(map(len, found))), np.concatenate(found)])
