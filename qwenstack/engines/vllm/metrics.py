"""What the dashboard shows of vLLM."""

from qwenstack.engines.metrics import Panel, percentiles, rate, ratio

PANELS = [
    Panel("Generated tokens a second", "short", {"all requests": rate("vllm:generation_tokens_total")}),
    Panel("Prompt tokens a second", "short", {"all requests": rate("vllm:prompt_tokens_total")}),
    Panel("Time to first token", "s", percentiles("vllm:time_to_first_token_seconds")),
    Panel("Time between tokens", "s", percentiles("vllm:inter_token_latency_seconds")),
    Panel(
        "Requests",
        "short",
        {
            "running": "sum(vllm:num_requests_running)",
            "waiting": "sum(vllm:num_requests_waiting)",
            "preempted a second": rate("vllm:num_preemptions_total"),
        },
    ),
    Panel("KV cache in use", "percentunit", {"in use": "max(vllm:kv_cache_usage_perc)"}),
    Panel(
        "Prefix cache hits",
        "percentunit",
        {"hits": ratio("vllm:prefix_cache_hits_total", "vllm:prefix_cache_queries_total")},
    ),
    Panel(
        "Drafted tokens accepted",
        "percentunit",
        {"accepted": ratio("vllm:spec_decode_num_accepted_tokens_total", "vllm:spec_decode_num_draft_tokens_total")},
    ),
]
