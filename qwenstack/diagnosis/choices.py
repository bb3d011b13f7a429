"""The values that an engine lists after it has refused one."""

import re
from difflib import get_close_matches

_VALUE = r"""['"]?[\w.+-]+['"]?"""
# A list may go on in the next line, behind a prefix of Compose's.
_COMMA = r",(?:\s*\n[\w.-]+ +\|)?\s*"
_LIST = re.compile(rf"(?:allowed values|cho+se from|one of):? *[\[{{]? *({_VALUE}(?:{_COMMA}{_VALUE})+)", re.IGNORECASE)
_LIKENESS = 0.8


def choices_in(text: str, refused: str) -> dict[str, str]:
    """`listed` if the text lists values, and `nearest` too if one of them is spelt much like the refused one."""
    if not (found := _LIST.search(text)):
        return {}
    values = [value.strip("'\"") for value in re.split(_COMMA, found[1])]
    longer = [value for value in values if value.startswith(f"{refused.lower()}_")]
    near = get_close_matches(refused.lower(), values, n=1, cutoff=_LIKENESS) or longer
    return {"listed": ", ".join(values)} | ({"nearest": near[0]} if near else {})
