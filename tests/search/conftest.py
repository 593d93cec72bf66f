import pytest

from recipe_hf.data.starter.corpus import load_starter


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    """Where entries go by default, which is never the real cache."""
    monkeypatch.setattr("recipe_hf.inference.embeddings.user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path / "cache" / "collections"


@pytest.fixture(scope="session")
def tiny_analyzer(model_dir):
    from recipe_hf.inference.loading import load_analyzer

    return load_analyzer(str(model_dir))


@pytest.fixture(autouse=True)
def embedded_titles(tiny_analyzer, monkeypatch):
    """Loads the model once for all tests, and lists the title of each recipe that it is given."""
    titles = []

    class Watched:
        def __getattr__(self, name):
            return getattr(tiny_analyzer, name)

        def chunks(self, recipes):
            titles.extend(recipe["title"] for recipe in recipes)
            return tiny_analyzer.chunks(recipes)

    monkeypatch.setattr("recipe_hf.inference.collection.load_analyzer", lambda *_, **__: Watched())
    return titles


@pytest.fixture
def cookbook():
    return load_starter()[1::6]
