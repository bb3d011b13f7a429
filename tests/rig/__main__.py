"""`python -m tests.rig` prepares the rig and prints `image=...` and `model=...`, each fit to follow `--set`."""

import sys
from concurrent.futures import ThreadPoolExecutor

from tests.rig.images import llama_image
from tests.rig.model import small_model
from tests.rig.need import Unavailable


def main() -> None:
    with ThreadPoolExecutor() as pool:
        image, model = pool.submit(llama_image), pool.submit(small_model)
    try:
        print(f"image={image.result()}\nmodel={model.result()}")
    except Unavailable as error:
        sys.exit(f"The rig cannot be set up: {error}")


if __name__ == "__main__":
    main()
