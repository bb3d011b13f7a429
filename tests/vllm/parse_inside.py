"""Runs in the vLLM image: gives each command line to `vllm serve`'s parser and checks, and prints the objections."""

import contextlib
import io
import json
import sys

import vllm
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.utils.argparse_utils import FlexibleArgumentParser

parser, serve = FlexibleArgumentParser(), ServeSubcommand()
serve.subparser_init(parser.add_subparsers(dest="subparser"))


def objection(argv):
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            serve.validate(parser.parse_args(["serve", *argv]))
        except SystemExit:
            return said.getvalue().splitlines()[-1]
        except Exception as error:
            return repr(error)
    return None


objections = {name: objection(argv) for name, argv in json.loads(sys.argv[1]).items()}
print(json.dumps({"version": vllm.__version__, "objections": objections}))
