"""Rows from documents: JSON, JSON Lines, saved web pages, plain text and Markdown."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import PurePath
from typing import IO, Any

from ..model.amounts import Kind, read_line
from ..model.pasted import announces_ingredients, pasted_fields
from ..model.records import (
    MAX_NESTING,
    MAX_PAGE_TAGS,
    MAX_ROW_CHARACTERS,
    MAX_TEXT_FILE_CHARACTERS,
    RecipeError,
    check_characters,
    check_limit,
    key_of,
    split_tags,
)
from .items import read_items
from .layouts import is_database_backup, is_linked_data, linked_recipes, nodes_by_id, resolved
from .options import quoted
from .tables import Context, PlacedError, Row, as_text_stream, lines_of, whole_text

# --- JSON Lines, and JSON: a list of recipes, one recipe, or an object that holds them.

CHUNK = 1 << 20
LONGEST_TOKEN = 32
MAX_GRAPH_NODES = 200
NOT_SPACE = re.compile(r"[^\s\ufeff]")
DECODER = json.JSONDecoder(strict=False)  # a tab or a line break inside a string can mean only one thing
RECIPE_PARTS = ("ingredients", "steps")


def invalid(place: str, error: Exception, advice: str = "") -> PlacedError:
    if isinstance(error, RecursionError):
        return PlacedError(f"{place}: is nested too deeply.")
    cause = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else str(error)
    return PlacedError(f"{place}: is not valid JSON ({cause}).{advice}")


def recipes_in(value: Any, place: str) -> Iterator[Row]:
    if not isinstance(value, dict):
        raise PlacedError(
            f'{place}: {quoted(value)} is not a recipe. Write each as {{"title": ..., "ingredients": [...]}}.'
        )
    if not is_linked_data(value):
        yield place, value, None
        return
    nodes = nodes_by_id(value)
    for recipe in linked_recipes(value):
        try:
            yield place, *resolved(recipe, nodes)
        except RecipeError as error:
            raise PlacedError(f"{place}: {error}") from None


def json_lines_rows(stream: IO[bytes], name: str, context: Context) -> Iterator[Row]:
    for number, line in enumerate(lines_of(as_text_stream(stream, context)), 1):
        if line.isspace():
            continue
        place = f"{name}, line {number}"
        try:
            value = DECODER.decode(line.lstrip("\ufeff"))  # files joined end to end keep their byte-order marks
        except (ValueError, RecursionError) as error:
            spans_lines = line.strip() in ("[", "{", "[{")
            raise invalid(place, error, " For one JSON document, give --input_format json." * spans_lines) from None
        if not (rows := list(recipes_in(value, place))):
            raise PlacedError(f"{place}: holds linked data, but no schema.org Recipe.")
        yield from rows


class JsonStream:
    """Values one at a time, so that a list of any length needs the memory of one item."""

    def __init__(self, text: IO[str], name: str) -> None:
        self.text, self.name = text, name
        self.buffer, self.position, self.lines_dropped = "", 0, 0

    def read_more(self) -> bool:
        self.lines_dropped += self.buffer.count("\n", 0, self.position)
        self.buffer, self.position = self.buffer[self.position :], 0
        check_limit(len(self.buffer), MAX_ROW_CHARACTERS, "characters in a JSON object; a list may be any length")
        more = self.text.read(min(max(CHUNK, len(self.buffer)), MAX_ROW_CHARACTERS + 1 - len(self.buffer)))
        self.buffer += more
        return bool(more)

    def peek(self) -> str:
        while not (found := NOT_SPACE.search(self.buffer, self.position)):
            if not self.read_more():
                return ""
        self.position = found.start()
        return found[0]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self.position += found
        return found

    def fault(self, error: Exception) -> PlacedError:
        line = self.lines_dropped + self.buffer.count("\n", 0, getattr(error, "pos", self.position)) + 1
        return invalid(f"{self.name}, line {line}", error)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, self.position = DECODER.raw_decode(self.buffer, self.position)
                return value
            except json.JSONDecodeError as error:
                fault = self.fault(error)
                cut_short = error.msg.startswith("Unterminated") or len(self.buffer) - error.pos < LONGEST_TOKEN
                if not (cut_short and self.read_more()):
                    raise fault from None
            except (ValueError, RecursionError) as error:
                raise self.fault(error) from None

    def items(self) -> Iterator[Any]:
        """Of a list whose `[` has been taken."""
        while not self.take("]"):
            yield self.value()
            if not self.take(",") and self.peek() != "]":
                raise self.fault(ValueError("Expecting ',' or ']'"))


def unwrapped(document: dict[str, Any], context: Context, depth: int = 0) -> list[Any]:
    """The recipes in an object, which is most often just one recipe."""
    check_limit(depth, MAX_NESTING, "levels of nesting")
    if is_database_backup(document):
        raise RecipeError("is a backup of Mealie's database. In Mealie, export the recipes instead.")
    columns, values = context.columns, list(document.values())
    fields = {columns.meaning_of(key): value for key, value in document.items()}
    if isinstance(title := fields.get("title"), list | dict) and not is_linked_data(document):
        # A table stored by column, as pandas does by default.
        if isinstance(title, list) and all(isinstance(v, list) and len(v) == len(title) for v in values):
            return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
        if isinstance(title, dict) and all(isinstance(v, dict) and v.keys() == title.keys() for v in values):
            return [{column: cells[key] for column, cells in document.items()} for key in title]
    if is_linked_data(document) or any(part in fields for part in RECIPE_PARTS):
        return [document]

    def is_recipe(value: Any) -> bool:
        return isinstance(value, dict) and any(columns.meaning_of(key) in (*RECIPE_PARTS, "title") for key in value)

    def is_full_recipe(value: Any) -> bool:
        return isinstance(value, dict) and any(columns.meaning_of(key) in RECIPE_PARTS for key in value)

    if sum(map(is_full_recipe, values)) > 1 and all(isinstance(value, dict) for value in values):
        return [value if "id" in value else {"id": key, **value} for key, value in document.items()]
    held = [
        value
        for key, value in document.items()
        if isinstance(value, list) and any(map(is_recipe if key.lower() == "recipes" else is_full_recipe, value))
    ]
    if held:
        return [recipe for recipes in held for recipe in recipes]
    inner = [
        value for key, value in document.items() if isinstance(value, dict) and (is_full_recipe(value) or key == "data")
    ]
    return unwrapped(inner[0], context, depth + 1) if len(inner) == 1 else [document]


def is_other_document(items: list[Any], context: Context) -> bool:
    """A program's settings may have a `name` too."""
    if len(items) != 1 or not isinstance(items[0], dict) or is_linked_data(items[0]):
        return False
    return not any("ingredient" in key.lower() or context.columns.meaning_of(key) in RECIPE_PARTS for key in items[0])


def with_graph_whole(items: Iterable[Any]) -> Iterator[Any]:
    """A list of schema.org nodes that refer to one another is read as one graph, if it is short."""
    items = iter(items)
    first = list(islice(items, 1))
    if first and isinstance(first[0], dict) and "@id" in first[0]:
        first += islice(items, MAX_GRAPH_NODES)
        is_graph = all(isinstance(node, dict) and is_linked_data(node) for node in first)
        if is_graph and len(first) <= MAX_GRAPH_NODES and len(list(linked_recipes(first))) < len(first):
            first = [{"@graph": first}]
    return chain(first, items)


def json_rows(stream: IO[bytes], name: str, context: Context) -> Iterator[Row]:
    source = JsonStream(as_text_stream(stream, context), name)
    number, is_nextcloud_name = 0, context.is_among_others and PurePath(name).name == "recipe.json"
    while source.peek():  # JSON Lines is often saved as .json
        if source.take("["):
            items: Any = source.items()
        else:
            document = source.value()
            if is_nextcloud_name and isinstance(document, dict) and document.get("@type") == "Recipe":
                document.setdefault("tool", [])  # the mark of its layout
            items = unwrapped(document, context) if isinstance(document, dict) else [document]
            if context.is_among_others and not number and not source.peek() and is_other_document(items, context):
                context.pass_over(f"{name} (no recipes)")
                return
        for item in with_graph_whole(items):
            number += 1
            yield from recipes_in(item, f"{name}, recipe {number}")


# --- Files that hold a recipe as people read it: a saved web page, plain text or Markdown.

INGREDIENTS_HEADING = re.compile(r"^(?:[^\w\n]|_){0,10}ingredients(?:[^\w\n]|_){0,10}$", re.I | re.M)
BETWEEN_RECIPES = (r"^(?=# )", r"^(?=## )", r"^(?:-{3,}+|\*{3,}+|={3,}+)$|\f")
FRONT_MATTER_START = re.compile(r"^(?=---\ntitle:)", re.M)
SITE_PAGES = ("index", "home", "about", "contributing", "summary", "404", "robots", "requirements")


def pasted_row(text: str, place: str) -> Row:
    check_characters(len(text))
    several = len(INGREDIENTS_HEADING.findall(text)) > 1
    row = {name: value for name, value in pasted_fields(text).items() if value is not None}
    names = {key_of(name): name for name in row}
    if "categories" in names and "category" not in names:  # on a site they are its sections, beside its tags
        row["category"] = read_items(row.pop(names["categories"]), split_tags)
    if "tags" in names and (tags := read_items(row[names["tags"]], split_tags)):
        row[names["tags"]] = [tag.lstrip("#") for tag in tags]
    return place, row, "several ingredient lists, read as one recipe" if several else None


def is_other_page(text: str, row: Row, path: PurePath) -> bool:
    """Beside its recipes, a site or a folder of notes has pages that list no ingredients."""
    lines = row[1]["ingredients"]
    if path.stem != "_index" and (not isinstance(lines, list) or announces_ingredients(text)):
        return not any(map(str.isalpha, str(lines))) and not row[1]["steps"]  # a template, yet to be filled in
    if key_of(path.stem) in SITE_PAGES:
        return True
    return path.suffix.lower() != ".txt" and all(read_line(str(line)).kind is Kind.NONE for line in lines)


def recipes_in_text(text: str) -> list[str]:
    """Several only where headings or rules cut the text into parts that each have a list of ingredients."""
    if len(parts := [part for part in FRONT_MATTER_START.split(text) if part.strip()]) > 1:
        return parts
    for boundary in BETWEEN_RECIPES:
        parts = [part for part in re.split(boundary, text, flags=re.M) if part.strip()]
        if parts and len(parts[0].strip().splitlines()) == 1:
            parts = parts[1:]  # the title of the collection
        if len(parts) > 1 and all(
            (found := INGREDIENTS_HEADING.search(p)) and p[: found.start()].strip() for p in parts
        ):
            return parts
    return [text] if text.strip() else []


def text_rows(stream: IO[bytes], name: str, context: Context) -> Iterator[Row]:
    text = whole_text(stream, context, MAX_TEXT_FILE_CHARACTERS)
    if "\0" in text:
        raise RecipeError("holds bytes that are no text. If it is UTF-16, give --encoding utf-16-le.")
    recipes, path = recipes_in_text(text), PurePath(name)
    for number, recipe in enumerate(recipes, 1):
        row = pasted_row(recipe, f"{name}, recipe {number}" if len(recipes) > 1 else name)
        if (context.is_among_others or path.stem == "_index") and is_other_page(recipe, row, path):
            context.pass_over(f"{row[0]} (no recipes)")
        else:
            if not row[1].get("title") and path.suffix.lower() == ".md":
                named = path.parent.name if path.stem == "index" else path.stem  # as Obsidian and Hugo title a note
                row = row[0], {**row[1], "title": re.sub(r"^\d{4}-\d\d-\d\d-|[-_]", " ", named)}, row[2]
            yield row


def page_rows(stream: IO[bytes], name: str, context: Context) -> Iterator[Row]:
    try:
        from recipe_scrapers import scrape_html
    except ImportError:
        raise RecipeError(
            "reading saved pages needs an extra. In recipe-hf's folder, run: pip install '.[pages]'"
        ) from None

    page = whole_text(stream, context, MAX_ROW_CHARACTERS)
    check_limit(page.count("<"), MAX_PAGE_TAGS, "HTML tags in a page")
    try:
        # An address of no known site selects the scraper for plain schema.org. Nothing is fetched.
        scraper = scrape_html(page, org_url="https://saved.invalid/", supported_only=False)
    except Exception as error:  # whatever any of its parsers makes of a broken page
        raise RecipeError(
            f"has no readable schema.org Recipe ({type(error).__name__}). Copy the recipe into a .txt file instead."
        ) from None
    graph: list[Any] = []
    for script in scraper.soup.find_all("script", type="application/ld+json"):
        with suppress(ValueError):
            graph.append(json.loads(script.get_text(), strict=False))
    recipe, problem = resolved(scraper.schema.data, nodes_by_id(graph))
    yield name, recipe, problem
