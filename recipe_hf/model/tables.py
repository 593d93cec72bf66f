"""Recipes as flat arrays in which each distinct segment stands once. A batch and a whole corpus share the layout.

For each role (title, line, step):
    {role}_ids       (tokens,)    the tokens of all distinct segments, end to end
    {role}_lengths   (segments,)  tokens in each
    {role}_segments  (uses,)      the segment at each place where a recipe has one
    {role}_recipes   (uses,)      the recipe of that place, ascending
and `line_amounts`, `line_kinds` (uses,), `servings`, `minutes` (recipes,).
"""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from .serializing import SerializedRecipe

ROLES = ("title", "line", "step")
LEAST_MEASURED_SHARE = 0.5  # of a recipe's lines. Below it, the missing amounts are guessed
TEXTS_PER_TOKENIZER_CALL = 4096

Table = dict[str, np.ndarray]


def tokenize(tokenizer: Any, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Ids and lengths, whole and with no special tokens, from a `tokenizers.Tokenizer`."""
    tokenizer.no_truncation()
    tokenizer.no_padding()
    ids, lengths = array("i"), array("i")
    for start in range(0, len(texts), TEXTS_PER_TOKENIZER_CALL):
        encodings = tokenizer.encode_batch_fast(texts[start : start + TEXTS_PER_TOKENIZER_CALL], False, False)
        rows = [encoding.ids for encoding in encodings]
        ids.extend(chain.from_iterable(rows))
        lengths.extend(map(len, rows))
    return np.array(ids, np.int32), np.array(lengths, np.int64)


def build_table(recipes: Iterable[SerializedRecipe], tokenizer: Any, first_lines: Sequence[str] = ()) -> Table:
    """`first_lines`, which are distinct, become the first line segments, whether or not a recipe uses them."""
    numbers: dict[str, dict[str, int]] = {role: {} for role in ROLES}
    numbers["line"].update((text, number) for number, text in enumerate(first_lines))
    segments = {role: array("q") for role in ROLES}
    counts = {role: array("q") for role in ROLES}
    amounts, kinds, servings, minutes = array("f"), array("q"), array("f"), array("f")
    for recipe in recipes:
        for role, texts in zip(ROLES, (recipe.titles, [line.text for line in recipe.lines], recipe.steps), strict=True):
            known = numbers[role]
            segments[role].extend([known.setdefault(text, len(known)) for text in texts])
            counts[role].append(len(texts))
        amounts.extend([line.amount for line in recipe.lines])
        kinds.extend([line.kind for line in recipe.lines])
        servings.append(recipe.servings)
        minutes.append(recipe.minutes)

    table: Table = {
        "line_amounts": np.array(amounts, np.float32),
        "line_kinds": np.array(kinds, np.int64),
        "servings": np.array(servings, np.float32),
        "minutes": np.array(minutes, np.float32),
    }
    # One call for all roles, since waking the tokenizer's threads costs more than a recipe's text.
    ends = np.cumsum([len(numbers[role]) for role in ROLES])[:-1]
    ids, lengths = tokenize(tokenizer, [text for role in ROLES for text in numbers.pop(role)])
    token_ends = np.append(0, lengths.cumsum())[ends]
    for role, *tokens in zip(ROLES, np.split(ids, token_ends), np.split(lengths, ends), strict=True):
        table[f"{role}_ids"], table[f"{role}_lengths"] = tokens
        table[f"{role}_segments"] = np.array(segments[role], np.int64)
        table[f"{role}_recipes"] = np.repeat(np.arange(len(servings)), np.array(counts[role], np.int64))
    return table


def without_amounts(table: Table, hidden: np.ndarray, spared: np.ndarray | None = None) -> Table:
    """`hidden` has a value for each recipe, and `spared` the number of a line of it that keeps its amount."""
    recipes = table["line_recipes"]
    kept = ~hidden[recipes]
    if spared is not None:
        kept |= np.arange(len(recipes)) - np.searchsorted(recipes, recipes) == spared[recipes]
    return table | {name: table[name] * kept for name in ("line_amounts", "line_kinds")}  # 0 is Kind.NONE


def starts_of(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(lengths) - lengths


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The positions of the ranges [start, start + length), end to end."""
    return np.repeat(starts - starts_of(lengths), lengths) + np.arange(lengths.sum())
