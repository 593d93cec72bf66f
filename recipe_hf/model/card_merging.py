"""A three-way merge of the card on the Hub with the card being pushed.

A comment in a generated card holds a short hash of each line and metadata field, as generated and as last pushed.
That tells people's edits, which stay, from the figures of an earlier model, which go.
"""

import hashlib
import html
import json
import re
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

import yaml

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
