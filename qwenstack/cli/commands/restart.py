from qwenstack.cli import output
from qwenstack.cli.measuring import signals_interrupt
from qwenstack.cli.options import AsJson, StackArgument
from qwenstack.cli.stack_output import print_started


def command(stack: StackArgument = None, as_json: AsJson = False) -> None:
    """Restart a stack, and return once the model has answered."""
    from qwenstack.runtime.daemon import connect
    from qwenstack.stack.restart import restart

    with signals_interrupt():
        started = restart(stack, report=output.progress)
    print_started(started, connect(), as_json)
