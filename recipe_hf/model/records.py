"""The record, the one shape in which a recipe travels: its fields, their cells and lists, and what refuses them."""

import ast
import errno
import html.entities
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
HOW_TO_LOG_IN = "Run `hf auth login`, or set HF_TOKEN"


class RecipeError(ValueError):
    """A fault that the user can mend. Commands print its message without a traceback."""


class HubError(RecipeError, OSError):
    """The Hub did not serve something. transformers' users catch that as an `OSError`."""


def root_causes(error: BaseException | None) -> list[BaseException]:
    """`error` and all that led to it, the earliest first."""
    return [*root_causes(error.__cause__ or error.__context__), error] if error else []


def hub_fault(name: object, error: BaseException, kind: str = "model") -> str | None:
    """Why the Hub did not serve `name`, or None if `error` is about something else. Libraries wrap these errors."""
    from httpx2 import TransportError
    from huggingface_hub import constants, errors, is_offline_mode

    causes = root_causes(error)
    for cause in causes:
        if isinstance(cause, TransportError):
            return f"{name} is not on this machine, and the Hub cannot be reached: {str(cause) or 'no answer'}."
        if isinstance(cause, OSError) and cause.errno in NO_ROOM:
            return f"{name} cannot be downloaded to {cause.filename or constants.HF_HUB_CACHE}: {cause.strerror}."
        if isinstance(cause, errors.GatedRepoError):
            return f"{name} is gated. Ask for access on its page on the Hub. {HOW_TO_LOG_IN}, as the user who has it."
        if isinstance(cause, errors.RevisionNotFoundError):
            return f"{name} has no such revision on the Hub. Give one of its branches, tags or commits."
        if isinstance(cause, errors.HfHubHTTPError) and not isinstance(cause, errors.EntryNotFoundError):
            status, has_token = cause.response.status_code, "authorization" in cause.response.request.headers
            if status == 401 and not has_token:  # the Hub tells strangers no more
                return (
                    f"{name} is not on this machine, and the Hub asks for a login (401): the {kind} is private, "
                    f"or the name is wrong. {HOW_TO_LOG_IN}."
                )
            if status in (401, 403):
                return f"The Hub refuses access to {name} ({status}). {HOW_TO_LOG_IN}, with a token that may read it."
            if status == 404:
                return (
                    f"{name} is not on this machine, and the Hub shows you no {kind} of that name (404). "
                    f"Is it private? {HOW_TO_LOG_IN}, with a token that may read it."
                )
            return f"The Hub answered {status} {cause.response.reason_phrase} for {name}. Try again later."
    uncached = errors.OfflineModeIsEnabled | errors.LocalEntryNotFoundError | errors.RevisionResolutionError
    if is_offline_mode() and any(isinstance(cause, uncached) for cause in causes):
        return f"{name} is not on this machine, and HF_HUB_OFFLINE forbids a download."
    return None


@contextmanager
def explaining_hub_errors(name: object, kind: str = "model") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub, its HTTP client and transformers share no base class
        if not isinstance(error, HubError) and (fault := hub_fault(name, error, kind)):
            raise HubError(fault) from error
        raise


# --- What a model needs of the code that opens it, and that code of transformers.

FORMAT_VERSION = 2
MIN_TRANSFORMERS = "5.27"
# No weight's shape shows that one of these is lost, and its default would change the answers.
NEEDED_SETTINGS: dict[type, tuple[str, ...]] = {
    int: ("step_layers", "window", "pad_id"),
    str: ("basis",),
    list: ("prefix_ids", "suffix_ids", "nutriment_names", "tag_names", "category_names", "channels"),
    dict: ("encoder_config", "summary_widths", "calibration"),
}
# The default of `config.post_processing`. It stands here, since an export runs without transformers.
POST_PROCESSING: dict[str, Any] = {
    "max_interval_ratio": 20.0,
    # The most in a serving, which about one published recipe in 300 exceeds, and what a small serving holds.
    "serving_limits": {"calories": [1600, 100], "sodium_mg": [4500, 200], "salt_g": [11.25, 0.5], "grams": [1600, 150]},
    "single_serving_share": 0.75,  # of those limits, since apps write 1 for an unknown yield
    "dominant_line_share": 0.6,  # of an excess
    "max_ordinary_servings": 16,  # more are doubted if each is tiny
    "min_calories": 15,
    "min_dish_calories": 75,
    "large_serving_calories": 900,
}


def check_format_version(version: object) -> None:
    if not isinstance(version, int):
        raise RecipeError(f"This model's `format_version` is {version!r}, which is no whole number.")
    if version > FORMAT_VERSION:
        raise RecipeError(
            f"This model has format version {version}, and this code reads up to {FORMAT_VERSION}. Upgrade recipe-hf."
        )


def check_settings(settings: Mapping[str, Any], file: Path) -> None:
    """A config that states no format has the first."""
    check_format_version(settings.get("format_version", 1))
    for kind, names in NEEDED_SETTINGS.items():
        if wrong := [name for name in names if not isinstance(settings.get(name), kind)]:
            raise RecipeError(f"{file} is damaged: `{wrong[0]}` is missing, or is no {kind.__name__}.")


def require_transformers() -> None:
    """A model's files run under whatever release its user has, with no installer to check that."""
    from transformers.utils.versions import require_version

    wanted = f"transformers>={MIN_TRANSFORMERS}"
    require_version(wanted, f"A recipe model needs it. Run: pip install --upgrade '{wanted}'")


# --- Bounds, well above real use, that keep a broken or hostile file from taking all memory or time.

MAX_RECIPE_CHARACTERS = 1_000_000
MAX_INGREDIENT_LINES = 2_000
MAX_STEPS = 5_000
MAX_ITEMS = 20_000  # of any list or dict in a cell
MAX_NESTING = 20
MAX_COLUMNS = 20_000
MAX_ROW_CHARACTERS = 32_000_000  # rows and pages may hold photographs beside the recipe
MAX_TABLE_ROW_CHARACTERS = 4_000_000
MAX_TEXT_FILE_CHARACTERS = 8_000_000
MAX_PAGE_TAGS = 200_000
MAX_BLANK_RUN = 2_000_000  # a spreadsheet may save a whole sheet of 1,048,576 empty rows
MAX_ARCHIVE_DEPTH = 3
MAX_ARCHIVE_FILES = 500_000
MAX_ARCHIVE_BYTES = 4_000_000_000
MAX_UNPACKED_IN_MEMORY_BYTES = 256_000_000


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise RecipeError(f"over the limit of {limit:,} {what}.")


def check_characters(count: int) -> None:
    check_limit(count, MAX_RECIPE_CHARACTERS, "characters in a recipe")


def check_items(count: int) -> None:
    check_limit(count, MAX_ITEMS, "items in a cell")


# --- A cell or a column's name as it was meant, whichever library read it: without HTML or invisible characters.

PANDAS_UNNAMED = re.compile(r"^unnamed\d+$")
ENTITY = re.compile(r"&(?:amp;)*+(#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z][A-Za-z\d]{1,30});|&(?:amp;)+")
# Only real tag names, so that `<1g` and `<optional>` stay.
BLOCK_TAG = re.compile(r"</?(?:br|p|div|li|ul|ol|h[1-6]|hr|tr|table|blockquote|section)(?:\s[^<>]*+|/)?>", re.I)
INLINE_TAG = re.compile(
    r"</?(?:a|b|i|u|s|em|strong|span|font|img|sup|sub|small|mark|label|input|abbr|td|th|tbody|thead|figure|o:p)"
    r"(?:\s++[\w:-]++\s*+=[^<>]*+|\s*+/?)>",
    re.I,
)
RAISED_FRACTION = re.compile(r"(?<=\d)(?=<sup>\d{1,2}</sup>(?:[/⁄]|&frasl;))", re.I)
INVISIBLE = re.compile("\x1b\\[[\\d;]{0,20}m|[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f]")
HALF_CHARACTER = re.compile("[\ud800-\udfff]")
ESCAPING_DEPTH = 4

UNKNOWN_WORDS = frozenset(
    {"", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", "none", "unknown", "#n/a", "\\n"}
)


def is_plain(text: str) -> bool:
    return text.isprintable() and "&" not in text and "<" not in text and unicodedata.is_normalized("NFC", text)


def means_unknown(text: str) -> bool:
    return text.strip().lower() in UNKNOWN_WORDS


def character_for(entity: re.Match[str]) -> str:
    # Left to itself, html.unescape would find `&not` in `salt&nothing;`.
    name = entity[1]
    if name and name.startswith("#"):
        return html.unescape(f"&{name};")
    return html.entities.html5.get(f"{name};", f"&{name};") if name else "&"


def without_markup(text: str) -> str:
    """Line breaks survive, and tags such as `<li>` become line breaks."""
    check_characters(len(text))
    for _ in range(ESCAPING_DEPTH):  # scraped text has often been escaped more than once
        before = text
        text = ENTITY.sub(character_for, CONTROL.sub(" ", INVISIBLE.sub("", text)))
        text = INLINE_TAG.sub("", BLOCK_TAG.sub("\n", RAISED_FRACTION.sub(" ", text)))
        if text == before:
            break
    return unicodedata.normalize("NFC", HALF_CHARACTER.sub("\ufffd", text))


def clean_line(text: str) -> str:
    return text.strip() if is_plain(text) else " ".join(without_markup(text).split())


def key_of(name: object) -> str:
    """One spelling for `Recipe Name`, `recipe_name` and `recipeName`."""
    text = str(name)
    return key_of_short_text(text) if len(text) < 100 else key_of_text(text)


def key_of_text(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return PANDAS_UNNAMED.sub("", "".join(letter for letter in letters if letter.isalnum() or letter in "@%"))


key_of_short_text = lru_cache(maxsize=4096)(key_of_text)


def plain(value: Any) -> Any:
    """Python's own type for a NumPy, pandas or Arrow value, and `None` for their kinds of missing."""
    if type(value) in (str, list, dict):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Decimal):
        value = float(value)
    if isinstance(value, tuple | set | frozenset):
        return list(value) if isinstance(value, tuple) else sorted(value, key=str)
    if (isinstance(value, float) and value != value) or type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value


def is_unknown(value: Any) -> bool:
    return value is None or (isinstance(value, str) and means_unknown(value))


def as_text(value: Any) -> str:
    if type(value) is str:
        check_characters(len(value))
        return clean_line(value)
    value = plain(value)
    if isinstance(value, list | Mapping | bytes | bool):
        raise RecipeError(f"{value!r:.60} is not text.")
    if isinstance(value, float):
        return f"{value:.10g}"
    return "" if value is None else clean_line(str(value))


def as_title(value: Any) -> str | None:
    title = as_text(value)
    return None if means_unknown(title) and title != "Nan" else title  # the bread, not NaN


# --- The record, the one shape in which a recipe travels, and the names that its fields have elsewhere.

Basis = Literal["per_serving", "per_100g"]

# Where a row has several names for one field, the earliest here wins. Names are as `key_of` spells them.
USUAL_NAMES = {
    "id": "id recipeid uid uuid idmeal",
    "title": "title recipetitle recipename name dishname dish recipe headline titel rezept titre nom titulo nombre "
    "mealname strmeal menuitem",
    "ingredients": "ingredients ingredientlines recipeingredient recipeingredients ingredientlist ingredientslist "
    "ingredient zutaten ingredientes ingredientname zutat",
    "steps": "steps instructions directions recipeinstructions method cookinginstructions cookingdirections "
    "instruction step preparation procedure zubereitung etapes preparacion direction howtomake",
    "servings": "servings recipeservings serves numberofservings portions yield yields recipeyield makes portionen "
    "porciones feeds people persons personen pax",
    "nutriments": "nutriments nutrition nutrients nutritionfacts nutritionalinfo nutritioninfo nutritionalinformation "
    "nutritioninformation nutritionalvalues nutritionvalues macros",
    "basis": "basis nutritionbasis nutrimentbasis nutritionper valuesper",
    "tags": "tags keywords labels tag categories strtags",
    "category": "category recipecategory course dishtype mealtype kategorie categorie categoria cuisine strcategory",
}
FIELD_BY_KEY = {key: name for name, keys in USUAL_NAMES.items() for key in keys.split()}
RANK = {key: rank for rank, key in enumerate(FIELD_BY_KEY)}
TEXT_FIELDS = ("title", "ingredients", "steps")
_FILLER = "(?:recipe|dish|meal|the|of|str|list|full|text|raw|cooking|preparation|prep|needed|required|used|it)"
_COUNTING = (
    f"(?:{_FILLER}|number|num|no|nr|n|total|count|qty|amount|anzahl|default|base|per|made|served|yields?|howmany)"
)
_WORDED = {
    "title": re.compile(
        r"(?:str|the)?(?:(?:name|title)of(?:the)?(?:recipe|dish|meal)|(?:recipe|dish|meal)?(?:title|name))"
    ),
    "ingredients": re.compile(rf"{_FILLER}*(?:ingredients?|zutaten){_FILLER}*"),
    "steps": re.compile(rf"{_FILLER}*(?:steps|instructions?|directions|method|howto(?:make|cook|prepare)){_FILLER}*"),
    "servings": re.compile(
        rf"{_COUNTING}*(?:servings|serves|portions|portionen|yields?|makes|people|persons|personen){_COUNTING}*"
        r"|(?:serving|portion)(?:count|number)|(?:number|num|no)(?:of)?(?:serving|portion)"
        r"|howmany(?:people)?(?:does|will)(?:it|this|th(?:e|is)(?:recipe|dish))(?:serve|feed)"
    ),
}
_REMARK = re.compile(r"[(\[]([^()\[\]]*)[)\]]\W*$")
_OTHER_MEANING = re.compile(r"min|hours?|time|count|number|g|grams?|ml|size|kcal")

# What else a table or a dict may say of one ingredient. `unit` is one that the name itself states.
_UNIT = r"(?P<unit>g|gr|grams?|kg|ml|milliliters?|millilitres?|oz|ounces?|lbs?|cups?|tbsp|tsp)"
_PARTS = {
    "amount": r"amounts?|quantity|quantities|qty|qnty|amt|(?:amount|quantity)?value|number|num|count|pieces"
    r"|requiredquantity|menge|cantidad|quantite",
    "measure": r"measures?|measurements?|metric|howmuch|(?:amount|quantity)text",
    "unit": r"(?:measure|measurement|measuring|amount|quantity|qty)?units?(?:name|text|short|long|type|label|abbr\w*)?"
    r"|unitofmeasure(?:ment)?|uom|einheit|unidad|unite",
    "weight": rf"(?:(?:net)?weight|mass|volume|amount|quantity|qty|menge)?(?:in)?{_UNIT}|(?:net)?weight|mass|volume",
    "size": r"size",
    "name": r"name|foods?|ingredients?|items?|product(?:name)?|zutat|ingrediente|description|title|label|tag",
    "note": r"notes?|comments?|preparation|prep|remarks?",
    "optional": r"(?:is)?optional",
}
_PART_NAMES = {part: re.compile(rf"(?:str)?(?:ingredients?|item|food)?(?:{names})") for part, names in _PARTS.items()}
MEASURING_PARTS = ("amount", "measure", "unit", "weight")

# Rows with these columns need rules that only the package's reader has.
SIGNATURES = {
    "Food.com recipes": ("recipeingredientparts",),
    "Recipe1M": ("ingredients", "nutrvaluesper100g"),
    "Allrecipes (Kaggle)": ("recipename", "cuisinepath"),
    "Allrecipes (Kaggle, structured)": ("row", "name", "additionaltime", "yield", "ingredients", "directions", "url"),
    "Tandoor": ("steps", "workingtime", "waitingtime"),
    "Paprika": ("uid", "hash", "ingredients"),
    "Nextcloud Cookbook": ("@type", "tool", "recipeyield"),
}


class Recipe(TypedDict):
    """`None` is unknown. `"tags": []` is known to have none."""

    id: str | int | None
    title: str | None
    ingredients: list[str]
    steps: list[str]
    servings: float | None
    nutriments: dict[str, float] | None
    basis: Basis | None
    tags: list[str] | None
    category: str | None
    targets: NotRequired[dict[str, Any]]  # only where some were asked for


def has_text(recipe: Recipe) -> bool:
    return bool(recipe["title"] or recipe["ingredients"] or recipe["steps"])


@lru_cache(maxsize=4096)
def field_named(name: str) -> str | None:
    """A usual name, or a wording of one, such as `No. of servings` or `Ingredients (one per line)`."""
    if len(name) > 100:
        return None
    if field := FIELD_BY_KEY.get(key_of(name)):
        return field
    if (remark := _REMARK.search(name)) and not _OTHER_MEANING.fullmatch(key_of(remark[1])):
        name = name[: remark.start()]
    key = key_of(name)
    is_count = "#" in name
    fields = (field for field, wording in _WORDED.items() if wording.fullmatch(key))
    return next((field for field in fields if field == "servings" or not is_count), None)


def rank_of(name: object) -> int:
    return RANK.get(key_of(name), len(RANK))


class Part(NamedTuple):
    kind: str
    unit: str | None = None


@lru_cache(maxsize=4096)
def part_named(name: str) -> Part | None:
    """Which part of an ingredient line stands under `Qty`, `uom` or `weight_g`."""
    key = key_of(name)
    for kind, pattern in _PART_NAMES.items():
        if found := pattern.fullmatch(key):
            unit = found.groupdict().get("unit")
            return Part(kind, "g" if unit in ("gr", "gram", "grams") else unit)
    return None


def is_amount_column(name: object) -> bool:
    """In a table of recipes, `Number` or `Value` more often says which recipe a row is, or what it costs."""
    return is_measuring(name) and key_of(name) not in ("number", "num", "count", "pieces", "value")


def is_measuring(name: object) -> bool:
    part = part_named(str(name))
    return part is not None and part.kind in MEASURING_PARTS


# --- A cell's items as lines of text: from a list, a literal that is parsed and never evaluated, or separators.

Splitter = Callable[[str], list[str]]
Flattener = Callable[[Any], Iterable[str]]

QUOTED = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
ITEM = re.compile(rf"\s*+(?:u?({QUOTED})|(NA_character_|NA|None|NULL|null|nan|NaN)|(-?\d++(?:\.\d*+)?))\s*+,?", re.S)
ONE_STRING = re.compile(QUOTED, re.S)
BRACKETED = re.compile(r"\[(.*)\]|c?\((.*)\)|\{(.*)\}", re.S)
SURELY_A_LITERAL = re.compile(r"""(?:\[|c\()\s*+["'{\[]|\{\s*+(?:["'][^"']*+["']\s*+:|[{\[])""")
BULLET = re.compile(r"^\s*+(?:[-*]\s|[•▢·])")
# An amount, as opposed to a size or a temperature that goes on describing the item before it.
STARTS_WITH_AMOUNT = re.compile(
    r"\s*+[\d¼-¾⅐-⅞](?![\d¼-¾⅐-⅞\s/.x×-]{0,12}(?:to [\d¼-¾⅐-⅞\s/.-]{1,8})?"
    r"(?:%|°|degrees|(?:inch(?:es)?|cm|mm|\")[\s-]*+(?:thick|long|wide|dice|cubes|pieces|slices|strips|in\b|,|$)))"
)
BARE_LIST = re.compile(r"\[([^\]]++)\]|\{([^}]++)\}")  # `[vegan, quick]`, or PostgreSQL's `{vegan,"one pot"}`
PUNCTUATION = re.compile(r"[()]|[;|•]|(?<!\d),|,(?!\d)")
BARE_NUMBER = re.compile(r"[\d¼-¾⅐-⅞][\d¼-¾⅐-⅞ ./,-]*+")
FORMATTED_NUMBER = re.compile(r"\d{1,3}\s\d{3}(?:[.,]\d+)?|\d(?:[.,]\d+)?[eE][-+]?0?\d")  # by a spreadsheet
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# What a spreadsheet makes of `4-6` or `1/2`.
DATE = re.compile(rf"\d\d?[-. ]+{MONTH}(?:-\d+)?|{MONTH}[- ]\d\d?|\d+([-/.])\d\d?\1\d+(?:[ T][\d:]+)?", re.I)
LAST_RESORTS = ("number", "num", "count", "value", "description", "title", "label", "tag")
YES = ("true", "yes", "y", "1", "x", "optional")
ASK_THE_READER = "Read it with recipe_hf.data.reading.read_recipes, or run `recipe-hf convert`, first."


class NanAsNone(ast.NodeTransformer):
    """pandas prints a missing value as `nan`, which is no literal."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(None) if node.id == "nan" else node


def python_literal(text: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about backslashes that escape nothing
        tree = ast.parse(text, mode="eval")
    value = ast.literal_eval(NanAsNone().visit(tree) if "nan" in text else tree)
    repr(value)  # a ValueError for a hexadecimal number too long to be written as text
    return value


def unquote(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    return python_literal(token.replace("\r", "\\r").replace("\n", "\\n"))


def flat_items(inside: str) -> list[Any] | None:
    """NumPy prints no commas between items, and Python's own parser would join them into one."""
    items: list[Any] = []
    position, end = 0, len(inside.rstrip())
    while position < end:
        item = ITEM.match(inside, position)
        if not item:
            return None
        items.append(unquote(item[1]) if item[1] else item[3])
        position = item.end()
    return items


def read_literal(text: str) -> Any:
    """The list or dict that `text` spells, or `text` itself where it is ordinary text."""
    check_characters(len(text))
    literal = text.strip()
    if literal == "character(0)":
        return []
    if brackets := BRACKETED.fullmatch(literal):
        with suppress(ValueError, RecursionError):
            return json.loads(literal)
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            if (items := flat_items(brackets[brackets.lastindex or 0])) is not None:
                return items
            if isinstance(value := python_literal(literal), list | dict):
                return value
    if SURELY_A_LITERAL.match(literal):
        raise RecipeError(
            f"{literal!r:.60} begins as a list or dict, but is cut short, wrongly quoted or nested too deeply."
        )
    return text


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """`0,5 l milk (whole, cold)` is one item."""
    balanced = text.count("(") == text.count(")")
    items, start, depth = [], 0, 0
    for mark in PUNCTUATION.finditer(text):
        if mark[0] in "()":
            depth = max(0, depth + (1 if mark[0] == "(" else -1)) if balanced else 0
        elif mark[0] == separator and not depth:
            items.append(text[start : mark.start()])
            start = mark.end()
    return [*items, text[start:]]


def split_before_amounts(text: str) -> list[str]:
    """At commas, but `1 onion, chopped` stays whole. A run of spaces stands where an amount was left out."""
    items: list[list[str]] = []
    for part in split_outside_brackets(text, ","):
        if not items or part.startswith("  ") or STARTS_WITH_AMOUNT.match(part):
            items.append([])
        items[-1].append(part)
    return [",".join(parts) for parts in items]


def split_at_first_of(text: str, separators: str) -> list[str]:
    for separator in separators:
        if len(items := split_outside_brackets(text, separator)) > 1:
            return items
    return [text]


def split_ingredients(text: str) -> list[str]:
    if len(items := split_at_first_of(text, "|;•")) > 1:
        return items
    items = split_outside_brackets(text, ",")
    return split_before_amounts(text) if any(map(STARTS_WITH_AMOUNT.match, items)) else items


def split_steps(text: str) -> list[str]:
    return split_at_first_of(text, "|")


def split_tags(text: str) -> list[str]:
    return re.split(r"[,;|]| (?=#[^\W\d])", text)


SPLITTERS: dict[str, Splitter] = {"ingredients": split_ingredients, "steps": split_steps, "tags": split_tags}


def lacks_amounts(lines: Iterable[str]) -> bool:
    return not any(map(STARTS_WITH_AMOUNT.match, lines))


def only_texts(items: Any) -> Iterator[str]:
    for item in [items] if isinstance(items, Mapping) else items:
        if not isinstance(item := plain(item), str | int | float | None):
            raise RecipeError(f"holds {type(item).__name__}, where text is expected. {ASK_THE_READER}")
        yield as_text(item)


def read_list(value: Any, split: Splitter = split_steps, flatten: Flattener = only_texts) -> list[str] | None:
    """`None` where the cell is empty. `split` divides text that has no line breaks, and `flatten` nested items."""
    if type(value) is list:
        check_items(len(value))
        try:
            check_characters(len(joined := "".join(value)))
            if is_plain(joined):
                return [line for item in value if (line := item.strip())] or ([] if not value else None)
        except TypeError:
            pass  # not every item is text
    value = plain(value)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = without_markup(value[0]).splitlines() or value  # the whole list may be in its only item
    if is_unknown(value):
        return None
    if isinstance(value, str) and isinstance(value := read_literal(value), str):
        text = without_markup(value).strip()
        if bare := BARE_LIST.fullmatch(text):
            text = bare[1] or bare[2]
        lines = text.replace("\\n", "\n").splitlines()  # databases export a line break as backslash and n
        items = [BULLET.sub("", line) for line in (lines if len(lines) > 1 else split(text))]
        value = [item.strip(' "') for item in items] if bare else items
    if not isinstance(value, list | Mapping):
        raise RecipeError(f"{value!r:.60} is neither text nor a list.")
    found, characters = [], 0
    for line in filter(None, map(clean_line, flatten(value))):
        found.append(line)
        check_items(len(found))
        check_characters(characters := characters + len(line))
    return found or ([] if not value else None)


def ingredient_line(amount: Any, unit: Any, name: Any, note: Any = None) -> str:
    line = " ".join(filter(None, (as_text(amount or None), name_of(unit), name_of(name))))
    if note := as_text(note):
        return f"{line}, {note}" if name_of(name) else f"{line} {note}".strip()
    return line


def name_of(value: Any) -> str:
    return as_text(value.get("name", value.get("text")) if isinstance(value, Mapping) else value)


def line_of_parts(texts: Mapping[str, str]) -> tuple[str, list[str]]:
    """`{"qty": "2", "uom": "cups", "item": "flour"}` as a line, and the names whose texts are not in it."""
    parts: dict[str, str] = {}
    names: dict[str, str] = {}
    left_out = []
    for name in sorted(texts, key=lambda name: key_of(name) in LAST_RESORTS):
        text, part = texts[name], part_named(name)
        if means_unknown(text) or (is_measuring(name) and not text.strip("0.,")):
            continue
        if part and part.kind == "name" and "name" in parts and key_of(name) == "description":
            part = Part("note")
        if part is None or part.kind in parts or (is_measuring(name) and DATE.fullmatch(text)):
            left_out += [] if text in parts.values() else [name]
        else:
            names[part.kind] = name
            if is_measuring(name) and FORMATTED_NUMBER.fullmatch(text):
                text = f"{float(''.join(text.split()).replace(',', '.')):g}"
            parts[part.kind] = f"{text} {part.unit}" if part.unit and BARE_NUMBER.fullmatch(text) else text
    amount, measure, unit, weight = (parts.get(kind, "") for kind in MEASURING_PARTS)
    if measure and STARTS_WITH_AMOUNT.match(measure):  # not a unit: "2 cups", or the "400 g" of each of 2 cans
        amount = f"{amount} ({measure})" if amount and not f"{measure} ".startswith(f"{amount} ") else measure
    elif measure:
        unit = f"{measure} {unit}".strip() if measure != unit else unit
    if BARE_NUMBER.fullmatch(weight) and (amount or not unit):
        left_out.append(names["weight"])  # it has no unit
        weight = ""
    if not amount and weight:
        amount, unit, weight = weight, unit if BARE_NUMBER.fullmatch(weight) else "", ""
    if amount.endswith(f" {unit}") or (not amount and any(map(is_measuring, left_out))):
        unit = ""  # alone, it would be read as one of it
    food = " ".join(filter(None, (parts.get("size"), parts.get("name"), weight and f"({weight})")))
    line = ingredient_line(amount, unit, food, parts.get("note"))
    return f"{line} (optional)" if key_of(parts.get("optional", "")) in YES else line, left_out
