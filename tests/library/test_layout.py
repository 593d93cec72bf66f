"""The direction of imports, and what ships with a model."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import recipe_hf

PACKAGE = Path(recipe_hf.__file__).parent
LAYERS = [
    "model",
    "files",
    "data",
    "export",
    "inference",
    "evaluation",
    "training",
    "auto",
    "commands",
    "cli",
    "__main__",
]
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
    if path.stem != "__init__"
}
WITHOUT_TORCH = ("records", "wording", "amounts", "servings", "pasted", "verdicts", "batching", "analyzer")


def imports_of(module, nodes=ast.walk):
    package = f"recipe_hf.{module}".rpartition(".")[0]
    for node in nodes(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield resolve_name("." * node.level + (node.module or ""), package)


def own_imports_of(module, nodes=ast.walk):
    return {name.removeprefix("recipe_hf.") for name in imports_of(module, nodes) if name.startswith("recipe_hf.")}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_before_it(layer):
    imported = {
        name.split(".")[0] for module in MODULES if module.split(".")[0] == layer for name in own_imports_of(module)
    }
    assert imported <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert {module.split(".")[0] for module in MODULES} == set(LAYERS)


def test_no_modules_import_each_other():
    graph = {module: own_imports_of(module, ast.iter_child_nodes) for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) >= set(MODULES)


def test_parsing_batching_and_post_processing_need_no_torch():
    for module in (f"model.{name}" for name in WITHOUT_TORCH):
        assert not {name.split(".")[0] for name in imports_of(module, ast.iter_child_nodes)} & {"torch", "transformers"}
        assert own_imports_of(module) <= {f"model.{name}" for name in WITHOUT_TORCH}


def test_a_saved_model_has_few_files_and_they_stand_alone(model_dir):
    files = list(model_dir.glob("*.py"))
    assert len(files) <= 15 and {file.name for file in files} == {
        path.name for path in (PACKAGE / "model").glob("[a-z]*.py")
    }
    for code in map(Path.read_text, files):
        ast.parse(code, feature_version=(3, 11))
        assert not re.search(r"^\s*(from|import) (recipe_hf|\.\.)", code, re.MULTILINE)
