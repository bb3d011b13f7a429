title: Claude Code
needs: {context: 32768, probes: [tools, messages], versions: {vllm: 0.23.0}, plain_model_name: true}
# The key goes out as a Bearer token: vLLM ignores the header that ANTHROPIC_API_KEY fills.
script: |
  export ANTHROPIC_BASE_URL=<url:sh>
  export ANTHROPIC_AUTH_TOKEN=<key:sh>
  export ANTHROPIC_MODEL=<model:sh>
  export ANTHROPIC_DEFAULT_OPUS_MODEL=<model:sh>
  export ANTHROPIC_DEFAULT_SONNET_MODEL=<model:sh>
  export ANTHROPIC_DEFAULT_HAIKU_MODEL=<model:sh>
  export CLAUDE_CODE_MAX_CONTEXT_TOKENS=<context>
  export CLAUDE_CODE_MAX_OUTPUT_TOKENS=<output>
  export CLAUDE_CODE_ATTRIBUTION_HEADER=0
files:
  - folders: [$CLAUDE_CONFIG_DIR, ~/.claude]
    names: [settings.json]
    content:
      env:
        ANTHROPIC_BASE_URL: <url>
        ANTHROPIC_AUTH_TOKEN: none
        ANTHROPIC_MODEL: <model>
        ANTHROPIC_DEFAULT_OPUS_MODEL: <model>
        ANTHROPIC_DEFAULT_SONNET_MODEL: <model>
        ANTHROPIC_DEFAULT_HAIKU_MODEL: <model>
        CLAUDE_CODE_MAX_CONTEXT_TOKENS: <context:text>
        CLAUDE_CODE_MAX_OUTPUT_TOKENS: <output:text>
        CLAUDE_CODE_ATTRIBUTION_HEADER: "0"
    # This file expands no variables, so a helper command fetches the key.
    with_key:
      apiKeyHelper: printenv QWENSTACK_API_KEY
      env: {ANTHROPIC_AUTH_TOKEN: null}
