title: the OpenAI SDK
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

