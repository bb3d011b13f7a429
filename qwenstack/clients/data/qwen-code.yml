title: Qwen Code
needs: {context: 32768, probes: [tools]}
files:
  - folders: [~/.qwen]
    names: [settings.json]
    content:
      modelProviders:
        openai:
          - name: <provider>
            id: <model>
            baseUrl: <url>/v1
            envKey: QWENSTACK_NO_KEY
            generationConfig:
              contextWindowSize: <context>
              samplingParams: {max_tokens: <output>}
      # Qwen Code insists on a key, whether the server has one or not.
      env: {QWENSTACK_NO_KEY: none}
      security:
        auth: {selectedType: openai}
      model: {name: <model>}
    with_key:
      modelProviders:
        openai:
          - name: <provider>
            envKey: QWENSTACK_API_KEY
      env: {QWENSTACK_NO_KEY: null}
