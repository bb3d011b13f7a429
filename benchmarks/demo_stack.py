"""cpu-demo on the test rig's image and model, with a state folder of its own."""

import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qwenstack.loading import load_recipe
from qwenstack.recipe.schema import Recipe
from qwenstack.stack.down import down

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.rig.images import llama_image
from tests.rig.model import small_model
from tests.rig.ports import unused_port


@contextmanager
def demo_recipe(*settings: str) -> Iterator[tuple[Recipe, Path]]:
    """The recipe and a scratch folder. A stack started from it is removed afterwards."""
    rig = [f"image={llama_image()}", f"model={small_model()}", f"port={unused_port()}"]
    recipe = load_recipe("cpu-demo", [*rig, *settings], name=f"benchmark-{secrets.token_hex(3)}")
    load = os.getloadavg()[0]
    print(
        f"{recipe.image}, {Path(recipe.model).name}, {os.cpu_count()} cores, load {load:.1f} at the start", flush=True
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        try:
            yield recipe, Path(scratch)
        finally:
            down(recipe.name)
