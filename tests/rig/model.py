"""A small real model, SmolLM2-135M-Instruct: its publisher's weights, and GGUFs made from them."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.rig.cache import CACHE, made_once, making
from tests.rig.need import Unavailable

_REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def small_model() -> Path:
    return _quantised("model", "Q8_0")


def smaller_quant() -> Path:
    """A second model, for stacks that serve several."""
    return _quantised("second-model", "Q4_0")


def _quantised(folder: str, quant: str) -> Path:
    model = CACHE / folder / f"SmolLM2-135M-Instruct-{quant}.gguf"
    return made_once(model, lambda draft: _convert(small_checkpoint(), draft, quant))


def small_checkpoint() -> Path:
    """The folder as the Hub has it, for vLLM."""
    return downloaded(_REPOSITORY, _FILES)


def downloaded(repository: str, names: list[str]) -> Path:
    folder = CACHE / repository.partition("/")[2]
    with making("checkpoint"):
        if not all((folder / name).exists() for name in names):
            _download(repository, names, folder)
    return folder


def _download(repository: str, names: list[str], folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    try:
        for name in names:
            hf_hub_download(repository, name, local_dir=folder)
    except Exception as error:  # the Hub client passes on those of whichever HTTP library it uses
        raise Unavailable(f"{repository} cannot be downloaded: {error}") from None


def _convert(source: Path, target: Path, quant: str) -> None:
    import gguf

    config, tokenizer, chat = (json.loads((source / name).read_text("utf-8")) for name in _FILES[:3])
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(_REPOSITORY.partition("/")[2])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])
    _describe_shape(writer, config)
    _describe_tokenizer(writer, config, tokenizer)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weights in tensors_in(source / "model.safetensors"):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates a head's two halves against each other; llama.cpp rotates neighbouring rows.
            halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
            weights = halves.transpose(0, 2, 1, 3).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType[quant] if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_shape(writer, config: dict) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer, config: dict, tokenizer: dict) -> None:
    from gguf import TokenType

    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    control = {added["content"] for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in control else TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def tensors_in(file: Path) -> Iterator[tuple]:
    """The weights in a safetensors file as float32. numpy has no bfloat16, which is the upper half of a float32."""
    import numpy as np

    with file.open("rb") as stream:
        index = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        body = stream.read()
    index.pop("__metadata__", None)
    for name, entry in index.items():
        data = body[slice(*entry["data_offsets"])]
        if entry["dtype"] == "BF16":
            yield name, (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
        elif entry["dtype"] == "F32":
            yield name, np.frombuffer(data, "<f4").reshape(entry["shape"])


def divisible_checkpoint() -> Path:
    """The same model with 12 attention heads in place of 9, so that two machines can share them.

    The new heads' weights are zero, so they add nothing to any answer.
    """
    folder = CACHE / "divisible-checkpoint"
    with making(folder.name):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                _add_heads(shutil.copytree(small_checkpoint(), made := Path(scratch, folder.name)))
                made.replace(folder)
    return folder


def _add_heads(folder: Path) -> None:
    import numpy as np

    config = json.loads((folder / "config.json").read_text())
    size = config["hidden_size"] // config["num_attention_heads"]
    config |= {"head_dim": size, "num_attention_heads": 12, "num_key_value_heads": 4}
    (folder / "config.json").write_text(json.dumps(config))
    rows_and_columns = {"q_proj": (3, 0), "k_proj": (1, 0), "v_proj": (1, 0), "o_proj": (0, 3)}
    index, body = {}, bytearray()
    for name, weights in tensors_in(folder / "model.safetensors"):
        if heads := rows_and_columns.get(name.split(".")[-2]):
            weights = np.pad(weights, [(0, count * size) for count in heads])
        data = (weights.view(np.uint32) >> 16).astype("<u2").tobytes()
        index[name] = {"dtype": "BF16", "shape": weights.shape, "data_offsets": [len(body), len(body) + len(data)]}
        body += data
    header = json.dumps(index).encode()
    header += b" " * (-len(header) % 8)
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + body)
