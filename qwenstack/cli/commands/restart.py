from qwenstack.cli import output
from qwenstack.cli.options import AsJson, StackArgument
from qwenstack.cli.stack_output import print_started


def command(stack: StackArgument = None, as_json: AsJson = False) -> None:
    """Restart a stack, and return once the model has answered."""
    from qwenstack.runtime.daemon import connect
    from qwenstack.stack.restart import restart

    print_started(restart(stack, report=output.progress), connect(), as_json)
