title: Qwen Code
needs: {context: 32768, shape: tools}
files:
  - folders: [$QWEN_HOME, ~/.qwen]
    names: [settings.json]
    for_each_model: modelProviders
    content:
      modelProviders:
        openai:
          - name: <entry>
            id: <model>
            baseUrl: <url>/v1
            envKey: QWENSTACK_NO_KEY
            generationConfig:
              contextWindowSize: <context>
              modalities: {image: <takes_images>}
              samplingParams: {max_tokens: <output>}
      # Qwen Code insists on a key, whether the server has one or not.
      env: {QWENSTACK_NO_KEY: none}
      security:
        auth: {selectedType: openai}
      # Without the URL, the first provider with this model id wins.
      model: {name: <model>, baseUrl: <url>/v1}
    with_key:
      modelProviders:
        openai:
          - name: <entry>
            envKey: QWENSTACK_API_KEY
      env: {QWENSTACK_NO_KEY: null}
    with_key_itself:
      modelProviders:
        openai:
          - name: <entry>
            envKey: <key_variable>
      env: {<key_variable>: <secret>, QWENSTACK_NO_KEY: null}
run:
  command: [qwen]
  environment: {QWEN_CODE_SYSTEM_SETTINGS_PATH: <file_1>}
