"""Tiny encoders with random weights, and short training runs on them."""

import json

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoConfig, PreTrainedTokenizerFast

from recipe_hf.cli import main
from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.model.modeling_recipe import auto_class_for

BERT_LIKE = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}
SIZES = {
    "distilbert": {"dim": 32, "n_layers": 3, "n_heads": 2, "hidden_dim": 48},
    "t5": {"d_model": 32, "num_layers": 3, "num_heads": 2, "d_kv": 16, "d_ff": 48},
    "modernbert": BERT_LIKE | {"bos_token_id": 2, "eos_token_id": 3, "cls_token_id": 2, "sep_token_id": 3},
    "deberta-v2": BERT_LIKE | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 16},
}
QUICK = ("--max_steps", "6", "--grounding_weight", "0", "--disable_tqdm", "true")


def make_tokenizer():
    """The starter corpus's words, and letters for all others."""
    normalizer, splitter = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    text = " ".join(" ".join([r["title"], *r["ingredients"], *r["steps"]]) for r in load_starter())
    words = {word for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(text))}
    letters = set("abcdefghijklmnopqrstuvwxyz0123456789")
    vocabulary = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", *sorted(words | letters | {f"##{c}" for c in letters})]
    backend = Tokenizer(models.WordPiece({word: n for n, word in enumerate(vocabulary)}, unk_token="[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizer, splitter
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, unk_token="[UNK]", pad_token="[PAD]", cls_token="[CLS]", sep_token="[SEP]"
    )


def make_encoder(folder, model_type="bert", seed=0):
    tokenizer = make_tokenizer()
    sizes = SIZES.get(model_type, BERT_LIKE)
    config = AutoConfig.for_model(model_type, vocab_size=len(tokenizer), pad_token_id=1, **sizes)
    torch.manual_seed(seed)
    auto_class_for(model_type).from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def write_jsonl(path, recipes):
    path.write_text("".join(json.dumps(recipe) + "\n" for recipe in recipes))
    return path


def train_words(encoder, train_file, output_dir, *flags):
    """Flags for a run of a second or so. Later flags win."""
    words = ["--model_name_or_path", encoder, "--train_file", train_file, "--output_dir", output_dir, *QUICK, *flags]
    return [str(word) for word in words]


def train(encoder, train_file, output_dir, *flags):
    """The exit code of `recipe-hf train`, run in this process."""
    return main(["train", *train_words(encoder, train_file, output_dir, *flags)])
