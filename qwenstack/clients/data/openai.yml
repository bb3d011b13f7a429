title: the OpenAI SDK
trust_line: |
  import os

  os.environ["SSL_CERT_FILE"] = <trust_file:python>
script: |
  from openai import OpenAI

  client = OpenAI(base_url=<api:python>, api_key=<key:python>)
  reply = client.chat.completions.create(
      model=<model:python>,  # a context of <context> tokens
      messages=[{"role": "user", "content": "Say hello."}],
      max_tokens=<output>,
  )
  print(reply.choices[0].message.content)
preamble_with_key: |+
  import os

