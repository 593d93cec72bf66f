"""The three usual ways to learn from recipes. Each predicts in our format.

They get what we get: stated servings, masked missing labels, and nutriments on a standardised log scale.
"""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any, Protocol

import numpy as np
import torch
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments, set_seed

from recipe_hf.model.analyzer import Prediction
from recipe_hf.model.pasted import texts_of
from recipe_hf.model.records import Recipe
from recipe_hf.training.arguments import DEFAULT_ENCODER

from .common import PEER_TOKENS, one_string

Results = tuple[list[Prediction], np.ndarray]  # predictions and embeddings
PENALTIES = (1.0, 0.3, 3.0, 0.05)  # of equals, the first wins
LABELS_TO_TUNE_ON = 8
FIELD_WEIGHTS = {"title": 0.4, "ingredients": 0.75, "steps": 0.5}
USUAL_SERVINGS = 6
CERTAIN = 20.0  # a logit


class System(Protocol):
    def fit(self, recipes: Sequence[Recipe]) -> None: ...

    def predict(self, recipes: Sequence[Recipe]) -> Results: ...


class Targets:
    """Labels as one matrix, NaN where unknown: scaled nutriments, then tags, then the category, one-hot."""

    def __init__(self, recipes: Sequence[Recipe]) -> None:
        self.nutriments = list(dict.fromkeys(name for recipe in recipes for name in recipe["nutriments"] or ()))
        self.tags = sorted({tag for recipe in recipes for tag in recipe["tags"] or ()})
        self.categories = sorted({recipe["category"] for recipe in recipes if recipe["category"]})
        self.widths = [len(self.nutriments), len(self.tags), len(self.categories)]
        logs = self.logs(recipes)
        self.mean, self.spread, self.most = np.nanmean(logs, 0), np.nanstd(logs, 0) + 1e-6, np.nanmax(logs, 0)

    def logs(self, recipes: Sequence[Recipe]) -> np.ndarray:
        return np.log1p([[(r["nutriments"] or {}).get(name, np.nan) for name in self.nutriments] for r in recipes])

    def encode(self, recipes: Sequence[Recipe]) -> np.ndarray:
        tags = [[np.nan if r["tags"] is None else tag in r["tags"] for tag in self.tags] for r in recipes]
        classes = [[name == r["category"] if r["category"] else np.nan for name in self.categories] for r in recipes]
        return np.hstack([(self.logs(recipes) - self.mean) / self.spread, tags, classes]).astype(np.float32)

    def split(self, matrix: np.ndarray) -> list[np.ndarray]:
        return np.split(matrix, np.cumsum(self.widths)[:2], axis=1)

    def decode(self, outputs: np.ndarray) -> list[Prediction]:
        scaled, tag_logits, category_logits = self.split(outputs.astype(np.float64))
        amounts = np.expm1(np.clip(scaled * self.spread + self.mean, 0, self.most))
        category_probabilities = softmax(category_logits, 1) if self.categories else category_logits
        return [
            {
                "nutriments": dict(zip(self.nutriments, values.tolist(), strict=True)),
                "intervals": {},
                "tags": [tag for tag, probabilities in zip(self.tags, tags, strict=True) if probabilities >= 0.5],
                "tag_probabilities": dict(zip(self.tags, tags.tolist(), strict=True)),
                "category": self.categories[classes.argmax()] if self.categories else None,
                "category_probabilities": dict(zip(self.categories, classes.tolist(), strict=True)),
            }
            for values, tags, classes in zip(amounts, expit(tag_logits), category_probabilities, strict=True)
        ]


def fit_head(features: Any, values: np.ndarray, penalty: float, is_real: bool) -> tuple[np.ndarray, float]:
    """Weights and a bias: ridge regression for real values, and logistic regression for yes or no."""
    known = ~np.isnan(values)
    features, values = features[known], values[known]
    if len(set(values)) < 2:
        constant = values[0] if len(values) else 0.0
        return np.zeros(features.shape[1]), constant if is_real else CERTAIN * (2 * constant - 1)
    head = Ridge(penalty, tol=0.001) if is_real else LogisticRegression(alpha=penalty / 10, solver="newton-cg")
    with threadpool_limits(1, "blas"):  # its vectors are too short to share out
        head.fit(features, values)
    return np.ravel(head.coef_), np.ravel(head.intercept_)[0]


def best_penalty(features: Any, labels: np.ndarray, is_real: bool) -> float:
    """By a few of the labels, on a tenth of the training recipes."""
    held_out = np.arange(len(labels)) % 10 == 9
    training, errors = features[~held_out], dict.fromkeys(PENALTIES, 0.0)
    for values in labels.T[:1] if is_real else labels.T[:: len(labels.T) // LABELS_TO_TUNE_ON + 1]:
        scored = held_out & ~np.isnan(values)
        for penalty in PENALTIES if values[scored].any() else ():
            weights, bias = fit_head(training, values[~held_out], penalty, is_real)
            outputs, truth = features[scored] @ weights + bias, values[scored]
            errors[penalty] += np.abs(outputs - truth).mean() if is_real else -average_precision_score(truth, outputs)
    return min(errors, key=errors.__getitem__)


def with_servings(features: Any, recipes: Sequence[Recipe]) -> Any:
    """One more column. On the log scale, dividing by the servings is linear in it."""
    column = 0.3 * np.log([[(recipe["servings"] or USUAL_SERVINGS) / USUAL_SERVINGS] for recipe in recipes])
    return sparse.hstack([features, column], "csr") if sparse.issparse(features) else np.hstack([features, column])


class LinearHeads:
    """One for each nutriment, tag and category, on unit vectors. Each of the three kinds has its penalty tuned."""

    def __init__(self, features: Any, recipes: Sequence[Recipe]) -> None:
        self.targets, features, heads = Targets(recipes), with_servings(features, recipes), []
        for labels, is_real in zip(self.targets.split(self.targets.encode(recipes)), (True, False, False), strict=True):
            penalty = best_penalty(features, labels, is_real)
            heads += [fit_head(features, values, penalty, is_real) for values in labels.T]
        self.weights = np.reshape([weights for weights, _ in heads], (-1, features.shape[1])).T
        self.biases = np.array([bias for _, bias in heads])

    def predict(self, features: Any, recipes: Sequence[Recipe]) -> list[Prediction]:
        return self.targets.decode(with_servings(features, recipes) @ self.weights + self.biases)


def field_texts(recipes: Sequence[Recipe], field: str) -> list[str]:
    return ["\n".join(texts_of(recipe, field)) for recipe in recipes]


class TfIdf:
    """Word 1-2-grams of the whole text. Numbers and fractions are words, so `1/2 cup` is a feature.

    Each field is normalised apart: in one bag the steps would drown the ingredient lines.
    """

    def fit(self, recipes: Sequence[Recipe]) -> None:
        settings = {"ngram_range": (1, 2), "token_pattern": r"\w+(?:[/.]\d+)?", "sublinear_tf": True}
        self.vectorizers, blocks = {}, []
        for field, weight in FIELD_WEIGHTS.items():
            texts = field_texts(recipes, field)
            if count := sum(map(bool, texts)):
                self.vectorizers[field] = TfidfVectorizer(**settings, min_df=3 if count > 1000 else 1)
                blocks.append(weight * self.vectorizers[field].fit_transform(texts))
        self.heads = LinearHeads(sparse.hstack(blocks, "csr"), recipes)

    def predict(self, recipes: Sequence[Recipe]) -> Results:
        blocks = [FIELD_WEIGHTS[f] * each.transform(field_texts(recipes, f)) for f, each in self.vectorizers.items()]
        features = sparse.hstack(blocks, "csr")
        # Dense rows with the same cosines as the sparse ones. They are comparable within this call only.
        embeddings = np.linalg.cholesky((features @ features.T).toarray() + 1e-6 * np.eye(len(recipes)))
        return self.heads.predict(features, recipes), embeddings


class SentenceVectors:
    """A frozen sentence-transformers model."""

    def __init__(self, encoder: str = DEFAULT_ENCODER) -> None:
        from sentence_transformers import SentenceTransformer  # takes seconds to import

        self.model = SentenceTransformer(encoder)
        self.model.max_seq_length = PEER_TOKENS

    def embed(self, recipes: Sequence[Recipe]) -> np.ndarray:
        return np.asarray(self.model.encode([one_string(recipe) for recipe in recipes], normalize_embeddings=True))

    def fit(self, recipes: Sequence[Recipe]) -> None:
        self.heads = LinearHeads(self.embed(recipes), recipes)

    def predict(self, recipes: Sequence[Recipe]) -> Results:
        embeddings = self.embed(recipes)
        return self.heads.predict(embeddings, recipes), embeddings


class PooledEncoder(nn.Module):
    """Mean pooling and linear heads."""

    def __init__(self, encoder: str, widths: list[int]) -> None:
        super().__init__()
        self.encoder, self.widths = AutoModel.from_pretrained(encoder), widths
        self.heads = nn.Linear(self.encoder.config.hidden_size, sum(widths))

    def forward(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor | None = None) -> dict[str, Tensor]:
        hidden = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        pooled = (hidden * attention_mask[:, :, None]).sum(1) / attention_mask.sum(1, keepdim=True)
        outputs = self.heads(pooled).float()
        if labels is None:
            return {"outputs": outputs, "pooled": pooled.float()}
        amounts, tags, classes = outputs.split(self.widths, 1)
        true_amounts, true_tags, true_classes = labels.nan_to_num().split(self.widths, 1)
        errors = [
            functional.smooth_l1_loss(amounts, true_amounts, reduction="none"),
            10 * functional.binary_cross_entropy_with_logits(tags, true_tags, reduction="none"),  # most tags are rare
            -classes.log_softmax(1) * true_classes * self.widths[2],
        ]
        known = (~labels.isnan()).split(self.widths, 1)
        losses = [(error * mask).sum() / mask.sum().clamp(min=1) for error, mask in zip(errors, known, strict=True)]
        return {"loss": torch.stack(losses).sum()}


class PlainFineTune:
    """Every layer, under the stock `Trainer`: 256 tokens, dynamic padding, batches of 8, one epoch."""

    def __init__(self, encoder: str = DEFAULT_ENCODER) -> None:
        self.encoder, self.tokenizer = encoder, AutoTokenizer.from_pretrained(encoder)

    def tokenize(self, texts: list[str]) -> dict[str, Tensor]:
        batch = self.tokenizer(texts, padding=True, truncation=True, max_length=PEER_TOKENS, return_tensors="pt")
        return {name: batch[name] for name in ("input_ids", "attention_mask")}

    def collate(self, rows: list[tuple[str, np.ndarray]]) -> dict[str, Tensor]:
        texts, labels = zip(*rows, strict=True)
        return self.tokenize(list(texts)) | {"labels": torch.from_numpy(np.stack(labels))}

    def trainer(self, recipes: Sequence[Recipe], output_dir: str, **settings: Any) -> Trainer:
        """Ready to `train()`. `settings` are `TrainingArguments`."""
        set_seed(0)
        self.targets = Targets(recipes)
        self.model, labels = PooledEncoder(self.encoder, self.targets.widths), self.targets.encode(recipes)
        # Tags start at their frequency and the heads learn faster, or a short run would be spent on finding the biases.
        first, last = np.cumsum(self.targets.widths)[:2]
        self.model.heads.bias.data[first:last] = torch.from_numpy(np.nanmean(labels[:, first:last], 0)).logit(1e-3)
        defaults: dict[str, Any] = {
            "num_train_epochs": 1,
            "per_device_train_batch_size": 8,
            "learning_rate": 1e-4,
            "warmup_steps": 0.05,
        }
        defaults |= {"save_strategy": "no", "remove_unused_columns": False, "dataloader_pin_memory": False}
        arguments = TrainingArguments(output_dir, **defaults | settings)
        groups = [{"params": self.model.encoder.parameters()}, {"params": self.model.heads.parameters(), "lr": 3e-3}]
        self.model.to(arguments.device)
        return Trainer(
            self.model,
            arguments,
            data_collator=self.collate,
            train_dataset=list(zip(map(one_string, recipes), labels, strict=True)),
            optimizers=(torch.optim.AdamW(groups, arguments.learning_rate, fused=True), None),
        )

    def fit(self, recipes: Sequence[Recipe], **settings: Any) -> None:
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
            self.trainer(recipes, folder, **settings).train()

    @torch.inference_mode()
    def predict(self, recipes: Sequence[Recipe]) -> Results:
        texts, device = [one_string(recipe) for recipe in recipes], self.model.heads.weight.device
        order = np.argsort([len(text) for text in texts])
        self.model.eval()
        parts = []
        for start in range(0, len(order), 32):
            batch = self.tokenize([texts[row] for row in order[start : start + 32]])
            parts.append(self.model(**{name: tensor.to(device) for name, tensor in batch.items()}))
        outputs, pooled = (
            torch.cat([part[name] for part in parts]).cpu().numpy()[order.argsort()] for name in parts[0]
        )
        return self.targets.decode(outputs), pooled
