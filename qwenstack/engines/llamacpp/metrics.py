"""What the dashboard shows of llama.cpp."""

from qwenstack.engines.metrics import Panel, rate, ratio

PANELS = [
    Panel(
        "Generated tokens a second",
        "short",
        {
            "all requests": rate("llamacpp:tokens_predicted_total"),
            "while generating": ratio("llamacpp:tokens_predicted_total", "llamacpp:tokens_predicted_seconds_total"),
        },
    ),
    Panel(
        "Prompt tokens a second",
        "short",
        {
            "all requests": rate("llamacpp:prompt_tokens_total"),
            "while reading": ratio("llamacpp:prompt_tokens_total", "llamacpp:prompt_seconds_total"),
        },
    ),
    Panel("Requests", "short", {"running": "llamacpp:requests_processing", "waiting": "llamacpp:requests_deferred"}),
    Panel("Longest context so far", "short", {"tokens": "llamacpp:n_tokens_max"}),
]
