"""Parses command lines with SGLang's own parser, and prints its objections. What needs PyTorch is mocked."""

import argparse
import json
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from unittest.mock import MagicMock

FOLDER, LINES = sys.argv[1], json.loads(sys.argv[2])
REAL = (
    "server_args",
    "environ",
    "arg_groups.arg_utils",
    "arg_groups.argparse_actions",
    "model_executor.cuda_graph_config",
    "parser.reasoning_parser",
    "function_call.function_call_parser",
)


class Mocked(ModuleType):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return MagicMock(name=name)


class MockTheRest(MetaPathFinder, Loader):
    def find_spec(self, name, path, target=None):
        is_real = name.partition(".")[0] in sys.stdlib_module_names or name.removeprefix("sglang.srt.") in REAL
        return None if is_real else ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        spec.submodule_search_locations = [f"{FOLDER}/{spec.name.replace('.', '/')}"]
        return Mocked(spec.name)

    def exec_module(self, module):
        pass


def objection(parser, argv):
    try:
        _, unknown = parser.parse_known_args(argv)
    except argparse.ArgumentError as error:
        return str(error)
    return " ".join(unknown)


def main():
    sys.meta_path.insert(0, MockTheRest())
    from sglang.srt.server_args import ServerArgs

    parser = argparse.ArgumentParser(exit_on_error=False, allow_abbrev=False)
    ServerArgs.add_cli_args(parser)
    print(json.dumps([objection(parser, argv) for argv in LINES]))


if __name__ == "__main__":
    main()
