"""The public API: the functions that the commands call, and their results. The manual has examples.

Names are imported on first use, which keeps the command line quick to start.
"""

import importlib
from typing import TYPE_CHECKING, Any

_EXPORTS = {
    "engines": ["lint"],
    "errors": ["InputError", "QwenstackError"],
    "facts.results": ["CheckResult", "Measurement", "Speeds"],
    "findings": ["Finding"],
    "loading": ["load_recipe"],
    "measure.checks.check": ["check"],
    "measure.speed.bench": ["bench"],
    "recipe.schema": ["Recipe"],
    "runtime.stacks": ["Stack"],
    "sizing.report": ["FitReport"],
    "stack.diagnose": ["diagnose"],
    "stack.down": ["down"],
    "preparing.fit": ["fit"],
    "preparing.prepare": ["prepare", "render"],
    "stack.status": ["status"],
    "stack.up": ["up"],
    "state.runs": ["Run"],
}

if TYPE_CHECKING:
    from qwenstack.engines import lint as lint
    from qwenstack.errors import InputError as InputError
    from qwenstack.errors import QwenstackError as QwenstackError
    from qwenstack.facts.results import CheckResult as CheckResult
    from qwenstack.facts.results import Measurement as Measurement
    from qwenstack.facts.results import Speeds as Speeds
    from qwenstack.findings import Finding as Finding
    from qwenstack.loading import load_recipe as load_recipe
    from qwenstack.measure.checks.check import check as check
    from qwenstack.measure.speed.bench import bench as bench
    from qwenstack.preparing.fit import fit as fit
    from qwenstack.preparing.prepare import prepare as prepare
    from qwenstack.preparing.prepare import render as render
    from qwenstack.recipe.schema import Recipe as Recipe
    from qwenstack.runtime.stacks import Stack as Stack
    from qwenstack.sizing.report import FitReport as FitReport
    from qwenstack.stack.diagnose import diagnose as diagnose
    from qwenstack.stack.down import down as down
    from qwenstack.stack.status import status as status
    from qwenstack.stack.up import up as up
    from qwenstack.state.runs import Run as Run
else:
    __all__ = sorted(name for names in _EXPORTS.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
