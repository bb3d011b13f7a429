"""Real Open WebUI: its official image, or the same release from PyPI without what runs models of its own."""

import shutil
from pathlib import Path

from qwenstack.compose.addons.webui import IMAGES
from tests.rig.images import base_image, obtain
from tests.rig.tools import call

_VERSION = IMAGES["webui"].rpartition(":v")[2]
# It imports these only when it embeds, listens or reads pictures by itself. The first two would bring CUDA.
_LEFT_OUT = [
    *("accelerate", "sentence-transformers", "transformers", "faster-whisper"),
    *("rapidocr", "opencv-python-headless", "pyarrow"),
]


def webui_image() -> str:
    return obtain(IMAGES["webui"], f"qwenstack-rig/open-webui:v{_VERSION}", _pack_webui)


def _pack_webui(tag: str, scratch: Path) -> None:
    context, left_out = scratch / "context", scratch / "left-out.txt"
    left_out.write_text("\n".join(_LEFT_OUT))
    python = ("--python", "3.11", "--python-version", "3.11.2")  # Debian's, for which redis needs one more package
    install = ("uv", "pip", "install", *python, "--no-config", "--compile-bytecode", "--excludes", left_out)
    call(*install, "--target", context / "packages", f"open-webui=={_VERSION}")
    shutil.copy(Path(__file__).with_name("webui.Dockerfile"), context / "Dockerfile")
    call("docker", "build", "--build-arg", f"BASE={base_image()}", "--tag", tag, context)
