"""A model's folder, on disk or on the Hub: its code, checksums and card, and saving, loading and pushing it whole."""

import hashlib
import html
import json
import re
import tempfile
import warnings
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from fnmatch import fnmatch
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
import yaml
from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi
from safetensors import SafetensorError
from transformers.utils import cached_file
from transformers.utils.hub import resolve_revision

from .records import HubError, RecipeError, explaining_hub_errors
from .wording import read_data_file

# --- The Python files that travel with a model: its entry files, and all that they import.

ENTRY_FILES = ("configuration_recipe.py", "modeling_recipe.py", "processing_recipe.py", "sentence_module.py")
DATA_FILES, NO_EMBEDDED_FILES = ("english.toml", "food_contents.txt"), "\nEMBEDDED_FILES: dict[str, str] = {}\n"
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


def complete_code(folder: Path) -> None:
    """Gives the saved code its data files, and makes each entry file name those that it imports indirectly."""
    wording = folder / "wording.py"
    texts = {
        name: "".join(f"        {line!r}\n" for line in read_data_file(name).splitlines(True)) for name in DATA_FILES
    }
    entries = "".join(f'    "{name}": (\n{text}    ),\n' for name, text in texts.items())
    code = wording.read_text(encoding="utf-8").replace(NO_EMBEDDED_FILES, f"\nEMBEDDED_FILES = {{\n{entries}}}\n")
    wording.write_text(code, encoding="utf-8", newline="\n")
    for entry in (folder / name for name in ENTRY_FILES):  # a user's subclass may save none
        if indirect := entry.exists() and code_in(folder, [entry.name]) - imported_by(entry) - {entry.name}:
            lines = "".join(f"    from .{Path(name).stem} import __name__\n" for name in sorted(indirect))
            with entry.open("a", encoding="utf-8", newline="\n") as file:
                file.write(DOWNLOAD_NOTE + lines)


# --- Whether a model's weights and tokenizer are whole, and belong together.
#
# Checksums stand in the header of the file that they describe, so a tool that writes other weights leaves none behind.

HOW_TO_MEND = "Copy it again, or download it with `hf download --force-download`."


def checksum(file: BinaryIO) -> str:
    """CRC-32 of the rest of `file`. It guards against accidents, at several times the speed of SHA-256."""
    return str(zlib.crc32(np.memmap(file, mode="r", offset=file.tell()).data))


def vocabulary_checksum(tokenizer: Any, size: int) -> str:
    """Of the first `size` tokens, so that more may be added."""
    return str(zlib.crc32(json.dumps(list(map(tokenizer.id_to_token, range(size)))).encode()))


def read_header(file: BinaryIO) -> tuple[dict[str, str], dict[str, Any]]:
    """The metadata and the tensors of a safetensors file, which is left at the start of their data."""
    tensors = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    return tensors.pop("__metadata__", None) or {}, tensors


def checksum_key(tensors: Mapping[str, Any]) -> str:
    """It names the data's length, since a tool that changes the dtype may copy the metadata."""
    return f"crc32_of_{max((tensor['data_offsets'][1] for tensor in tensors.values()), default=0)}_bytes"


def add_checksums(path: Path, tokenizer: Any) -> None:
    """transformers takes no metadata for the files that it writes, so this writes the file again."""
    with path.open("rb") as file:
        metadata, tensors = read_header(file)
        size, data = tokenizer.get_vocab_size(), file.read()
    metadata[checksum_key(tensors)] = str(zlib.crc32(data))
    metadata |= {"vocabulary_size": str(size), "vocabulary_crc32": vocabulary_checksum(tokenizer, size)}
    header = json.dumps({"__metadata__": metadata, **tensors}, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    path.unlink()  # safetensors made it private, whatever the umask
    with path.open("wb") as target:
        target.writelines([len(header).to_bytes(8, "little"), header, data])


def ends_in_zeroed_matrix(file: BinaryIO, tensors: Mapping[str, Any], tokens: int) -> bool:
    """Whether all is zero from the last two rows of the file's last matrix on. Only the encoder's are surely dense."""
    matrices = [(tensor["data_offsets"], tensor["shape"], name) for name, tensor in tensors.items()]
    (start, end), shape, name = max((each for each in matrices if len(each[1]) == 2), default=((0, 0), [0], ""))
    if not name.startswith("encoder.") or shape[0] <= 2:
        return False
    used_rows = min(shape[0], tokens)  # a table of embeddings may be padded with zeros
    file.seek(start + (used_rows - 2) * (end - start) // shape[0], 1)
    return not np.memmap(file, mode="r", offset=file.tell()).any()


def has_lost_rows(composer: Any) -> bool:
    """The bags' tables end a file of weights, and name each of their rows exactly once."""
    return any(
        not bag.rows.is_meta and bag.rows.count_nonzero() < len(bag.weight) - 1
        for bag in (composer.bag, composer.phrases)
    )


def fits_config(tokenizer: Any, config: Any) -> bool:
    special = {*tokenizer.get_added_tokens_decoder(), *tokenizer.encode("").ids}
    has_embeddings = tokenizer.get_vocab_size() <= config.encoder_config.vocab_size
    return has_embeddings and special >= {*config.prefix_ids, *config.suffix_ids}


def check_files(name: Any, model: Any, weights: Sequence[Path], lenient: bool) -> None:
    """A file without checksums is judged by what no trained model holds. A `lenient` load has changed the sizes."""
    tokenizer = model.processor.tokenizer.backend_tokenizer
    is_own_tokenizer = lenient or fits_config(tokenizer, model.config)
    for path in weights:
        with path.open("rb") as file:
            metadata, tensors = read_header(file)
            if key := metadata.get(checksum_key(tensors)):
                if key != checksum(file):
                    raise RecipeError(f"{path} is damaged: its weights do not match their checksum. {HOW_TO_MEND}")
            elif ends_in_zeroed_matrix(file, tensors, tokenizer.get_vocab_size()) or (
                not lenient and any(each.endswith(".rows") for each in tensors) and has_lost_rows(model.composer)
            ):
                raise RecipeError(f"{path} is damaged: its end is filled with zeros. {HOW_TO_MEND}")
        if (size := metadata.get("vocabulary_size", "")).isdecimal():
            is_own_tokenizer &= metadata.get("vocabulary_crc32") == vocabulary_checksum(tokenizer, int(size))
    if not is_own_tokenizer:
        raise RecipeError(
            f"The tokenizer.json of {name} is not the one that its weights were saved with. {HOW_TO_MEND}"
        )


# --- A three-way merge of the card on the Hub with the card being pushed.
#
# A comment in a generated card holds a short hash of each line and metadata field, as generated and as last pushed.
# That tells people's edits, which stay, from the metrics of an earlier model, which go.

NAME_IN_USAGE = re.compile(r'^name = ".*"(?=\r?$)', re.MULTILINE)
FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
FIELD_START = re.compile(r"^(?=[^\s#-][^\n]*:)", re.MULTILINE)
LINE = re.compile(r"\s*\S.*\n")  # with the blank lines before it
MARKUP_LINE = re.compile(r"\s*(```|\W+$)")
STAMP = re.compile(r"\n?^<!-- recipe-hf [^\n]*?generated: ([\w ]*)(?:; pushed: ([\w ]*))? -->[ \t]*$\n?", re.MULTILINE)

# The cards of 0.1.0 have no comment. These are the hashes of its template's lines, and the shapes of those it filled.
FIRST_TEMPLATE = """
78a225 aa2207 2fc570 399912 63bfd6 9e0791 530071 b839d1 b07fd9 82a353 c892e7 021fb5 19242b 8d2b9a 43784d dc8876 e52a18
d46be8 cfae0d b182e6 6c063d f2d6e8 f1b901 723449 b839d1 208ca6 b11053 0128d0 efee1a f1b901 d59e91 b839d1 719957 c7ec72
f1b901 4f2c9c c161ec 6a215a 7ed1d5 f3b0e5 82d7ea 6a215a c62650 70b454 68c8d3 77192e 5d68d3 71089a 915fe3 432ca0 5b65b4
fd13bf
"""
FIRST_OPTIONAL_LINES = "b5d047 fe45c7 0aaffd 1a325c 5cbf4c e750db 445e0f a005ab 9efbac 0f6317 fa462f"
FIRST_FIELDS = ("library_name", "pipeline_tag", "base_model", "metrics", "model-index")
FIRST_FILLED_LINE = re.compile(
    r"\d+ numbers\. Its heads read .* below\.|\[\S+\]\(https://huggingface\.co/\S+\)\.|a local `\S+` encoder\."
    r"|[\d,]+ recipes for training and [\d,]+ for validation\."
    r"|\| (Nutriments|Tags|Categor|Reconstruction|Servings|Grounding)[^|]* \| [\d.e-]+ \| [^|]* \|"
)
FIRST_FIGURE = re.compile(r"\| ([^|]+) \| [\d.,e+%-]+ \|")  # if the metadata lists it too


class Card(NamedTuple):
    fields: dict[str, str]  # the YAML of each, as it was written
    lines: list[str]
    generated: list[str]  # hashes
    pushed: list[str]


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]


def line_hash(line: str) -> str:
    return short_hash(NAME_IN_USAGE.sub("name", line.strip()))


def field_hash(name: str, fields: dict[str, str]) -> str | None:
    """The name's hash and then the value's, since the Hub's editor lays all fields out anew."""
    if name not in fields:
        return None
    value = json.dumps(yaml.safe_load(fields[name]), default=str)
    return short_hash(name) + short_hash(json.dumps(json.loads(value, parse_int=float), sort_keys=True))


def recorded_field(name: str, hashes: list[str]) -> str | None:
    return next((each for each in hashes if each[6:] and each[:6] == short_hash(name)), None)


def hashes_of(fields: dict[str, str], lines: list[str]) -> list[str]:
    return [*(str(field_hash(name, fields)) for name in fields), *map(line_hash, lines)]


def changes(base: list[str], lines: list[str]) -> list[tuple[str, int, int, int, int]]:
    return list(SequenceMatcher(None, base, list(map(line_hash, lines)), autojunk=False).get_opcodes())


def was_filled_in(line: str, model_index: str) -> bool:
    if figure := FIRST_FIGURE.fullmatch(line):
        return html.unescape(figure[1]) in " ".join(model_index.replace("''", "'").split())
    return line_hash(line) in FIRST_OPTIONAL_LINES.split() or bool(FIRST_FILLED_LINE.fullmatch(line))


def first_release_hashes(fields: dict[str, str], lines: list[str]) -> list[str]:
    """Those that a card of 0.1.0 would have been given, before anyone edited it."""
    template = FIRST_TEMPLATE.split()
    hashes = hashes_of({name: fields[name] for name in FIRST_FIELDS if name in fields}, [])
    for kind, start, end, first, last in changes(template, lines):
        others = [] if kind == "equal" else lines[first:last]
        hashes += template[start:end]
        hashes += [line_hash(line) for line in others if was_filled_in(line.strip(), fields.get("model-index", ""))]
    return hashes


def parse(text: str) -> Card:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    front, stamp = FRONT_MATTER.match(text), STAMP.search(text)
    entries = FIELD_START.split(front[1]) if front else []
    fields = {entry.partition(":")[0].strip("'\" "): entry for entry in entries if entry.strip()}
    body = STAMP.sub("", text[front.end() if front else 0 :])
    lines = LINE.findall(body + "\n")
    if stamp:
        return Card(fields, lines, stamp[1].split(), (stamp[2] or stamp[1]).split())
    generated = first_release_hashes(fields, lines) if "It was trained with recipe-hf" in body else []
    return Card(fields, lines, generated, generated)


def write(card: Card) -> str:
    front = f"---\n{''.join(card.fields.values())}---\n" if card.fields else ""
    hashes = " ".join(card.generated) + (f"; pushed: {' '.join(card.pushed)}" if card.pushed != card.generated else "")
    stamp = f"\n<!-- recipe-hf keeps your edits by these hashes; generated: {hashes} -->\n" if hashes else ""
    return front + "".join(card.lines) + stamp


def stamped(text: str) -> str:
    """`text`, marked as generated in all its parts."""
    fields, lines, *_ = parse(text)
    hashes = hashes_of(fields, lines)
    return write(Card(fields, lines, hashes, hashes))


def united(name: str, *entries: str) -> str:
    """One field that lists the items of all `entries`."""
    values = [yaml.safe_load(entry)[name] or [] for entry in entries]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return yaml.safe_dump({name: list(dict.fromkeys(items))}, allow_unicode=True)


def with_tags(text: str, tags: list[str]) -> str:
    card = parse(text)
    card.fields["tags"] = united("tags", card.fields.get("tags", "tags:"), json.dumps({"tags": tags}))
    return write(card)


def merge_fields(hub: Card, local: Card, base: list[str]) -> tuple[dict[str, str], list[str]]:
    fields, held_back = dict(hub.fields), []
    for name in hub.fields | local.fields:
        theirs, ours, before = field_hash(name, hub.fields), field_hash(name, local.fields), recorded_field(name, base)
        if ours is None:
            if theirs in hub.generated:
                del fields[name]
        elif ours in (theirs, before):
            continue
        elif name == "tags" and theirs not in (None, before):
            fields[name] = united(name, hub.fields[name], local.fields[name])
        elif theirs in (before, recorded_field(name, hub.pushed)):
            fields[name] = local.fields[name]
        else:
            held_back.append(f"`{name}`")
    return fields, held_back


def merge_lines(hub: Card, local: Card, base: list[str]) -> tuple[list[str], list[str]]:
    """The Hub's lines, with the changes that lead from `base` to the local ones."""
    base = [each for each in base if not each[6:]]
    on_hub = {
        start + step: first + step
        for kind, start, end, first, _ in changes(base, hub.lines)
        for step in range(end - start)
        if kind == "equal"
    }
    slots, held_back = [[line] for line in hub.lines] + [[]], []
    theirs = {line_hash(line) for place, line in enumerate(hub.lines) if place not in on_hub.values()}
    for kind, start, end, first, last in changes(base, local.lines):
        if kind == "equal":
            continue
        new = local.lines[first:last]
        # Notes that an earlier push brought are there already. Among new lines, a fence or a rule is no such note.
        is_known = all(line_hash(line) in theirs for line in new)
        new = [] if is_known else [line for line in new if line_hash(line) not in theirs or MARKUP_LINE.match(line)]
        if end == start:
            # Generated lines continue the line before them, and go with it. Notes follow those that the Hub has there.
            generated = list(takewhile(lambda line: line_hash(line) in local.generated, new)) if start else []
            if start - 1 in on_hub:
                slots[on_hub[start - 1]] += generated
            elif generated:
                held_back.append(generated[0])
            following = next((on_hub[place] for place in range(end, len(base)) if place in on_hub), -1)
            slots[following][:0] = new[len(generated) :]
            continue
        replaced = [on_hub[place] for place in range(start, end) if place in on_hub]
        for place in replaced:
            slots[place].pop()
        if replaced:
            slots[replaced[0]] += new
        if new and len(replaced) < end - start:
            held_back.append(new[0])
    return [line for slot in slots for line in slot], [f"the text at {line.strip()[:40]!r}" for line in held_back]


def merge_cards(hub_text: str, local_text: str) -> tuple[str, list[str]]:
    """The card to publish, and the places where both sides changed, at which the Hub's words stay."""
    local = parse(local_text)
    pushed = hashes_of(local.fields, local.lines)
    try:
        hub = parse(hub_text)
        hashes_of(hub.fields, [])
    except yaml.YAMLError:
        return hub_text, ["all of it, since its metadata cannot be read"]
    if hub.lines and not hub.generated and not hub.pushed:
        return hub_text, [] if hub[:2] == local[:2] else ["all of it, since recipe-hf did not generate it"]
    # Only an edited copy of the same card can take back what an earlier push added. A fresh card never had it.
    base = hub.pushed if hub.generated == local.generated != pushed else hub.generated
    fields, held_fields = merge_fields(hub, local, base)
    lines, held_lines = merge_lines(hub, local, base) if hub.lines else (local.lines, [])
    return write(Card(fields, lines, local.generated, pushed)), held_fields + held_lines


# --- The one way to the Hub: an allow-list of freshly saved files, in one commit.

CARD_FILE = "README.md"
SHARD_FILES = "model-?????-of-?????.safetensors"
WEIGHT_FILES = ("model.safetensors", SHARD_FILES, "model.safetensors.index.json")
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
PUBLISHED = (
    *(*WEIGHT_FILES, *TOKENIZER_FILES, "config.json", "processor_config.json", "modules.json"),
    *(CARD_FILE, "*.py"),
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


# --- A model carries its processor and its card, so that every saved folder is complete.

if TYPE_CHECKING:
    # transformers copies every file that an import line names, so this one travels with the model unimported.
    from .sentence_module import RecipeModule  # noqa: F401

PIPELINE_TASK = "recipe-analysis"
PIPELINES = {PIPELINE_TASK: "RecipePipeline", "feature-extraction": "RecipeEmbeddingPipeline"}
SENTENCE_MODULES = [{"idx": 0, "name": "0", "path": "", "type": "sentence_module.RecipeModule"}]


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
    processor: Any
    processor_class: Any
    card: str | None = None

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
        model.processor = cls.processor_class.from_pretrained(name, **hub_options(options))
        check_files(name, model, weights, bool(lenient))
        model.card = read_card(name, hub_options(options))
        model.name_pipeline()
        return (model, report) if wants_report else model

    def name_pipeline(self) -> None:
        # Done on loading too: `pipeline` overwrites this entry with classes, which JSON cannot hold.
        self.config.custom_pipelines = {
            task: {"impl": f"processing_recipe.{pipeline}", "pt": ["AutoModel"]} for task, pipeline in PIPELINES.items()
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
            (folder / name).unlink(missing_ok=True)
        (folder / "modules.json").write_text(json.dumps(SENTENCE_MODULES, indent=2) + "\n", encoding="utf-8")
        if self.card:
            (folder / CARD_FILE).write_text(self.card, encoding="utf-8")
        if pushing:
            self.push_to_hub(**pushing)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Publish the whole model. A new repository is private unless `private=False`. See `upload` for the options."""
        return upload(self, repo_id, **options)
