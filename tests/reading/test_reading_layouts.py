"""Model-written rows in the shapes of the well-known data sets, apps and pages."""

import gzip
import json
import sys

import pytest
from reading_samples import as_zip, one_row_csv, read, record, summary_of

from recipe_hf.model.pasted import read_pasted
from recipe_hf.model.records import RecipeError

SOUP = {"title": "Leek soup", "ingredients": ["2 leeks, sliced", "1 cup milk"], "steps": ["Fry.", "Simmer."]}
LINKED = {
    "@context": "https://schema.org",
    "@type": "Recipe",
    "name": "Leek soup",
    "recipeIngredient": SOUP["ingredients"],
    "recipeInstructions": [{"@type": "HowToStep", "name": "First", "text": step} for step in SOUP["steps"]],
    "recipeYield": ["4", "4 bowls"],
    "recipeCategory": "Soup",
    "keywords": "Quick, winter",
    "suitableForDiet": "https://schema.org/GlutenFreeDiet",
    "nutrition": {"@type": "NutritionInformation", "calories": "120 calories", "sodiumContent": "0.4 g"},
}
FROM_LINKED = record(
    **SOUP,
    servings=4,
    category="Soup",
    tags=["quick", "winter", "gluten free"],
    nutriments={"calories": 120, "sodium_mg": 400},
)


def page(data):
    return f'<html><head><script type="application/ld+json">{json.dumps(data)}</script></head><body></body></html>'


def test_foodcom_raw_percentages_become_amounts(save):
    cells = {"name": "Leek soup", "tags": "['easy']", "nutrition": "[120.0, 10, 20, 5, 8, 15, 4]", "n_steps": 2}
    cells |= {"steps": SOUP["steps"], "ingredients": SOUP["ingredients"], "n_ingredients": 2}
    amounts = {"fat_g": 6.5, "sugar_g": 5, "sodium_mg": 120, "protein_g": 4, "saturated_fat_g": 3, "carbs_g": 12}
    expected = record(**SOUP, tags=["easy"], nutriments={"calories": 120} | amounts)
    assert read(save("r.csv", one_row_csv(cells))) == [expected]


def test_foodcom_quantities_without_units_are_not_counts(save):
    cells = {"Name": "Leek soup", "Keywords": "NA", "RecipeIngredientQuantities": 'c("2", "1")', "SodiumContent": 80}
    cells |= {"RecipeIngredientParts": 'c("leeks", NA,\n"milk")', "RecipeInstructions": '"Fry; then simmer."'}
    cells |= {"RecipeServings": "NA", "RecipeYield": "6 bowls", "RecipeCategory": "< 30 Mins"}
    expected = record(title="Leek soup", ingredients=["leeks", "milk"], steps=["Fry; then simmer."], servings=6)
    expected |= {"nutriments": {"sodium_mg": 80}, "basis": "per_serving", "category": "< 30 Mins"}
    assert read(save("r.csv", one_row_csv(cells))) == [expected]


def test_recipenlg(save):
    cells = {"": 7, "title": "Leek soup", "ingredients": json.dumps(SOUP["ingredients"]), "NER": '["leeks"]'}
    assert read(save("r.csv", one_row_csv(cells | {"directions": json.dumps(SOUP["steps"])}))) == [
        record(id="7", **SOUP)
    ]


def test_kaggle_allrecipes(save):
    cells = {"recipe_name": "Leek soup", "ingredients": "2 leeks, sliced, 1 cup milk", "cuisine_path": "/Soups/Leek/"}
    cells |= {"directions": "Fry.\nSimmer.\nsome_cook", "nutrition": "Total Fat 9g 12%, Sodium 1280mg 56%, Protein 2g"}
    expected = record(**SOUP, category="Soups", nutriments={"fat_g": 9, "sodium_mg": 1280, "protein_g": 2})
    assert read(save("r.csv", one_row_csv(cells))) == [expected]


def test_kaggle_allrecipes_structured(save):
    parts = [{"quantity": "2", "unit": "", "name": "leeks, sliced"}, {"quantity": "1", "unit": "cup", "name": "milk"}]
    cells = {"Row": 0, "Name": "Leek soup", "Servings": 3, "Yield": "9 ladles", "Ingredients": parts, "url": ""}
    cells |= {"Directions": [*SOUP["steps"], "Some Cook"], "Additional Time": ""}
    assert read(save("r.csv", one_row_csv(cells))) == [record(**SOUP, servings=3)]


def test_epicurious_categories_are_tags_and_empty_rows_stay(save):
    row = {"title": "Leek soup ", "ingredients": SOUP["ingredients"], "directions": SOUP["steps"], "desc": None}
    row |= {"categories": ["Leek", "Winter"], "rating": 4, "fat": None, "sodium": 80.0}
    expected = record(**SOUP, tags=["leek", "winter"], nutriments={"sodium_mg": 80})
    assert read(save("r.json", json.dumps([row, {}]))) == [expected, record()]


@pytest.mark.parametrize(
    ("quantities", "units", "lines", "told"),
    [
        (["1/2", "2"], ["cup", ""], ["1/2 cup milk", "salt"], "per 100 g"),
        (["1"], ["cup", "g"], ["milk", "salt"], "differ in number"),
        (["12", "12"], ["cup", "g"], ["12 cup milk", "12 g salt"], "lost its slash"),
    ],
)
def test_recipe1m(save, quantities, units, lines, told):
    lists = {"ingredients": ["milk", "salt"], "quantity": quantities, "unit": units}
    row = {name: [{"text": text} for text in texts] for name, texts in lists.items()}
    path = save("r.json", json.dumps([row | {"nutr_values_per100g": {"energy": 60, "saturates": 2}}]))
    assert read(path) == [
        record(ingredients=lines, nutriments={"calories": 60, "saturated_fat_g": 2}, basis="per_100g")
    ]
    assert told in summary_of(path)


def test_mealie(save):
    unparsed = {"note": "2 leeks, sliced", "quantity": 1, "unit": None, "food": None, "disable_amount": True}
    parsed = {"note": "", "quantity": 1.0, "unit": {"name": "cup"}, "food": {"name": "milk"}}
    row = {"name": "Leek soup", "slug": "leek-soup", "recipe_ingredient": [unparsed, parsed], "tags": []}
    row |= {"recipe_instructions": [{"title": "", "text": step} for step in SOUP["steps"]]}
    row |= {"recipe_yield": "4 serving(s)", "nutrition": {"calories": "", "fat_content": "12"}}
    path = save("r.zip", as_zip({"recipes/leek-soup/leek-soup.json": row, "recipes/leek-soup/a.webp": ""}))
    assert read(path) == [record(**SOUP, servings=4, nutriments={"fat_g": 12})]


def test_tandoor(save):
    leeks = {"food": {"name": "leeks"}, "unit": None, "amount": 2.0, "note": "sliced"}
    milk = {"food": {"name": "milk"}, "unit": {"name": "cup"}, "amount": 1.0, "note": ""}
    steps = [{"instruction": "Fry.", "ingredients": [leeks]}, {"instruction": "Simmer.", "ingredients": [milk]}]
    row = {"name": "Leek soup", "steps": steps, "working_time": 0, "waiting_time": 0, "servings": 1}
    path = save("r.zip", as_zip({"1.zip": as_zip({"recipe.json": row | {"keywords": [{"name": "Winter"}]}})}))
    assert read(path) == [record(**SOUP, tags=["winter"])]


def test_paprika(save):
    row = {"uid": "A", "hash": "", "name": "Leek soup", "ingredients": "2 leeks, sliced\n1 cup milk", "servings": "2"}
    row |= {"directions": "Fry.\n\nSimmer.", "categories": ["Vorspeißen"], "nutritional_info": "Calories: 120"}
    path = save("r.paprikarecipes", as_zip({"a.paprikarecipe": gzip.compress(json.dumps(row).encode())}))
    assert read(path) == [record(id="A", **SOUP, servings=2, tags=["vorspeißen"], nutriments={"calories": 120})]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("nextcloud.zip", as_zip({"Leek soup/recipe.json": LINKED, "Leek soup/full.jpg": ""})),
        ("r.jsonld", json.dumps({"@graph": [{"@type": "WebSite", "name": "A site"}, LINKED]})),
        ("r.html", page(LINKED)),
        ("saved.zip", as_zip({"r.html": page(LINKED), "r_files/advert.html": "<p>Buy</p>"})),
    ],
    ids=["nextcloud", "graph", "page", "page with its folder"],
)
def test_schema_org(save, name, content):
    assert read(save(name, content)) == [FROM_LINKED]


def test_a_category_that_is_a_database_number_is_unknown():
    assert read(LINKED | {"recipeCategory": 1}) == [FROM_LINKED | {"category": None}]


def test_a_page_needs_a_recipe_and_the_extra(save, monkeypatch):
    path = save("r.html", page({"@type": "WebSite"}))
    with pytest.raises(RecipeError, match=r"no readable schema\.org Recipe"):
        read(path)
    monkeypatch.setitem(sys.modules, "recipe_scrapers", None)
    with pytest.raises(RecipeError, match=r"pip install '\.\[pages\]'"):
        read(path)


def test_markdown_with_one_recipe_or_several(save):
    text = (
        "# Leek soup\n\nServes 4\n\n## Ingredients\n- 2 leeks, sliced\n- 1 cup milk\n\n## Steps\n1. Fry.\n2. Simmer.\n"
    )
    assert read(text) == read(save("r.md", text)) == [record(**SOUP, servings=4)]
    assert read(save("two.md", f"{text}\n{text}")) == [record(**SOUP, servings=4)] * 2


def test_mealie_assets_and_referenced_recipes(save):
    dough = {"quantity": 2, "unit": None, "food": None, "note": "", "referenced_recipe": {"name": "Pizza dough"}}
    files = {"pizza/pizza.json": json.dumps({"name": "Pizza", "slug": "pizza", "recipe_ingredient": [dough]})}
    files |= {"pizza/assets/shopping.txt": "2 eggs\n1 cup milk", "pizza/assets/old/costs.csv": "a,b\n1,2"}
    folder = min(save(f"recipes/{name}", content).parent for name, content in files.items()).parent
    assert read(folder) == read(save("r.zip", as_zip(files))) == [record(title="Pizza", ingredients=["2 Pizza dough"])]


def test_tandoor_defaults_and_templates():
    milk = {"food": {"name": "milk"}, "unit": {"name": "cup"}, "amount": 1.0, "note": "cold"}
    text = "Warm {{ ingredients[0] }}{# slowly #}. "
    text += "Cool the {{- ingredients.0['food'] | lower }} in {{ scale(2) }} jars.{{ x }}"
    row = {"name": "Milk", "steps": [{"instruction": text, "ingredients": [milk]}], "working_time": 0}
    row |= {"waiting_time": 0, "servings": 1, "servings_text": "Portionen"}
    (recipe,) = read(row | {"nutrition": {"calories": "120.00", "fats": "0.0000", "proteins": 0, "carbs": "0E-16"}})
    assert recipe["steps"] == ["Warm 1 cup milk. Cool the milk in 2 jars."]
    assert (recipe["servings"], recipe["nutriments"]) == (None, {"calories": 120})


def test_one_serving_is_unknown_only_where_nextcloud_wrote_it(save):
    one = LINKED | {"recipeYield": 1}
    sources = [one | {"tool": []}, save("r.zip", as_zip({"Soup/recipe.json": one})), one]
    assert [recipe["servings"] for recipe in read(sources)] == [None, None, 1]


def test_paprika_links_and_nutrition_text():
    row = {
        "uid": "A",
        "hash": "",
        "ingredients": "1 batch [recipe:Pie crust]",
        "directions": "Roll [Recipe: it].[photo:1]",
    }
    row |= {"nutritional_info": "Calories: 120\nAccording to my aunt 3"}
    (recipe,) = read(row)
    assert (recipe["ingredients"], recipe["steps"]) == (["1 batch Pie crust"], ["Roll it."])
    assert "aunt" not in summary_of(row)


LEEKS = {"@type": "PropertyValue", "value": 2, "unitCode": "H87", "name": "leeks, sliced"}
MILK = {"@type": "PropertyValue", "value": "1", "unitCode": "G21", "name": "milk"}
NUTRITION = {"@id": "#nutrition", **LINKED["nutrition"]}
STEP = {"@id": "#step", "@type": "HowToStep", "text": {"@value": "Simmer."}}


@pytest.mark.parametrize(
    "properties",
    [
        {"recipeIngredient": [LEEKS, MILK]},
        {"recipeIngredient": {"@type": "ItemList", "itemListElement": [LEEKS, {"@type": "ListItem", "item": MILK}]}},
        {"recipeIngredient": {"@list": [{"@value": line, "@language": "en"} for line in SOUP["ingredients"]]}},
        {"name": {"@value": "Leek soup", "@language": "en"}},
        {"name": [{"@value": "Leek soup"}, {"@value": "Lauchsuppe"}]},
        {"nutrition": {"@id": "#nutrition"}, "recipeInstructions": ["Fry.", {"@id": "#step"}]},
        {"nutrition": [LINKED["nutrition"]]},
        {"nutrition": [{"servingSize": "100 g", "calories": "50"}, LINKED["nutrition"]]},
        {"nutrition": {"calories": {"@value": 120}, "sodiumContent": {"value": 0.4, "unitCode": "GRM"}}},
        {"recipeYield": {"@type": "QuantitativeValue", "minValue": 3, "maxValue": 5, "unitText": "bowls"}},
        {"suitableForDiet": {"@id": "https://schema.org/GlutenFreeDiet"}},
    ],
)
def test_schema_org_in_other_shapes(save, properties):
    nodes = [NUTRITION, {"@id": "#soup"} | LINKED | properties, STEP]
    graph = {"@context": "https://schema.org", "@graph": nodes}
    sources = [graph, save("r.json", json.dumps(nodes)), save("r.html", page(graph))]
    assert read(sources) == [FROM_LINKED] * 3


@pytest.mark.parametrize(
    ("ingredient", "told"), [({"@id": "#milk"}, "leads to nothing"), (MILK | {"unitCode": "Z99"}, "not known")]
)
def test_schema_org_that_cannot_be_followed_is_reported(ingredient, told):
    row = LINKED | {"recipeIngredient": ["salt", ingredient]}
    assert told in summary_of(row) and not any(line[0].isdigit() for line in read(row)[0]["ingredients"])


def test_references_that_go_round_in_a_circle_are_refused():
    section = {"@id": "#all", "itemListElement": [{"@id": "#all"}, {"@id": "#all"}]}
    with pytest.raises(RecipeError, match="recipe 1: over the limit"):
        read(LINKED | {"recipeInstructions": section})


BODY = "## Ingredients\n\n- 2 leeks, sliced\n- 1 cup milk\n\n## Directions\n\n1. Fry.\n2. Simmer.\n"
NOTES = {
    "hugo": '---\ntitle: "Leek soup"\ndate: 2024-01-02\ntags: ["quick", "winter"]\ncategories: [Soup]\ncalories: 120\n'
    f"author: me\n---\n\n![A bowl](/soup.webp)\n\n- 🍽️ Servings: 4\n\n{BODY}\n{{{{< share >}}}}\n",
    "toml": '+++\ntitle = "Leek soup"\ndraft = false\n[taxonomies]\ntags = [\n  "quick",\n  "winter",\n]\n[extra]\n'
    f'course = "Soup"\nserves = 4\n[extra.nutrition]\ncalories = 120\n+++\n{BODY}',
    "jekyll": "---\nlayout: recipe\ntitle: Leek soup\ndescription: >\n  Warming, and\n  cheap.\nyield: 4 bowls\n"
    "tags: quick, winter\ncategory: Soup\nnutrition:\n  calories: 120 kcal\ningredients:\n- 2 leeks, sliced\n"
    "- 1 cup milk\n\ndirections:\n- Fry.\n- Simmer.\n---\nA soup for cold days.\n",
    "obsidian": "---\ntags:\n  - '#quick'\n  - winter\ningredients: [leeks, milk]\ncourse: '[[Soup]]'\nkcal: 120\n---\n"
    "![[soup.png]]\n%% try 3 leeks %%\n**Serves**:: 4\n\n## 🛒 Ingredients\n- [ ] 2 [[Leek|leeks]], sliced\n"
    "- [x] 1 cup [[milk]]\n\n## Method 👩‍🍳\n1. Fry.<!-- gently -->\n2. Simmer.\n",
    "tables": "---\ntags: [quick, winter]\ncategory: Soup\ncalories: 120\n---\n# Leek soup\n\n| Serves | Calories |\n"
    "|---|---|\n| 4 | 120 |\n\nIngredient | Qty | Unit | Notes | kcal\n:--|--:|--|--|--\nleeks | 2 | | sliced | 100\n"
    "milk | 1 | cup | | 150\n\n## Steps\n| Step | What to do |\n|---|---|\n| 1 | Fry. |\n| 2 | Simmer. |\n",
}


@pytest.mark.parametrize("kind", NOTES)
def test_markdown_keeps_its_labels_apart_from_its_text(save, kind):
    labels = {"tags": ["quick", "winter"], "category": "Soup", "nutriments": {"calories": 120}}
    assert read(save("Leek soup.md", NOTES[kind])) == [record(**SOUP, servings=4, **labels)]
    assert read_pasted(NOTES[kind]) | {"title": "Leek soup"} == record(**SOUP, servings=4)


def test_front_matter_with_ingredients_in_parts(save):
    text = (
        "---\nrecipe:\n  name: Tea\n  ingredients:\n    - name: water\n      amount: 1 cup\n    - Tea: a pinch\n---\n"
    )
    assert read(save("r.md", text)) == [record(title="Tea", ingredients=["1 cup water", "Tea: a pinch"])]


def test_steps_under_spelled_numbers():
    assert read({"steps": {"step_one": "Fry.", "step_two": "Simmer."}})[0]["steps"] == ["Fry.", "Simmer."]


def test_the_other_pages_of_a_site_are_no_recipes(save):
    save("site/_index.md", "---\ntitle: Soups\n---\n- [3 bean soup](beans)\n")
    save("site/me.md", "# About me\n\nI like soup\n\n- Mail\n- Phone\n")
    save("site/robots.txt", "User-agent: *\nDisallow:")
    save("site/template.md", "# Title\n\n## Ingredients\n\n-\n\n## Method\n\n1.\n")
    save("site/package.json", '{"name": "my-site", "version": "1.0"}')
    site = save("site/leek-soup/index.md", BODY).parents[1]
    assert read(site) == [record(**SOUP | {"title": "leek soup"})]
    assert "me.md (no recipes)" in summary_of(site)
