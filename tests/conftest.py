"""Heavy imports stay inside the fixtures, so that the parsers' tests start at once."""

import gc
import os
from pathlib import Path

import pytest

from recipe_hf.data.starter.corpus import load_starter


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run the tests that need a CUDA GPU, and no others")


def pytest_configure(config):
    if not config.option.gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # many tests compare weights to the bit, which only a CPU repeats


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if bool(item.get_closest_marker("gpu")) == config.option.gpu]


@pytest.fixture(scope="session", autouse=True)
def collections_cache(tmp_path_factory):
    """Not the user's. Hugging Face's caches follow the same variable, and stay where they are."""
    with pytest.MonkeyPatch.context() as patch:
        cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(cache / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def recipes():
    """A varied few of the starter corpus."""
    return load_starter()[::27]


@pytest.fixture(scope="session")
def encoder_dir(tmp_path_factory):
    from tiny import make_encoder

    return make_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def train_file(tmp_path_factory):
    from tiny import write_jsonl

    return write_jsonl(tmp_path_factory.mktemp("data") / "train.jsonl", load_starter()[::2])


@pytest.fixture(scope="session")
def model_dir(tmp_path_factory, encoder_dir, train_file):
    """A briefly trained model on the tiny encoder. Tests must not change it."""
    from tiny import train

    folder = tmp_path_factory.mktemp("trained") / "model"
    assert train(encoder_dir, train_file, folder, "--max_steps", "40", "--num_train_epochs", "0.5") == 0
    return folder


@pytest.fixture(autouse=True)
def quick_collections():
    """accelerate collects garbage several times a stage, and would walk all that was ever imported."""
    gc.freeze()
    yield
    gc.unfreeze()
