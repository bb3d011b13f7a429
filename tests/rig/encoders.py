"""A small real embedder and a small real reranker: their publishers' weights, and GGUFs made from them."""

import json
from pathlib import Path

from tests.rig.cache import CACHE, made_once
from tests.rig.model import downloaded, tensors_in

REPOSITORIES = {"embed": "sentence-transformers/all-MiniLM-L6-v2", "rerank": "cross-encoder/ms-marco-MiniLM-L6-v2"}
_FILES = ["config.json", "vocab.txt", "model.safetensors"]
_SCORING_HEAD = {"pooler.dense": "cls", "classifier": "cls.output"}


def small_encoder(task: str) -> Path:
    """Its name does not tell its task."""
    name = REPOSITORIES[task].partition("/")[2]
    model = CACHE / "encoders" / f"{name}.gguf"
    return made_once(model, lambda draft: _convert(downloaded(REPOSITORIES[task], _FILES), draft, task))


def _convert(source: Path, target: Path, task: str) -> None:
    import gguf

    config = json.loads((source / "config.json").read_text("utf-8"))
    writer = gguf.GGUFWriter(target, "bert")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_causal_attention(False)
    if task == "embed":  # llama.cpp's converter gives a BERT reranker no pooling type
        writer.add_pooling_type(gguf.PoolingType.MEAN)
    _describe_tokenizer(writer, (source / "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n"))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, weights in tensors_in(source / "model.safetensors"):
        layer, _, kind = name.removeprefix("bert.").rpartition(".")
        if layer not in _SCORING_HEAD:
            writer.add_tensor(f"{names.get_name(layer)}.{kind}", weights)
        elif task == "rerank":
            writer.add_tensor(f"{_SCORING_HEAD[layer]}.{kind}", weights)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_tokenizer(writer, tokens: list[str]) -> None:
    from gguf import TokenType

    special = {token for token in tokens if token.startswith("[") and token.endswith("]")}
    # BERT marks the pieces that continue a word, and llama.cpp those that start one.
    spelt = [token if token in special else token[2:] if token.startswith("##") else f"▁{token}" for token in tokens]
    writer.add_tokenizer_model("bert")
    writer.add_token_list(spelt)
    writer.add_token_types([TokenType.CONTROL if token in special else TokenType.NORMAL for token in tokens])
    writer.add_bos_token_id(tokens.index("[CLS]"))
    writer.add_eos_token_id(tokens.index("[SEP]"))
    writer.add_sep_token_id(tokens.index("[SEP]"))
    writer.add_unk_token_id(tokens.index("[UNK]"))
    writer.add_pad_token_id(tokens.index("[PAD]"))
