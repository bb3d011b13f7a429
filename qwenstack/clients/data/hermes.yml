title: Hermes
needs: {context: 64000, refuses_less: true, shape: tools}
trust_variable: SSL_CERT_FILE
files:
  - folders: [$HERMES_HOME, ~/.hermes]
    names: [config.yaml]
    content:
      model:
        provider: custom
        default: <model>
        base_url: <url>/v1
        api_key: none
        context_length: <context>
        supports_vision: <takes_images>
    with_key:
      model: {api_key: "${QWENSTACK_API_KEY}"}
    with_key_itself:
      model: {api_key: <secret>}
