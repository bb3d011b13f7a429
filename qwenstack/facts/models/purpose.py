"""What a model says of its own task. The signs are those by which the engines choose how to run it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from qwenstack.facts.models.gguf import Header

EncoderTask = Literal["embed", "rerank"]

_NO_POOLING, _RANK_POOLING = 0, 4
_CLASSIFIER = {"cls.weight", "cls.output.weight"}
# These attend in both directions too, but make text or sound.
_GENERATORS = {"dream", "llada", "llada-moe", "rnd1", "wavtokenizer-dec"}
_GENERATING_CLASSES = ("ForCausalLM", "ForConditionalGeneration", "ChatModel", "LMHeadModel")
# Not feature-extraction, which the Hub also gives to a chat model whose class it does not know.
_PIPELINES: dict[str | None, EncoderTask] = {"sentence-similarity": "embed", "text-ranking": "rerank"}


@dataclass(frozen=True)
class Purpose:
    task: EncoderTask | None = None
    """None where the model does not say. One that is made from a chat model may look just like it."""
    missing_pooling: str | None = None
    """For a GGUF that names no pooling: the usual one for its kind of attention, should it be asked to embed."""


def purpose_of_gguf(header: Header) -> Purpose:
    architecture = str(header.metadata.get("general.architecture"))
    pooling = header.metadata.get(f"{architecture}.pooling_type")
    if pooling == _RANK_POOLING or not _CLASSIFIER.isdisjoint(header.tensors):
        return Purpose("rerank")
    if pooling is not None:
        return Purpose(None if pooling == _NO_POOLING else "embed")
    if header.metadata.get(f"{architecture}.attention.causal") is False and architecture not in _GENERATORS:
        return Purpose("embed", "mean")
    return Purpose(None, "last")


def purpose_of_checkpoint(read: Callable[[str], Any]) -> Purpose:
    """`read` gives the content of one of its JSON files, or None."""
    config, library = _mapping(read("config.json")), _mapping(read("config_sentence_transformers.json"))
    classes = [str(name) for name in _items(config.get("architectures"))]
    modules = [str(_mapping(module).get("type")) for module in _items(read("modules.json"))]
    if library.get("model_type") == "CrossEncoder":
        return Purpose("rerank")
    if any(name.endswith("ForSequenceClassification") for name in classes):
        # Only a classifier with one output gives a score. Transformers assumes two.
        return Purpose("rerank" if config.get("num_labels", len(_mapping(config.get("id2label")))) == 1 else None)
    if any(module.endswith(".Pooling") for module in modules):
        return Purpose("embed")
    # Models with code of their own, such as ChatGLMModel, may generate under a bare name.
    generates = any(name.endswith(_GENERATING_CLASSES) for name in [*classes, *_mapping(config.get("auto_map"))])
    is_bare = any(name.endswith(("Model", "ForTextEncoding")) for name in classes)
    return Purpose("embed" if is_bare and not generates else None)


def task_of_pipeline(tag: str | None) -> EncoderTask | None:
    """From the pipeline tag of its page on the Hub."""
    return _PIPELINES.get(tag)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
