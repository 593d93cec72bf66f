from dataclasses import field
from typing import Any, ClassVar

from transformers import AutoConfig, configuration_utils

from .format_version import FORMAT_VERSION, check_format_version, require_transformers

require_transformers()  # before any name that an older release lacks

LOSSES = ("reconstruction", "nutriments", "tags", "category", "servings", "grounding")
SUMMARY_WIDTHS = {"title": 128, "line": 48, "step": 16}
DROPOUT = 0.2
OUTLIER_THRESHOLD = 0.05


class RecipeConfig(configuration_utils.PreTrainedConfig):
    """Everything but the weights. docs/model.md describes the fields."""

    model_type = "recipe"
    sub_configs_defaults: ClassVar = {
        "encoder_config": configuration_utils.SubConfigSpec(AutoConfig, model_type="bert")
    }
    keys_to_ignore_at_inference: ClassVar = ["losses", "line_familiarity", "line_nutriments"]

    format_version: int = FORMAT_VERSION
    encoder_config: Any = None
    base_model: str | None = None  # a Hub name, never a local path

    # Reading
    step_layers: int = 1
    window: int = 128
    prefix_ids: list[int] = field(default_factory=list)
    suffix_ids: list[int] = field(default_factory=list)
    pad_id: int = 0

    # Labels. A channel is a nutriment that the lines carry, whether or not the model reports it.
    basis: str = "per_serving"
    nutriment_names: list[str] = field(default_factory=list)
    tag_names: list[str] = field(default_factory=list)
    category_names: list[str] = field(default_factory=list)
    # For each channel, calories first: its name, the most that 100 g can hold, and (log(x + floor) - mean) / std.
    channels: list[dict[str, Any]] = field(default_factory=list)

    # Sizes
    bag_size: int = 0
    bag_width: int = 192
    line_width: int = 192
    dish_width: int = 512
    meaning_dim: int = 192
    ingredients_dim: int = 128
    phrases_dim: int = 96
    phrases_size: int = 0
    phrase_recipes: int = 0  # that the phrases were fitted on
    profile_dim: int = 96
    summary_widths: dict[str, int] = field(default_factory=SUMMARY_WIDTHS.copy)
    dropout: float = DROPOUT

    # Objectives
    loss_weights: dict[str, float] = field(default_factory=lambda: dict.fromkeys(LOSSES, 1.0))
    outlier_threshold: float = OUTLIER_THRESHOLD

    calibration: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self, **kwargs: Any) -> None:
        check_format_version(self.format_version)
        super().__post_init__(**kwargs)
        # Of z_final, whose layout is in embedding.py.
        parts = (self.meaning_dim, self.ingredients_dim, self.phrases_dim, len(self.channels), 3, self.profile_dim)
        self.projection_dim = sum(parts)
        self.summary_dim = sum(self.summary_widths.values()) + len(self.channels)

    @classmethod
    def from_pretrained(cls, *arguments: Any, **options: Any) -> Any:  # type: ignore[override]
        loaded = super().from_pretrained(*arguments, **options)
        if options.get("_from_pipeline", "") is None and isinstance(loaded, cls):
            # `pipeline` was given no task, and infers one only where there is no second.
            getattr(loaded, "custom_pipelines", {}).pop("feature-extraction", None)
        return loaded


RecipeConfig.register_for_auto_class()
