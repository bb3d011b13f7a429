title: the Anthropic SDK
trust_line: |
  import os

  os.environ["SSL_CERT_FILE"] = <trust_file:python>
script: |
  from anthropic import Anthropic

  key = <key:python>  # given twice, or ANTHROPIC_API_KEY would be sent too
  client = Anthropic(base_url=<url:python>, auth_token=key, api_key=key, timeout=600)
  reply = client.messages.create(
      model=<model:python>,  # a context of <context> tokens
      messages=[{"role": "user", "content": "Say hello."}],
      max_tokens=<output>,
  )
  print("".join(block.text for block in reply.content if block.type == "text"))
preamble_with_key: |+
  import os

