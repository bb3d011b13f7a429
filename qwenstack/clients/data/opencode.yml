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
      # Its own reserve of 16,000 tokens is half of a small context, and less than an answer in a large one.
      compaction: {reserved: <output>}
      provider:
        <provider>:
          npm: "@ai-sdk/openai-compatible"
          name: <provider>
          options: {baseURL: <url>/v1, apiKey: none}
          models:
            <model>:
              name: <model>
              limit: {context: <context>, output: <output>}
              attachment: <takes_images>
              modalities: {input: [text], output: [text]}
    with_key:
      provider:
        <provider>:
          options: {apiKey: "{env:QWENSTACK_API_KEY}"}
    # OpenCode 2 works through a shared service, which sees none of the shell's variables.
    with_key_file:
      provider:
        <provider>:
          options: {apiKey: "{file:<key_file>}"}
    with_images:
      provider:
        <provider>:
          models:
            <model>:
              modalities: {input: [text, image]}
run:
  command: [opencode]
  arguments_from_version: {2: [--standalone]}
  environment: {OPENCODE_CONFIG_CONTENT: <settings>}
  content:
    enabled_providers: [<provider>]  # or it would fall back to a hosted model
