"""Running a script under torchrun from a notebook."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from torchclinic.errors import ClinicError
from torchclinic.probes.ranks import launching

HAS_LIBUV = sys.platform != "win32"
# torchrun's own TCP store needs libuv, whatever USE_LIBUV says. Without it, the launcher keeps its
# notes in a file, and rank 0 opens the store, which does heed that variable.
_FILE_OPTIONS = "--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=rendezvous"
_FILE_VARIABLES = {"USE_LIBUV": "0", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}


def torchrun(script: str, *options: str) -> None:
    """Save `script` as train.py in a temporary folder, launch it, and print what it prints."""
    options = (*options, "--local-addr=127.0.0.1")  # a laptop's host name may not resolve
    variables = {}
    if not HAS_LIBUV:
        variables = _FILE_VARIABLES
        options = (*_FILE_OPTIONS, *(each for each in options if each != "--standalone"))
    for name, value in variables.items():
        print(f"$ set {name}={value}")
    print("$ torchrun", *options, "train.py")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(script, encoding="utf-8")
        # The module behind the `torchrun` command, which need not be on the PATH.
        command = [sys.executable, "-m", "torch.distributed.run", f"--log-dir={folder}", *options]
        with subprocess.Popen(
            [*command, "train.py"],
            cwd=folder,
            env=launching.environment() | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as process:
            try:
                printed, complaints = process.communicate()
            finally:
                if process.poll() is None:  # an interrupt
                    with suppress(psutil.Error):
                        launching.end([psutil.Process(process.pid)])
    print(*(line for line in printed.splitlines() if "[Gloo]" not in line and line), sep="\n")
    if process.returncode:
        raise ClinicError(f"torchrun failed:\n{complaints[-4000:]}")
