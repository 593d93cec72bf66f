from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from transformers import BatchFeature, PreTrainedTokenizerFast, ProcessorMixin
from transformers.utils import cached_file

from .errors import HubError, RecipeError, explaining_hub_errors
from .format_version import require_transformers
from .inputs import RecipeLike
from .ngrams import with_ngrams
from .serializing import serialize_all
from .shipped_code import name_all_imports
from .tables import build_table
from .uploading import TOKENIZER_FILES, upload, upload_options

require_transformers()

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")


def hub_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in HUB_OPTIONS if options.get(name) is not None}


def find_file(name: Any, file: str, hub: Mapping[str, Any]) -> Path | None:
    """A file of a folder or repository. None if it has no such file, and an error if the Hub does not say."""
    try:
        with explaining_hub_errors(name):
            path = cached_file(name, file, **hub)
    except HubError:
        raise
    except OSError as error:
        if error.errno:  # of this machine's disk
            raise
        return None
    return Path(path) if path else None


class RecipeProcessor(ProcessorMixin):
    """Turns records, or recipes pasted as text, into the model's inputs."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)

    def __call__(  # type: ignore[override]
        self, recipes: RecipeLike | Iterable[RecipeLike], return_tensors: str | None = "pt"
    ) -> BatchFeature:
        serialized = serialize_all(recipes)
        for number, recipe in enumerate(serialized):
            if not recipe.lines:
                raise RecipeError(f"Recipe {number} has no text in `title`, `ingredients` or `steps`.")
        table = with_ngrams(build_table(serialized, self.tokenizer.backend_tokenizer))
        return BatchFeature(table, tensor_type=return_tensors)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, **options: Any) -> "RecipeProcessor":  # type: ignore[override]
        # The generic class runs tokenizer.json as it stands. An encoder's own class would rebuild it, and would
        # make do with an empty vocabulary if the file were missing.
        name = pretrained_model_name_or_path
        # Given a Hub name, the tokenizer's loader would take a failed download for a file that does not exist.
        found = {file: find_file(name, file, hub_options(options)) for file in TOKENIZER_FILES}
        if not (path := found["tokenizer.json"]):
            raise RecipeError(f"{name} has no tokenizer.json.")
        try:
            return cls(PreTrainedTokenizerFast.from_pretrained(path.parent))
        except Exception as error:  # `tokenizers` raises the bare class
            raise RecipeError(f"The tokenizer.json of {name} is damaged.") from error

    def save_pretrained(self, save_directory: Any, **options: Any) -> Any:  # type: ignore[override]
        pushing = upload_options(save_directory, options)
        settings = self.tokenizer.init_kwargs
        for name in [name for name in settings if name.endswith(("_file", "_path")) or name in HUB_OPTIONS]:
            del settings[name]  # where it was loaded from
        files = super().save_pretrained(str(save_directory))
        name_all_imports(Path(save_directory, Path(__file__).name))
        if pushing:
            self.push_to_hub(**pushing)
        return files

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:  # type: ignore[override]
        """The model's `push_to_hub` includes this. Called first, it must not make a public repository."""
        return upload(self, repo_id, **options)


RecipeProcessor.register_for_auto_class()
