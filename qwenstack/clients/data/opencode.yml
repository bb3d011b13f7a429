title: OpenCode
needs: {context: 32768, shape: tools}
files:
  - folders: [$XDG_CONFIG_HOME/opencode, ~/.config/opencode]
    names: [opencode.json, opencode.jsonc]
    defaults:
      $schema: https://opencode.ai/config.json
    for_each_model: provider
    content:
      model: <provider>/<model>
      small_model: <provider>/<model>
      provider:
        <provider>:
          npm: "@ai-sdk/openai-compatible"
          name: <provider>
          options: {baseURL: <url>/v1, apiKey: none}
          models:
            <model>:
              name: <model>
              limit: {context: <context>, output: <output>}
    with_key:
      provider:
        <provider>:
          options: {apiKey: "{env:QWENSTACK_API_KEY}"}
run:
  command: [opencode]
  environment: {OPENCODE_CONFIG_CONTENT: <settings>}
