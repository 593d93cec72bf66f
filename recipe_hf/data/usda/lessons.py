"""Food examples, which teach the model USDA's table: texts with their nutriments, density and piece weight."""

import zlib
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ...model.amounts import Kind, read_line
from .preparations import PIECE_PREPARATIONS, PREPARATIONS, SIZE_FACTORS, USUAL_PIECES, Preparation
from .table import Ingredient, cooks_wording, grams_per_ml, load_foods, load_ingredients, portion_grams

_WEIGHT_BY_RANK = {3: 8.0, 2: 3.0, 1: 1.0}
_DERIVED_SHARE = 0.3  # of its name's weight, for a text made by rule
_USDA_WEIGHT = 0.15
_DRY_SHARE, _COOKED_GRAMS_PER_ML = 0.36, 0.7  # of boiled rice, pasta and pulses; the rest is water

# Every text costs a pass through the transformer, so rarer names get fewer variations.
_PREPARATIONS_BY_RANK = {3: 18, 2: 4, 1: 1}
_COMMONEST_PREPARATIONS = {"{}, chopped", "chopped {}", "{}, diced", "{}, sliced", "{}, drained", "{} to taste"}
_NAMES_WITH_PIECES = 3
_PIECES_THAT_FOLLOW = {"clove", "stalk", "slice", "sprig", "leaf", "sheet", "stick", "rib", "rasher", "wedge", "spear"}


class FoodExample(NamedTuple):
    text: str  # as read_line gives it
    nutriments: dict[str, float]  # per 100 g as the cook weighs it
    grams_per_ml: float | None
    grams_per_piece: float | None  # the weight of one, when the line is "1 <text>"
    weight: float  # how often to draw it, relative to the others


def load_lessons() -> list[FoodExample]:
    """Examples with distinct texts, in a fixed order. Of two with one text, the more deliberate is kept."""
    ingredients = load_ingredients()
    names = [(ingredient, position) for ingredient in ingredients for position in range(len(ingredient.names))]
    drafts = chain(
        (_named(*name) for name in names),
        chain.from_iterable(_in_pieces(*name) for name in names),
        chain.from_iterable(_cooked(*name) for name in names),
        chain.from_iterable(_prepared(*name) for name in names),
        _from_descriptions(),
    )
    examples: dict[str, FoodExample] = {}
    for example in map(_as_read, drafts):
        kept = examples.setdefault(example.text, example)
        if kept.grams_per_piece is None and kept.nutriments == example.nutriments:
            # The reader gives "canned peas" and "1 can peas" one text.
            examples[example.text] = kept._replace(grams_per_piece=example.grams_per_piece)
    return list(examples.values())


def _as_read(draft: FoodExample) -> FoodExample:
    if draft.grams_per_piece is None:
        return draft._replace(text=read_line(f"1 cup {draft.text}").text)
    line = read_line(f"1 {draft.text}")
    # The reader turns some pieces into grams itself, such as a stick of butter.
    return draft._replace(text=line.text, grams_per_piece=draft.grams_per_piece if line.kind is Kind.COUNT else None)


def _named(ingredient: Ingredient, position: int) -> FoodExample:
    weight = _WEIGHT_BY_RANK[ingredient.rank] / (1 + position) ** 0.5
    name = ingredient.names[position]
    return FoodExample(name, ingredient.nutriments, ingredient.grams_per_ml, ingredient.grams_per_piece, weight)


def _in_pieces(ingredient: Ingredient, position: int) -> Iterator[FoodExample]:
    if position >= min(ingredient.rank + 1, _NAMES_WITH_PIECES):
        return
    named = _named(ingredient, position)
    for word, grams in (USUAL_PIECES.get(ingredient.form, {}) | ingredient.pieces).items():
        wordings = [f"{word} {named.text.removeprefix('canned ') if word == 'can' else named.text}"]
        if position == 0 and word in _PIECES_THAT_FOLLOW:
            wordings.append(f"{named.text} {word}")
        for wording in wordings:
            piece = named._replace(text=wording, grams_per_piece=grams, weight=named.weight / 2)
            yield piece
            if position == 0 and ingredient.rank > 1:
                yield from (_apply(each, piece) for each in PIECE_PREPARATIONS.get(word, []))


def _cooked(ingredient: Ingredient, position: int) -> Iterator[FoodExample]:
    named = _named(ingredient, position)
    if ingredient.form in ("grain", "pulse") and not named.text.startswith(("dry", "dried", "uncooked", "raw")):
        nutriments = {name: value * _DRY_SHARE for name, value in named.nutriments.items()}
        yield FoodExample(f"cooked {named.text}", nutriments, _COOKED_GRAMS_PER_ML, None, named.weight)


def _prepared(ingredient: Ingredient, position: int) -> Iterator[FoodExample]:
    named = _named(ingredient, position)
    said = set(named.text.split())
    suitable = [
        preparation
        for preparation in PREPARATIONS[ingredient.form]
        if said.isdisjoint(preparation.template.replace(",", "").split())
        and (preparation.size is None or named.grams_per_piece)
    ]
    count = _PREPARATIONS_BY_RANK[ingredient.rank] // (1 + position)
    # Ordering by a hash spreads the words evenly over the foods, the same way on every run.
    suitable.sort(key=lambda preparation: zlib.crc32(preparation.template.format(named.text).encode()))
    if position == 0 and ingredient.rank > 1:
        suitable.sort(key=lambda preparation: preparation.template not in _COMMONEST_PREPARATIONS)
    for preparation in suitable[:count]:
        example = _apply(preparation, named)
        if preparation.size and ingredient.has_usda_sizes:
            grams = portion_grams(ingredient.food, preparation.size)
            example = example._replace(grams_per_piece=grams or example.grams_per_piece)
        yield example


def _apply(preparation: Preparation, example: FoodExample) -> FoodExample:
    size_factor = SIZE_FACTORS[preparation.size] if preparation.size else 1.0
    return FoodExample(
        preparation.template.format(example.text),
        example.nutriments,
        example.grams_per_ml and example.grams_per_ml * preparation.density_factor,
        example.grams_per_piece and example.grams_per_piece * size_factor,
        example.weight * _DERIVED_SHARE,
    )


def _from_descriptions() -> Iterator[FoodExample]:
    seen = set()
    for food in load_foods().values():
        wording = cooks_wording(food)
        if wording and wording not in seen:
            seen.add(wording)
            yield FoodExample(
                wording, dict(food.nutriments), grams_per_ml(food), portion_grams(food, "medium"), _USDA_WEIGHT
            )
