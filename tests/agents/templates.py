"""Small chat templates, each with one trait of a published one."""

_FRAME = """{%- if tools %}<|im_start|>system
Tools: {{ tools | tojson }}<|im_end|>
{% endif %}
START
{%- for m in messages %}
EACH
<|im_start|>{{ m.role }}
{% if m.reasoning_content and KEEPS_REASONING %}<think>{{ m.reasoning_content }}</think>{% endif %}
{{ m.content }}
{%- for call in m.tool_calls or [] %}
<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>
{%- endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def template(start="", each="", keeps_reasoning="true"):
    return _FRAME.replace("START", start).replace("EACH", each).replace("KEEPS_REASONING", keeps_reasoning)


SYSTEM_FIRST = (
    "{% if m.role == 'system' and not loop.first %}{{ raise_exception('System message must be at the beginning.') }}"
    "{% elif m.role not in ['system', 'user', 'assistant', 'tool'] %}{{ raise_exception('Unexpected message role.') }}"
    "{% endif %}"
)
THREE_EFFORTS = (
    "{% if reasoning_effort is defined and reasoning_effort not in ['low', 'medium', 'xhigh'] %}"
    "{{ raise_exception('Unexpected reasoning effort ' ~ reasoning_effort) }}{% endif %}"
)

SOUND = template()
STRICT = template(each=SYSTEM_FIRST)
DROPS_LATE_SYSTEM = template(each="{% if m.role == 'system' and loop.index > 2 %}{% continue %}{% endif %}")
DROPS_SECOND_SYSTEM = template(each="{% if m.role == 'system' and not loop.first %}{% continue %}{% endif %}")
REFUSES_HIGH = template(start=THREE_EFFORTS)
FORGETS_REASONING = template(
    start="{% set last = namespace(user=0) %}"
    "{% for m in messages %}{% if m.role == 'user' %}{% set last.user = loop.index %}{% endif %}{% endfor %}",
    keeps_reasoning="(preserve_thinking or loop.index > last.user)",
)
TELLS_THE_TIME = template(start="It is {{ strftime_now('%H:%M') }}.")
