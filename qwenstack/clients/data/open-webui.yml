title: Open WebUI
usually_from: container
trust_line: export SSL_CERT_FILE=<trust_file:sh>
script: |
  export OPENAI_API_BASE_URL=<api:sh>
  export OPENAI_API_KEY=<key:sh>
  unset OPENAI_API_BASE_URLS OPENAI_API_KEYS
  export ENABLE_OLLAMA_API=false
  export DEFAULT_MODELS=<model:sh>
  export DEFAULT_MODEL_METADATA='{"capabilities": {"vision": <takes_images>}}'
advice:
  - Open WebUI reads these only at its first start. Later, enter them under Admin Settings > Connections, or set
    ENABLE_PERSISTENT_CONFIG=false.
  - "`qwenstack up --with webui` starts one that is already wired up."
