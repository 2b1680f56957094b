"""The process that confines one kernel, and that ends everything which the kernel started."""

import os
import signal
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import psutil

from torchclinic.execution import landlock, namespaces, visible
from torchclinic.execution.rules import MAX_DISK, MAX_PROCESSES
from torchclinic.execution.syscalls import prctl

_PARENT_DEATH_SIGNAL, _CHILD_SUBREAPER = 1, 36


@dataclass(frozen=True)
class Confinement:
    """What this system offers."""

    root: bool = False  # mount and process namespaces
    network: bool = False
    landlock: bool = False


def fork(child: Callable[[], object]) -> int:
    """The child never returns into its parent's code."""
    if pid := os.fork():
        return pid
    try:
        child()
    except BaseException as error:
        os.write(2, f"{type(error).__name__}: {error}\n".encode(errors="replace"))
        os._exit(1)
    os._exit(0)


def find_confinement(scratch: Path) -> Confinement:
    """Containers and security modules forbid different steps, so each set is really tried."""

    def works(confinement: Confinement) -> bool:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            pid = fork(
                lambda: run_confined(lambda: None, confinement, Path(folder), [], [], [folder])
            )
            return os.waitpid(pid, 0)[1] == 0

    has_landlock = landlock.version() > 0
    choices = [(True, True), (False, True), (False, False)]
    candidates = (Confinement(root, network, has_landlock) for root, network in choices)
    return next(filter(works, candidates), Confinement())


def run_confined(
    run: Callable[[], object],
    confinement: Confinement,
    scratch: Path,
    readable: list[str],
    hidden: list[str],
    writable: list[str],
) -> NoReturn:
    """Call `run` in a confined child, until it ends, SIGTERM comes or our parent dies."""
    parent = os.getppid()
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGCHLD})
    readable, hidden = visible.readable(readable), visible.hidden(hidden)
    writable = [*writable, *visible.DEVICES]
    with suppress(OSError):  # if memory runs out, it goes before the grader does
        Path("/proc/self/oom_score_adj").write_bytes(b"1000")
    if confinement.network:
        namespaces.unshare(everything=confinement.root)
    prctl(_CHILD_SUBREAPER, 1)
    prctl(_PARENT_DEATH_SIGNAL, signal.SIGTERM)
    if os.getppid() != parent:
        os._exit(1)

    # NVIDIA's driver does not start unless it can name the kernel's threads.
    names_threads = confinement.landlock and not set(writable).isdisjoint(visible.gpu_files())

    def kernel(hidden: list[str], writable: list[str]) -> None:
        namespaces.drop_privileges()
        if confinement.landlock:
            landlock.restrict(readable, hidden, writable + ["/proc/self/task"] * names_threads)
        _limit(counts_own_processes=confinement.network)
        signal.pthread_sigmask(signal.SIG_SETMASK, set())
        os.setsid()
        run()

    def first_process() -> NoReturn:
        prctl(_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        root = tempfile.mkdtemp(dir=scratch)
        inner = namespaces.change_root(root, readable, hidden, writable)
        if names_threads:
            namespaces.set_read_only("/proc", False, 0)  # Landlock keeps the rest of it closed
        namespaces.drop_privileges()
        _supervise(fork(lambda: kernel([], inner)))  # Linux ends its namespace when it ends

    if confinement.root:
        first = fork(first_process)
        _supervise(first, lambda: os.kill(first, signal.SIGTERM))
    _supervise(fork(lambda: kernel(hidden, writable)), _kill_descendants)


def _limit(*, counts_own_processes: bool) -> None:
    import resource

    limits = {resource.RLIMIT_FSIZE: MAX_DISK, resource.RLIMIT_CORE: 0}
    if counts_own_processes and tuple(map(int, os.uname().release.split(".")[:2])) >= (5, 14):
        limits[resource.RLIMIT_NPROC] = 16 * MAX_PROCESSES  # threads count too
    for which, value in limits.items():
        with suppress(ValueError):  # it is lower already
            resource.setrlimit(which, (value, value))
    os.nice(2)  # so that whatever it does, the grader gets its turn


def _kill_descendants() -> None:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()


def _supervise(child: int, kill_the_rest: Callable[[], object] | None = None) -> NoReturn:
    status = None
    with suppress(ChildProcessError):
        while status is None and signal.sigwait({signal.SIGTERM, signal.SIGCHLD}) != signal.SIGTERM:
            while status is None and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                status = ended[1] if ended[0] == child else None
        while kill_the_rest:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                with suppress(ProcessLookupError):
                    kill_the_rest()
                signal.sigtimedwait({signal.SIGCHLD}, 0.05)
    os._exit(0 if status == 0 else 1)
