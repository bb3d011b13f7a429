"""An embedder or a reranker must tell the passage that answers a question from one that does not."""

import math
from typing import Any

from qwenstack.measure.checks.exam import Exam, WrongAnswer
from qwenstack.runtime.answers import encoder_request

_QUESTION = "Which city is the capital of France?"
_PASSAGES = ["Bees collect nectar from flowers to make honey.", "Paris is the capital and largest city of France."]
# A reranker whose conversion lost the classifier scores everything near 1e-20.
_LEAST_GAP = 1e-3
_FIX = "Use a conversion by the model's makers or by ggml-org, with the pooling that its card names."


async def embedding(exam: Exam) -> str:
    entries = await _listed(exam, "embed", [_QUESTION, *_PASSAGES], "data", "embedding")
    try:
        question, *passages = entries
        scores = [_cosine(question, passage) for passage in passages]
    except (TypeError, ValueError, ZeroDivisionError):
        raise WrongAnswer(
            "The embeddings are not vectors of one length, or are all zero.", str(entries), _FIX
        ) from None
    return f"{_require_order(scores)}, in {len(question)} dimensions"


async def reranking(exam: Exam) -> str:
    return _require_order(await _listed(exam, "rerank", _PASSAGES, "results", "relevance_score"))


async def _listed(exam: Exam, task: str, texts: list[str], key: str, field: str) -> list[Any]:
    """What the server gives for each text, in the order of the texts."""
    path, body = encoder_request(task, exam.client.model, texts, _QUESTION)
    answer = await exam.client.json(path, body)
    try:
        by_index = {entry["index"]: entry[field] for entry in answer[key]}
        return [by_index[index] for index in range(len(texts))]
    except (LookupError, TypeError):
        raise exam.client.garbage(path, "it lacks an entry for each text", str(answer)) from None


def _require_order(scores: list[Any]) -> str:
    unrelated, related = scores
    if not (all(isinstance(score, int | float) for score in scores) and related - unrelated > _LEAST_GAP):
        cause = "The passage that answers a question does not score above an unrelated one."
        raise WrongAnswer(cause, f"{related} against {unrelated}", _FIX)
    return f"the right passage scores {related:.2f} against {unrelated:.2f}"


def _cosine(first: list[float], second: list[float]) -> float:
    return sum(a * b for a, b in zip(first, second, strict=True)) / (math.hypot(*first) * math.hypot(*second))
