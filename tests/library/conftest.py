import pytest

from recipe_hf.data.starter.corpus import load_starter


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("recipe_hf.training.finishing.write_report", lambda path, *_: path.touch())


@pytest.fixture(scope="session")
def few():
    return load_starter()[::8]


@pytest.fixture
def quick(no_report):
    """Arguments for a run of a second or so."""
    return {"max_steps": 2, "grounding_weight": 0, "disable_tqdm": True, "save_strategy": "no"}
