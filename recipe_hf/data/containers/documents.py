"""Files that hold a recipe as people read it: a saved web page, plain text or Markdown."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import IO, Any

from ...model import limits
from ...model.amounts import Kind, read_line
from ...model.cells import key_of
from ...model.errors import RecipeError
from ...model.lists import split_tags
from ...model.pasted import announces_ingredients, pasted_fields
from ..items import read_items
from ..layouts import schema_org
from .rows import Context, Row, whole_text

INGREDIENTS_HEADING = re.compile(r"^(?:[^\w\n]|_){0,10}ingredients(?:[^\w\n]|_){0,10}$", re.I | re.M)
BETWEEN_RECIPES = (r"^(?=# )", r"^(?=## )", r"^(?:-{3,}+|\*{3,}+|={3,}+)$|\f")
FRONT_MATTER_START = re.compile(r"^(?=---\ntitle:)", re.M)
SITE_PAGES = ("index", "home", "about", "contributing", "summary", "404", "robots", "requirements")


def pasted_row(text: str, place: str) -> Row:
    limits.check_characters(len(text))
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
    text = whole_text(stream, context, limits.TEXT_FILE_CHARACTERS)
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

    page = whole_text(stream, context, limits.ROW_CHARACTERS)
    limits.check(page.count("<"), limits.PAGE_TAGS, "HTML tags in a page")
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
    recipe, problem = schema_org.resolved(scraper.schema.data, schema_org.nodes_by_id(graph))
    yield name, recipe, problem
