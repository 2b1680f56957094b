"""The `torchclinic` command: parse, call one function, print."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from torchclinic.cli.arguments import parser
from torchclinic.errors import ClinicError
from torchclinic.settings import DEVICE_VARIABLE
from torchclinic.torch_version import expect_recent


def _choose_device(asked: str | None) -> None:
    """Kernels inherit the choice. An absent device is refused now, and not in every cell."""
    if asked:
        os.environ[DEVICE_VARIABLE] = asked
    if os.environ.get(DEVICE_VARIABLE, "") not in ("", "auto", "cpu", "sim"):
        from torchclinic.probes.devices import expect_present, requested_device

        expect_present(requested_device())


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        if arguments.command not in ("explain", "doctor"):  # these help with any install
            expect_recent()
        if arguments.command not in ("examine", "sim"):  # these run the user's program
            # jsonschema, which nbformat imports, would spend seconds on a grammar that no
            # notebook's schema uses. It does without if this import fails.
            sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
        if "device" in arguments:
            _choose_device(arguments.device)
        # Each command is a module, so that none waits for the imports of another.
        return import_module(f"{__name__}.{arguments.command}").run(arguments)
    except BrokenPipeError:
        return 141
    except (ClinicError, OSError) as error:
        print(f"torchclinic: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("torchclinic: interrupted.", file=sys.stderr)
        return 130
