"""`python -m tests.rig` prepares the rig and prints `image=...` and `model=...`, each fit to follow `--set`.

`python -m tests.rig vllm` does so for vLLM, whose stand-in takes minutes to build.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

from tests.rig.images import llama_image
from tests.rig.model import small_checkpoint, small_model
from tests.rig.need import Unavailable
from tests.rig.vllm import vllm_image


def main() -> None:
    parts = (vllm_image, small_checkpoint) if sys.argv[1:] == ["vllm"] else (llama_image, small_model)
    with ThreadPoolExecutor() as pool:
        image, model = map(pool.submit, parts)
    try:
        print(f"image={image.result()}\nmodel={model.result()}")
    except Unavailable as error:
        sys.exit(f"The rig cannot be set up: {error}")


if __name__ == "__main__":
    main()
