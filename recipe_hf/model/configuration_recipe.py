"""Everything but the weights. docs/model.md has the formulas in which the numbers stand."""

import copy
import math
from dataclasses import field
from typing import Any, ClassVar

from transformers import AutoConfig, configuration_utils

from .records import FORMAT_VERSION, POST_PROCESSING, check_format_version, require_transformers

require_transformers()  # before any name that an older release lacks

# Every model estimates these, since USDA's table teaches them. By name: a usual serving, and the most in 100 g.
CORE_NUTRIMENTS = {
    "calories": (300.0, 920.0),
    "protein_g": (10.0, 102.0),
    "fat_g": (14.0, 102.0),
    "carbs_g": (30.0, 102.0),
    "sugar_g": (8.0, 102.0),
    "fiber_g": (2.5, 102.0),
    "saturated_fat_g": (5.0, 102.0),
    "sodium_mg": (450.0, 40_000.0),
    "cholesterol_mg": (40.0, 3_200.0),
}
FLOOR_SHARE = 0.4  # of a usual value: below it, differences count as absolute, not relative


def usual_channel(name: str, usual: float, limit: float) -> dict[str, Any]:
    return {"name": name, "floor": FLOOR_SHARE * usual, "mean": math.log(usual), "std": 1.0, "limit": limit}


def listed(*items: Any) -> Any:
    return field(default_factory=lambda: list(items))


def named(**values: Any) -> Any:
    return field(default_factory=lambda: copy.deepcopy(values))


class RecipeConfig(configuration_utils.PreTrainedConfig):
    """A config of format 1 lacks the newer fields. Their defaults are the values that it was trained with."""

    model_type = "recipe"
    sub_configs_defaults: ClassVar = {
        "encoder_config": configuration_utils.SubConfigSpec(AutoConfig, model_type="bert")
    }
    keys_to_ignore_at_inference: ClassVar = ["losses", "line_familiarity", "line_nutriments"]

    format_version: int = FORMAT_VERSION

    # The encoder
    encoder_config: Any = None
    base_model: str | None = None  # a Hub name, never a local path
    pooling: str = "mean"  # of a window's token states, by sentence-transformers' name
    step_layers: int = 1  # steps leave the encoder after these
    window: int = 128  # tokens, with the special ones
    prefix_ids: list[int] = listed()
    suffix_ids: list[int] = listed()
    pad_id: int = 0

    # Labels
    basis: str = "per_serving"
    # A channel is a nutriment that the lines carry, reported or not, calories first. Each has a `name`, the `limit`
    # that 100 g can hold, and its scale: (log(x + floor) - mean) / std.
    channels: list[dict[str, Any]] = listed()  # default: CORE_NUTRIMENTS, all reported
    nutriment_names: list[str] = listed()
    tag_names: list[str] = listed()
    category_names: list[str] = listed()
    # The user's further heads. Each has a `name` and a `kind`. Tags and a category have `labels`. A number has a
    # `range`, and a scale like a channel's, with no logarithm where `floor` is None.
    targets: list[dict[str, Any]] = listed()
    label_map: dict[str, dict[str, str | None]] = named()  # by head: the label that a spelling stands for, or None

    # Widths
    ngram_slots: int = 1 << 19  # into which tokens and token pairs are hashed
    bag_size: int = 0
    bag_width: int = 192
    line_width: int = 192
    dish_width: int = 512
    context_width: int = 64
    servings_width: int = 128
    dropout: float = 0.2

    # z_final
    meaning_dim: int = 192
    ingredients_dim: int = 128
    phrases_dim: int = 96  # labels that the n-gram classifier can score
    phrases_size: int = 0  # its n-grams
    phrase_recipes: int = 0  # that it was fitted on
    profile_dim: int = 96
    z_final_scales: dict[str, float] = named(
        meaning=0.3,
        ingredients=0.65,
        ngram_logits=0.004,
        channels=0.03,
        meaning_norm=0.002,
        calories=0.38,
        profile=0.55,
    )
    max_calorie_angle: float = 3.0
    profile_category_weight: float = 0.5  # beside a tag

    # Foods. By kind of amount (none, mass, volume, count): the usual grams in a unit, and the factor by which a food
    # may differ. The unit of a line with no amount is one serving.
    unit_grams: list[float] = listed(3.0, 1.0, 0.7, 40.0)
    unit_grams_factors: list[float] = listed(3000.0, 1.0, 30.0, 3000.0)
    initial_content_share: float = 0.5  # of a channel's usual value, in 100 g of an untrained food
    max_initial_content: float = 0.3  # of a channel's limit
    eaten_bias: float = 2.0  # a line's eaten share is sigmoid(logit + bias) / sigmoid(bias)

    # A recipe in which fewer lines than this have an amount gets its weights guessed.
    min_measured_share: float = 0.5
    guessed_serving_grams: float = 180.0
    guessed_serving_log_range: float = 3.0
    guessed_share_log_range: float = 6.0
    guessed_share_slope: float = 3.0
    unmeasured_gradient_scale: float = 0.1  # such a recipe tells little about its foods

    # Input features. `log_features` are (log(x + offset) - centre) / scale, as [offset, centre, scale].
    log_features: dict[str, list[float]] = named(
        line_grams=[0.1, 2.0, 2.0],
        line_calories=[150.0, math.log(150), 1.0],
        serving_calories=[400.0, math.log(400) + 0.5, 0.5],
        recipe_grams=[30.0, 7.0, 1.0],
        recipe_calories=[50.0, 7.5, 1.0],
    )
    size_ranges: dict[str, list[float]] = named(lines=[3.0, 20.0], step_tokens=[20.0, 400.0], minutes=[5.0, 300.0])
    size_thresholds: int = 8  # for each size, over its range
    size_offset: float = 0.1
    size_sharpness: float = 3.0
    input_gains: dict[str, float] = named(line_share=3.0, recipe_size=2.0, votes=3.0, ingredients=4.0)

    # Servings, for recipes that do not state them
    servings_choices: list[int] = listed(
        *(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 24, 30, 36, 42, 48, 60, 72, 96, 128, 200, 400)
    )
    servings_per_piece: list[float] = listed(1.0, 0.5, 2.0)
    servings_kernel_width: float = 0.08  # on a log scale, around a choice
    servings_prior_weight: float = 2.0  # of the number that the recipe's calories suggest
    usual_serving_calories: float = 300.0  # for a model per 100 g
    servings_tolerance: float = 0.2
    servings_tolerance_blur: float = 0.03
    servings_candidates: int = 241
    servings_sharpness: float = 40.0

    # Objectives
    summary_widths: dict[str, int] = named(title=128, line=48, step=16)
    summary_roles: list[str] = listed("title")  # those whose principal axes are among the weights
    loss_weights: dict[str, float] = named()  # default: each objective's own
    outlier_threshold: float = 0.05  # Huber's delta, in standard deviations
    grounding_grams_weight: float = 3.0  # a wrong weight spoils every channel
    eaten_penalty: float = 0.01  # the pull towards "all of a line is eaten"

    # Post-processing
    calibration: dict[str, Any] = named()
    post_processing: dict[str, Any] = named(**POST_PROCESSING)

    def __post_init__(self, **kwargs: Any) -> None:
        check_format_version(self.format_version)
        self.format_version = FORMAT_VERSION
        if not self.channels:
            self.channels = [usual_channel(name, *values) for name, values in CORE_NUTRIMENTS.items()]
            self.nutriment_names = self.nutriment_names or list(CORE_NUTRIMENTS)
        super().__post_init__(**kwargs)
        # The meaning's norm and the calorie angle take three coordinates.
        parts = (self.meaning_dim, self.ingredients_dim, self.phrases_dim, len(self.channels), 3, self.profile_dim)
        self.projection_dim = sum(parts)
        self.summary_dim = sum(self.summary_widths.values()) + len(self.channels)

    @property
    def channel_names(self) -> list[str]:
        return [channel["name"] for channel in self.channels]

    @classmethod
    def from_pretrained(cls, *arguments: Any, **options: Any) -> Any:  # type: ignore[override]
        loaded = super().from_pretrained(*arguments, **options)
        if options.get("_from_pipeline", "") is None and isinstance(loaded, cls):
            # `pipeline` was given no task, and infers one only where there is no second.
            getattr(loaded, "custom_pipelines", {}).pop("feature-extraction", None)
        return loaded


RecipeConfig.register_for_auto_class()
