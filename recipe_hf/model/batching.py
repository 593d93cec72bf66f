"""From recipes to the model's inputs and labels, as numpy arrays."""

import math
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .amounts import IngredientLine, Kind, read_foods
from .pasted import RecipeLike, as_iterable, as_mapping, texts_of
from .servings import Food, read_in_context, read_servings
from .wording import read_minutes, standard_word, word_list

# --- A recipe as the model reads it. Nutriments, tags and category are never part of that.

read_known_foods = lru_cache(maxsize=1 << 16)(read_foods)


def read_known_line(text: str) -> IngredientLine:
    return read_known_foods(text).line


class SerializedRecipe(NamedTuple):
    titles: list[str]  # one or none
    lines: list[IngredientLine]  # one for each food, with the amount that is eaten
    steps: list[str]
    servings: float  # 0 is unknown
    minutes: float  # the durations in the steps, added up
    ingredients: list[str]  # the lines as given
    foods: list[Food]  # for each of `lines`, where it comes from and how sure its amount is


def serialize(recipe: RecipeLike) -> SerializedRecipe:
    recipe = as_mapping(recipe)
    title = " ".join(texts_of(recipe, "title"))
    steps, ingredients = texts_of(recipe, "steps"), texts_of(recipe, "ingredients")
    method = ". ".join(step.rstrip(".") for step in steps).lower()
    servings = read_servings(recipe.get("servings")) or 0.0
    foods = []
    for food in read_in_context(ingredients, list(map(read_known_foods, ingredients)), title, method, servings):
        if food.line.is_heading:
            steps.append(food.line.text)  # read, but not weighed
        else:
            foods.append(food)
    if not foods and (title or steps):
        # Nutriments are a sum over lines, so the dish itself stands in as one.
        foods.append(Food(IngredientLine((title or steps[0]).lower(), 0.0, Kind.NONE, False), None))
    lines = [food.line for food in foods]
    return SerializedRecipe([title] if title else [], lines, steps, servings, read_minutes(method), ingredients, foods)


def serialize_all(recipes: RecipeLike | Iterable[RecipeLike]) -> list[SerializedRecipe]:
    return [serialize(recipe) for recipe in as_iterable(recipes)]


# --- Recipes as flat arrays in which each distinct segment stands once. A batch and a whole corpus share the layout.
#
# For each role (title, line, step):
#     {role}_ids       (tokens,)    the tokens of all distinct segments, end to end
#     {role}_lengths   (segments,)  tokens in each
#     {role}_segments  (uses,)      the segment at each place where a recipe has one
#     {role}_recipes   (uses,)      the recipe of that place, ascending
# and `line_amounts`, `line_kinds` (uses,), `servings`, `minutes` (recipes,).

ROLES = ("title", "line", "step")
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
        "servings": np.array(servings, np.float32),  # first, since a `Trainer` takes the batch size from that
        "minutes": np.array(minutes, np.float32),
        "line_amounts": np.array(amounts, np.float32),
        "line_kinds": np.array(kinds, np.int64),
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


# --- Tokens and token pairs, hashed into slots. They hold the exact wording, which a pooled vector blurs.

SLOTS_PER_TOKEN = 2
MIXER = np.uint64(0x9E3779B97F4A7C15)


def ngram_slots(ids: np.ndarray, lengths: np.ndarray, count: int) -> np.ndarray:
    """(tokens, 2): the slot of each token, and of its pair with the token before it in the same segment."""
    is_first = spans(np.zeros_like(lengths), lengths) == 0
    before = np.stack([np.zeros_like(ids), np.where(is_first, 1, np.roll(ids, 1) + 2)], 1)
    hashes = (before.astype(np.uint64) << 32 | ids.astype(np.uint64)[:, None]) * MIXER
    return (((hashes ^ hashes >> 32) * MIXER >> 32) % count).astype(np.int64)


def recipe_ngrams(table: Table, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each recipe's distinct slots, end to end, and their counts. Each role has `count` slots of its own."""
    keys, all_slots = [], len(ROLES) * count
    for number, role in enumerate(ROLES):
        lengths, segments = table[f"{role}_lengths"], table[f"{role}_segments"]
        slots = ngram_slots(table[f"{role}_ids"], lengths, count)
        slots = slots[spans(starts_of(lengths)[segments], lengths[segments])]
        firsts = np.repeat(table[f"{role}_recipes"] * all_slots + number * count, lengths[segments])
        keys.append((firsts[:, None] + slots).ravel())
    ordered = np.sort(np.concatenate(keys))
    recipes, slots = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], all_slots)
    return slots, np.bincount(recipes, minlength=len(table["servings"]))


def with_ngrams(table: Table, count: int, for_classifier: bool = True) -> Table:
    """The model's inputs. Only an n-gram classifier reads `phrase_slots` and `phrase_counts`."""
    added = {"line_slots": ngram_slots(table["line_ids"], table["line_lengths"], count).ravel()}
    if for_classifier:
        added["phrase_slots"], added["phrase_counts"] = recipe_ngrams(table, count)
    return table | added


# --- Segments as the padded blocks that a transformer takes: long ones in several windows, and like lengths together.

CPU_BLOCK_TOKENS = 1024  # a block's activations stay in the processor's cache
GPU_BLOCK_TOKENS = 65536
# One more call of the transformer costs as much as this share of a full block, so less padding is not worth a call.
CALL_COST = 1 / 16
ROW_MULTIPLE = 16  # oneDNN compiles and keeps a kernel for each count of tokens, so counts are rounded up to this
MAX_TOKENS_IN_A_ROW = 320  # attention grows with the square, and past this costs more than padding does


class Row(NamedTuple):
    """Windows end to end. Each array is (tokens,)."""

    input_ids: np.ndarray
    position_ids: np.ndarray
    windows: np.ndarray
    segments: np.ndarray
    shares: np.ndarray  # a segment's vector is the sum of its tokens' states, by these weights


class Block(NamedTuple):
    input_ids: np.ndarray  # (windows, tokens)
    attention_mask: np.ndarray  # (windows, tokens)
    segments: np.ndarray  # (windows,)
    shares: np.ndarray  # (windows,) a segment's vector is the sum of its windows' means, by these weights


def blocks(ids: np.ndarray, lengths: np.ndarray, config: Any, block_tokens: int) -> Iterator[Block]:
    prefix, suffix = config.prefix_ids, config.suffix_ids
    specials = len(prefix) + len(suffix)
    counts = np.maximum(1, -(-lengths // (config.window - specials)))
    segments = np.repeat(np.arange(len(lengths)), counts)
    ranks = spans(np.zeros_like(counts), counts)
    # A long segment is cut into windows of equal size, so that none is a scrap without context.
    begins = lengths[segments] * ranks // counts[segments]
    sizes = lengths[segments] * (ranks + 1) // counts[segments] - begins
    begins += starts_of(lengths)[segments]
    shares = (np.maximum(sizes, 1) / np.maximum(lengths[segments], 1)).astype(np.float32)

    waiting = np.argsort(-sizes, kind="stable")
    while len(waiting):
        longest = int(sizes[waiting[0]])
        width = longest + specials
        room, round_count = block_tokens // max(width, 1), ROW_MULTIPLE // math.gcd(width, ROW_MULTIPLE)
        rows = waiting[: room - room % round_count or max(room, 1)]
        rows = rows[np.cumsum(longest - sizes[rows]) <= block_tokens * CALL_COST]
        waiting = waiting[len(rows) :]

        size = sizes[rows]
        input_ids = np.full((len(rows), max(width, 1)), config.pad_id, np.int64)
        input_ids[:, : len(prefix)] = prefix
        input_ids[:, len(prefix) : len(prefix) + longest][np.arange(longest) < size[:, None]] = ids[
            spans(begins[rows], size)
        ]
        input_ids[np.arange(len(rows))[:, None], len(prefix) + size[:, None] + np.arange(len(suffix))] = suffix
        mask = np.arange(input_ids.shape[1]) < np.maximum(size + specials, 1)[:, None]
        yield Block(input_ids, mask.astype(np.int64), segments[rows], shares[rows])


def one_row(parts: Iterable[Block]) -> Row:
    """The blocks without their padding, but for a last window of no weight that fills up to ROW_MULTIPLE."""
    rows, first = [], 0
    for input_ids, mask, segments, shares in parts:
        windows, places = mask.nonzero()
        weights = shares / mask.sum(1, dtype=np.float32)
        rows.append(Row(input_ids[windows, places], places, first + windows + 1, segments[windows], weights[windows]))
        first += len(mask)
    filler = -sum(len(row.shares) for row in rows) % ROW_MULTIPLE
    return Row(*(np.concatenate([*arrays, np.zeros(filler, arrays[0].dtype)]) for arrays in zip(*rows, strict=True)))


# --- Labels' names. Plain variants of spelling are one label: "Main", "mains" and "Main Course".

_ACCENT = re.compile("[\u0300-\u036f'’]")
_JOINER = re.compile(r"(?<=[^\W\d])[-_./](?=\w)|(?<=\d)[-_./](?=[^\W\d])")  # not in "A-" or "1-2"
_BRITISH = re.compile(r"(?<=\w{3}i)s(?=(?:e|er|ed|ing)$)|(?<=\w{3}o)u(?=r(?:y|ite|ed|ful)?$)")
_SPACE_BESIDE_LETTER = re.compile(r"(?<!\d) | (?!\d)")
_COURSES, _AFTER_COURSE, _AFTER_LABEL = map(word_list, ("courses", "after_course", "after_label"))


@lru_cache(maxsize=1 << 16)
def label_key(name: str) -> str:
    """What is left without letter case, accents, hyphens, spaces, plurals and British spelling."""
    text = _ACCENT.sub("", unicodedata.normalize("NFKD", name.casefold())).replace("&", " and ")
    words = [standard_word(word) for word in _JOINER.sub(" ", text).split()]
    words = [_BRITISH.sub(lambda found: "z" if found[0] == "s" else "", word) for word in words]
    if len(words) > 1 and (words[-1] in _AFTER_LABEL or (words[-1] in _AFTER_COURSE and words[-2] in _COURSES)):
        words.pop()
    return _SPACE_BESIDE_LETTER.sub("", " ".join(words))


class LabelIndex:
    """The labels of one head, found under any spelling, and through the user's label map."""

    def __init__(self, names: Iterable[str] = (), label_map: Mapping[str, str | None] | None = None) -> None:
        self.names, entries = list(names), (label_map or {}).items()
        numbered = list(enumerate(self.names))[::-1]
        self.by_name = {name.casefold(): number for number, name in numbered}
        self.by_key = {label_key(name): number for number, name in numbered}
        self.map_by_name = {name.casefold(): label for name, label in entries}
        # `Greens: Greens` keeps that spelling apart from `Green`.
        self.map_by_key = {
            label_key(name): label for name, label in entries if label is None or label.casefold() != name.casefold()
        }

    def mapped(self, name: str) -> str | None:
        """None for a label that the map drops. Entries may lead on to others."""
        for _ in self.map_by_name:
            label = self.map_by_name.get(name.casefold(), self.map_by_key.get(label_key(name), name))
            if label in (name, None):
                return label
            name = label or name
        return name

    def find(self, name: str | None) -> int:
        """The label's column, or -1."""
        if name is None or (name := self.mapped(name)) is None:
            return -1
        return self.by_name.get(name.casefold(), self.by_key.get(label_key(name), -1))


def target_key(name: str) -> str:
    """Where a further head's labels and outputs stand, in a flat table."""
    return f"targets.{name}"


class Target(NamedTuple):
    """A head on `z_final` that predicts a column: the built-in tags or category, or one of `config.targets`."""

    name: str
    kind: str  # tags, category or number
    labels: LabelIndex
    label_key: str  # in a batch
    output_key: str

    @property
    def is_built_in(self) -> bool:
        return self.name == self.kind != "number"

    def value_in(self, recipe: Mapping[str, Any]) -> Any:
        return (recipe if self.is_built_in else recipe.get("targets") or recipe).get(self.name)


def targets_of(config: Any) -> list[Target]:
    heads = [
        ("category", "category", config.category_names, "category_labels", "category_logits"),
        ("tags", "tags", config.tag_names, "tag_labels", "tag_logits"),
        *(
            (each["name"], each["kind"], each.get("labels", ()), *[target_key(each["name"])] * 2)
            for each in config.targets
        ),
    ]
    return [
        Target(name, kind, LabelIndex(labels, config.label_map.get(name)), *keys) for name, kind, labels, *keys in heads
    ]
