"""Matching a request's very words, which finds the rare names that an encoder blurs."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .collection_cache import Arrays
from .requests import read_request
from .words import content_words

# What a word adds in a recipe's title, in its ingredient lines and in its steps.
TITLE_WEIGHT, LINE_WEIGHT, STEP_WEIGHT = 4.0, 1.5, 1.0
LENGTH_ALLOWANCE = 0.6  # BM25's b
ENDING = re.compile(r"(?<=\w{3})(?:ied|ing|ed|y|e)$")
DOUBLED_END = re.compile(r"(\w)\1$")


@lru_cache(maxsize=1 << 16)
def code_of(word: str) -> int:
    """The same for `grill`, `grilled` and `grilling`."""
    return zlib.crc32(DOUBLED_END.sub(r"\1", ENDING.sub("", word)).encode())


def codes_in(texts: Iterable[str]) -> list[int]:
    return list(map(code_of, content_words(" ".join(texts))))


def keyword_arrays(recipes: Sequence[Mapping[str, Any]]) -> Arrays:
    """The distinct words of each recipe, end to end."""
    codes: list[int] = []
    strengths, counts = [], []
    for recipe in recipes:
        title = Counter(codes_in([read_request(recipe["title"] or "").wanted]))
        lines, steps = Counter(codes_in(recipe["ingredients"])), Counter(codes_in(recipe["steps"]))
        distinct = dict.fromkeys([*title, *lines, *steps])
        codes += distinct
        strengths += [TITLE_WEIGHT * title[c] + LINE_WEIGHT * lines[c] + STEP_WEIGHT * steps[c] for c in distinct]
        counts.append(len(distinct))
    return {
        "word_codes": np.array(codes, np.uint32),
        "word_strengths": np.array(strengths, np.float32),
        "word_counts": np.array(counts, np.int64),
    }


class Keywords:
    def __init__(self, arrays: Arrays) -> None:
        self.count = len(arrays["word_counts"])
        order = np.argsort(arrays["word_codes"])
        self.rows = np.repeat(np.arange(self.count, dtype=np.int32), arrays["word_counts"])[order]
        self.codes, strengths = arrays["word_codes"][order], arrays["word_strengths"][order]
        lengths = np.bincount(self.rows, strengths, self.count)
        halfway = 1 + LENGTH_ALLOWANCE * (lengths / (lengths.mean() or 1) - 1)
        self.matches = strengths / (strengths + halfway.astype(np.float32)[self.rows])

    def places(self, text: str) -> list[slice]:
        codes = np.unique(np.array(codes_in([text]), np.uint32))
        return list(map(slice, self.codes.searchsorted(codes), self.codes.searchsorted(codes, "right")))

    def coverage(self, text: str) -> np.ndarray:
        """(recipes,) from 0 to 1: BM25, as a share of the most that `text` could score."""
        scores, most = np.zeros(self.count, np.float32), 0.0
        for place in self.places(text):
            rarity = np.log((self.count + 1) / (place.stop - place.start + 0.5))
            scores[self.rows[place]] += rarity * self.matches[place]
            most += rarity
        return scores / np.float32(most or 1)
