"""A model carries its processor and its card, so that every saved folder is complete."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError
from transformers.utils import cached_file
from transformers.utils.hub import resolve_revision

from .contents import CONTENTS_FILE, CONTENTS_PATH, Contents, packaged_contents, read_contents
from .errors import RecipeError, explaining_hub_errors
from .integrity import add_checksums, check_files
from .processing_recipe import RecipeProcessor, find_file, hub_options
from .shipped_code import ENTRY_FILES, code_in, name_all_imports
from .uploading import CARD_FILE, upload, upload_options

if TYPE_CHECKING:
    # transformers copies every file that an import line names, so these two travel with the model unimported.
    from .pipeline_recipe import RecipePipeline  # noqa: F401
    from .sentence_module import RecipeModule  # noqa: F401

PIPELINE_TASK = "recipe-analysis"
PIPELINES = {PIPELINE_TASK: "RecipePipeline", "feature-extraction": "RecipeEmbeddingPipeline"}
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
    with explaining_hub_errors(name):
        return read_contents(Path(str(cached_file(name, CONTENTS_FILE, **hub))).read_text(encoding="utf-8"))


def weight_names(variant: str | None) -> tuple[str, str]:
    """Of the single file, and of the index of shards."""
    infix = f".{variant}" if variant else ""
    return f"model{infix}.safetensors", f"model.safetensors.index{infix}.json"


def weight_files(name: Any, variant: str | None, hub: Mapping[str, Any]) -> list[Path]:
    """Those that transformers loads. Fetching them first shows a refusal, which it would report as a missing file."""
    single, index = weight_names(variant)
    if path := find_file(name, single, hub):
        return [path]
    shards = set(json.loads(path.read_bytes())["weight_map"].values()) if (path := find_file(name, index, hub)) else ()
    return [path for shard in sorted(shards) if (path := find_file(name, shard, hub))]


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
        options.setdefault("use_kernels", False)  # or on a GPU, transformers fetches code from the Hub and runs it
        access = {key: options[key] for key in ("token", "local_files_only", "cache_dir") if key in options}
        options["revision"] = resolve_revision(name, options.get("revision"), **access)  # one commit for all files
        try:
            with explaining_hub_errors(name):
                weights = weight_files(name, options.get("variant"), hub_options(options))
                model, report = super().from_pretrained(name, *arguments, **options)  # type: ignore[misc]
        except (SafetensorError, json.JSONDecodeError) as error:
            raise RecipeError(f"The weights of {name} are damaged: {error}") from None
        if not lenient:
            check_weights(name, report)
        model.processor = RecipeProcessor.from_pretrained(name, **hub_options(options))
        check_files(name, model, weights, bool(lenient))
        model.card = read_card(name, hub_options(options))
        model.contents = shipped_contents(name, hub_options(options))
        model.name_pipeline()
        return (model, report) if wants_report else model

    def name_pipeline(self) -> None:
        # Done on loading too: `pipeline` overwrites this entry with classes, which JSON cannot hold.
        self.config.custom_pipelines = {
            task: {"impl": f"pipeline_recipe.{pipeline}", "pt": ["AutoModel"]} for task, pipeline in PIPELINES.items()
        }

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
        earlier_code = code_in(folder)
        single, index = (folder / name for name in weight_names(options.get("variant")))
        try:
            super().save_pretrained(folder, is_main_process, **options)  # type: ignore[misc]
        except SafetensorError as error:
            raise OSError(f"Could not write the weights in {folder}: {error}") from None
        if not self.should_save_on_this_rank(is_main_process):  # type: ignore[attr-defined]
            return
        if not getattr(self, "_hf_peft_config_loaded", False):  # or else only an adapter was written
            # transformers deletes earlier shards. It leaves their index, and a single file that would hide new ones.
            (single if any(folder.glob(f"{single.stem}-?????-of-?????.safetensors")) else index).unlink(missing_ok=True)
            for path in weight_files(folder, options.get("variant"), {}):
                add_checksums(path, self.processor.tokenizer.backend_tokenizer)
        self.processor.save_pretrained(folder)
        for name in earlier_code - code_in(folder):
            (folder / name).unlink()
        for name in ENTRY_FILES:
            name_all_imports(folder / name)
        (folder / "modules.json").write_text(json.dumps(SENTENCE_MODULES, indent=2) + "\n", encoding="utf-8")
        (folder / CONTENTS_FILE).write_text((self.contents or packaged_contents()).text, encoding="utf-8")
        if self.card:
            (folder / CARD_FILE).write_text(self.card, encoding="utf-8")
        if pushing:
            self.push_to_hub(**pushing)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Publish the whole model. A new repository is private unless `private=False`. See `upload` for the options."""
        return upload(self, repo_id, **options)
