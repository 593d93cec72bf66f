"""Parts a request into what is wanted and what is refused. An encoder reads `without nuts` as a wish for nuts."""

import difflib
import re
from functools import lru_cache
from typing import NamedTuple

from ..model.verdicts import ANY_KIND, FOODS, REPORTED, VEGGIE, Name, Role, packaged_contents, union
from ..model.wording import plain_text, standard_word, word_list

# --- The words of recipes and requests, in one form.

WORD = re.compile(r"[^\W\d_]{2,}")
FUNCTION_WORDS = word_list("function_words")


def content_words(text: str) -> list[str]:
    return [standard_word(word) for word in WORD.findall(plain_text(text).lower()) if word not in FUNCTION_WORDS]


def folded(name: str) -> str:
    """A title, tag or category, whatever its letter case, accents, hyphens and spacing."""
    return " ".join((plain_text(name) or name).casefold().replace("-", " ").replace("_", " ").split())


SPELLED_OUT = {"as well as": "and", " -": "without"}
TOKEN = re.compile(r"(?i:as well as)| -(?=[a-z])|[\w'’]+|[^\w\s-]|(?<= )-(?= )")

# These match standard words, which are singular and have no apostrophes.
VERB = (
    r"(?:want|like|eat|eating|have|having|contain|containing|use|using|include|including|involve|stand|take|do|got"
    r"|tolerate|digest|handle|touch|need|require|requiring|call for|care for|a fan of|keen on|fond of|well|with"
    r"|allowed|around|find)"
)
AUXILIARY = r"(?:do|does|did|is|are|can|will|must|should|could|would|has|have)"
NOT_VERB = rf"(?:never|cannot|cant|wont|{AUXILIARY}(?:nt| not)|unable)"
NOT = rf"(?:{NOT_VERB}|not|nothing|none|nobody)"
ALLERGIC = r"(?:allergic|allergy|intolerant|intolerance|sensitive|sensitivity|aversion|anaphylactic)"
DISH_NAME = (  # no bake cheesecake
    r"(?:bake|baking|cook|knead|churn|boil|boiling|fry|fat|fail|fuss|guilt|stress|hassle|mess|roll|stir|chill|oven|prep"
    r"|peel|rise|time|mixer|machine|other)"
)
BEFORE = re.compile(
    r"(?:with |that |but )?(?:without|with out|w / o|w / out|sans|minus|except|exclude|excluding|other than|rather than"
    rf"|instead of|anything but|neither|zero(?! proof)|free (?:of|from)|{ALLERGIC} (?:to|,)|avoid|avoiding|hate|dislike"
    r"|detest|loathe|hold the|skip|omit|omitting|remove|ditch|lack|lacking|devoid of|steer clear of"
    r"|(?:leave|leaf|leaving|cutting) out|(?:stay|staying|keep) away from|(?:give|gave|given|giving) up"
    r"|react(?: \w+)? to|reaction to|(?:substitute|replacement|alternative) (?:for|to)"
    r"|(?:sick|tired) of|(?:im|am|were|are|ran|run) (?:off|out of)"
    rf"|{NOT}(?: (?:really|even|ever|be|to|able|allowed|supposed|made|that|too|big|much))*(?: {VERB})+"
    rf"|no(?! \d| {DISH_NAME} )|(?P<vague>non(?! fat)|not|isnt|arent|nothing)) "
)
AFTER = re.compile(
    rf"(?:free(?! range)|less|safe|{ALLERGIC}(?! to )|excluded|, no(?= $)"
    r"|(?:is |are |also )*(?:not (?:allowed|ok|okay|wanted)|(?:forbidden|banned)(?= ,| $)|off limit|a no (?:go|no)"
    r"|gross|disgusting)|(?:make|give) \w+ (?:sick|ill|hive|a rash)|(?:doesnt|dont) agree) "
)
# These reach to the end of their clause, whatever the verb: "won't go near fish", "don't show me any soup with nuts".
NEGATION = re.compile(
    rf"(?:(?!is|are|ha){NOT_VERB}|no longer|not (?:\w+ ){{0,2}}to|stopped|quit|no(?= (?:recipe|dish|meal|food) ))"
    r" (?!too |very )"
)
HOLDING = re.compile(
    r"(?:(?:that|which) (?:has|have|contain|use|include|need|call for)|containing|using|made (?:with|from)|with) "
)
CLAUSE_ENDS = word_list("request_clause_ends")
# These look like refusals.
NO_REFUSAL = re.compile(
    rf"(?:(?:{NOT}|no(?: food| dietary)?) (?:{ALLERGIC}|restriction)|(?:{NOT} )?live without|why not|no problem"
    rf"|not (?:just|only|sure|required|a problem)|{NOT} (?:have|need) to be(?: \w+)?(?: free)?|non vegetable"
    rf"|(?:no|not) (?:more|less|fewer) than|{NOT}(?: really)? (?:mind|know|care(?! for)|forget|remember|believe|decide"
    r"|wait|resist|beat|skimp|tried|made(?! with)|fail|think of|get enough|go wrong|take \w+(?= to )"
    r"|have (?:much )?time)) "
)
CUE_WORDS = ("without", "allergic", "intolerant", "vegetarian")
LISTED_WITHOUT_COMMAS = ("shellfish", "dairy", "egg", "gluten", "nuts", "peanut", "soy", "sesame")
FILLER = word_list("request_filler")
NEVER_A_MODIFIER = word_list("never_a_modifier")
BETWEEN_THINGS = word_list("between_things")
MAX_NEGATED_WORDS = 7
MIN_TYPO_LIKENESS, MIN_CUE_LIKENESS = 0.8, 0.85


class Refusal(NamedTuple):
    """A recipe is out if it may hold a label of `mask`, or if one of its lines has all `words`."""

    name: str
    mask: int = 0
    words: Name = ()

    @property
    def removes(self) -> bool:
        """Otherwise it is no food, as in "not too sweet", and only lowers the rank."""
        return bool(self.mask or self.words)

    def __str__(self) -> str:
        contents = packaged_contents()
        held = [label for label in contents.labels(self.mask) if not label.endswith(ANY_KIND)]
        labels = [label for label in held if contents.parents.get(label) not in held]
        if self.words and self.words not in contents.terms and not self.mask:
            return f"{self.name} (not a known food, so only lines with this word)"
        return f"{self.name} ({', '.join(labels)})" if labels and labels != [self.name] else self.name


class Request(NamedTuple):
    wanted: str
    refused: list[Refusal]


def refusal_of(name: Name) -> Refusal:
    contents = packaged_contents()
    if name not in contents.terms and name not in contents.groups:
        known = [word for word, *rest in contents.groups if not rest]
        name = tuple(difflib.get_close_matches(name[0], known, 1, MIN_TYPO_LIKENESS)) or name
    mask, term = contents.groups.get(name, 0), contents.terms.get(name)
    # "Mixed nuts" may be walnuts.
    labels = contents.labels(mask or (term.yes if term else 0))
    vague = union(contents.bits.get(contents.parents.get(label, label) + ANY_KIND, 0) for label in labels)
    vague |= union(contents.bits.get(label + ANY_KIND, 0) for label in labels)
    is_judged = mask and mask & contents.anything == mask  # so that "coconut milk" is no milk
    return Refusal(" ".join(name), mask | vague, () if is_judged else name)


def the_wider(refusals: list[Refusal], diet: list[Refusal]) -> list[Refusal]:
    """As a diet's name, "meatless" rules out more than meat."""
    return diet if diet and diet[0].mask & ~refusals[0].mask and len(refusals) == 1 else refusals


@lru_cache(maxsize=1 << 17)
def named_words(line: str) -> frozenset[str]:
    """But for what the line is free of."""
    said = " ".join(packaged_contents().words(line))
    return frozenset(re.sub(r"\w+ free\b|\b(?:no|without) \w+", "", said).split())


class RequestReader:
    def __init__(self, text: str) -> None:
        self.contents, self.text = packaged_contents(), text
        self.kinds_of_flesh = self.contents.with_kinds(self.contents.flesh)
        found = [
            (word, match.span())
            for match in TOKEN.finditer(text)
            for word in self.contents.words(SPELLED_OUT.get(match[0].lower(), match[0]))
        ]
        self.words, self.spans = tuple(self.mended(word) for word, _ in found), [span for _, span in found]
        self.negated_links: set[int] = set()

    def mended(self, word: str) -> str:
        is_like = word[0] in "waiv" and (word,) not in self.contents.terms and not re.fullmatch(ALLERGIC, word)
        return next(iter(difflib.get_close_matches(word, CUE_WORDS * is_like, 1, MIN_CUE_LIKENESS)), word)

    def word(self, place: int) -> str:
        return self.words[place] if place < len(self.words) else ""

    def cue_end(self, cue: re.Pattern[str], place: int) -> tuple[int, bool]:
        """Where a cue that begins here ends, or 0, and whether it is vague."""
        start = max(place - 1, 0)
        match = cue.match(" ".join(self.words[start : place + 12]) + " ", len(self.word(start)) + 1 if place else 0)
        return (place + match[0].count(" "), bool(match.lastgroup)) if match else (0, False)

    def food_at(self, place: int) -> Name:
        """The longest name of a food or a group that begins here."""
        term = self.contents.longest_at(self.words, place) if self.word(place) else None
        names = [self.words[place : place + length] for length in (1, 2, 3)]
        names = [name for name in names if name in self.contents.groups]
        if term and term.role is Role.FREE:  # "egg free"
            term = self.contents.terms.get(term.name[:-1])
        return max([*names, term.name if term and term.role in (*FOODS, Role.ALONE) else ()], key=len)

    def role(self, place: int) -> Role:
        word = self.word(place)
        return self.contents.longest_at((word,), 0).role if word and word not in NEVER_A_MODIFIER else Role.MARK

    def is_allergen(self, name: Name) -> bool:
        return bool(self.contents.groups.get(name, 0) & self.contents.mask(REPORTED))

    def is_made(self, name: Name) -> bool:
        """Of other foods, so that it may well be the dish."""
        term = self.contents.terms.get(name)
        return term is not None and term.maybe != term.yes

    def is_meat(self, name: Name) -> bool:
        """More often the dish than a further thing to leave out."""
        return not self.is_allergen(name) and bool(self.contents.groups.get(name, 0) & self.kinds_of_flesh)

    def thing_at(self, place: int, takes_modifiers: bool) -> tuple[Name, int]:
        """A food, or else a word that may be one, and where it ends."""
        while self.word(place) in FILLER:
            place += 1
        end = place
        while takes_modifiers and not self.food_at(end) and self.role(end) in (Role.PLAIN, Role.REGULAR):
            end += 1
        if name := self.food_at(end):
            return name, end + len(name)
        if self.role(end) is Role.UNKNOWN and takes_modifiers:
            return self.words[end : end + 1], end + 1
        is_word = self.role(place) in (Role.PLAIN, Role.UNKNOWN)
        return (), place + is_word

    def is_dish(self, previous: Name, name: Name, start: int, end: int) -> bool:
        """As at the end of "no nuts, chocolate cake" and "no nuts, brownies"."""
        link, is_made = self.word(start - 1), self.is_made(name) and self.word(end) not in BETWEEN_THINGS
        is_last_meat = self.is_meat(name) and self.word(end) not in BETWEEN_THINGS and not self.is_meat(previous)
        return bool(self.food_at(end) and link in (",", "and")) or (link == "," and (is_made or is_last_meat))

    def list_at(self, place: int, takes_modifiers: bool) -> tuple[list[Name], int]:
        name, end = self.thing_at(place, takes_modifiers)
        names = [name] if name else []
        while names:
            start = end
            while self.word(start) not in ("no", "free") and not self.food_at(start) and self.role(start) is Role.PLAIN:
                start += 1  # "egg whites or milk"
            start += self.role(start) is Role.ALONE  # "sesame seeds"
            place = start
            while self.word(place) in BETWEEN_THINGS:
                place += 1
            usual = self.contents.mask(LISTED_WITHOUT_COMMAS)
            runs_on = all(self.contents.groups.get(name, 0) & usual for name in (names[-1], self.food_at(place)))
            if (place == start and not runs_on) or self.cue_end(BEFORE, place)[0]:
                break
            name, after = self.thing_at(place, True)
            if not name or (not self.is_allergen(name) and self.is_dish(names[-1], name, place, after)):
                break
            names, end = [*names, name], after
        return names, end

    def reach_of_negation(self, start: int) -> int:
        """Where the first food in the clause begins, or 0. In "a cake that has nuts" it marks the link instead."""
        food = 0
        for place in range(start, min(start + MAX_NEGATED_WORDS, len(self.words))):
            is_refusal = self.cue_end(BEFORE, place)[0] or self.contents.longest_at(self.words, place).role is Role.FREE
            if is_refusal or self.word(place) in CLAUSE_ENDS:
                break
            held = self.cue_end(HOLDING, place)[0]
            is_side_dish = food and self.word(place) == "with" and self.word(food - 1) not in ("a", "any", "me")
            if held and self.list_at(held, takes_modifiers=True)[0] and not is_side_dish:
                self.negated_links.add(place)
                return start
            if not food and (name := self.food_at(place)):
                food = place
                if name in self.contents.groups and not self.food_at(place + len(name)):
                    return food
        name = self.food_at(food)  # "can't miss cucumber salad" is a dish's name
        return 0 if self.is_made(name) or self.food_at(food + len(name)) else food

    def refusals_at(self, place: int) -> tuple[list[Refusal], int, bool]:
        """Those that begin here, where their words end, and whether these words may stay in what is wanted."""
        term = self.contents.longest_at(self.words, place)
        if term.role is Role.NEGATED:
            return [], place + len(term.name), True
        if end := self.cue_end(NO_REFUSAL, place)[0]:
            return [], end, True
        start, is_vague = self.cue_end(HOLDING if place in self.negated_links else BEFORE, place)
        if (clause := self.cue_end(NEGATION, place)[0]) and (food := self.reach_of_negation(max(start, clause))):
            if max(self.negated_links, default=0) > place:
                return [], max(start, clause), False
            start, is_vague = food, False
        if start:
            names, end = self.list_at(start, takes_modifiers=not is_vague)
            if names:
                return list(map(refusal_of, names)), end, False
            if end > start and self.word(end - 1) not in FILLER and self.word(place) not in ("no", "non"):
                return [Refusal(self.word(end - 1))], end, False
        diet = [Refusal(" ".join(term.name), term.maybe)] if term.role is Role.FREE else []
        if self.food_at(place) or self.role(place) is Role.UNKNOWN:
            names, end = self.list_at(place, takes_modifiers=True)
            for count in (len(names), 1):  # "egg and dairy free", but not "chicken and dairy-free rice"
                end = end if count > 1 else place + len(names[0])
                after = self.cue_end(AFTER, end + (self.role(end) is Role.ALONE))[0]
                is_set_off = count > 1 and self.word(place + len(names[0])) == ","  # "cake, nut and dairy free"
                is_dish = is_set_off and self.is_made(names[0]) and names[0] not in self.contents.groups
                if after and not (is_dish or any(map(self.is_meat, names[: count - 1])) or names[0] == ("fat",)):
                    return the_wider(list(map(refusal_of, names[:count])), diet), after, False
        stem = (re.sub(r"(?:less|free)$", "", self.word(place)),)
        is_food = stem in self.contents.groups or (
            term.role is Role.UNKNOWN and stem in self.contents.terms and self.contents.terms[stem].role in FOODS
        )
        if stem != (self.word(place),) and is_food:
            return the_wider([refusal_of(stem)], diet), place + 1, True
        return diet, place + (len(term.name) if diet else max(len(self.food_at(place)), 1)), True

    def read(self) -> Request:
        refused: list[Refusal] = []
        wanted, place = list(self.text), 0
        while place < len(self.words):
            refusals, end, stays = self.refusals_at(place)
            refused += refusals
            if not stays:
                first, last = self.spans[place][0], self.spans[end - 1][1]
                wanted[first:last] = " " * (last - first)
            place = end
        text = " ".join(re.sub(r"\( *\)", "", "".join(wanted)).split()).strip(" ,;:-")
        said = NO_REFUSAL.sub("", " ".join(self.words) + " ")
        if not any(refusal.mask for refusal in refused) and re.search(ALLERGIC, said):
            # However it is put, as in "eggs are out, I am allergic".
            refused += map(refusal_of, filter(self.is_allergen, map(self.food_at, range(len(self.words)))))
        if VEGGIE.search(text) and not any(term.yes & self.contents.flesh for term in self.contents.find(self.words)):
            refused.append(Refusal("vegetarian", self.contents.flesh))
        return Request(text if content_words(text) or not refused else "", list(dict.fromkeys(refused)))


def read_request(text: str) -> Request:
    return RequestReader(text).read()
