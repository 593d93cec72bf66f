"""Bounds, well above real use, that keep a broken or hostile file from taking all memory or time."""

from .errors import RecipeError

RECIPE_CHARACTERS = 1_000_000
INGREDIENT_LINES = 2_000
STEPS = 5_000
ITEMS = 20_000  # of any list or dict in a cell
NESTING = 20
COLUMNS = 20_000
ROW_CHARACTERS = 32_000_000  # rows and pages may hold photographs beside the recipe
TABLE_ROW_CHARACTERS = 4_000_000
TEXT_FILE_CHARACTERS = 8_000_000
PAGE_TAGS = 200_000
BLANK_RUN = 2_000_000  # a spreadsheet may save a whole sheet of 1,048,576 empty rows
ARCHIVE_DEPTH = 3
ARCHIVE_FILES = 500_000
ARCHIVE_BYTES = 4_000_000_000
UNPACKED_IN_MEMORY_BYTES = 256_000_000


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise RecipeError(f"over the limit of {limit:,} {what}.")


def check_characters(count: int) -> None:
    check(count, RECIPE_CHARACTERS, "characters in a recipe")


def check_items(count: int) -> None:
    check(count, ITEMS, "items in a cell")
