import numpy as np
import onnx_ir
import pytest
import torch
from tiny import BERT_LIKE, SIZES
from transformers import AutoConfig

from recipe_hf.export.exporting import trace_encoder
from recipe_hf.export.graphs import quantize
from recipe_hf.export.runtime import open_session
from recipe_hf.model.modeling_recipe import LAYER_PATHS, auto_class_for, encode_block, first_layers

SAME_AS_ROBERTA = ("camembert", "xlm-roberta")


@pytest.mark.parametrize("model_type", [name for name in LAYER_PATHS if name not in SAME_AS_ROBERTA])
def test_each_encoder_is_traced_for_any_shape_and_quantized(model_type, tmp_path):
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, vocab_size=50, pad_token_id=1, **SIZES.get(model_type, BERT_LIKE))
    layers = 2 if model_type == "modernbert" else 1  # its second layer attends within a window
    encoder = first_layers(auto_class_for(model_type).from_config(config).eval(), layers)
    graph, path = trace_encoder(encoder, "fp32"), tmp_path / "encoder.onnx"
    onnx_ir.save(graph, path)
    exact = open_session(path, 1)
    quantize(graph)
    onnx_ir.save(graph, path)
    rough = open_session(path, 1)

    for shape in ((1, 1), (2, 128), (30, 4)):
        ids, mask = np.random.default_rng(0).integers(2, 50, shape), np.ones(shape, np.int64)
        mask[1:, 2:] = 0
        inputs = {"input_ids": ids, "attention_mask": mask}
        expected = encode_block(encoder, "mean", torch.from_numpy(ids), torch.from_numpy(mask)).detach().numpy()
        np.testing.assert_allclose(exact.run(None, inputs)[0], expected, atol=1e-5)
        (means,) = rough.run(None, inputs)
        assert 1e-6 < np.linalg.norm(means - expected) / np.linalg.norm(expected) < 0.05

    # Neither the other rows nor the padding set a row's scale.
    (alone,) = rough.run(None, {name: array[-1:, :2] for name, array in inputs.items()})
    assert np.linalg.norm(alone[0] - means[-1]) < 0.1 * np.linalg.norm(means[-1] - expected[-1])
