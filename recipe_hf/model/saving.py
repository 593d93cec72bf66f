"""A model carries its processor and its card, so that every saved folder is complete."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError
from transformers.utils import cached_file

from .contents import CONTENTS_FILE, CONTENTS_PATH, Contents, packaged_contents, read_contents
from .errors import RecipeError
from .processing_recipe import RecipeProcessor, hub_options
from .uploading import CARD_FILE, SHARD_FILES, upload, upload_options

if TYPE_CHECKING:
    # transformers copies every file that an import line names, so these two travel with the model unimported.
    from .pipeline_recipe import RecipePipeline  # noqa: F401
    from .sentence_module import RecipeModule  # noqa: F401

PIPELINE_TASK = "recipe-analysis"
SENTENCE_MODULES = [{"idx": 0, "name": "0", "path": "", "type": "sentence_module.RecipeModule"}]


def check_weights(name: Any, report: Mapping[str, Any]) -> None:
    """transformers would only warn, and leave random weights in the gaps."""
    faults = {
        "lacks {} of the model's weights": report["missing_keys"],
        "has {} weights of another shape than its config.json gives": [key for key, *_ in report["mismatched_keys"]],
        "has {} weights that its config.json has no place for": report["unexpected_keys"],
    }
    for fault, keys in faults.items():
        if keys:
            raise RecipeError(f"{name} {fault.format(len(keys))}, such as {min(keys)}.")


def read_card(name: Any, hub: Mapping[str, Any]) -> str | None:
    try:
        path = cached_file(name, CARD_FILE, **hub)
    except OSError:  # a checkpoint has none
        return None
    return path and Path(path).read_text(encoding="utf-8", errors="replace")


def shipped_contents(name: Any, hub: Mapping[str, Any]) -> Contents | None:
    """None where the package is running, so that a mended table reaches every model. Remote code comes without it."""
    if CONTENTS_PATH.exists():
        return None
    return read_contents(Path(str(cached_file(name, CONTENTS_FILE, **hub))).read_text(encoding="utf-8"))


class WholeFolderMixin:
    config: Any
    processor: Any = None
    card: str | None = None
    contents: Contents | None = None

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *arguments: Any, **options: Any) -> Any:
        """`ignore_mismatched_sizes=True` accepts weights that do not fit the config, and starts those afresh."""
        name = pretrained_model_name_or_path
        wants_report, lenient = options.get("output_loading_info"), options.get("ignore_mismatched_sizes")
        options |= {"output_loading_info": True, "ignore_mismatched_sizes": True, "use_safetensors": True}
        try:
            model, report = super().from_pretrained(name, *arguments, **options)  # type: ignore[misc]
        except SafetensorError as error:
            raise RecipeError(f"The weights of {name} are damaged: {error}") from None
        if not lenient:
            check_weights(name, report)
        model.processor = RecipeProcessor.from_pretrained(name, **hub_options(options))
        model.card = read_card(name, hub_options(options))
        model.contents = shipped_contents(name, hub_options(options))
        model.name_pipeline()
        return (model, report) if wants_report else model

    def name_pipeline(self) -> None:
        # Done on loading too: `pipeline` overwrites this entry with classes, which JSON cannot hold.
        self.config.custom_pipelines = {PIPELINE_TASK: {"impl": "pipeline_recipe.RecipePipeline", "pt": ["AutoModel"]}}

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, **options: Any) -> None:
        """Weights, config, processor, code, card, and what `pipeline` and `SentenceTransformer` look for."""
        folder = Path(save_directory)
        if folder.is_file():
            raise RecipeError(f"{folder} is a file. Give a folder.")
        if self.processor is None:
            raise RecipeError("This model has no processor to save. Set `model.processor`.")
        pushing = upload_options(folder, options)
        self.name_pipeline()
        self.config.encoder_config.name_or_path = ""  # it may be a local path
        super().save_pretrained(folder, is_main_process, **options)  # type: ignore[misc]
        if not self.should_save_on_this_rank(is_main_process):  # type: ignore[attr-defined]
            return
        if any(folder.glob(SHARD_FILES)):
            (folder / "model.safetensors").unlink(missing_ok=True)  # an earlier one would be loaded in their place
        for weights in folder.glob("model*.safetensors"):
            shutil.copymode(folder / "config.json", weights)  # safetensors ignores the umask
        self.processor.save_pretrained(folder)
        (folder / "modules.json").write_text(json.dumps(SENTENCE_MODULES, indent=2) + "\n", encoding="utf-8")
        (folder / CONTENTS_FILE).write_text((self.contents or packaged_contents()).text, encoding="utf-8")
        if self.card:
            (folder / CARD_FILE).write_text(self.card, encoding="utf-8")
        if pushing:
            self.push_to_hub(**pushing)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Publish the whole model. A new repository is private unless `private=False`. See `upload` for the options."""
        return upload(self, repo_id, **options)
