"""Prints its flags as `vllm serve --help=all` does."""

import argparse

parser = argparse.ArgumentParser(prog="vllm serve")
parser.add_argument("--max-model-len", help="Unpatched.")
parser.add_argument("--dtype", choices=["auto", "bfloat16"])
parser.print_help()
