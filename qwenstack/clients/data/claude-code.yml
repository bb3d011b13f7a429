title: Claude Code
needs: {context: 32768, shape: claude-code, versions: {vllm: 0.23.0}, plain_model_name: true}
# The key goes out as a Bearer token: vLLM ignores the header that ANTHROPIC_API_KEY fills.
# Whatever else would send the user's other keys to the stack, or the code to another provider, is emptied.
script: |
  export ANTHROPIC_BASE_URL=<url:sh>
  export ANTHROPIC_AUTH_TOKEN=<key:sh>
  export ANTHROPIC_API_KEY=
  export CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST=1  # the providers and keys in settings.json do not count
  unset ANTHROPIC_CUSTOM_HEADERS ANTHROPIC_UNIX_SOCKET CLAUDE_CODE_OAUTH_TOKEN
  unset CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX CLAUDE_CODE_USE_FOUNDRY CLAUDE_CODE_USE_MANTLE
  unset CLAUDE_CODE_USE_GATEWAY CLAUDE_CODE_USE_ANTHROPIC_AWS CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD
  export ANTHROPIC_MODEL=<model:sh>
  export ANTHROPIC_DEFAULT_FABLE_MODEL=<model:sh>
  export ANTHROPIC_DEFAULT_OPUS_MODEL=<model:sh>
  export ANTHROPIC_DEFAULT_SONNET_MODEL=<model:sh>
  export ANTHROPIC_DEFAULT_HAIKU_MODEL=<model:sh>
  export CLAUDE_CODE_MAX_CONTEXT_TOKENS=<context>
  export CLAUDE_CODE_MAX_OUTPUT_TOKENS=<output>
  export CLAUDE_CODE_ATTRIBUTION_HEADER=0
trust_line: export NODE_EXTRA_CA_CERTS=<trust_file:sh>
script_cures:
  reminders: export CLAUDE_CODE_MODEL_CAPABILITIES=-mid_conv_system
  effort: export CLAUDE_CODE_EFFORT_LEVEL=medium
files:
  - folders: [$CLAUDE_CONFIG_DIR, ~/.claude]
    names: [settings.json]
    content:
      apiKeyHelper: echo none
      env:
        ANTHROPIC_BASE_URL: <url>
        ANTHROPIC_AUTH_TOKEN: ""
        ANTHROPIC_API_KEY: ""
        ANTHROPIC_CUSTOM_HEADERS: ""
        ANTHROPIC_UNIX_SOCKET: ""
        CLAUDE_CODE_OAUTH_TOKEN: ""
        CLAUDE_CODE_USE_BEDROCK: ""
        CLAUDE_CODE_USE_VERTEX: ""
        CLAUDE_CODE_USE_FOUNDRY: ""
        CLAUDE_CODE_USE_MANTLE: ""
        CLAUDE_CODE_USE_GATEWAY: ""
        CLAUDE_CODE_USE_ANTHROPIC_AWS: ""
        CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD: ""
        ANTHROPIC_MODEL: <model>
        ANTHROPIC_DEFAULT_FABLE_MODEL: <model>
        ANTHROPIC_DEFAULT_OPUS_MODEL: <model>
        ANTHROPIC_DEFAULT_SONNET_MODEL: <model>
        ANTHROPIC_DEFAULT_HAIKU_MODEL: <model>
        CLAUDE_CODE_MAX_CONTEXT_TOKENS: <context:text>
        CLAUDE_CODE_MAX_OUTPUT_TOKENS: <output:text>
        CLAUDE_CODE_ATTRIBUTION_HEADER: "0"
    # This file expands no variables, so a helper command fetches the key.
    with_key:
      apiKeyHelper: <key_helper>
    with_key_file:
      apiKeyHelper: cat <key_file:sh>
    with_trust_file:
      env: {NODE_EXTRA_CA_CERTS: <trust_file>}
    cures:
      reminders:
        env: {CLAUDE_CODE_MODEL_CAPABILITIES: -mid_conv_system}
      effort:
        env: {CLAUDE_CODE_EFFORT_LEVEL: medium}
# Variables would not do: those in the user's settings.json beat them.
run:
  command: [claude, --settings, <file_1>]
