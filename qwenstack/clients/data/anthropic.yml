title: the Anthropic SDK
trust_line: |
  import os

  os.environ["SSL_CERT_FILE"] = <trust_file:python>
script: |
  from anthropic import Anthropic

  key = <key:python>
  bearer = {"Authorization": f"Bearer {key}"}  # both headers are set, so no key of your shell is sent
  client = Anthropic(base_url=<url:python>, api_key=key, default_headers=bearer, timeout=600)
  reply = client.messages.create(
      model=<model:python>,  # a context of <context> tokens
      messages=[{"role": "user", "content": "Say hello."}],
      max_tokens=<output>,
  )
  print("".join(block.text for block in reply.content if block.type == "text"))
preamble_with_key: |+
  import os

