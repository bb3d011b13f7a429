title: Codex
needs: {context: 32768, shape: codex, versions: {vllm: 0.23.0}}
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
    cures:
      web-search: {web_search: disabled}
      sub-agents:
        features: {multi_agent: false}
run:
  command: [codex]
  setting_flag: -c
