"""A model carries its processor and its card, so that every saved folder is complete."""

from pathlib import Path
from typing import Any

from .errors import RecipeError
from .processing_recipe import RecipeProcessor

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


class WholeFolderMixin:
    processor: Any = None
    card: str | None = None

    @classmethod
    def from_pretrained(cls, name: Any, *arguments: Any, **options: Any) -> Any:
        wants_report = options.pop("output_loading_info", False)
        model, report = super().from_pretrained(name, *arguments, output_loading_info=True, **options)  # type: ignore[misc]
        if missing := sorted(report["missing_keys"]):
            raise RecipeError(f"{name} lacks {len(missing)} of the model's weights, such as {missing[0]}.")
        hub = {key: options[key] for key in HUB_OPTIONS if key in options}
        model.processor = RecipeProcessor.from_pretrained(name, trust_remote_code=False, **hub)
        return (model, report) if wants_report else model

    def save_pretrained(self, folder: Any, **options: Any) -> None:
        super().save_pretrained(folder, **options)  # type: ignore[misc]
        self.processor.save_pretrained(folder)
        if self.card:
            Path(folder, "README.md").write_text(self.card, encoding="utf-8")
