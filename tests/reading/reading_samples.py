"""Model-written recipes, and small writers for the files that hold them."""

import csv
import io
import json
import zipfile

from recipe_hf.data.reading import ReadOptions, RecipeReader

HEADER = ["id", "title", "ingredients", "steps", "servings", "calories", "fat_g", "tags", "category"]
ROWS = [
    ["r1", "Crème soup", "2 tbsp oil\n1 leek, sliced", "Fry, gently.\nSimmer.", 4, 110.5, 7.25, "vegan, quick", "soup"],
    ["r2", 'The "best" toast', "2 slices bread\n1 tsp butter", "Toast it.", None, 180, None, None, None],
]


def record(**fields):
    unknown = dict.fromkeys(["id", "title", "servings", "nutriments", "tags", "category"])
    basis = "per_serving" if fields.get("nutriments") else None
    return unknown | {"ingredients": [], "steps": [], "basis": basis} | fields


RECORDS = [
    record(
        id="r1",
        title="Crème soup",
        ingredients=["2 tbsp oil", "1 leek, sliced"],
        steps=["Fry, gently.", "Simmer."],
        servings=4,
        nutriments={"calories": 110.5, "fat_g": 7.25},
        tags=["vegan", "quick"],
        category="soup",
    ),
    record(
        id="r2",
        title='The "best" toast',
        ingredients=["2 slices bread", "1 tsp butter"],
        steps=["Toast it."],
        nutriments={"calories": 180},
    ),
]


def read(sources, labels=True, **options):
    return list(RecipeReader(sources, ReadOptions(**options), labels=labels))


def read_one(**cells):
    """The record of one row, and the problems reported for it."""
    reader = RecipeReader([{"title": "Soup", "ingredients": ["1 leek"]} | cells])
    (recipe,) = reader
    return recipe, reader.problems


def summary_of(sources, labels=True, **options):
    reader = RecipeReader(sources, ReadOptions(**options), labels=labels)
    list(reader)
    return " ".join(reader.summary().split())


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def one_row_csv(cells):
    return as_csv([cells.keys(), cells.values()])


def as_json_lines(rows):
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)


def as_zip(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, json.dumps(content) if isinstance(content, dict) else content)
    return packed.getvalue()


def as_xlsx(**sheets):
    import openpyxl

    book, packed = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(packed)
    return packed.getvalue()
