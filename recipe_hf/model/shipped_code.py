"""The Python files that travel with a model: its entry files, and all that they import."""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

ENTRY_FILES = (
    *("configuration_recipe.py", "modeling_recipe.py", "processing_recipe.py"),
    *("pipeline_recipe.py", "sentence_module.py"),
)
SIBLING_IMPORT = re.compile(rb"^\s*from\s+\.(\w+)\s+import", re.MULTILINE)
DOWNLOAD_NOTE = """

# After a broken download, transformers fetches what this file names, and looks no further below files that it has.
if False:
"""

Locate = Callable[[str], str | Path]  # from a file's name to where it can be read


def imported_by(path: str | Path) -> set[str]:
    return {f"{module.decode()}.py" for module in SIBLING_IMPORT.findall(Path(path).read_bytes())}


def code_files(present: Collection[str], locate: Locate, entries: Iterable[str] = ENTRY_FILES) -> set[str]:
    """Those of `present` that are a model's code. A user's own scripts beside it are not."""
    found: set[str] = set()
    waiting = set(entries)
    while waiting := waiting.intersection(present) - found:
        found |= waiting
        waiting = set().union(*(imported_by(locate(name)) for name in waiting))
    return found


def code_in(folder: Path, entries: Iterable[str] = ENTRY_FILES) -> set[str]:
    return code_files({path.name for path in folder.glob("*.py")}, folder.joinpath, entries)


def name_all_imports(entry: Path) -> None:
    """Makes a saved entry file name the files that it needs only through others. A user's subclass may save none."""
    if indirect := entry.exists() and code_in(entry.parent, [entry.name]) - imported_by(entry) - {entry.name}:
        lines = "".join(f"    from .{Path(name).stem} import __name__\n" for name in sorted(indirect))
        with entry.open("a", encoding="utf-8", newline="\n") as file:
            file.write(DOWNLOAD_NOTE + lines)
