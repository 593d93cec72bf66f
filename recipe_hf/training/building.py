"""`build_model`: a model for a corpus, on a pretrained encoder or as a warm start from a trained model."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from sklearn.decomposition import PCA
from torch import Tensor, nn

from ..data.dataset import Records
from ..data.options import quoted, read_pairs
from ..model.batching import ROLES, LabelIndex, Table, targets_of
from ..model.configuration_recipe import CORE_NUTRIMENTS, RecipeConfig
from ..model.modeling_recipe import LabelHead, NgramBag, RecipeModel, layers_of, mean_vectors
from ..model.processing_recipe import RecipeProcessor
from ..model.records import RecipeError
from ..model.saving import check_files, weight_files
from .arguments import DEFAULT_ENCODER, RecipeTrainingArguments
from .base import load_base, weights_fingerprint
from .corpus import Corpus, build_corpus, choose_bag_rows
from .label_checks import false_zeros
from .labels import (
    LabelMap,
    choose_labels,
    column_of,
    describe_channels,
    describe_number,
    label_counts,
    nutriment_columns,
    read_label_map,
    usable_nutriments,
)
from .ngram_classifier import free_ngram_columns
from .vectors import fingerprint

RECIPES_FOR_FIRST_VOCABULARY, RECIPES_FOR_FIRST_PROJECTIONS = 10_000, 400
GROUNDING_FOR_ONE_RECIPE, GROUNDING_DECAY, MAX_GROUNDING = 1300.0, 0.6, 40.0
MIN_VARIANCE = 1e-3


class Origin(NamedTuple):
    """What `build_model` started from, by which a run knows itself again."""

    previous: RecipeConfig | None  # of a warm start
    fingerprint: str  # of the base
    built_fingerprint: str  # of the weights that it gave
    label_settings: dict[str, str]  # by flag, where not the default


def previous_config(model: RecipeModel) -> RecipeConfig | None:
    """Of the trained model that this one is, or was built from."""
    if model.config.calibration:
        return model.config
    return model.origin.previous if model.origin else None


# --- The model.


def describe_labels(
    records: pa.Table, kinds: Mapping[str, str], basis: str, label_map: LabelMap, min_count: int, old: Any
) -> dict[str, Any]:
    """The config's fields for the labels of `records`. `old` is the config of a warm start."""
    old_numbers = {each["name"]: each for each in old.targets if each["kind"] == "number"} if old else {}

    def names_of(head: str) -> list[str]:
        counts = label_counts(column_of(records, head))
        return choose_labels(head, counts, label_map.get(head, {}), min_count)

    targets = []
    for name, kind in kinds.items():
        values = column_of(records, name).drop_null()
        described = (
            {"labels": names_of(name)}
            if kind != "number"
            else describe_number(values.to_numpy())
            if len(values)
            else {}
        )
        if not any(described.values()):
            raise RecipeError(
                f"--targets: no recipe has a label under {quoted(name)}. Check the column's name, and in Python give "
                "`targets` to `load_recipes`."
            )
        if (
            kind == "number"
            and (before := old_numbers.get(name))
            and values.to_numpy().min() > -(before["floor"] or np.inf)
        ):
            described = before | {"range": described["range"]}  # its head rests on that scale
        targets.append({"name": name, "kind": kind, **described})
    columns, _ = usable_nutriments(records, basis, false_zeros(records, basis))
    spellings = {name.casefold(): name for name in columns}
    kept = [
        each | {"name": spellings.get(each["name"].casefold(), each["name"])} for each in (old.channels if old else [])
    ]
    return {
        "basis": basis,
        "channels": describe_channels(columns, kept),
        # With no labels of its own, a model reports what it knew, or what USDA's table teaches it.
        "nutriment_names": list(columns) or (old.nutriment_names if old else list(CORE_NUTRIMENTS)),
        "tag_names": names_of("tags"),
        "category_names": names_of("category"),
        "targets": targets,
        "label_map": label_map,
    }


def build_model(
    model_name_or_path: str | Path = DEFAULT_ENCODER,
    recipes: Any = None,
    *,
    targets: Mapping[str, str] | str | None = None,
    label_map: Mapping[str, Any] | str | Path | None = None,
    min_label_count: int = 1,
    basis: str | None = None,
    revision: str | None = None,
    token: str | None = None,
    seed: int = 42,
    model_class: type[RecipeModel] = RecipeModel,
    fit_inputs: bool = True,
    **settings: Any,
) -> RecipeModel:
    """A model with a head for each kind of label in `recipes`, which are anything that `load_recipes` takes.

    It starts from a pretrained encoder, or from a trained recipe model. `targets` default to those that the recipes
    were loaded with, and `settings` are fields of `RecipeConfig`. `fit_inputs` fits the n-gram vocabulary and the
    principal components on a sample, for a stock `Trainer`. `RecipeTrainer` fits them again, on all.
    """
    if recipes is None:
        raise RecipeError("Give the training recipes, whose labels decide the heads.")
    if unknown := settings.keys() - RecipeConfig.__annotations__.keys():
        raise RecipeError(f"`{min(unknown)}` is no argument of build_model, and no field of RecipeConfig.")
    name, records = str(model_name_or_path), Records(recipes, read_pairs("targets", targets))
    kinds = records.targets if targets is None else read_pairs("targets", targets)
    heads = {"tags": "tags", "category": "category"} | {head: kind for head, kind in kinds.items() if kind != "number"}
    given_map = {} if label_map is None else read_label_map(label_map, heads)
    base = load_base(name, token, revision, model_class)
    old = base.previous and base.previous.config
    basis = records.basis or basis or (old.basis if old else "per_serving")
    if old and basis != old.basis:
        raise RecipeError(f"{name} predicts nutriments {old.basis}, but these are {basis}.")

    own_map = old.label_map if old and label_map is None else given_map
    fields = base.settings | describe_labels(records.table, kinds, basis, own_map, min_label_count, old)
    fields |= {
        "encoder_config": base.encoder.config,
        "summary_roles": list(ROLES),
        "calibration": {},
        "loss_weights": {},
    }
    labelled = sum(column_of(records.table, head).is_valid().to_numpy(zero_copy_only=False) for head in heads)
    if old and old.phrase_recipes <= np.count_nonzero(labelled):  # a classifier that has met more recipes is kept
        fields |= {"phrases_size": 0, "phrase_recipes": 0}
    # Without `attn_implementation`, the encoder's would be reset.
    config = RecipeConfig(attn_implementation=base.encoder.config._attn_implementation, **fields | settings)  # type: ignore[call-arg]
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        model = model_class(config, base.encoder)
    model.processor = RecipeProcessor(base.tokenizer)
    if base.previous:
        carry_over(base.previous, model)
    given = {
        "--targets": kinds and json.dumps(kinds),
        "--label_map": given_map and fingerprint(given_map),
        "--min_label_count": min_label_count > 1 and str(min_label_count),
    }
    label_settings = {flag: str(value) for flag, value in given.items() if value}
    model.origin = Origin(old or None, base.fingerprint, weights_fingerprint(model.encoder), label_settings)
    if fit_inputs:
        fit_on_sample(model, records.table)
    return model.eval()


@torch.no_grad()
def carry_over(old: RecipeModel, new: RecipeModel) -> None:
    """Channels are only ever appended, so each old tensor is the leading block of the new one."""

    def copy_leading(source: Tensor, target: Tensor) -> None:
        if any(before > now for before, now in zip(source.shape, target.shape, strict=True)):
            raise RecipeError("A warm start keeps the widths of its model.")
        target[tuple(map(slice, source.shape))] = source

    new.get_parameter("composer.nutrition.0.weight").zero_()  # a new channel does not disturb the old heads
    tensors = new.state_dict()
    for name, tensor in old.state_dict().items():
        is_dropped = name.startswith("composer.phrases.") and not new.config.phrases_size
        if name.startswith(("composer.", "heads.added.")) and name in tensors and not is_dropped:
            copy_leading(tensor, tensors[name])
    before = {(each.name, each.kind): each.labels for each in targets_of(old.config)}
    for each in targets_of(new.config):
        if (labels := before.get((each.name, each.kind))) is not None:
            source, head = old.heads.linear_layers()[each.name], new.heads.linear_layers()[each.name]
            for row, old_row in enumerate([0] if each.kind == "number" else map(labels.find, each.labels.names)):
                if old_row >= 0:
                    head.weight[row] = 0
                    copy_leading(source.weight[old_row], head.weight[row])
                    head.bias[row] = source.bias[old_row]
    if new.config.phrases_size:
        free_ngram_columns(new, count_new_labels(old.config, new.config))


def count_new_labels(old: RecipeConfig, new: RecipeConfig) -> int:
    """A new number counts as one."""
    before = {(each.name, each.kind): each.labels for each in targets_of(old)}
    return sum(
        ((each.name, each.kind) not in before)
        if each.kind == "number"
        else sum(before.get((each.name, each.kind), LabelIndex()).find(name) < 0 for name in each.labels.names)
        for each in targets_of(new)
    )


# --- What is fitted before any gradient step.


@torch.no_grad()
def fit_vocabulary(model: RecipeModel, corpus: Corpus, example_count: int) -> None:
    """Gives the commonest n-grams a row in the bag. Rows that have been trained stay."""
    old = model.composer.bag
    trained = int(old.weight.any(1).nonzero().max()) if old.weight.any() else 0
    rows = choose_bag_rows(corpus, example_count, (old.rows * (old.rows <= trained)).cpu().numpy())
    model.config.bag_size = int(rows.max())
    bag = NgramBag(len(rows), model.config.bag_size, model.config.bag_width, old.dropout.p).to(old.weight)
    bag.rows.copy_(torch.from_numpy(rows))
    bag.weight[: trained + 1] = old.weight[: trained + 1]
    model.composer.bag = bag.train(old.training)


def fit_projections(config: RecipeConfig, batches: Iterable[Mapping[str, Tensor]]) -> Table:
    """The principal components of each role's mean vector, by the name of the buffer that holds them."""
    means = [{role: mean_vectors(batch, role).cpu().numpy() for role in ROLES} for batch in batches]
    projections = {}
    for role in ROLES:
        rows = np.concatenate([each[role] for each in means]).astype(np.float64)
        rows = rows[~np.isnan(rows[:, 0])] if not np.isnan(rows).all() else np.zeros_like(rows)
        # Copies leave the covariance as it is, and give few recipes a whole basis too.
        with np.errstate(invalid="ignore"):  # the share of no variance
            pca = PCA(svd_solver="covariance_eigh").fit(np.tile(rows, (rows.shape[1] // len(rows) + 1, 1)))
        # Half-way to whitening, or the decoder would learn only the few largest components.
        width = config.summary_widths[role]
        spreads = np.sqrt(pca.explained_variance_[:width].clip(min=MIN_VARIANCE))
        projections[f"{role}_centre"] = pca.mean_
        projections[f"{role}_axes"] = pca.components_[:width].T / np.sqrt(spreads * spreads.mean())
        if role == "line":
            projections["ingredients_centre"] = pca.mean_
            projections["ingredients_axes"] = pca.components_[: config.ingredients_dim].T
    return {name: array.astype(np.float32) for name, array in projections.items()}


def set_projections(model: RecipeModel, projections: Table) -> None:
    """A trained model keeps its ingredient axes, since its heads read them."""
    is_trained = bool(model.composer.bag.weight.any())
    for part in ("centre", "axes"):
        for role in ROLES:
            model.heads.register_buffer(name := f"{role}_{part}", torch.tensor(projections[name], device=model.device))
        if not is_trained:
            model.composer.get_buffer(name := f"ingredients_{part}").copy_(torch.tensor(projections[name]))
    model.config.summary_roles = list(ROLES)


def fit_on_sample(model: RecipeModel, records: pa.Table) -> None:
    rows = np.random.default_rng(0).permutation(len(records))[:RECIPES_FOR_FIRST_VOCABULARY]
    tokenizer, backend = model.processor.tokenizer.backend_tokenizer, model.analyzer().backend
    corpus = Corpus(build_corpus(records.take(rows), len(rows), tokenizer, [], 0, quiet=True))
    fit_vocabulary(model, corpus, 0)
    batch = corpus.take(corpus.training_rows[:RECIPES_FOR_FIRST_PROJECTIONS], {})
    batch |= {f"{role}_vectors": backend.encode(role, batch[f"{role}_ids"], batch[f"{role}_lengths"]) for role in ROLES}
    set_projections(model, fit_projections(model.config, [{name: torch.from_numpy(batch[name]) for name in batch}]))


# --- A model under a trainer.


def grounding_weight(labelled: int, old: RecipeConfig | None) -> float:
    """USDA's values are a prior: the fewer recipes have nutriments, the more they count."""
    ceiling = (old and old.loss_weights["grounding"]) or MAX_GROUNDING  # a trained model has met more recipes
    return min(round(GROUNDING_FOR_ONE_RECIPE / max(labelled, 1) ** GROUNDING_DECAY, 1), ceiling)


def apply_arguments(model: RecipeModel, arguments: RecipeTrainingArguments, records: pa.Table) -> None:
    """Sets the fields of the config that have a flag."""
    config, old, weights = model.config, previous_config(model), arguments.loss_weights
    if strangers := weights.keys() - config.loss_weights.keys():
        raise RecipeError(f"--target_weights names {quoted(min(strangers))}, but the model has no such head.")
    labelled = max((np.count_nonzero(~np.isnan(each)) for each in nutriment_columns(records).values()), default=0)
    if weights["grounding"] is None:
        weights["grounding"] = grounding_weight(int(labelled), old)
    config.loss_weights, config.outlier_threshold = config.loss_weights | weights, arguments.outlier_threshold
    if silent := [target["name"] for target in config.targets if not config.loss_weights[target["name"]]]:
        raise RecipeError(f"--target_weights gives {quoted(silent[0])} no weight. Leave it out of --targets instead.")
    if arguments.step_layers is not None:
        config.step_layers = arguments.layer_count("step_layers", len(layers_of(model.encoder)), minimum=1)
    model.composer.set_dropout(arguments.dropout)
    # What is not trained must not be reported.
    for name, field in (("tags", "tag_names"), ("category", "category_names")):
        if not weights[name]:
            head = LabelHead(model.heads.decoder.in_features, 0).to(model.heads.decoder.weight)
            setattr(config, field, [])
            setattr(model.heads, name, head.apply(lambda layer: list(map(nn.init.zeros_, layer.parameters()))))  # type: ignore[arg-type]
    if not (labelled or old or arguments.is_grounded):
        config.nutriment_names = []


def restore(model: RecipeModel, folder: Path, encoder: bool = True) -> None:
    """Makes `model` the one in a checkpoint or a finished folder of its own run, with or without its `encoder`."""
    saved = vars(RecipeConfig.from_pretrained(folder))
    vars(model.config).update({key: saved[key] for key in saved if key != "encoder_config" and key[0] != "_"})
    model.build_layers()
    files = weight_files(folder, None, {})
    try:
        weights = {name: tensor for path in files for name, tensor in load_file(path).items()}
    except SafetensorError as error:
        raise RecipeError(f"The weights of {folder} are damaged: {error}") from None
    for part in ("composer", "heads"):
        own = {name.removeprefix(f"{part}."): tensor for name, tensor in weights.items() if name.startswith(f"{part}.")}
        model.get_submodule(part).to(model.encoder.device).load_state_dict(own)
    check_files(folder, model, files, lenient=False)
    if encoder:
        model.load_state_dict(weights, strict=False)  # tied weights are saved once
