"""The recipes that answer a free-text request."""

from typing import Any

import numpy as np

from ..model.errors import RecipeError
from .collection import Collection
from .collection_arrays import title_vectors, unit_rows
from .filters import Filters, Selection
from .requests import read_request
from .words import folded

TITLE_SHARE = 0.5  # of the meaning, in a recipe that has a title and more
KEYWORD_WEIGHT = 1.0
REFUSED_MEANING, REFUSED_WORD = 0.3, 0.5
EXACT_TITLE = 1.0


def meaning_scores(collection: Collection, wanted: str, refused: str) -> np.ndarray:
    """Cosines with each recipe's title, and with the title that the decoder expects from the whole recipe."""
    texts = [wanted, refused] if refused else [wanted]
    signs = np.array([1, -REFUSED_MEANING], np.float32)[: len(texts)]
    analyzer, arrays = collection.analyzer, collection.arrays
    # A bare title is all that the encoder knows, so its own vector loses nothing, where the decoder's would.
    title_shares = np.where(collection.has_body, TITLE_SHARE * collection.has_title, 1)
    scores = (1 - title_shares) * (arrays["decoded_titles"] @ (signs @ unit_rows(analyzer.project_texts(texts))))
    chunk = next(analyzer.chunks([{"title": text} for text in texts]))
    return scores + title_shares * (arrays["titles"] @ (signs @ title_vectors(chunk)))


def request_scores(collection: Collection, query: str) -> np.ndarray:
    """(recipes,). Scores order the answers to one request, and do not compare between requests."""
    if not any(map(str.isalnum, query)):
        raise RecipeError("The query has no words. Give some, such as 'warm spicy lentil soup'.")
    exact = collection.rows_by_title.get(folded(query), [])
    wanted, refused = read_request(query)
    scores = meaning_scores(collection, wanted, ", ".join(refused))
    scores += KEYWORD_WEIGHT * collection.keywords.coverage(wanted)
    if refused:
        scores -= REFUSED_WORD * np.any([collection.keywords.naming(thing) for thing in refused], 0)
    scores[exact] = scores.max() + EXACT_TITLE
    return scores


def search(
    collection: Collection, query: str, *, count: int = 10, filters: Filters | None = None
) -> list[dict[str, Any]]:
    return Selection(collection, filters).best(request_scores(collection, query), count)
