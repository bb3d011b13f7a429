"""Keeps the clients that `connect --write` set up working when a stack's key changes."""

from urllib.parse import unquote

from qwenstack.errors import QwenstackError
from qwenstack.progress import Report
from qwenstack.runtime.daemon import current_key
from qwenstack.stack.key import key
from qwenstack.state.client_files import key_folders


def renew_client_keys(report: Report) -> None:
    """A client's file that cannot be changed gets a warning, since the stack itself is sound."""
    for name in (unquote(folder.name) for folder in key_folders() if folder.parent.name == current_key()):
        from qwenstack.clients.writing import pass_key_on  # slow to import, and most machines have no client

        try:
            current = key(name)
        except QwenstackError:
            continue  # the stack is gone, or has no key
        try:
            if clients := pass_key_on(name, current):
                report(f"The settings of {' and '.join(clients)} now hold the key of {name}.")
        except QwenstackError as error:
            report(f"warning: A client still has an old key of {name}. {error.cause}")
