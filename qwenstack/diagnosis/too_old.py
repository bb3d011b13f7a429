"""The image to move to, when a log says that its engine does not know a model."""

import re

from qwenstack.engines import engine_named
from qwenstack.engines.backends import official_image
from qwenstack.engines.needs import images_with, since
from qwenstack.engines.support import ARCHITECTURE, support_of
from qwenstack.engines.values import version_number


def upgrade_advice(engine_name: str, line: str, running: str) -> str:
    """Sentences for the architecture in this line, if it names one. `running` is the log's version, if it tells."""
    engine = engine_named(engine_name)
    if (support := support_of(engine)) is None:
        return ""
    names = re.findall(r"""['"`]([\w.-]{3,80})\\*['"`]""", line) + re.findall(r"\b\w{1,80}For[A-Z]\w{1,80}", line)
    known = (support.named(ARCHITECTURE, name) or support.of_model_type(name) for name in names)
    if (need := next(filter(None, known), None)) is None:
        return ""
    is_late = support.can_place(running) and version_number(running) >= version_number(need.first or "")
    if is_late and need.holds(running) == "yes":
        return f"{since(need, engine)} This one should too, so its image may have been changed: take an official one."
    cures = images_with([need], engine, official_image(engine.name, "cuda") or "")
    if support.can_place(running):
        cures = [image for image in cures if version_number(engine.version_in(image) or "") > version_number(running)]
    if not cures:
        return since(need, engine)
    return f"{since(need, engine)} From an older one, move with `qwenstack up RECIPE --set image={cures[0]}`."
