title: Zed
needs: {context: 32768, shape: tools}
trust_variable: SSL_CERT_FILE
files:
  - folders: [$XDG_CONFIG_HOME/zed, ~/.config/zed]
    names: [settings.json]
    for_each_model: language_models
    content:
      language_models:
        openai_compatible:
          <provider>:
            api_url: <url>/v1
            available_models:
              - name: <model>
                max_tokens: <context>
                max_output_tokens: <output>
                capabilities: {tools: true, images: <takes_images>, parallel_tool_calls: false, prompt_cache_key: false}
      agent:
        default_model: {provider: <provider>, model: <model>}
keeps_keys_itself: true
advice:
  - Zed keeps keys in the system's keychain. Paste the stack's key, or any word if it has none, into <provider> under
    its LLM providers, or export it as <key_variable>.
