title: Claude Code
needs: {context: 32768, shape: claude-code, versions: {vllm: 0.23.0}, plain_model_name: true}
# The key goes out as a Bearer token: vLLM ignores the header that ANTHROPIC_API_KEY fills.
# That variable is emptied, or the user's key for Anthropic would be sent to the stack as well.
script: |
  export ANTHROPIC_BASE_URL=<url:sh>
  export ANTHROPIC_AUTH_TOKEN=<key:sh>
  export ANTHROPIC_API_KEY=
  export ANTHROPIC_MODEL=<model:sh>
  export ANTHROPIC_DEFAULT_OPUS_MODEL=<model:sh>
  export ANTHROPIC_DEFAULT_SONNET_MODEL=<model:sh>
  export ANTHROPIC_DEFAULT_HAIKU_MODEL=<model:sh>
  export CLAUDE_CODE_MAX_CONTEXT_TOKENS=<context>
  export CLAUDE_CODE_MAX_OUTPUT_TOKENS=<output>
  export CLAUDE_CODE_ATTRIBUTION_HEADER=0
script_cures:
  reminders: export CLAUDE_CODE_MODEL_CAPABILITIES=-mid_conv_system
  effort: export CLAUDE_CODE_EFFORT_LEVEL=medium
files:
  - folders: [$CLAUDE_CONFIG_DIR, ~/.claude]
    names: [settings.json]
    content:
      env:
        ANTHROPIC_BASE_URL: <url>
        ANTHROPIC_AUTH_TOKEN: none
        ANTHROPIC_API_KEY: ""
        ANTHROPIC_MODEL: <model>
        ANTHROPIC_DEFAULT_OPUS_MODEL: <model>
        ANTHROPIC_DEFAULT_SONNET_MODEL: <model>
        ANTHROPIC_DEFAULT_HAIKU_MODEL: <model>
        CLAUDE_CODE_MAX_CONTEXT_TOKENS: <context:text>
        CLAUDE_CODE_MAX_OUTPUT_TOKENS: <output:text>
        CLAUDE_CODE_ATTRIBUTION_HEADER: "0"
    # This file expands no variables, so a helper command fetches the key.
    with_key:
      apiKeyHelper: <key_helper>
      env: {ANTHROPIC_AUTH_TOKEN: null}
    cures:
      reminders:
        env: {CLAUDE_CODE_MODEL_CAPABILITIES: -mid_conv_system}
      effort:
        env: {CLAUDE_CODE_EFFORT_LEVEL: medium}
# Variables would not do: those in the user's settings.json beat them.
run:
  command: [claude, --settings, <file_1>]
  content:
    env: {ANTHROPIC_AUTH_TOKEN: ""}
