"""Files that hold a recipe as people read it: a saved web page, plain text or Markdown."""

import re
from collections.abc import Iterator
from typing import IO

from ...model.errors import RecipeError
from ...model.pasted import read_pasted
from .. import limits
from ..text import without_markup
from .rows import Context, Row, whole_text

INGREDIENTS_HEADING = re.compile(r"^[#*_ ]{0,10}ingredients[*_: ]{0,10}$", re.I | re.M)
BETWEEN_RECIPES = (r"^(?=# )", r"^(?=## )", r"^(?:-{3,}+|\*{3,}+|={3,}+)$|\f")


def pasted_row(text: str, place: str) -> Row:
    limits.check_characters(len(text))
    several = len(INGREDIENTS_HEADING.findall(text)) > 1
    found = {name: value for name, value in read_pasted(without_markup(text)).items() if value is not None}
    return place, found, "several ingredient lists, read as one recipe" if several else None


def recipes_in_text(text: str) -> list[str]:
    """Several only where headings or rules cut the text into parts that each have a list of ingredients."""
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
    recipes = recipes_in_text(text)
    for number, recipe in enumerate(recipes, 1):
        yield pasted_row(recipe, f"{name}, recipe {number}" if len(recipes) > 1 else name)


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
        recipe = scrape_html(page, org_url="https://saved.invalid/", supported_only=False).schema.data
    except Exception as error:  # whatever any of its parsers makes of a broken page
        raise RecipeError(
            f"has no readable schema.org Recipe ({type(error).__name__}). Copy the recipe into a .txt file instead."
        ) from None
    yield name, recipe, None
