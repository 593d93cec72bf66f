"""CSV and workbooks as people and spreadsheets save them."""

import datetime

import pytest
from reading_samples import HEADER, RECORDS, ROWS, as_csv, as_xlsx, read, summary_of

from recipe_hf.model.errors import RecipeError

CLEAN = as_csv([HEADER, *ROWS])
DECIMAL_COMMAS = [[str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in ROWS]
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": as_csv([HEADER, *DECIMAL_COMMAS], delimiter=";"),
    "sep line": "sep=;\n" + as_csv([HEADER, *ROWS], delimiter=";"),
    "tabs": as_csv([HEADER, *ROWS], delimiter="\t"),
    "empty rows": as_csv([[], HEADER, [""] * 9, ROWS[0], [], ROWS[1], [""] * 9]),
    "title": as_csv([["Recipe"], ["Saved on Monday, by me"], [], HEADER, *ROWS]),
    "capitals": as_csv([[f" {name.upper()} " for name in HEADER], *ROWS]),
    "index column": as_csv([["", *HEADER], *([number, *row] for number, row in enumerate(ROWS))]),
    "header again": as_csv([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "units row": as_csv([HEADER, ["", "", "", "", "-", "kcal", "(g)", "", ""], *ROWS]),
}


@pytest.mark.parametrize("form", SAVED)
def test_any_way_of_saving_gives_the_same_records(save, form):
    assert read(save("r.csv", SAVED[form])) == RECORDS


def test_units_under_the_header_are_applied(save):
    (recipe,) = read(save("r.csv", "title,energy,sodium,fat\n,kJ,g,%\nSoup,1046,0.4,12\n"))
    assert recipe["nutriments"] == {"calories": 250, "sodium_mg": 400}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_flag(save, encoding):
    path = save("r.csv", CLEAN.encode(encoding))
    with pytest.raises(RecipeError, match=r"r\.csv: is not UTF-8.*--encoding"):
        read(path)
    assert read(path, encoding=encoding) == RECORDS


def test_unusual_columns_need_the_flag(save):
    path = save("r.csv", "Plat,What you need,Zn,Fat\nSoup,1 leek,2,9\n")
    with pytest.raises(RecipeError, match=r"'What you need'.*--columns"):
        read(path)
    (recipe,) = read(path, columns={"plat": "title", "What you need": "ingredients", "Zn": "zinc_mg", "Fat": "ignore"})
    assert (recipe["title"], recipe["ingredients"], recipe["nutriments"]) == ("Soup", ["1 leek"], {"zinc_mg": 2})


def test_numbered_columns_are_one_list(save):
    (recipe,) = read(save("r.csv", "name,Ingredient 10,Ingredient 2,Ingredient 3\nSoup,salt,1 leek,\n"))
    assert recipe["ingredients"] == ["1 leek", "salt"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("title,ingredients\nSoup,1 leek, sliced\n", {}, "row 2: has 3 cells"),
        ('title,ingredients\nSoup,"1 leek\nToast,bread\n', {}, "row 2: a quote is not closed"),
        ("title,fat,Fat\nSoup,1,2\n", {}, "both give fat_g"),
        ("title,energy\nSoup,900\n", {}, "row 2: column 'energy'.*kcal or kJ"),
        ('title,fat\nSoup,"1,234"\n', {}, "row 2: column 'fat'.*--decimal_mark"),
        ("title,ingredient,quantity\nSoup,leek,1\n", {}, "a row for each ingredient"),
        ("title,fat_100g,calories\nSoup,1,200\n", {}, "--basis"),
        ("Values per 100 g\ntitle,fat\nSoup,1\n", {}, "row 1 speaks of 100 g.*--basis"),
        ("Values for the whole recipe\ntitle,fat\nSoup,1\n", {}, "row 1 speaks of the whole.*--basis per_recipe"),
        ("title,fat_100g\nSoup,1\n", {"basis": "per_serving"}, "Bases cannot be mixed"),
        ("title\nSoup\n", {"columns": {"Nom": "category"}}, "'Nom', which no row has"),
        ("title,ingredients\n", {}, "found no recipes"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(save, text, options, message):
    with pytest.raises(RecipeError, match=message):
        read(save("r.csv", text), **options)


@pytest.mark.parametrize(("other", "mark", "fat"), [("2,5", None, 1.234), ("2.5", None, 1234), ("2", ",", 1.234)])
def test_other_rows_or_the_flag_settle_the_decimal_mark(save, other, mark, fat):
    recipes = read(save("r.csv", f"title;fat\nSoup;1,234\nToast;{other}\n"), decimal_mark=mark)
    assert recipes[0]["nutriments"] == {"fat_g": fat}


def test_labels_cannot_stop_a_prediction(save):
    path = save("r.csv", "Per 100 g\ntitle,energy,fat,fat,salt_100g,tags\nSoup,900,1,2,3,['a\n")
    assert [(recipe["title"], recipe["nutriments"]) for recipe in read(path, labels=False)] == [("Soup", None)]


def test_a_row_without_text_keeps_its_place_and_is_reported(save):
    path = save("r.csv", "id,title,ingredients\n1,Soup,leek\n2,,\n3,Toast,bread\n")
    assert [recipe["id"] for recipe in read(path)] == ["1", "2", "3"]
    assert f"1 row: no text at all {path}, row 3" in summary_of(path)


def test_a_workbook_is_read_past_its_cover_sheet(save):
    path = save("r.xlsx", as_xlsx(Cover=[["Title"], ["My book"]], Dishes=[["Dinners"], [], HEADER, *ROWS]))
    assert read(path) == RECORDS
    assert "sheet Cover" in summary_of(path)


def test_recipes_on_several_sheets_need_the_flag(save):
    path = save("r.xlsx", as_xlsx(One=[HEADER, ROWS[0]], Two=[HEADER, ROWS[1]]))
    with pytest.raises(RecipeError, match="--sheet with one of 'One', 'Two'"):
        read(path)
    assert read(path, sheet="two") == RECORDS[1:]


def test_servings_that_became_a_date_are_unknown(save):
    path = save("r.xlsx", as_xlsx(One=[["title", "serves"], ["Soup", datetime.date(2024, 4, 6)], ["Pie", "4-Jun"]]))
    assert [recipe["servings"] for recipe in read(path)] == [None, None]
    assert "2 rows: a spreadsheet turned the servings into a date" in summary_of(path)
