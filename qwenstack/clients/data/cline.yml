title: Cline
needs: {context: 32768, shape: tools}
files:
  - folders: [$CLINE_DATA_DIR/settings, ~/.cline/data/settings]
    names: [providers.json]
    defaults: {version: 1}
    content:
      lastUsedProvider: openai-compatible
      providers:
        openai-compatible:
          settings:
            provider: openai-compatible
            baseUrl: <url>/v1
            model: <model>
            apiKey: none  # without one, it sends the shell's OPENAI_API_KEY
            auth: null
            headers: null
            contextWindow: <context>
            maxTokens: <output>
            capabilities: [streaming, tools]
          tokenSource: manual
          updatedAt: "2026-01-01T00:00:00.000Z"  # it drops every provider if one has no such time
    with_key:
      providers:
        openai-compatible:
          settings: {apiKey: PASTE QWENSTACK_API_KEY HERE}
    with_key_itself:
      providers:
        openai-compatible:
          settings: {apiKey: <secret>}
    with_images:
      providers:
        openai-compatible:
          settings:
            capabilities: [streaming, tools, vision]
advice:
  - Cline has one place for such a server, so the stack that you write last takes it.
advice_with_key:
  - Cline's file cannot name a variable. Paste the key into it, or use --write without --file.
