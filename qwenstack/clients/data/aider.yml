title: aider
needs: {shape: aider}
# The AIDER_ variables beat its files. OPENAI_BASE_URL would beat them all, and its helper models see the code too.
script: |
  export AIDER_OPENAI_API_BASE=<api:sh>
  export AIDER_OPENAI_API_KEY=<key:sh>
  export OPENAI_BASE_URL=<api:sh>
  export OPENAI_API_KEY="$AIDER_OPENAI_API_KEY"
  export AIDER_MODEL=openai/<model:sh>
  export AIDER_WEAK_MODEL="$AIDER_MODEL" AIDER_EDITOR_MODEL="$AIDER_MODEL" AIDER_ENV_FILE=/dev/null
trust_variable: SSL_CERT_FILE
trust_line: export SSL_CERT_FILE=<trust_file:sh>
files:
  - folders: ["~"]
    names: [.aider.conf.yml]
    content:
      model: openai/<model>
      weak-model: openai/<model>
      editor-model: openai/<model>
      openai-api-base: <url>/v1
      # Without it, a project that names another env-file would make aider send the shell's OPENAI_API_KEY.
      openai-api-key: none
    with_key_file:
      env-file: <key_file>
    with_trust_file:
      set-env: [SSL_CERT_FILE=<trust_file>]
  - folders: ["~"]
    names: [.aider.model.metadata.json]
    content:
      openai/<model>:
        max_input_tokens: <input>
        max_output_tokens: <output>
        max_tokens: <output>
        input_cost_per_token: 0
        output_cost_per_token: 0
        litellm_provider: openai
        mode: chat
        supports_vision: <takes_images>
key_file: |
  AIDER_OPENAI_API_KEY=<secret:json>
  OPENAI_BASE_URL=
run:
  command: [aider, --model, openai/<model>, --weak-model, openai/<model>, --editor-model, openai/<model>,
    --openai-api-base, <api>, --set-env, OPENAI_BASE_URL=<api>, --model-metadata-file, <file_2>, --env-file, /dev/null]
  key_variables: [AIDER_OPENAI_API_KEY]
advice:
  - aider learns the context of <context> tokens only through --write or --run.
