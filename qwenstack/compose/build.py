"""A service's `build`, with which plain Compose makes an image that no registry has."""

from pathlib import Path
from typing import Any

from ruamel.yaml.scalarstring import LiteralScalarString

from qwenstack.compose.document import Noted, literal
from qwenstack.facts.host import Host
from qwenstack.facts.targets import targets
from qwenstack.images.bake import ARCHITECTURES_LABEL, bake_target
from qwenstack.images.plan import plan_build
from qwenstack.images.request import request_for
from qwenstack.recipe.schema import Recipe

ARCH_VARIABLE = "QWENSTACK_CUDA_ARCH"
# The file is the same on every machine. Without `-real` these include PTX, which a newer GPU's driver compiles.
_ANY_GPU = "70;86"


def build_section(recipe: Recipe) -> Noted | None:
    """None for an image that no build can make: one named by its id or digest, or of an unknown target."""
    is_exact = "@" in recipe.image or recipe.image.startswith("sha256:")
    if is_exact or str(recipe.build).lower() not in targets():
        return None
    request = request_for(recipe, arch=_ANY_GPU)
    target = bake_target(plan_build(request, Host()))
    section: dict[str, Any] = {"context": target["context"], "target": target.get("target")}
    if not request.target.repository:
        section = {"context": Noted(".", "This stage reads no file."), "target": "unpatched"}
    if (dockerfile := Path(target["dockerfile"])).is_absolute():
        section["dockerfile_inline"] = LiteralScalarString(literal(dockerfile.read_text(encoding="utf-8")))
    else:
        section["dockerfile"] = target["dockerfile"]
    section["args"] = {name: value for name, value in target["args"].items() if value}
    if request.target.cuda:
        note = "The default suits a V100 or newer. Your own GPU's, such as 89-real, builds and starts faster."
        section["args"]["CUDA_DOCKER_ARCH"] = Noted(f"${{{ARCH_VARIABLE}:-{_ANY_GPU}}}", note)
    section["labels"] = {name: value for name, value in target["labels"].items() if name != ARCHITECTURES_LABEL}
    return Noted(section, "Compose builds the image if it is missing.")
