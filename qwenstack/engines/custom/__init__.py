"""Any server that speaks the OpenAI API. Its recipe's `server` section says all that is known of it."""

from qwenstack.engines.base import Engine
from qwenstack.engines.custom.launch import key_variable_of, launch
from qwenstack.facts.makers import backends
from qwenstack.redaction import API_KEY_VARIABLE


class Custom(Engine):
    title = "a custom server"
    key_variable = API_KEY_VARIABLE
    official_image = ""
    weights = "any"
    keys = ("server", "model_file", "drafter", "drafter_file", "drafter_revision")
    backends = tuple(backends())
    fetches_revisions = False
    key_variable_of = staticmethod(key_variable_of)
    launch = staticmethod(launch)


ENGINE = Custom()
