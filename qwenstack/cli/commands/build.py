from pathlib import Path
from typing import Annotated, Any

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson
from qwenstack.facts.targets import target_named, targets
from qwenstack.userpath import user_path

*_OTHERS, _LAST = targets()
_LAYERS = " or ".join(name for name, target in targets().items() if target.base)


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


def _folder(path: Path | None) -> Path | None:
    return path and user_path(path).resolve()


def command(
    target: Annotated[str, typer.Argument(metavar="TARGET", help=f"{', '.join(_OTHERS)} or {_LAST}.")],
    arch: Annotated[str | None, _option("--arch", "70,86", "Architectures or cards; by default the host's.")] = None,
    cuda: Annotated[str | None, _option("--cuda", "VERSION", "By default what the GPUs and driver need.")] = None,
    ref: Annotated[
        str | None, _option("--ref", "REF", f"A branch, tag or commit; for {_LAYERS} the base's tag.")
    ] = None,
    source: Annotated[Path | None, _option("--source", "DIR", "Build this tree instead of a clone.")] = None,
    fallback: Annotated[bool, typer.Option("--fallback", help="Use our Dockerfile, not the fork's.")] = False,
    portable: Annotated[bool, typer.Option("--portable", help="For other machines: ignore the driver here.")] = False,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, metavar="N", help="By default bounded by the free RAM.")
    ] = None,
    cmake: Annotated[list[str] | None, _option("--cmake", "FLAG", "One more CMake flag; repeats.")] = None,
    pip: Annotated[list[str] | None, _option("--pip", "PACKAGE", f"Add a package to {_LAYERS}; repeats.")] = None,
    patches: Annotated[Path | None, _option("--patches", "DIR", f"Apply its *.patch files to {_LAYERS}.")] = None,
    base_image: Annotated[str | None, _option("--base-image", "IMAGE", "Build on this, such as a mirror's.")] = None,
    runtime_image: Annotated[str | None, _option("--runtime-image", "IMAGE", "The base of the last stage.")] = None,
    platform: Annotated[str | None, _option("--platform", "PLATFORM", "linux/amd64 or linux/arm64.")] = None,
    tag: Annotated[str | None, _option("--tag", "IMAGE", "By default the one that recipes use.")] = None,
    push: Annotated[bool, typer.Option("--push", help="Push the image once it is verified.")] = False,
    only_print: Annotated[bool, typer.Option("--print", help="Print the Bake JSON and build nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Build an engine image for the GPUs, verify it, and tag it."""
    from qwenstack.building.build import build, definition_for
    from qwenstack.images.request import BuildRequest

    request = BuildRequest(
        target_named(target),
        arch=arch,
        cuda=cuda,
        ref=ref,
        source=_folder(source),
        fallback=fallback,
        portable=portable,
        jobs=jobs,
        cmake=tuple(cmake or ()),
        pip=tuple(pip or ()),
        patches=_folder(patches),
        base_image=base_image,
        runtime_image=runtime_image,
        platform=platform,
        tag=tag,
        push=push,
    )
    if only_print:
        output.data(definition_for(request, output.progress))
        return
    built = build(request, output.progress)
    if as_json:
        output.json(built)
    else:
        output.data(built.image)
