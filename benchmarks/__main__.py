"""`python -m benchmarks NAME [options]`."""

import importlib
import sys

NEED_DATA = ("embedded", "evidence", "fields", "llama_cpp", "ocr", "trained", "vllm", "voting")
SCRIPTED = ("clients", "doors", "gateway", "load", "evaluation", "documents", "training", "steps")


def run(name: str, argv: list[str]) -> None:
    importlib.import_module(f"benchmarks.{name}").main(argv)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [name, *argv] if name in NEED_DATA + SCRIPTED:
            run(name, argv)
        case _:
            sys.exit(f"usage: python -m benchmarks {{{','.join(NEED_DATA + SCRIPTED)}}} [--help]")
