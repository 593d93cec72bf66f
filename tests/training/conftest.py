from types import SimpleNamespace

import pytest
from runs import skip_report
from tiny import train, write_jsonl

from recipe_hf.data.starter.corpus import load_starter


@pytest.fixture(scope="session")
def few_recipes():
    return load_starter()[::8]


@pytest.fixture(scope="session")
def few_file(tmp_path_factory, few_recipes):
    return write_jsonl(tmp_path_factory.mktemp("few") / "few.jsonl", few_recipes)


@pytest.fixture
def run(encoder_dir, few_file, tmp_path, capsys, monkeypatch):
    """Trains for two steps a stage in this process. `recipes` and `base` stand in for the usual ones."""
    skip_report(monkeypatch)

    def run(*flags, recipes=None, base=encoder_dir, name="model"):
        file = few_file if recipes is None else write_jsonl(tmp_path / "recipes.jsonl", recipes)
        capsys.readouterr()
        try:
            code = train(base, file, tmp_path / name, "--max_steps", "2", "--save_strategy", "no", *flags)
        except SystemExit as stop:
            code = stop.code
        return SimpleNamespace(code=code, output="".join(capsys.readouterr()), folder=tmp_path / name)

    return run


@pytest.fixture
def trained(run):
    """The folder of a run that must succeed."""

    def trained(*flags, **options):
        result = run(*flags, **options)
        assert result.code == 0, result.output
        return result.folder

    return trained


@pytest.fixture
def refused(run):
    """The one message of a run that must fail before any long work."""

    def refused(*flags, **options):
        result = run(*flags, **options)
        assert result.code != 0
        assert "Training on" not in result.output
        assert result.output.count("error: ") == 1
        return result.output.partition("error: ")[2]

    return refused
