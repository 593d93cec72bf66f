"""CSV and workbooks as people and spreadsheets save them."""

import datetime
import json

import openpyxl
import pandas
import pytest
from reading_samples import HEADER, RECORDS, ROWS, as_csv, as_xlsx, read, summary_of

from recipe_hf.model.records import RecipeError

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
        ("ingredient,quantity\nleek,1\n", {}, "a row for each ingredient, but no column of titles"),
        ("title,ingredient,qty\nSoup,leek,1\nPie,egg,2\nSoup,salt,\n", {}, "row 4: the rows of 'Soup' are not tog"),
        ("title,Ingredients (US),Ingredients (metric)\nSoup,a,b\n", {}, "both give ingredients"),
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


PANCAKES = {"title": "Pancakes", "ingredients": ["200 g flour", "2 eggs", "salt"], "servings": 4}
TOAST = {"title": "Toast", "ingredients": ["2 slices bread"], "servings": 1}
SPREAD = {
    "a row each": "Recipe,Serves,Ingredient,Amount,Unit\nPancakes,4,flour,200,g\nPancakes,4,eggs,2,\n"
    "Pancakes,4,salt,,\nToast,1,bread,2,slices",
    "titled once": "Dish;Portions;Qty;UOM;Item\nPancakes;4;200;g;flour\n;;2;;eggs\n;;0;;salt\n;;;;\n"
    "Toast;1;2;slices;bread",
    "ids of rows": "id,recipe_name,servings,ingredient_name,quantity\n1,Pancakes,4,flour,200 g\n2,pancakes,4,eggs,2\n"
    "3,Pancakes,4,salt,\n4,Toast,1,bread,2 slices",
    "grams": "Recipe,Feeds,Ingredients,Weight (g),Measure\nPancakes,4,flour,200,\nPancakes,4,eggs,,2\n"
    "Pancakes,4,salt,,\nPancakes,,Total,300,\nToast,1,bread,,2 slices",
    "formatted": "Menu item,Pax,Food,Amount value,Unit\nPancakes,4,flour,2.00E+02,g\nPancakes,4,eggs,2,\n"
    "Pancakes,4,salt,,\nToast,1,bread,2,slices",
    "whole lines": "Recipe,Yield,Ingredient\nPancakes,4,200 g flour\nPancakes,4,2 eggs\nPancakes,4,salt\n"
    "Toast,1,2 slices bread",
    "continued": "Recipe,# of servings,Ingredients\nPancakes,4,200 g flour\n,,2 eggs\n,,salt\nToast,1,2 slices bread",
    "title alone": "Recipe,Serves (people),Ingredients\nPancakes,4,\n,,200 g flour\n,,2 eggs\n,,salt\n"
    "Toast,1,\n,,2 slices bread",
    "side by side": "Name of dish,No. of servings,Ingredient 1,Amount 1,Unit 1,Ingredient 2,Amount 2,Ingredient 3\n"
    "Pancakes,4,flour,200,g,eggs,2,salt\nToast,1,bread,2,slices,,,",
    "suffixes": "strMeal,num_servings,ingredient_1_qty,ingredient_1_name,strMeasure2,strIngredient2,Ingredient #3\n"
    "Pancakes,4,200 g,flour,2,eggs,salt\nToast,1,2 slices,bread, ,,",
    "first unnumbered": "title,How many people,Ingredient,Amount,Ingredient 2,Amount 2,Ingredient 3\n"
    "Pancakes,4,flour,200 g,eggs,2,salt\nToast,1,bread,2 slices,,,",
    "lists among lines": 'title,serves,ingredients\nPancakes,4,"200 g flour\n2 eggs"\n,,salt\nToast,1,2 slices bread',
    "remarks": "title,serves,Ing 1,Qty 1,Ing 2,Ing 3,Notes\nPancakes,4,flour,200 g,2 eggs,salt,good\n"
    "Toast,1,bread,2 slices,,,",
    "parallel": "Title,Total servings,List of ingredients,Quantities\nPancakes,4,flour|eggs|salt,200 g|2|\n"
    "Toast,1,bread,2 slices",
    "two header rows": "Recipe,Servings,Ingredients,\n,,Name,Amount\nPancakes,4,flour,200 g\n,,eggs,2\n,,salt,\n"
    "Toast,1,bread,2 slices",
}


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize("form", SPREAD)
def test_a_recipe_spread_over_rows_or_columns_is_one_record(save, form, labels):
    recipes = read(save("r.csv", SPREAD[form]), labels)
    assert [{field: recipe[field] for field in TOAST} for recipe in recipes] == [PANCAKES, TOAST]


def test_a_long_table_is_told_apart_by_recipe_id_in_any_container(save):
    rows = [(1, 7, "leeks", 2), (2, 7, "salt", None), (3, 8, "onions", 3), (4, 8, "leeks", 1)]
    rows = [dict(zip(["id", "recipe_id", "ingredient", "qty"], row, strict=True), title="Soup") for row in rows]
    for source in (rows, pandas.DataFrame(rows), save("r.json", json.dumps(rows))):
        recipes = [(recipe["id"], recipe["ingredients"]) for recipe in read(source)]
        assert recipes == [(7, ["2 leeks", "salt"]), (8, ["3 onions", "1 leeks"])]


@pytest.mark.parametrize(
    "rows",
    [
        'Soup,"1 leek\n1 onion"\n,"2 eggs\n1 cup milk"',
        'Soup,"leeks, milk"\nSoup,"onions, stock"',
        "Soup,1 leek\nSoup,1 leek",
        "Soup,1 leek\n,2 eggs|salt",
        ",1 leek\n,2 eggs",
    ],
)
def test_whole_recipes_with_the_same_title_or_none_stay_apart(save, rows):
    assert len(read(save("r.csv", f"title,ingredients\n{rows}"))) == 2


def test_steps_and_tags_are_gathered_but_the_calories_of_each_ingredient_are_no_label(save):
    path = save("r.csv", "Recipe,Ingredient,Method,Tags,kcal\nPie,1 egg,Mix.,quick,70\n,1 pear,Bake.,sweet,90\n")
    (recipe,) = read(path)
    assert (recipe["steps"], recipe["tags"], recipe["nutriments"]) == (["Mix.", "Bake."], ["quick", "sweet"], None)
    assert "a label differs between the rows" in summary_of(path)


@pytest.mark.parametrize(
    ("row", "lines", "told"),
    [("milk|eggs,1 cup,", ["milk", "eggs"], "differ in number"), ("milk,2-Jan,cup", ["milk"], "not read")],
)
def test_amounts_that_do_not_fit_are_left_out_and_reported(save, row, lines, told):
    path = save("r.csv", f"title,ingredients,amounts,unit\nPie,{row}\n")
    assert read(path)[0]["ingredients"] == lines and told in summary_of(path)


def test_merged_cells(save):
    book = openpyxl.Workbook()
    for row in (
        ["Course", "Recipe", "Serves", "Ingredients", "Method", "Whole recipe"],
        [None, None, None, None, None, "Calories", "Fat (g)"],
        ["Soup", "Leek soup", 2, "2 leeks", "Simmer.", 400, 10],
        [None, None, None, "1 l stock"],
        [None, "Pea soup", 4, "500 g peas", "Boil.", 800, 4],
    ):
        book.active.append(row)
    for cells in ("A1:A2", "F1:G1", "A3:A5", "B3:B4", "C3:C4", "E3:E4", "F3:F4"):
        book.active.merge_cells(cells)
    book.save(path := save("r.xlsx", b""))
    leek, pea = read(path)
    assert (leek["ingredients"], leek["steps"]) == (["2 leeks", "1 l stock"], ["Simmer."])
    assert (leek["nutriments"], pea["category"]) == ({"calories": 200, "fat_g": 5}, "Soup")


def test_a_line_break_in_a_food_does_not_end_its_recipe(save):
    text = 'Recipe,Ingredient,Amount\nSoup,"leeks,\nsliced",2\nSoup,stock,1 l\n,"salt,\nto taste",\n,oil,1 tbsp\n'
    soup, pie = read(save("r.csv", text + 'Pie,"flour\neggs","200 g\n2"'))
    assert soup["ingredients"] == ["2 leeks, sliced", "1 l stock", "salt, to taste", "1 tbsp oil"]
    assert pie["ingredients"] == ["200 g flour", "2 eggs"]


def test_a_food_beside_its_amount_is_never_divided(save):
    (recipe,) = read(save("r.csv", 'Recipe,Ingredient,Qty\nSoup,"leeks; washed",2\nSoup,"stock, 2 cubes",1 l\n'))
    assert recipe["ingredients"] == ["2 leeks; washed", "1 l stock, 2 cubes"]


@pytest.mark.parametrize("space", [" ", "\u202f"])
def test_an_amount_with_a_space_between_thousands(save, space):
    (recipe,) = read(save("r.csv", f"Recipe;Ingredient;Amount;Unit\nSoup;leeks;1{space}200;g\n"))
    assert recipe["ingredients"] == ["1200 g leeks"]


def test_a_unit_under_the_header_of_amounts_is_applied(save):
    (recipe,) = read(save("r.csv", "Recipe,Ingredient,Amount\n,,(g)\nSoup,leeks,200\nSOUP.,salt,5\n"))
    assert recipe["ingredients"] == ["200 g leeks", "5 g salt"]
