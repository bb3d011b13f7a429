from qwenstack.cli import output
from qwenstack.cli.options import StackArgument


def command(stack: StackArgument = None) -> None:
    """Free a stack's GPU and memory. Its containers, settings and key stay."""
    from qwenstack.stack.stop import stop

    name = stop(stack, report=output.progress)
    output.progress(f"Stopped {name}. To start it again: qwenstack restart {name}")
