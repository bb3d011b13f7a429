"""What llama-server hands to the chat template."""

from qwenstack.engines.argv import Flags, json_object
from qwenstack.engines.llamacpp.launch import TEMPLATE_VARIABLES
from qwenstack.engines.templating import Templating
from qwenstack.engines.values import Version


def templating(flags: Flags, _version: Version) -> Templating:
    variables = json_object(TEMPLATE_VARIABLES, flags.get(TEMPLATE_VARIABLES, "{}"))
    if flags.get("reasoning") in ("on", "off"):
        variables.setdefault("enable_thinking", flags["reasoning"] == "on")
    if "reasoning-preserve" in flags:
        variables.setdefault("preserve_thinking", flags["reasoning-preserve"])
    return Templating(
        is_ours_to_read="chat-template" not in flags and flags.get("jinja") is not False,
        path=str(flags.get("chat-template-file", "")),
        variables=variables,
        variables_flag=f"--{TEMPLATE_VARIABLES}",
        developer_role="renamed",
    )


PART = templating
