title: Continue
needs: {shape: tools}
files:
  - folders: [$CONTINUE_GLOBAL_DIR, ~/.continue]
    names: [config.yaml]
    defaults: {name: Local, version: 1.0.0, schema: v1}
    for_each_model: models
    content:
      models:
        - name: <entry>
          provider: openai
          model: <model>
          apiBase: <url>/v1
          apiKey: none
          roles: [chat, edit, apply]
          capabilities: [tool_use]
          defaultCompletionOptions: {contextLength: <context>, maxTokens: <output>}
    with_key:
      models:
        - name: <entry>
          apiKey: ${{ secrets.QWENSTACK_API_KEY }}
    with_key_itself:
      models:
        - name: <entry>
          apiKey: <secret>
    with_images:
      models:
        - name: <entry>
          capabilities: [tool_use, image_input]
advice:
  - Continue is discontinued. Cline and Zed are editors' agents that are kept up.
advice_with_key:
  - In an editor, Continue looks for the variable in ~/.continue/.env, not in your shell.
