"""Commands under headings, and the options that several of them share."""

import argparse
from pathlib import Path

from torchclinic.cli import values
from torchclinic.settings import MEMORY, TIMEOUT

Parser = argparse.ArgumentParser


class Menu:
    """The commands of one parser. argparse itself would print them as one list."""

    def __init__(self, parser: Parser, package: str = "") -> None:
        self._parser, self._package = parser, package
        self._commands = parser.add_subparsers(
            required=True, metavar="COMMAND", help="one of those below; each has its own --help"
        )
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        parser.epilog = ""

    def heading(self, text: str) -> None:
        self._parser.epilog = f"{self._parser.epilog}\n{text}:\n"

    def add(self, name: str, purpose: str, module: str = "") -> Parser:
        """The command is run by the module of its name in `cli`."""
        self._parser.epilog = f"{self._parser.epilog}  {name:12}{purpose}\n"
        command = self._commands.add_parser(name, description=purpose)
        command.set_defaults(command=self._package + (module or name))
        return command


def add_json(command: Parser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON and nothing else")


def add_chapters(command: Parser, help: str) -> None:
    command.add_argument("--chapters", type=values.names, default=[], metavar="05,08", help=help)


def add_pack(command: Parser, help: str) -> None:
    command.add_argument("--pack", type=Path, action="append", default=[], help=help)


def add_limits(command: Parser) -> None:
    command.add_argument(
        "--timeout", type=values.seconds, metavar="S", help=f"limit per cell (default: {TIMEOUT})"
    )
    command.add_argument(
        "--memory",
        type=values.size,
        metavar="SIZE",
        help=f"limit per notebook (default: {MEMORY // 2**30}G)",
    )


def add_drill_options(command: Parser, chapters: str, faults: str) -> None:
    add_chapters(command, f"whose mistakes to plant (default: {chapters})")
    command.add_argument(
        "--faults", type=int, choices=range(1, 5), metavar="K", help=f"1 to 4 (default: {faults})"
    )
    add_pack(command, "use the programs of this pack")
