"""The model card, and publishing: what can be checked beforehand, and what to say when an upload fails."""

import math
import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jinja2
import yaml
from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id

from ..evaluation.figures import describe, format_number
from ..inference.loading import load_model, quiet_loading
from ..model.records import RecipeError
from ..model.saving import stamped, visibility_notice

# --- Filling model_card.md for one run.

# A wheel holds the template beside this file, and a checkout at its root.
TEMPLATE_FOLDERS = (Path(__file__).parent, Path(__file__).parents[2])
HUB_TAGS = ("recipes", "food", "nutrition", "sentence-transformers", "recipe-hf")
MAX_NAMES_SHOWN = 100
MARKUP = re.compile(r"[^\w ,%()/'-]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is plain


class RunFacts(NamedTuple):
    training_recipes: int
    validation_recipes: int
    metrics: dict[str, float]
    is_starter: bool


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def as_text(text: str) -> str:
    """Markdown that shows `text` as it is. Backslashes will not do: the Hub reads some of them as mathematics."""
    return MARKUP.sub(lambda match: f"&#{ord(match[0])};" if match[0].isascii() else match[0], one_line(text))


def list_names(names: Sequence[str]) -> str:
    shown = ", ".join(map(as_text, names[:MAX_NAMES_SHOWN]))
    hidden = len(names) - MAX_NAMES_SHOWN
    return f"{shown}, and {hidden:,} more in config.json" if hidden > 0 else shown


def hub_metadata(config: Any, metrics: dict[str, float], is_starter: bool) -> dict[str, Any]:
    metadata: dict[str, Any] = {"library_name": "transformers", "pipeline_tag": "feature-extraction"}
    if config.base_model:
        metadata["base_model"] = config.base_model
    metadata["tags"] = list(HUB_TAGS)
    if metrics:
        listed = [
            {"type": one_line(key), "name": one_line(describe(key)), "value": value} for key, value in metrics.items()
        ]
        corpus = "recipe-hf starter corpus (model-written)" if is_starter else "The training corpus"
        result = {
            "task": {"type": "feature-extraction", "name": "Recipe analysis"},
            "dataset": {"type": "custom", "name": corpus, "split": "validation"},
            "metrics": listed,
        }
        metadata["metrics"] = [metric["type"] for metric in listed]
        metadata["model-index"] = [{"name": "Recipe encoder", "results": [result]}]
    return metadata


def render_card(config: Any, facts: RunFacts) -> str:
    metrics = {key: round(float(value), 4) for key, value in facts.metrics.items() if math.isfinite(value)}
    metadata = hub_metadata(config, metrics, facts.is_starter)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_FOLDERS),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": as_text, "names": list_names}
    text = environment.get_template("model_card.md").render(
        metadata=yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True, width=math.inf).rstrip(),
        config=config,
        facts=facts,
        metrics=[(describe(key), format_number(value)) for key, value in metrics.items()],
    )
    return stamped(text)


# --- Publishing a model folder: what can be checked beforehand, and what to say when the upload fails.

HOW_TO_LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that may write."


class Destination(Protocol):
    """The fields of `TrainingArguments` that say where a model goes."""

    hub_model_id: str | None
    hub_private_repo: bool | None
    hub_token: str | None
    hub_revision: str | None


def cause_of(error: Exception, given_token: object) -> str:
    """In one line, and without the token, which a client quotes if it is malformed."""
    cause = " ".join(str(error).split()) or type(error).__name__
    token = (given_token if isinstance(given_token, str) else get_token() or "").strip()
    return (cause.replace(token, "<token>") if token else cause).rstrip(".")


def check_can_push(destination: Destination) -> None:
    """Fails now where the upload would fail later, and says who will see the model. It creates nothing."""
    if not destination.hub_model_id:
        raise RecipeError("--push_to_hub needs --hub_model_id, such as your-name/recipe-model.")
    try:
        validate_repo_id(destination.hub_model_id)
    except HFValidationError:
        raise RecipeError(
            f"--hub_model_id {destination.hub_model_id!r} is not a repository's name, such as your-name/recipe-model."
        ) from None
    if not (destination.hub_token or get_token()):
        raise RecipeError(f"You are not logged in to the Hub. {HOW_TO_LOG_IN}")
    try:
        notice = ask_hub(HfApi(token=destination.hub_token), destination.hub_model_id, destination.hub_private_repo)
    except RecipeError:
        raise
    except Exception as error:  # the HTTP client's errors share no base with the Hub's
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403):
            raise RecipeError(f"The Hub refuses this token for {destination.hub_model_id}. {HOW_TO_LOG_IN}") from None
        raise RecipeError(f"The Hub cannot be reached: {cause_of(error, destination.hub_token)}.") from None
    print(notice, file=sys.stderr)


def ask_hub(api: HfApi, name: str, private: bool | None) -> str:
    user = api.whoami()
    if user.get("auth", {}).get("accessToken", {}).get("role") == "read":
        raise RecipeError(f"This token may only read. {HOW_TO_LOG_IN}")
    repo_id = name if "/" in name else f"{user['name']}/{name}"
    try:
        is_private = bool(api.model_info(repo_id).private)
    except RepositoryNotFoundError:
        owners = [user["name"], *(org["name"] for org in user.get("orgs", []) if org.get("roleInOrg") != "read")]
        if repo_id.split("/")[0].lower() not in map(str.lower, owners):
            raise RecipeError(f"You cannot create {repo_id}: you may write under {', '.join(owners)}.") from None
        return f"The model will go to {repo_id}, a new {'public' if private is False else 'private'} repository."
    api.auth_check(repo_id, write=True)
    usual = f"The model will go to {repo_id}, which exists and is {'private' if is_private else 'public'}."
    return visibility_notice(repo_id, is_private, private) or usual


def retry_command(folder: Path, destination: Destination) -> str:
    words = ["recipe-hf", "push", str(folder.absolute()), "--hub_model_id", str(destination.hub_model_id)]
    if destination.hub_private_repo is not None:
        words += ["--hub_private_repo", str(destination.hub_private_repo).lower()]
    if destination.hub_revision:
        words += ["--hub_revision", destination.hub_revision]
    return shlex.join(words)


def push_model(model: Any, folder: Path, destination: Destination, **options: Any) -> Any:
    """`folder` holds the same model, for a second try."""
    usual = {
        "private": destination.hub_private_repo,
        "token": destination.hub_token,
        "revision": destination.hub_revision,
    }
    options = usual | options
    try:
        with quiet_loading():
            return model.push_to_hub(str(destination.hub_model_id), **options)
    except Exception as error:  # the Hub, the HTTP client and Xet each raise their own
        login = ", with your token in HF_TOKEN" if options["token"] else ""
        raise RecipeError(
            f"The upload failed: {cause_of(error, options['token'])}.\n"
            f"The model is whole in {folder}. To try again{login}:\n  {retry_command(folder, destination)}"
        ) from None


def push_finished(folder: Path, destination: Destination, commit_message: str | None = None, model: Any = None) -> None:
    """It pushes the loaded model, so a broken folder is refused and its other files stay where they are."""
    model = model or load_model(str(folder))
    with warnings.catch_warnings(record=True) as notices:
        warnings.filterwarnings("always", "The card of")
        warnings.filterwarnings("ignore", r"\S+ exists and is")  # `check_can_push` has said so
        commit = push_model(model, folder, destination, commit_message=commit_message)
    for notice in notices:
        print(f"warning: {notice.message}", file=sys.stderr)
    print(f"Published {commit.repo_url}", file=sys.stderr)
