"""Whole-number sums such as `128 * 1024`, worked out from the syntax tree and never evaluated as code."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

from qwenstack.importing.shells.script import Script
from qwenstack.importing.unknown import unknown

_OPERATIONS: dict[type, Callable[[int, int], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_LONGEST = 200


def calculate(expression: str, script: Script) -> str:
    script.reading.spend(5)
    digits = re.sub(r"\b[A-Za-z_]\w*", lambda name: script.text(name[0]), expression[: _LONGEST + 1]).strip()
    if len(digits) <= _LONGEST and re.fullmatch(r"[\d ()+*/%<>=!-]+", digits) and not re.search(r"[\d)] *\(", digits):
        try:
            return str(_value(ast.parse(digits, mode="eval").body))
        except (SyntaxError, KeyError, ZeroDivisionError):
            pass
    return unknown("((sum))")


def _value(node: ast.expr) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            return int(_OPERATIONS[type(sign)](_value(left), _value(right)))
    raise KeyError(node)
