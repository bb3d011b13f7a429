title: aider
needs: {shape: aider}
script: |
  export OPENAI_API_BASE=<api:sh>
  export OPENAI_API_KEY=<key:sh>
  export AIDER_MODEL=openai/<model:sh>
files:
  - folders: ["~"]
    names: [.aider.conf.yml]
    content:
      model: openai/<model>
      openai-api-base: <url>/v1
      openai-api-key: none
    with_key:
      openai-api-key: null
  - folders: ["~"]
    names: [.aider.model.metadata.json]
    content:
      openai/<model>:
        max_input_tokens: <context>
        max_output_tokens: <output>
        max_tokens: <output>
        input_cost_per_token: 0
        output_cost_per_token: 0
        litellm_provider: openai
        mode: chat
run:
  command: [aider, --model, openai/<model>, --openai-api-base, <api>, --model-metadata-file, <file_2>]
  key_variables: [AIDER_OPENAI_API_KEY]
advice:
  - aider learns the context of <context> tokens only through --write or --run.
advice_with_key:
  - 'Its files cannot name a variable, so it also needs: export OPENAI_API_KEY="$QWENSTACK_API_KEY"'
