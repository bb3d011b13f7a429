title: n8n
usually_from: container
script: |
  [
    {
      "id": <short_id:json>,
      "name": <provider:json>,
      "type": "openAiApi",
      "data": {"url": <api:json>, "apiKey": <key:n8n>}
    }
  ]
advice:
  - Load this with `n8n import:credentials --input=FILE`, or type the URL and key into a new OpenAI credential.
  - In the OpenAI Chat Model node, choose the model <model> (context <context>) and turn "Use Responses API" off.
advice_with_key:
  - n8n reads the variable only with N8N_BLOCK_ENV_ACCESS_IN_NODE=false. Otherwise, paste the key into the credential.
