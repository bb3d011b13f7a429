title: Codex
needs: {context: 32768, probes: [tools, responses], versions: {vllm: 0.23.0}}
files:
  - folders: [$CODEX_HOME, ~/.codex]
    names: [config.toml]
    content:
      model: <model>
      model_provider: <provider>
      model_context_window: <context>
      model_providers:
        <provider>:
          name: <provider>
          base_url: <url>/v1
          wire_api: responses
          env_key: null
    with_key:
      model_providers:
        <provider>: {env_key: QWENSTACK_API_KEY}
