"""What llama-server hands to the chat template."""

from qwenstack.engines.argv import Flags, json_object
from qwenstack.engines.templating import Templating
from qwenstack.engines.values import CHAT_TEMPLATE, Version

_VARIABLES = "chat-template-kwargs"


def templating(flags: Flags, _version: Version) -> Templating:
    variables = json_object(_VARIABLES, flags.get(_VARIABLES, "{}"))
    if flags.get("reasoning") in ("on", "off"):
        variables.setdefault("enable_thinking", flags["reasoning"] == "on")
    if "reasoning-preserve" in flags:
        variables.setdefault("preserve_thinking", flags["reasoning-preserve"])
    is_replaced = "chat-template" in flags or flags.get("chat-template-file", CHAT_TEMPLATE) != CHAT_TEMPLATE
    return Templating(
        is_ours_to_read=not is_replaced and flags.get("jinja") is not False,
        variables=variables,
        variables_flag=f"--{_VARIABLES}",
        developer_role="renamed",
    )


PART = templating
