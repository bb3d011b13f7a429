"""What somebody asked to have built, checked for sense."""

import re
from dataclasses import dataclass
from pathlib import Path

from qwenstack.engines import engine_named
from qwenstack.engines.values import image_tag
from qwenstack.errors import InputError
from qwenstack.facts.targets import BuildTarget, target_named
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import redact

_IMAGE_NAME = re.compile(
    r"([A-Za-z0-9.-]+(:[0-9]+)?/)?[a-z0-9]+(([._/]|__|-+)[a-z0-9]+)*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?",
    re.ASCII,
)


@dataclass(frozen=True)
class BuildRequest:
    """Each field is the `build` option of that name."""

    target: BuildTarget
    arch: str | None = None
    cuda: str | None = None
    ref: str | None = None
    source: Path | None = None
    fallback: bool = False
    portable: bool = False
    jobs: int | None = None
    cmake: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    patches: Path | None = None
    base_image: str | None = None
    runtime_image: str | None = None
    platform: str | None = None
    tag: str | None = None
    push: bool = False

    def __post_init__(self) -> None:
        self._refuse_idle_options()
        self._check_source()
        self._check_images()
        for word in (*self.cmake, *self.pip):
            if len(word.split()) != 1 or redact(word) != word:
                raise InputError(
                    f"{word!r} holds a space or a secret, which --cmake and --pip cannot take.",
                    "Repeat the option for each word. Build arguments can be read back from an image.",
                )
        if self.patches and not any(self.patches.glob("*.patch")):
            raise InputError(f"{self.patches} holds no *.patch file.", "Give --patches a folder of them.")

    @property
    def for_this_host(self) -> bool:
        return not (self.portable or self.push or self.platform)

    def _refuse_idle_options(self) -> None:
        compiling = ["source", "jobs", "cmake", "runtime_image", "fallback"]
        idle = ["pip", "patches"] if self.target.repository else compiling
        for name in idle + ([] if self.target.cuda else ["arch", "cuda"]):
            if getattr(self, name):
                raise InputError(f"--{name.replace('_', '-')} does not apply to {self.target.name}.", "Leave it out.")

    def _check_source(self) -> None:
        if self.source and self.ref:
            raise InputError("--source is built as it is, so --ref cannot move it.", "Give only one of the two.")
        if self.source and not (self.source / "CMakeLists.txt").is_file():
            title = engine_named(self.target.engine).title
            raise InputError(f"{self.source} has no CMakeLists.txt.", f"Give --source the top of a {title} tree.")
        if self.ref is not None and not re.fullmatch(r"\w[\w./+-]{0,200}", self.ref):
            raise InputError(f"{self.ref[:80]!r} cannot be a branch, a tag or a commit.", "Check --ref.")

    def _check_images(self) -> None:
        for name in (self.tag, self.base_image, self.runtime_image):
            if name is not None:
                checked_image_name(name)
        if self.tag and ("@" in self.tag or self.tag.startswith("sha256:")):
            raise InputError(
                f"{self.tag} names one exact image, which a build cannot make again.",
                "Name the image by a tag alone. For a locked recipe, run `qwenstack upgrade`.",
            )
        if self.push and not self.tag:
            raise InputError("--push needs to know where to.", "Add --tag REGISTRY/NAME:TAG.")
        if self.platform and not re.fullmatch(r"linux/(amd64|arm64)(/v[0-9])?", self.platform):
            raise InputError(
                f"Cannot build for the platform {self.platform!r}.",
                "Use linux/amd64 or linux/arm64, one at a time: each image is run before it is tagged.",
            )


def checked_image_name(name: str) -> str:
    if len(name) > 400 or not _IMAGE_NAME.fullmatch(name):
        raise InputError(f"{name[:80]!r} is not an image name.", "Write it like registry.example.com/team/name:tag.")
    return name


def request_for(recipe: Recipe, arch: str | None = None) -> BuildRequest:
    """What makes the image of a recipe that has `build`."""
    target = target_named(str(recipe.build))
    ref = recipe.build_ref if target.repository else recipe.build_ref or image_tag(recipe.image) or None
    return BuildRequest(target, arch=arch if target.cuda else None, ref=ref, tag=recipe.image)
