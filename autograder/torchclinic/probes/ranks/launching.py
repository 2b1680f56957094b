"""Starting and ending the processes of a launch."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from torchclinic.errors import ClinicError

START_VARIABLE = "TORCHCLINIC_RANKS"  # "spawn" gives Linux the start that other systems have
_server: "subprocess.Popen[str] | None" = None
_lock = threading.Lock()


def environment() -> dict[str, str]:
    env = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "Agg"}
    if loopback := {"linux": "lo", "darwin": "lo0"}.get(sys.platform):
        env["GLOO_SOCKET_IFNAME"] = loopback  # no port is open to the network
    return env


def _python(*arguments: object, **streams: Any) -> "subprocess.Popen[str]":
    command = [sys.executable, "-P", "-m", f"{__package__}.worker", os.getpid(), *arguments]
    return subprocess.Popen(
        list(map(str, command)), env=environment(), text=True, stderr=subprocess.DEVNULL, **streams
    )


def start(folder: Path, number: int) -> psutil.Process:
    """Forking the notebook itself would hang once it has used torch's threads."""
    if sys.platform != "linux" or os.environ.get(START_VARIABLE) == "spawn":
        quiet = subprocess.DEVNULL
        return psutil.Process(_python(folder, number, stdin=quiet, stdout=quiet).pid)
    for _ in range(2):  # the warm process leaves when it has been idle
        try:
            with _lock:
                return psutil.Process(_fork(folder, number))
        except (OSError, ValueError):
            cool_down()
        except BaseException:  # an interrupt: its reply would be taken for the next one's
            cool_down()
            raise
    raise ClinicError("A rank could not be started. Does `import torch.distributed` work here?")


def _fork(folder: Path, number: int) -> int:
    global _server
    _server = _server or _python(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert _server.stdin and _server.stdout
    print(json.dumps([str(folder), number]), file=_server.stdin, flush=True)
    return int(_server.stdout.readline())


def cool_down() -> None:
    """End the warm process now."""
    global _server
    server, _server = _server, None
    if server is not None:
        with suppress(OSError), server:
            server.kill()


def is_gone(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def cpu_seconds(process: psutil.Process) -> float:
    """With its children's: in a Windows venv, python.exe only starts the real interpreter."""
    total = 0.0
    with suppress(psutil.Error):
        for member in (process, *process.children()):
            total += sum(member.cpu_times()[:2])
    return total


def end(processes: list[psutil.Process]) -> None:
    """Kill the ranks, and whatever they started, such as DataLoader workers."""
    everyone = list(processes)
    for process in processes:
        with suppress(psutil.Error):
            everyone += process.children(recursive=True)
    for process in everyone:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=5)
