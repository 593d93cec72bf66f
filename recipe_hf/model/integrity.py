"""Whether a model's weights and tokenizer are whole, and belong together.

Checksums stand in the header of the file that they describe, so a tool that writes other weights leaves none behind.
"""

import json
import shutil
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from .errors import RecipeError

BLOCK_BYTES = 1 << 20
HOW_TO_MEND = "Copy it again, or download it with `hf download --force-download`."


def checksum(file: BinaryIO) -> int:
    """CRC-32 of the rest of `file`. It guards against accidents, at several times the speed of SHA-256."""
    value = 0
    while block := file.read(BLOCK_BYTES):
        value = zlib.crc32(block, value)
    return value


def vocabulary_checksum(tokenizer: Any, size: int) -> str:
    """Of the first `size` tokens, so that more may be added."""
    return str(zlib.crc32(json.dumps(list(map(tokenizer.id_to_token, range(size)))).encode()))


def read_header(file: BinaryIO) -> tuple[dict[str, str], dict[str, Any]]:
    """The metadata and the tensors of a safetensors file, which is left at the start of their data."""
    tensors = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    return tensors.pop("__metadata__", None) or {}, tensors


def checksum_key(tensors: Mapping[str, Any]) -> str:
    """It names the data's length, since a tool that changes the dtype may copy the metadata."""
    return f"crc32_of_{max((tensor['data_offsets'][1] for tensor in tensors.values()), default=0)}_bytes"


def add_checksums(path: Path, tokenizer: Any) -> None:
    """transformers takes no metadata for the files that it writes, so this writes the file again."""
    partial, size = path.with_name(f".partial-{path.name}"), tokenizer.get_vocab_size()
    try:
        with path.open("rb") as source, partial.open("wb") as target:
            metadata, tensors = read_header(source)
            start = source.tell()
            metadata[checksum_key(tensors)] = str(checksum(source))
            metadata |= {"vocabulary_size": str(size), "vocabulary_crc32": vocabulary_checksum(tokenizer, size)}
            header = json.dumps({"__metadata__": metadata, **tensors}, separators=(",", ":")).encode()
            header += b" " * (-len(header) % 8)
            target.write(len(header).to_bytes(8, "little") + header)
            source.seek(start)
            shutil.copyfileobj(source, target, BLOCK_BYTES)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def ends_in_zeroed_matrix(file: BinaryIO, tensors: Mapping[str, Any], tokens: int) -> bool:
    """Whether all is zero from the last two rows of the file's last matrix on. Only the encoder's are surely dense."""
    matrices = [(tensor["data_offsets"], tensor["shape"], name) for name, tensor in tensors.items()]
    (start, end), shape, name = max((each for each in matrices if len(each[1]) == 2), default=((0, 0), [0], ""))
    if not name.startswith("encoder.") or shape[0] <= 2:
        return False
    used_rows = min(shape[0], tokens)  # a table of embeddings may be padded with zeros
    file.seek(start + (used_rows - 2) * (end - start) // shape[0], 1)
    return not any(block.strip(b"\0") for block in iter(lambda: file.read(BLOCK_BYTES), b""))


def has_lost_rows(composer: Any) -> bool:
    """The bags' tables end a file of weights, and name each of their rows exactly once."""
    return any(
        not bag.rows.is_meta and bag.rows.count_nonzero() < len(bag.weight) - 1
        for bag in (composer.bag, composer.phrases)
    )


def fits_config(tokenizer: Any, config: Any) -> bool:
    special = {*tokenizer.get_added_tokens_decoder(), *tokenizer.encode("").ids}
    has_embeddings = tokenizer.get_vocab_size() <= config.encoder_config.vocab_size
    return has_embeddings and special >= {*config.prefix_ids, *config.suffix_ids}


def check_files(name: Any, model: Any, weights: Sequence[Path], lenient: bool) -> None:
    """A file without checksums is judged by what no trained model holds. A `lenient` load has changed the sizes."""
    tokenizer = model.processor.tokenizer.backend_tokenizer
    is_own_tokenizer = lenient or fits_config(tokenizer, model.config)
    for path in weights:
        with path.open("rb") as file:
            metadata, tensors = read_header(file)
            if key := metadata.get(checksum_key(tensors)):
                if key != str(checksum(file)):
                    raise RecipeError(f"{path} is damaged: its weights do not match their checksum. {HOW_TO_MEND}")
            elif ends_in_zeroed_matrix(file, tensors, tokenizer.get_vocab_size()) or (
                not lenient and any(each.endswith(".rows") for each in tensors) and has_lost_rows(model.composer)
            ):
                raise RecipeError(f"{path} is damaged: its end is filled with zeros. {HOW_TO_MEND}")
        if (size := metadata.get("vocabulary_size", "")).isdecimal():
            is_own_tokenizer &= metadata.get("vocabulary_crc32") == vocabulary_checksum(tokenizer, int(size))
    if not is_own_tokenizer:
        raise RecipeError(
            f"The tokenizer.json of {name} is not the one that its weights were saved with. {HOW_TO_MEND}"
        )
