"""Rewrites by rule that leave a US recipe the same dish.

They share no code with the package's amount parser, so that they can test it. Only ingredient lines that begin with
a number are scaled, and amounts in the steps stay as they are.
"""

import random
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

Recipe = Mapping[str, Any]

NUMBER = r"\d+[ -]\d+/[1-9]\d*|\d+/[1-9]\d*|\d*\.\d+|\d+"
GRAMS = {"ounce": 28.35, "oz": 28.35, "pound": 453.6, "lb": 453.6}
MILLILITRES = {"fluid ounce": 29.57, "fl oz": 29.57, "cup": 240.0, "pint": 473.2, "quart": 946.4, "gallon": 3785.0}
US_UNITS = "|".join([*MILLILITRES, *GRAMS])
US_MEASURE = re.compile(rf"(?<![\d./])(?:({NUMBER})(?: to |-))??({NUMBER})[ -]({US_UNITS})s?\b(?:\.(?= ))?")
LEADING_AMOUNT = re.compile(rf"({NUMBER})(?:( to |-)({NUMBER}))? (?!inch)(.+)")
ADDED_AMOUNT = re.compile(rf"(?<=plus )(?:{NUMBER}) (?:cup|tablespoon|teaspoon|ounce)s?\b")

COUNTED = """cup tablespoon teaspoon ounce pound pint quart gallon liter milliliter gram pinch dash drop can package jar
bottle container bag box carton envelope packet tub clove slice stalk sprig stick bunch head cube piece sheet strip ear
loaf leaf scoop square jigger recipe"""
BEFORE_UNIT = re.compile(r"(?:\([^)]*\) |(?:large|medium|small|thin|thick|fluid|heaping) )+")
WORD = re.compile(r"[a-z]+")
IRREGULAR = {"leaf": "leaves", "loaf": "loaves", "half": "halves", "tomato": "tomatoes", "potato": "potatoes"}
IRREGULAR |= {"cookie": "cookies", "chili": "chilies", "zucchini": "zucchini", "shrimp": "shrimp", "squash": "squash"}
SINGULARS = {plural: singular for singular, plural in IRREGULAR.items()}
ABBREVIATED_UNIT = re.compile(r"(?:g|kg|ml|l|oz|fl|lbs?|tsp|tbsp|c)\b")
END_OF_NAME = re.compile(r"(?<!less),| - | \((?!\d)| (?:with|for|in|or|of|cut) |$")

MINOR = re.compile(r"\b(?:teaspoons?|pinch|dash|to taste|optional|for garnish|cooking spray)\b")
FEWEST_LINES_TO_DROP_ONE = 4
TITLE_OPENINGS = ("Easy", "Best Ever", "My Favorite", "Homemade", "Grandma's", "Weekend")
BARE_TITLES = ("Family Favorite", "From Aunt May's Notebook", "Sunday Special", "The One Everybody Asks For")


def value_of(number: str) -> Fraction:
    return sum(map(Fraction, re.split("[ -]", number)), Fraction())


def written(value: Fraction) -> str:
    if value.denominator not in (1, 2, 3, 4, 6, 8, 16):
        return f"{float(value):.4f}".rstrip("0").rstrip(".")
    whole, part = divmod(value, 1)
    return " ".join(str(number) for number in (whole, part) if number) or "0"


def singular(word: str) -> str:
    if word in SINGULARS:
        return SINGULARS[word]
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "xes")):
        return word[:-2]
    return word if word.endswith(("ss", "us")) else word.removesuffix("s")


def plural(word: str) -> str:
    if word in IRREGULAR or word.endswith("s"):
        return IRREGULAR.get(word, word)
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("ch", "sh", "x")) else "s")


def inflected(text: str, many: bool) -> str:
    """`text` follows an amount. Its unit, or else the last word of the food's name, is made to agree."""
    if ABBREVIATED_UNIT.match(text):
        return text
    unit = BEFORE_UNIT.match(text)
    word = WORD.match(text, unit.end() if unit else 0)
    if not word or singular(word[0]) not in COUNTED.split():
        end = END_OF_NAME.search(text)
        word = re.search(r"\b[a-z]+$", text[: end.start() if end else None])
    if not word:
        return text
    return text[: word.start()] + (plural if many else singular)(word[0]) + text[word.end() :]


def scaled_line(line: str, factor: Fraction) -> str:
    found = LEADING_AMOUNT.fullmatch(line)
    if not found:
        return line
    low, joint, high, rest = found.groups()
    before = value_of(high or low)
    if (before > 1) != (before * factor > 1):
        rest = inflected(rest, before * factor > 1)
    amount = written(value_of(low) * factor) + (joint + written(before * factor) if high else "")
    return f"{amount} {ADDED_AMOUNT.sub(lambda added: scaled_line(added[0], factor), rest)}"


def scaled(recipe: Recipe, factor: float) -> dict[str, Any]:
    """Amounts and servings times `factor`. The size of a can or a package stays."""
    exact, servings = Fraction(factor).limit_denominator(100), recipe.get("servings")
    lines = [scaled_line(line, exact) for line in recipe["ingredients"]]
    return {**recipe, "ingredients": lines, "servings": servings and servings * factor}


def rounded(value: float) -> str:
    step = 50 if value >= 1000 else 10 if value >= 300 else 5 if value >= 50 else 1 if value >= 5 else 0.1
    return f"{round(value / step) * step:g}"


def metric_measure(measure: re.Match[str]) -> str:
    *numbers, unit = measure.groups()
    size, name = (GRAMS[unit], "g") if unit in GRAMS else (MILLILITRES[unit], "ml")
    return " to ".join(rounded(float(value_of(number)) * size) for number in numbers if number) + f" {name}"


def metric(recipe: Recipe) -> dict[str, Any]:
    """Ounces and pounds in grams, and cups and larger volumes in millilitres, rounded. Spoons stay."""
    return {**recipe, "ingredients": [US_MEASURE.sub(metric_measure, line) for line in recipe["ingredients"]]}


def reordered(recipe: Recipe, chance: random.Random) -> dict[str, Any]:
    return {**recipe, "ingredients": chance.sample(recipe["ingredients"], len(recipe["ingredients"]))}


def retitled(recipe: Recipe, chance: random.Random) -> dict[str, Any]:
    """Half keep the title's last two words, and half keep nothing of it."""
    ending = (recipe.get("title") or "").split()[-2:]
    kept = " ".join([chance.choice(TITLE_OPENINGS), *ending])
    return {**recipe, "title": chance.choice([kept, chance.choice(BARE_TITLES)])}


def without_minor_ingredient(recipe: Recipe, chance: random.Random) -> dict[str, Any]:
    """Drops a line measured in teaspoons or pinches, or to taste, if the recipe has one and is not very short."""
    lines = list(recipe["ingredients"])
    minor = [number for number, line in enumerate(lines) if MINOR.search(line)]
    if minor and len(lines) >= FEWEST_LINES_TO_DROP_ONE:
        del lines[chance.choice(minor)]
    return {**recipe, "ingredients": lines}


def rewritten(recipe: Recipe, chance: random.Random) -> dict[str, Any]:
    """All five rewrites at once."""
    recipe = scaled(without_minor_ingredient(recipe, chance), chance.choice([0.5, 1.5, 2, 3]))
    return retitled(reordered(metric(recipe), chance), chance)
