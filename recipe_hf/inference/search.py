"""The recipes that answer a free-text request."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.records import RecipeError
from .embeddings import title_vectors, unit_rows
from .filters import Filters, Selection
from .requests import folded, read_request

if TYPE_CHECKING:
    from .collection import Collection

TITLE_SHARE = 0.5  # in a recipe that has a title and more
KEYWORD_WEIGHT = 1.2
REFUSED_MEANING = 0.3
EXACT_TITLE = 1.0


def fit_scores(collection: Collection, wanted: str, refused: str) -> np.ndarray:
    """A mean of two views of each recipe: its own title, and its content by way of the decoder and the keywords."""
    texts = [wanted, refused] if refused else [wanted]
    signs = np.array([1, -REFUSED_MEANING], np.float32)[: len(texts)]
    analyzer, arrays = collection.analyzer, collection.arrays
    as_title = signs @ title_vectors(next(analyzer.chunks([{"title": text} for text in texts])))
    # Not `@`: the threads of BLAS would fight the encoder's for the cores.
    by_title = np.einsum("ij,j->i", arrays["titles"], as_title)
    by_content = np.einsum("ij,j->i", arrays["decoded_titles"], signs @ unit_rows(analyzer.project_texts(texts)))
    by_content += KEYWORD_WEIGHT * collection.keywords.coverage(wanted)
    title_shares = np.where(collection.has_body, TITLE_SHARE * collection.has_title, 1)
    return title_shares * by_title + (1 - title_shares) * by_content


def request_scores(collection: Collection, query: str) -> np.ndarray:
    """(recipes,). Scores order the answers to one request, and do not compare between requests."""
    if not any(map(str.isalnum, query)):
        raise RecipeError("The query has no words. Give some, such as 'warm spicy lentil soup'.")
    exact = collection.rows_by_title.get(folded(query), [])
    wanted, refused = read_request(query)
    names = ", ".join(refusal.name for refusal in refused if not refusal.mask)
    scores = fit_scores(collection, wanted, names) if wanted else np.zeros(len(collection))
    scores[exact] = scores.max() + EXACT_TITLE
    return scores


def search(
    collection: Collection, query: str, *, count: int = 10, filters: Filters | None = None
) -> list[dict[str, Any]]:
    """No result holds, or may hold, a food that the query or `filters` refuse."""
    return Selection(collection, filters, read_request(query).refused).best(request_scores(collection, query), count)
