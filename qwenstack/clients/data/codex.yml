title: Codex
needs: {context: 32768, shape: codex, versions: {vllm: 0.23.0}}
trust_variable: CODEX_CA_CERTIFICATE
files:
  - folders: [$CODEX_HOME, ~/.codex]
    names: [config.toml]
    content:
      model: <model>
      model_provider: <provider>
      model_context_window: <context>
      model_auto_compact_token_limit: <input>
      profile: null  # it could name another provider
      features: {view_image: <takes_images>}
      model_providers:
        <provider>:
          name: <provider>
          base_url: <url>/v1
          wire_api: responses
          env_key: null
          auth: null
    with_key:
      model_providers:
        <provider>: {env_key: QWENSTACK_API_KEY}
    with_key_file:
      model_providers:
        <provider>:
          auth: {command: cat, args: [<key_file>]}
    cures:
      web-search: {web_search: disabled}
      sub-agents:
        features: {multi_agent: false}
run:
  command: [codex]
  setting_flag: -c
