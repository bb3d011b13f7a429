"""What vLLM hands to the chat template."""

from qwenstack.engines.argv import Flags, json_object
from qwenstack.engines.templating import Templating
from qwenstack.engines.values import Version, version_number

_VARIABLES = "default-chat-template-kwargs"
_SERVES_AGENTS = (0, 23)


def templating(flags: Flags, version: Version) -> Templating:
    variables, efforts = (json_object(name, flags.get(name, "{}")) for name in (_VARIABLES, "reasoning-effort-map"))
    gathers = version_number(version.label) >= _SERVES_AGENTS
    return Templating(
        is_ours_to_read="tokenizer" not in flags,
        path=str(flags.get("chat-template", "")),
        variables=variables,
        variables_flag=f"--{_VARIABLES}",
        effort_map=efforts,
        developer_role="gathered" if gathers else "kept",
        # It tries only a template that its flag names, and takes the model's own to be strict.
        late_system="kept" if not gathers else "gathered-if-refused" if "chat-template" in flags else "gathered",
    )


PART = templating
