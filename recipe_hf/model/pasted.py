"""Recipes as programs hand them over: pasted text, Markdown, dicts and tables."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from .amounts import Kind, read_line
from .records import (
    ASK_THE_READER,
    MAX_NESTING,
    SIGNATURES,
    SPLITTERS,
    TEXT_FIELDS,
    Recipe,
    RecipeError,
    as_title,
    check_limit,
    field_named,
    is_amount_column,
    is_measuring,
    is_unknown,
    key_of,
    lacks_amounts,
    line_of_parts,
    part_named,
    plain,
    rank_of,
    read_list,
    split_ingredients,
    without_markup,
)
from .servings import read_servings, servings_in

# --- Markdown as notes and sites save it: front matter, tables, links and templates, reduced to plain lines.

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
    check_limit(depth, MAX_NESTING, "levels of nesting")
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


# --- Reads a recipe pasted as plain text or Markdown. Statements of nutrition, tags and category are left out.


class Section(Enum):
    OPENING = auto()  # no heading has said yet what the lines are
    INGREDIENTS = auto()
    STEPS = auto()
    LABELS = auto()


class Line(NamedTuple):
    text: str  # without its list marker or Markdown
    marker: str  # "#" for a Markdown heading, "1" for a numbered item, "-" for a bullet, else ""
    follows_blank: bool
    is_indented: bool


_NUTRITION = (
    r"nutrition(?:al)?(?: facts| info| information| values?| analysis| estimate)?|nutrients|nutriments|macros|"
    r"(?:amount )?per (?:serving|portion|100 ?g)|nahrwerte|nährwerte"
)
_TAGS = r"tags?|keywords?|categor(?:y|ies)|course|cuisine|diet|allergens?|filed under"
_NUTRIMENT = (
    r"(?:total |saturated |dietary |trans |net )?"
    r"(?:calories|energy|kcal|protein|fat|saturates|carbs?|carbohydrates?|fib(?:er|re)|sodium|cholesterol|sugars)"
)
_SECTION_NAMES = {
    Section.INGREDIENTS: r"ingr[eé]dients?(?: list)?|ingredientes|ingredienti|zutaten|(?:what )?you(?:'ll| will)? need",
    Section.STEPS: r"method|directions?|instructions?|steps|preparation|préparation|procedure|zubereitung|"
    r"preparación|preparazione|how to make(?: it)?|(?:recipe )?notes?|tips?|equipment",
    Section.LABELS: f"{_NUTRITION}|{_TAGS}|contribut(?:ion|ors?)|credits?",
}
_SECTION_HEADINGS = {
    section: re.compile(
        rf"(?:{names})(?P<aside> ?\([^()]{{0,60}}\)| (?:for|für|pour|per) [^:.]{{1,40}})? ?(?::(?P<rest>.*))?", re.I
    )
    for section, names in _SECTION_NAMES.items()
}
_NUTRIMENT_STATEMENT = re.compile(
    rf"(?:(?:about|approx\.?|each serving(?: has| provides| contains)?:?) )?"
    rf"(?:{_NUTRIMENT}(?: per \w{{1,10}})?[ :=|-]{{1,4}}[<~]?\d|"
    r"\d[\d.,]{0,7} ?(?:kcal|calories|cals?|kj)\b(?! (?!per\b|each\b|a serving)[a-z])|"
    rf"\d[\d.,]{{0,7}} ?m?g {_NUTRIMENT}(?:$| ?[,;|]))",
    re.I,
)
_LABEL_IN_PASSING = re.compile(
    rf"\b(?:{_NUTRITION}|{_TAGS}|calories) ?:|\(\d{{1,5}} ?(?:kcal|calories)\b[^()]{{0,80}}\)$", re.I
)
_HASHTAGS = re.compile(r"(?:#[^\W\d][\w/-]*+,? ?)++")
_SERVINGS = re.compile(
    r"(?:(?:number|no\.?|#) of |recipe |total )?"
    r"(?:serves|servings?(?:\(s\))?(?! size)|makes|yields?|portions?(?! size)|portionen|feeds)(?!\w)"
    r"(?: ?[:=]| [-–—] )? ?(?:about |up to |approx\. |ca\. |[~≈±] ?)?(?=\w)(?:[^.|]|(?<=\d)\.(?=\d)){1,60}\.?|"
    r"(?:for |für |pour )?\d{1,3}(?: ?(?:-|–|to) ?\d{1,3})? (?:servings?|portions?|portionen|people|person\w{0,3})\.?",
    re.I,
)
_DASH_AS_COLON = re.compile(r"(?<=[a-z]) [-–—] ")
_AFTER_SERVINGS = re.compile(r",| (?=prep|cook|total)", re.I)
_SERVINGS_IN_TITLE = re.compile(r" ?[(,–-] ?((?:serves|makes) [^()]{1,30})\)?$", re.I)
_FACT = re.compile(
    r"(?:(?:prep|preparation|cook|cooking|total|active|bake|baking) time\b|ready in\b|"
    r"(?:prep|cook|total|time|author|source|url|date|image|difficulty|description|serving size) ?:)",
    re.I,
)
_MARKER = re.compile(r"(#{1,6}) |(?:step ?\d{1,3}\b[.:)]? ?|\d{1,3}[.)](?: |$|(?=[^\W\d])))()|[-*+>] |[•▢☐◦·–] ?", re.I)
_CHECKBOX = re.compile(r"^\[[ xX]\] ")
_PICTURE = r"(?:[\u2300-\u23ff\u2600-\u27bf\u2b50\ufe0f\u200d\U0001f000-\U0001faff]|:[a-z_]{2,30}:(?!\w))"
_PICTURES = re.compile(rf"{_PICTURE}(?: ?{_PICTURE})*+")
_SERVINGS_HEADING = re.compile(r"(?:serves|servings|makes|yield|portions):?", re.I)
_RULE = re.compile(r"[-=*_|: ]{3,}")
_COOKING_VERB = re.compile(
    r"(?:preheat|heat|mix|stir|add|combine|whisk|beat|bake|cook|boil|simmer|fry|put|place|pour|bring|melt|serve|chop|"
    r"cut|blend|toss|season|spread|let|remove|drain|fold|knead|chill|wash|peel|in an?|meanwhile|then|enjoy)(?: |$)",
    re.I,
)
_SENTENCE_BREAK = re.compile(r"[a-z]{4}[.!] [A-Z]")
_MAX_TITLE_WORDS = 14
_MAX_WORDS_WITHOUT_AMOUNT = 9
_SHORTEST_WRAPPED_LINE = 40


def read_pasted(text: str) -> Recipe:
    fields = pasted_fields(text)
    return _blank_recipe() | {  # type: ignore[return-value]
        "title": fields["title"],
        "servings": fields["servings"],
        **{name: read_list(fields[name], SPLITTERS[name]) or [] for name in ("ingredients", "steps")},
    }


def pasted_fields(text: str) -> dict[str, Any]:
    """The text's title, ingredients, steps and servings, and the other entries of its front matter as written."""
    entries, rows = split_front_matter(text.lstrip("\ufeff").strip().splitlines())
    fields: dict[str, Any] = {}
    stated: dict[str, list[Any]] = {name: [] for name in (*TEXT_FIELDS, "servings")}
    for name in sorted(entries, key=rank_of):
        if (field := field_named(name)) not in stated:
            fields[name] = entries[name]
        elif not is_unknown(entries[name]) and not (field == "title" and name.lower() == "recipe"):  # `recipe: true`
            stated[field].append(entries[name])
    recipe = _blank_recipe()
    recipe["title"] = next((as_title(title) for title in stated["title"] if isinstance(title, str)), None)
    named = _read_body(without_markup("\n".join(plain_rows(rows))).strip().splitlines(), recipe)
    fields |= {"title": recipe["title"], "servings": servings_in(stated["servings"]) or recipe["servings"]}
    # Notes often list their main foods in the front matter too, so a list under a heading comes first.
    takes_lines = stated["ingredients"] and Section.INGREDIENTS not in named and lacks_amounts(recipe["ingredients"])
    fields["ingredients"] = stated["ingredients"][0] if takes_lines else recipe["ingredients"]
    takes_steps = stated["steps"] and not (Section.STEPS in named and isinstance(stated["steps"][0], str))
    fields["steps"] = stated["steps"][0] if takes_steps else recipe["steps"]
    return fields


def announces_ingredients(text: str) -> bool:
    """Whether front matter or a heading says that ingredients follow."""
    entries, rows = split_front_matter(text.strip().splitlines())
    headings = (_section_heading(line.text)[0] for line in _clean_lines(plain_rows(rows)))
    return "ingredients" in map(field_named, entries) or Section.INGREDIENTS in headings


def _blank_recipe() -> Recipe:
    return Recipe(
        id=None,
        title=None,
        ingredients=[],
        steps=[],
        servings=None,
        nutriments=None,
        basis=None,
        tags=None,
        category=None,
    )


def _read_body(rows: list[str], recipe: Recipe) -> set[Section]:
    """Fills `recipe`, and gives the sections that were found."""
    if len(rows) == 1 and read_line(rows[0]).kind is not Kind.NONE and not rows[0][0].isalpha():
        rows = split_ingredients(rows[0])  # "2 eggs, 1 cup milk"
    sections = _split_sections(_clean_lines(rows), recipe)
    named = {section for section, _ in sections}
    for section, lines in sections:
        if section is Section.OPENING:
            lines = _take_title(lines, recipe)
        if section is Section.STEPS or (section is Section.OPENING and Section.INGREDIENTS in named):
            ingredients, steps = [], lines
        elif section is Section.INGREDIENTS and Section.STEPS in named:
            ingredients, steps = lines, []
        else:
            ingredients, steps = _tell_apart(lines, are_announced=section is Section.INGREDIENTS)
        recipe["ingredients"] += _ingredient_lines(ingredients)
        recipe["steps"] += _unwrap_steps(steps)
    return named


def _clean_lines(rows: list[str]) -> list[Line]:
    lines: list[Line] = []
    follows_blank, lone_number = True, False
    for row in rows:
        text = " ".join(without_emphasis(row).replace(":: ", ": ").split())  # `Servings:: 4` in Obsidian
        if text.startswith("|"):
            text = " ".join(text.replace("|", " ").split())  # a row of a table
        if not text or _RULE.fullmatch(text):
            follows_blank = True
            continue
        marker = "1" if lone_number else ""
        if match := _MARKER.match(text):
            marker = "#" if match[1] else "-" if match[2] is None else "1"
            text = _CHECKBOX.sub("", text[match.end() :])
        elif row.startswith("**") and row.rstrip().endswith("**") and row.count("**") == 2:
            marker = "#"
        if not text.isascii() or text.startswith(":"):
            text = _without_pictures(text)
        lone_number = not text and marker == "1"
        if lines and _SERVINGS_HEADING.fullmatch(lines[-1].text) and len(text) < 30 and read_servings(text):
            text, marker = f"{lines.pop().text.rstrip(':')}: {text}", ""
        if text:
            lines.append(Line(text, marker, follows_blank, row[:1].isspace()))
            follows_blank = False
    return lines


def _without_pictures(text: str) -> str:
    """Emoji decorate headings and facts, and between two facts they divide them."""
    first, *others = _PICTURES.split(text)
    if not others:
        return text
    parts = list(filter(None, (part.strip(" |·•") for part in (first, *others))))
    if len(parts) > 1 and _SERVINGS_HEADING.fullmatch(parts[0]):
        parts[:2] = [" ".join(parts[:2])]
    if any(_SERVINGS.match(part) or _NUTRIMENT_STATEMENT.match(part) for part in parts):
        return " | ".join(parts)
    return parts[0] if len(parts) == 1 and any(map(str.isalpha, parts[0])) else text  # in `2 🥚` it is the food


def _split_sections(lines: list[Line], recipe: Recipe) -> list[tuple[Section, list[Line]]]:
    """Takes the servings and drops the labels on the way."""
    sections: list[tuple[Section, list[Line]]] = [(Section.OPENING, [])]
    in_labels = has_labels = False
    for line in lines:
        section, heading = _section_heading(line.text)
        if heading:
            rest = (heading["rest"] or "").strip()
            in_labels, has_labels = section is Section.LABELS and not rest, False
            if section is Section.LABELS:
                continue
            _take_servings((heading["aside"] or "").strip(" ()"), recipe)
            if section is Section.INGREDIENTS or not (rest and heading[0].lower().startswith(("note", "tip"))):
                items = split_ingredients(rest) if section is Section.INGREDIENTS else [rest]
                sections.append((section, [Line(item.strip(), "", True, False) for item in items if item.strip()]))
                continue
        if in_labels:
            in_labels = _continues_labels(line, has_labels)
            has_labels = True
        text = _without_statements(line.text, recipe)
        if text and not in_labels:
            sections[-1][1].append(line._replace(text=text))
    return sections


def _section_heading(text: str) -> tuple[Section, re.Match[str] | None]:
    for section, pattern in _SECTION_HEADINGS.items():
        match = pattern.fullmatch(text)
        if match and not (section is Section.STEPS and (match["rest"] or "").strip()[:1].isdigit() and len(text) < 30):
            return section, match  # and not "Preparation: 10 min"
    return Section.OPENING, None


def _continues_labels(line: Line, has_labels: bool) -> bool:
    if line.marker in ("#", "1"):
        return False
    if not has_labels or _NUTRIMENT_STATEMENT.match(line.text):
        return True
    return not line.follows_blank and not _is_step(line)


def _without_statements(text: str, recipe: Recipe) -> str:
    """Looks at each part of a line such as "Serves 4 | Prep time: 10 min | 320 kcal"."""
    if _NUTRIMENT_STATEMENT.match(text) and "|" not in text:
        return ""
    parts = []
    for part in re.split(r" [|·•] ", text):
        if label := _LABEL_IN_PASSING.search(part):
            part = part[: label.start()].strip(" ,;(")
        if part and not (_NUTRIMENT_STATEMENT.match(part) or _HASHTAGS.fullmatch(part) or _take_servings(part, recipe)):
            parts.append(part)
    return " | ".join(parts)


def _take_servings(text: str, recipe: Recipe) -> bool:
    """True if the text says the servings and nothing more."""
    if recipe["servings"] is not None:
        return False
    match = _SERVINGS.match(text) or re.match(r"(?:for|für|pour) \d{1,3}$", text, re.I)
    if match:
        recipe["servings"] = read_servings(_AFTER_SERVINGS.split(_DASH_AS_COLON.sub(": ", match[0]))[0])
    elif match := re.search(r"(?<=\. )(?:Serves|Makes) [^.]{1,30}\.?$", text):
        recipe["servings"] = read_servings(match[0])
    return recipe["servings"] is not None and match is not None and match[0] == text and len(text.split()) <= 5


def _take_title(lines: list[Line], recipe: Recipe) -> list[Line]:
    if not lines:
        return lines
    if recipe["title"]:
        return [line for line in lines if line.text != recipe["title"]]
    first = lines[0]
    title = re.sub(r"^(?:title|recipe|name) ?: ?", "", first.text, flags=re.I)
    if first.marker != "#" and title == first.text:
        is_short = len(title.split()) <= _MAX_TITLE_WORDS
        if not is_short or (len(lines) > 1 and not _looks_like_title(first, lines[1])):
            return lines
    if (match := _SERVINGS_IN_TITLE.search(title)) and _take_servings(match[1], recipe):
        title = title[: match.start()]
    recipe["title"] = title or None
    return lines[1:]


def _looks_like_title(first: Line, second: Line) -> bool:
    if first.marker or first.text.endswith(".") or _FACT.match(first.text):
        return False
    reading = read_line(first.text)
    if reading.is_heading:
        return not first.text.lower().startswith("for ")
    # "3 Bean Chili" and "Pound Cake" stand apart from the list; "2 eggs" does not.
    return reading.kind is Kind.NONE or (reading.kind is Kind.COUNT and (second.follows_blank or first.text.istitle()))


def _is_step(line: Line) -> bool:
    text = line.text
    if _FACT.match(text):
        return True
    reading = read_line(text)
    if reading.is_heading and len(text.split()) <= _MAX_WORDS_WITHOUT_AMOUNT:
        return False
    if reading.kind is not Kind.NONE and not text[0].isalpha():
        return False
    if _COOKING_VERB.match(text) or _SENTENCE_BREAK.search(text):
        return True
    length = len(text.split())
    return length > _MAX_WORDS_WITHOUT_AMOUNT or (length > 3 and text.endswith((".", "!")) and line.marker != "-")


def _tell_apart(lines: list[Line], are_announced: bool) -> tuple[list[Line], list[Line]]:
    """Ingredient lines and steps, where no heading divides them."""
    is_step: list[bool] = []
    for index, line in enumerate(lines):
        previous = lines[index - 1]
        has_amount = not line.text[0].isalpha() and read_line(line.text).kind is not Kind.NONE
        follows_step = any(is_step[-1:])
        continues_step = follows_step and not _FACT.match(previous.text) and _is_wrapped(previous, line)
        is_numbered_step = line.marker == "1" and not has_amount and (line.text.endswith(".") or follows_step)
        if index and line.is_indented and previous.marker and not line.marker and not line.follows_blank:
            is_step.append(is_step[-1])
        elif continues_step or is_numbered_step:
            is_step.append(True)
        else:
            is_step.append(_is_step(line) and not (are_announced and line.marker == "-" and not follows_step))
    for index in reversed(range(len(lines) - 1)):
        if lines[index].marker == "#" or lines[index].text.endswith(":"):
            is_step[index] |= is_step[index + 1]  # a sub-heading goes with what follows it
    pairs = list(zip(lines, is_step, strict=True))
    return [line for line, step in pairs if not step], [line for line, step in pairs if step]


def _is_wrapped(previous: Line, line: Line) -> bool:
    if line.marker or line.follows_blank or previous.marker == "#" or _FACT.match(line.text):
        return False
    if line.is_indented and not previous.is_indented:
        return True
    is_unfinished = not previous.text.endswith((".", "!", "?", ":"))
    return is_unfinished and len(previous.text) >= _SHORTEST_WRAPPED_LINE and not line.text[0].isupper()


def _ingredient_lines(lines: list[Line]) -> list[str]:
    items: list[list[str]] = []
    in_list_item = False
    for line in lines:
        if in_list_item and line.is_indented and not line.marker and not line.follows_blank:
            items[-1].append(line.text)
            continue
        in_list_item = line.marker in ("-", "1")
        is_heading = line.marker == "#" and not line.text.endswith(":") and read_line(line.text).kind is Kind.NONE
        items.append([f"{line.text}:" if is_heading else line.text])
    return [" ".join(item) for item in items]


def _unwrap_steps(lines: list[Line]) -> list[str]:
    steps: list[list[str]] = []
    in_list_item = False
    for index, line in enumerate(lines):
        is_bare = not line.marker and not line.follows_blank and not line.text.endswith(":")
        if index and ((in_list_item and is_bare) or _is_wrapped(lines[index - 1], line)):
            steps[-1].append(line.text)
        else:
            steps.append([line.text])
            in_list_item = line.marker in ("-", "1")
    return [" ".join(step) for step in steps]


# --- Dicts, texts and tables as records.
#
# A dict is read as the commands read a row, or refused.

RecipeLike = Mapping[str, Any] | str

# Keys that may hold a field that no other key gives.
HINTS = {
    "ingredients": re.compile(r"(?!n(?:um|o|umber)?(?:of)?ingredients).*ingredient(?!s?count).*|ing\d+"),
    "steps": re.compile(r"(?:str)?(?:step|instruction|direction)s?\d+"),
}


class ReadRecipe(dict[str, Any]):
    """A recipe that needs no second reading."""


@lru_cache(maxsize=256)
def keys_by_field(keys: tuple[Any, ...]) -> dict[str, list[Any]]:
    """The keys that could give each field, the best first. Under "amounts", those of amounts apart from the lines."""
    spelled = set(map(key_of, keys))
    for layout, signature in SIGNATURES.items():
        if spelled.issuperset(signature):
            raise RecipeError(f"This recipe has the layout of {layout}. {ASK_THE_READER}")
    found: dict[str, list[Any]] = {field: [] for field in ("id", *TEXT_FIELDS, "servings")}
    for key in sorted(keys, key=rank_of):
        found.get(field_named(str(key)) or "", []).append(key)
    for field in TEXT_FIELDS:
        if len(rivals := found[field]) > 1 and rank_of(rivals[0]) == rank_of(rivals[1]):
            raise RecipeError(f"`{rivals[0]}` and `{rivals[1]}` both give a recipe's {field}. Leave one out.")
    for field, hint in HINTS.items():
        hinted = [key for key in keys if key not in found[field] and hint.fullmatch(key_of(key)[:100])]
        if found[field]:  # `Ingredient` may be the first of `Ingredient 2` and so on
            hinted = [key for key in hinted if key_of(key).rstrip("0123456789") == key_of(found[field][0])]
        if hinted:
            raise RecipeError(f"This recipe has `{hinted[0]}`, but no `{field}`. {ASK_THE_READER}")
    return found | {"amounts": list(filter(is_amount_column, keys))}


def read_field(field: str, values: list[Any]) -> Any:
    if field == "servings":
        return servings_in(values)
    value = values[0] if values else None
    if field == "id":
        return value
    if field == "title":
        return as_title(value)
    lines = read_list(list(value) if isinstance(value, Iterator) else value, SPLITTERS[field])
    return [" ".join(line.split()) if "  " in line else line for line in lines or ()]


def as_mapping(recipe: RecipeLike) -> Mapping[str, Any]:
    """With `id`, `title`, `ingredients`, `steps` and `servings` as in a record. Other keys stay as they are."""
    if isinstance(recipe, ReadRecipe):
        return recipe
    if isinstance(recipe, str):
        recipe = read_pasted(recipe)
    if not isinstance(recipe, Mapping):
        raise RecipeError(f"A recipe is a dict or a text, not {type(recipe).__name__}.")
    found = keys_by_field(tuple(recipe))
    read = ReadRecipe(recipe)
    for field in ("id", *TEXT_FIELDS, "servings"):
        try:
            read[field] = read_field(field, [recipe[key] for key in found[field]])
        except RecipeError as error:
            raise RecipeError(f"`{found[field][0]}`: {error}") from None
    for key in found["amounts"]:
        if read["ingredients"] and not is_unknown(plain(recipe[key])) and lacks_amounts(read["ingredients"]):
            raise RecipeError(f"This recipe has its amounts in `{key}`, apart from its ingredients. {ASK_THE_READER}")
    return read


def as_iterable(recipes: RecipeLike | Iterable[RecipeLike]) -> Iterable[RecipeLike]:
    """One recipe, a DataFrame, or any other collection of recipes."""
    if isinstance(recipes, str | Mapping):
        return [recipes]
    return recipes.to_dict("records") if hasattr(recipes, "iterrows") else recipes  # type: ignore[attr-defined]


def texts_of(recipe: Mapping[str, Any], field: str) -> list[str]:
    """The items of `title`, `ingredients` or `steps`."""
    value = as_mapping(recipe)[field]
    return [" ".join(value.split())] if isinstance(value, str) else list(value or ())
