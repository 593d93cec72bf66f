"""Markdown as notes and sites save it: front matter, tables, links and templates, reduced to plain lines."""

import re
import textwrap
from itertools import groupby
from typing import Any

from .limits import NESTING, check
from .lists import line_of_parts
from .records import field_named, is_measuring, part_named

_FENCES = {"---": ("---", "..."), "+++": ("+++",)}
_ENTRY = re.compile(r"""["']?([^\W\d][\w ()./-]{0,60}?)["']? ?(?::(?=\s|$)|=)(.*)""")
_TOML_TABLE = re.compile(r"\[(?:\w+\.)*(\w+)\]")
_TOML_LISTS = ("taxonomies", "params", "extra")  # these only hold the page's own keys
_QUOTED = re.compile(r"""(["'])(.*)\1(?: +#.*)?""", re.S)
_BLOCK_MARK = re.compile(r"[|>][-+]?")
_COMMENT_MARKS = (("<!--", "-->"), ("%%", "%%"))
_UNSEEN = re.compile(
    r"\{\{[<%][^{}\n]{0,500}\}\}|\{%[^{}\n]{0,500}\}|\{[:#][^{}\n]{0,100}\}|\{\{ ?(?:page|site)\.[^{}\n]{0,200}\}\}"
    r"|!\[\[[^\[\]\n]{0,200}\]\]|!\[[^\[\]\n]{0,200}\]\([^()\n]{0,500}\)|\[![a-zA-Z]{1,20}\][-+]?|\[\^\w{1,20}\]"
    r"|^(?:```|~~~)\w*$|^\[[^\[\]\n]{1,100}\]: \S+$",
    re.M,
)
_WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|\n]{0,200}\|)?([^\[\]|\n\"']{1,200})\]\]")
_LINK = re.compile(r"\[([^\[\]\n]{0,200})\]\((?:[^()\s]{0,500}|[^()\s]{0,500} \"[^\"\n]{0,200}\")\)")
_EMPHASIS = re.compile(r"\*\*|__|`")
_ITALICS = re.compile(r"(?<!\S)([*_])(?=\S)([^*_]++)(?<=\S)\1(?!\w)")
_QUOTE_MARKS = re.compile(r"^(?:> ?)+(?=[-*+#|>] |\d{1,3}\. |\[!|$)", re.M)
_TABLE_RULE = re.compile(r"(?=[^|]*+\|)(?=[^-]*+-)[-|: ]++")


def without_emphasis(text: str) -> str:
    return _ITALICS.sub(r"\2", _EMPHASIS.sub("", text))


def without_links(text: str) -> str:
    return _LINK.sub(r"\1", _WIKI_LINK.sub(r"\1", text))


def split_front_matter(rows: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The entries of YAML or TOML front matter, and the rows after it. Values stay text, or lists and dicts of it."""
    closing = _FENCES.get(rows[0].strip(), ()) if rows else ()
    end = next((index for index, row in enumerate(rows) if index and row.rstrip() in closing), 0)
    inside = [without_links(row).expandtabs(2) for row in rows[1:end] if row.strip() and not row.startswith("#")]
    entries = _value(_toml_as_indented(inside) if closing == ("+++",) else inside, 0)
    if not end or not isinstance(entries, dict):
        return {}, rows
    inner = entries.pop("recipe") if isinstance(entries.get("recipe"), dict) else {}
    return entries | inner, rows[end + 1 :]


def _toml_as_indented(rows: list[str]) -> list[str]:
    indented, indent = [], ""
    for row in map(str.strip, rows):
        if table := _TOML_TABLE.fullmatch(row):
            indent = "" if table[1] in _TOML_LISTS else " "
            indented += [f"{table[1]}:"] if indent else []
        else:
            indented.append(indent + (row if _ENTRY.match(row) else f" {row}"))
    return indented


def _value(rows: list[str], depth: int) -> Any:
    check(depth, NESTING, "levels of nesting")
    rows = textwrap.dedent("\n".join(rows)).splitlines()
    if not rows:
        return None
    is_list = f"{rows[0]} ".startswith("- ")
    if not is_list and not _ENTRY.match(rows[0]):
        return _scalar(rows)
    blocks: list[list[str]] = []
    for row in rows:
        if not blocks or (f"{row} ".startswith("- ") if is_list else _ENTRY.match(row)):
            blocks.append([])
        blocks[-1].append(row)
    if is_list:
        # `- Salt: a pinch` is a line of text, where an item with several entries is a dict.
        items = [[f" {block[0][1:]}", *block[1:]] for block in blocks]
        return [_value(item, depth + 1) if len(item) > 1 else _scalar(item) for item in items]
    entries = {}
    for first, *below in blocks:
        name, text = _ENTRY.match(first).groups()  # type: ignore[union-attr]
        entries[name] = _scalar([text, *below]) if text.strip() else _value(below, depth + 1)
    return entries


def _scalar(rows: list[str]) -> str:
    first, *below = map(str.strip, rows)
    if _BLOCK_MARK.fullmatch(first):
        return ("\n" if first[0] == "|" else " ").join(below)
    text = " ".join([first, *below])
    if quoted := _QUOTED.fullmatch(text):
        return quoted[2].replace(quoted[1] * 2, quoted[1]).replace('\\"', '"')
    return text.partition(" # ")[0]


def plain_rows(rows: list[str]) -> list[str]:
    """Without what a reader of the page would not see, and with each table as lines."""
    text = "\n".join(rows)
    for opening, closing in _COMMENT_MARKS:
        pieces = text.split(opening)
        if opening == closing:
            text = "".join(pieces[::2]) if len(pieces) % 2 else text
        else:
            text = pieces[0] + "".join(
                piece.partition(closing)[2] if closing in piece else piece for piece in pieces[1:]
            )
    if not any(mark in text for mark in "[{|>`~"):
        return text.split("\n")
    lines: list[str] = []
    for has_bars, group in groupby(without_links(_UNSEEN.sub("", _QUOTE_MARKS.sub("", text))).split("\n"), _has_bars):
        block = list(group)
        lines += _table_lines(block) if has_bars else block
    return lines


def _has_bars(row: str) -> bool:
    return "|" in row


def _are_facts(names: list[str], cells: list[str]) -> bool:
    """`| Prep | Serves |` over `| 10 min | 4 |`."""
    are_numbers = all(any(map(str.isdigit, cell)) for cell in cells)
    are_names = all(names) and not any(map(str.isdigit, "".join(names)))
    return are_names and (are_numbers or "servings" in map(field_named, names))


def _table_lines(rows: list[str]) -> list[str]:
    if len(rows) < 2 or not _TABLE_RULE.fullmatch(rows[1].strip()):
        return rows
    header, _, *body = (
        [cell.strip() for cell in without_emphasis(row).strip().removeprefix("|").removesuffix("|").split("|")]
        for row in rows
    )
    kinds = [part and part.kind for part in map(part_named, header)]
    if any(map(is_measuring, header)) and ("name" in kinds or (len(header) == 2 and kinds.count(None) == 1)):
        if "name" in kinds:
            body = [cells for cells in body if cells[kinds.index("name") :][:1] not in (["Total"], ["TOTAL"])]
            lines = (line_of_parts(dict(zip(header, cells, strict=False)))[0] for cells in body)
            return ["## Ingredients", *(f"- {line}" for line in lines if line)]
        body = [cells[::-1] if kinds[0] is None else cells for cells in body]  # `| For the dough | Amount |`
    elif len(body) == 1 and _are_facts(header, body[0]):
        return [f"{name}: {cell}" for name, cell in zip(header, body[0], strict=False)]
    elif header[0].lower() in ("step", "#", "no", "no."):
        return [f"1. {' '.join(cells[1:])}" for cells in body]
    # A table must have a header, so people put their first row there.
    is_data = any(cell[:1].isnumeric() for cell in header)
    is_labels = header[0].lower().startswith(("nutri", "per ")) and not is_data
    return [*["Nutrition"] * is_labels, *(f"| {' | '.join(cells)} |" for cells in [header] * is_data + body)]
