from pathlib import Path
from typing import Annotated

import typer

from qwenstack.cli import measuring, output
from qwenstack.cli.options import AsJson, EngineFlags, OptionalRecipe, SetOption, StackName, required_recipe


def command(
    recipe: OptionalRecipe = None,
    engine_flags: EngineFlags = None,
    settings: SetOption = None,
    name: StackName = None,
    file: Annotated[Path | None, typer.Option("--output", "-o", help="Write the report here, not to stdout.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Short checks and a short benchmark.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Start even if the host seems unable to run it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run doctor, fit, up, verify, check and bench, and write a report for a bug ticket."""
    from qwenstack.cli.json_outputs import ProofReport
    from qwenstack.measure.prove import PROOF_VERSION, prove
    from qwenstack.preparing.inputs import input_files
    from qwenstack.preparing.prepare import prepare
    from qwenstack.state.output_file import OutputFile

    source, engine_flags = required_recipe(recipe, engine_flags)
    loaded = prepare(source, settings, engine_flags, name=name, report=output.progress)
    target = OutputFile(file, input_files(source, loaded)) if file else OutputFile("-")
    with measuring.signals_interrupt():
        proof = prove(loaded, quick=quick, force=force, report=output.progress)
    text = output.json_text(ProofReport.of(proof, version=PROOF_VERSION)) + "\n" if as_json else proof.markdown()
    target.write(text, output.progress)
    if not target.is_stream:
        output.progress(f"{'Passed' if proof.ok else 'Failed'}. The report is in {target.path}.")
    raise typer.Exit(0 if proof.ok else 1)
