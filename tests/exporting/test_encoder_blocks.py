from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tiny import BERT_LIKE, SIZES
from transformers import AutoConfig

from recipe_hf.model import modeling_recipe as encoding


@pytest.mark.parametrize("model_type", encoding.LAYER_PATHS)
def test_one_look_up_for_all_blocks_gives_the_same_vectors_and_gradients(model_type, monkeypatch):
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, vocab_size=50, pad_token_id=1, **SIZES.get(model_type, BERT_LIKE))
    encoder = encoding.first_layers(encoding.auto_class_for(model_type).from_config(config).eval(), 2)
    lengths = np.array([300, 90, 85, 5, 4, 0])
    ids = np.random.default_rng(0).integers(4, 50, lengths.sum())
    reading = SimpleNamespace(pooling="mean", prefix_ids=[2], suffix_ids=[3], window=128, pad_id=1)

    def results():
        vectors = encoding.encode_segments(encoder, ids, lengths, reading)
        return vectors, torch.autograd.grad(vectors[:, 0].sum(), encoder.get_input_embeddings().weight)

    together = results()
    monkeypatch.setattr(encoding, "embed_together", lambda _, blocks: [None] * len(blocks))
    torch.testing.assert_close(together, results(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_few_segments_in_one_row_get_the_vectors_of_blocks(attention, monkeypatch):
    torch.manual_seed(0)
    config = AutoConfig.for_model("bert", vocab_size=50, pad_token_id=1, initializer_range=0.3, **BERT_LIKE)
    encoder = encoding.auto_class_for("bert").from_config(config, attn_implementation=attention).eval()
    lengths = np.array([5, 150, 0, 40, 4])
    ids = np.random.default_rng(0).integers(4, 50, lengths.sum())
    reading = SimpleNamespace(pooling="mean", prefix_ids=[2], suffix_ids=[3], window=128, pad_id=1)
    rows = []
    encoder.register_forward_hook(lambda _, __, outputs: rows.append(len(outputs.last_hidden_state)))
    in_a_row = encoding.encode_segments(encoder, ids, lengths, reading)
    assert rows == [1]
    monkeypatch.setattr(encoding, "MAX_TOKENS_IN_A_ROW", 0)
    torch.testing.assert_close(in_a_row, encoding.encode_segments(encoder, ids, lengths, reading), atol=1e-4, rtol=0)
