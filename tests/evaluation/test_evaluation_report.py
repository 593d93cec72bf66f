import numpy as np
import pytest
from bs4 import BeautifulSoup
from evaluation_samples import history, made_up, prediction, recipe

from recipe_hf.evaluation import charts, report
from recipe_hf.evaluation.baselines import Baselines
from recipe_hf.evaluation.comparison import Comparison
from recipe_hf.evaluation.figures import metrics_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
PARTS = ("nutriments", "tags", "categories", "losses", "map", "errors")


def page_of(tmp_path, recipes, predictions, embeddings, history):
    compared = Comparison().add(recipes, predictions, embeddings)
    report.write_report(tmp_path / "report.html", compared, "per_serving", metrics_of(compared), Baselines({}), history)
    return BeautifulSoup((tmp_path / "report.html").read_text(encoding="utf-8"), "html.parser")


def test_the_page_has_every_part_loads_nothing_and_keeps_text_as_text(tmp_path):
    odd = ("<script>a</script>", r"$\nope{$ 5", "_寿司 &amp;", "{{ 7 * 7 }}")
    recipes, predictions, embeddings = made_up(30, tags=odd, categories=odd, nutriments=("calories", *odd[:2]))
    for row in recipes:
        row |= {"title": f"<img src=x>\x00{row['id']}", "ingredients": ["</ul><iframe>"]}
    recipes[7]["nutriments"]["calories"] = 77_000
    page = page_of(tmp_path, recipes, predictions, embeddings, history())

    assert [len(page.select(f"#{part} svg")) for part in PARTS] == [3, 1, 1, 2, 1, 0]
    assert not page.select("script, img, iframe, link, .absent")
    assert all(element["href"].startswith(("#", "data:image/png")) for element in page.select("[href]"))
    for part in ("tags", "categories", "map"):
        drawn = page.select_one(f"#{part} svg").get_text()
        assert all(name in drawn for name in odd)
    assert {title.text for title in page.select("#map use title")} == {f"<img src=x>\\x00{n}" for n in range(30)}
    worst = page.select("#errors tr")[1].get_text()
    assert all(text in worst for text in ("id 7", "77,000", "</ul><iframe>"))
    assert "cross-fitted" in page.get_text()


def test_precision_and_recall_by_tag():
    rows = [(["a", "b"], ["a"]), (["a"], []), (["a"], ["a", "c"]), ([], ["a"]), ([], ["a"]), (None, ["a"])]
    probabilities = dict.fromkeys("dcba", 0.5)
    predictions = [prediction(tags=tags, tag_probabilities=probabilities) for _, tags in rows]
    found = report.tag_rows(Comparison().add([recipe(tags=tags) for tags, _ in rows], predictions))
    np.testing.assert_equal(found, [("a", 3, 4, 0.5, 2 / 3), ("b", 1, 0, np.nan, 0), ("c", 0, 1, 0, np.nan)])


@pytest.mark.parametrize("count", [0, 1, 8])
def test_a_split_that_is_empty_or_has_no_labels(tmp_path, count):
    page = page_of(tmp_path, [recipe()] * count, [prediction()] * count, np.ones((count, 4)), history(steps=1))
    assert [part for part in PARTS if not page.select(f"#{part} .absent")] == ["losses"]


def test_nutriments_that_are_all_zero(tmp_path):
    rows = [recipe(nutriments={"salt_g": 0})], [prediction(nutriments={"salt_g": 0})], np.ones((1, 4))
    assert "median error 0" in page_of(tmp_path, *rows, []).select_one("#nutriments svg").get_text()


def test_the_page_does_not_grow_with_the_corpus_or_its_labels(tmp_path, monkeypatch):
    for name in ("MAX_DOTS", "MAX_MAPPED", "MAX_CATEGORIES", "MAX_LOSS_POINTS"):
        monkeypatch.setattr(charts, name, 6)
    for name in ("MAX_CHARTED_TAGS", "MAX_LISTED_TAGS", "MAX_NUTRIMENTS"):
        monkeypatch.setattr(report, name, 2)
    sizes = []
    for scale in (1, 6):
        names = [f"label {number}" for number in range(8 * scale)]
        rows = made_up(200 * scale, tags=names, categories=names)
        for row, predicted in zip(*rows[:2], strict=True):
            row["tags"], predicted["tags"] = row["tags"][:3], predicted["tags"][:3]
        page = page_of(tmp_path, *rows, history(steps=50 * scale))
        assert "(all others)" in page.select_one("#categories svg").get_text()
        sizes.append(len(str(page)))
    assert sizes[1] < 1.1 * sizes[0]
