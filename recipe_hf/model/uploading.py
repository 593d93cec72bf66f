"""The one way to the Hub: an allow-list of freshly saved files, in one commit."""

import tempfile
import warnings
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi

from .card_merging import NAME_IN_USAGE, merge_cards, with_tags
from .contents import CONTENTS_FILE
from .errors import RecipeError
from .shipped_code import code_files

CARD_FILE = "README.md"
SHARD_FILES = "model-?????-of-?????.safetensors"
WEIGHT_FILES = ("model.safetensors", SHARD_FILES, "model.safetensors.index.json")
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
PUBLISHED = (
    *(*WEIGHT_FILES, *TOKENIZER_FILES, "config.json", "processor_config.json", "modules.json"),
    *(CARD_FILE, CONTENTS_FILE, "*.py"),
)


def is_among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def visibility_notice(repo_id: str, is_private: bool, asked_private: bool | None) -> str | None:
    """An existing repository keeps its visibility. What the user should hear about that, if anything."""
    if is_private:
        return f"{repo_id} exists and is private. It stays private." if asked_private is False else None
    if asked_private:
        raise RecipeError(f"{repo_id} exists and is public. Make it private on the Hub, or give another name.")
    return f"{repo_id} exists and is public, so anyone can download this model." if asked_private is None else None


def fit_card(card: Path, on_hub: str, repo_id: str, tags: list[str]) -> None:
    """Merges the Hub's card into `card`, whose usage then names the repository that it stands in."""
    try:
        own = NAME_IN_USAGE.sub(f'name = "{repo_id}"', card.read_text(encoding="utf-8"))
        merged, held_back = merge_cards(on_hub, own)
        card.write_bytes((with_tags(merged, tags) if tags else merged).encode())
    except yaml.YAMLError as error:
        raise RecipeError(f"The metadata of {CARD_FILE} is not valid YAML: {' '.join(str(error).split())}") from None
    if held_back:
        warnings.warn(
            f"The card of {repo_id} keeps its own words where this model's card differs: {'; '.join(held_back)}. "
            "Check on the Hub that they still hold.",
            stacklevel=4,
        )


def upload(
    saved: Any,
    repo_id: str,
    *,
    private: bool | None = None,
    token: bool | str | None = None,
    revision: str | None = None,
    create_pr: bool = False,
    commit_message: str | None = None,
    commit_description: str | None = None,
    max_shard_size: int | str = "50GB",
    tags: list[str] | None = None,
) -> CommitInfo:
    """Publish what `saved.save_pretrained` writes. A new repository is private unless `private=False`."""
    api = HfApi(token=token)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "new")
        saved.save_pretrained(folder, max_shard_size=max_shard_size)
        repo_id = api.create_repo(repo_id, private=private is not False, exist_ok=True).repo_id
        if notice := visibility_notice(repo_id, bool(api.model_info(repo_id).private), private):
            warnings.warn(notice, stacklevel=3)
        if revision and not revision.startswith("refs/pr/") and not create_pr:
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        earlier = set(api.list_repo_files(repo_id, revision=revision))
        download = partial(api.hf_hub_download, repo_id, revision=revision, local_dir=Path(temporary, "earlier"))
        if (folder / CARD_FILE).exists():
            on_hub = Path(download(CARD_FILE)).read_bytes().decode(errors="replace") if CARD_FILE in earlier else ""
            fit_card(folder / CARD_FILE, on_hub, repo_id, [tags] if isinstance(tags, str) else tags or [])

        names = sorted(file.name for file in folder.iterdir() if is_among(file.name, PUBLISHED))
        operations: list[Any] = [CommitOperationAdd(name, folder / name) for name in names]
        if any(is_among(name, WEIGHT_FILES) for name in names):
            # An earlier `model.safetensors` would be loaded in place of new shards.
            left = {name for name in earlier.difference(names) if "/" not in name}
            stale = {name for name in left if is_among(name, WEIGHT_FILES)}
            if any(name.endswith(".py") for name in left):
                stale |= left & code_files(earlier, download)
            operations += [CommitOperationDelete(name) for name in sorted(stale)]
        return api.create_commit(
            repo_id,
            operations,
            commit_message=commit_message or f"Upload {type(saved).__name__}",
            commit_description=commit_description,
            revision=revision,
            create_pr=create_pr,
        )


def upload_options(folder: str | Path, options: dict[str, Any]) -> dict[str, Any] | None:
    """Takes the arguments of `upload` out of those of `save_pretrained`. None without `push_to_hub=True`."""
    if not options.pop("push_to_hub", False):
        return None
    names = ("repo_id", "private", "token", "revision", "create_pr", "commit_message", "commit_description")
    return {"repo_id": Path(folder).name} | {name: options.pop(name) for name in names if name in options}
