"""The one module of `SentenceTransformer(name, trust_remote_code=True)`."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import torch
from transformers.utils.versions import require_version

from .configuration_recipe import RecipeConfig  # noqa: F401  (it refuses an old transformers in plain words)
from .modeling_recipe import RecipeModel
from .pasted import RecipeLike
from .records import RecipeError

require_version(
    "sentence-transformers>=6.3", "A recipe model needs it. Run: pip install --upgrade sentence-transformers"
)
# transformers reads an import statement in any shipped file as a requirement of the whole model.
InputModule: Any = import_module("sentence_transformers.base.modules").InputModule


class RecipeModule(InputModule):
    """Records or pasted texts in, `z_final` out."""

    def __init__(self, model: RecipeModel) -> None:
        super().__init__()
        self.model = model
        self.processor, self.tokenizer = model.processor, model.processor.tokenizer
        self.analyzer = model.analyzer()  # it remembers segments from one small batch to the next

    def preprocess(self, inputs: Sequence[RecipeLike], prompt: str | None = None, **_: Any) -> dict[str, Any]:
        if prompt:
            raise RecipeError("A recipe model takes no prompt.")
        for recipe in inputs:
            if not isinstance(recipe, str | Mapping):
                raise RecipeError(
                    f"`encode` takes a list of dicts or texts, not {type(recipe).__name__}. "
                    'Give `frame.to_dict("records")` for a DataFrame, and `dataset.to_list()` for a Dataset.'
                )
        return {"recipes": list(inputs)}

    def forward(self, features: dict[str, Any], **_: Any) -> dict[str, Any]:
        device = self.model.device
        if self.training or torch.is_grad_enabled():
            z_final = self.model(**self.processor(features["recipes"], labels=False).to(device)).z_final
        else:
            z_final = torch.from_numpy(self.analyzer.embed(features["recipes"])).to(device)
        return {"sentence_embedding": z_final}

    def get_embedding_dimension(self) -> int:
        return self.model.config.projection_dim

    def on_model_ready(self, owner: Any) -> None:
        # The one change to another library's object: its default would make the new repository public.
        owner.push_to_hub = partial(type(owner).push_to_hub, owner, private=True)

    def save(self, output_path: str, *_: Any, **__: Any) -> None:
        # sentence-transformers writes the card that it loaded, and in a push leaves it out where the Hub has one.
        model = copy.copy(self.model)
        model.card = None
        model.save_pretrained(output_path)

    @classmethod
    def load(cls, model_name_or_path: str, **given: Any) -> "RecipeModule":
        if given.get("backend", "torch") != "torch":
            raise RecipeError(f"backend={given['backend']!r} is not supported. `recipe-hf export` makes an ONNX model.")
        options: dict[str, Any] = {
            name: given[name] for name in ("subfolder", "token", "revision", "local_files_only") if name in given
        }
        options |= {"cache_dir": given.get("cache_folder")}
        options |= (given.get("config_kwargs") or {}) | (given.get("model_kwargs") or {})
        return cls(RecipeModel.from_pretrained(model_name_or_path, **options))
