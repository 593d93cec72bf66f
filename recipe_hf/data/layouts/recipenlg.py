"""RecipeNLG. Its unnamed first column numbers the recipes of the whole data set."""

from .layout import Layout, Rule

LAYOUT = Layout("RecipeNLG", signature=("ingredients", "directions", "ner"), rules={"id": Rule(("",))})
