"""A process that imports torch once and forks a kernel for each line of its input. Linux only.

It only imports. It runs no parallel operator and touches no GPU, whose threads a fork would lose.
"""

import gc
import json
import os
import shutil
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from torchclinic.execution import inside, supervisor, visible


def _start(control: Path, confinement: supervisor.Confinement) -> None:
    """The request is read after the fork, so that no kernel inherits a trace of another's."""
    request = json.loads((control / inside.REQUEST).read_bytes())
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(control.with_suffix(".log"), os.O_WRONLY | os.O_APPEND), 2)
    writable = [str(control), request["folder"], *(visible.gpu_files() if request["gpu"] else [])]
    hidden = [*request["hidden"], str(control.parents[1])]  # where other kernels' folders are
    supervisor.run_confined(
        lambda: inside.serve(control, request),
        confinement,
        control.parent,
        request["readable"],
        hidden,
        writable,
    )


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _serve(scratch: Path, confinement: supervisor.Confinement) -> None:
    supervisors: set[int] = set()
    signal.signal(signal.SIGCHLD, _reap)
    try:
        print(json.dumps(asdict(confinement)), flush=True)
        inside.import_the_kernel()
        for line in sys.stdin:
            control, modules = json.loads(line)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # an import may wait for a child
            inside.preload(modules)
            signal.signal(signal.SIGCHLD, _reap)
            gc.freeze()  # a collection would copy every page
            if control:
                pid = supervisor.fork(partial(_start, Path(control), confinement))
                supervisors = {pid, *filter(_is_child, supervisors)}
                print(pid, flush=True)
    finally:  # the input ends when the grader does, even if it was killed
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for pid in filter(_is_child, supervisors):
            os.kill(pid, signal.SIGTERM)
            os.waitpid(pid, 0)
        shutil.rmtree(scratch, ignore_errors=True)


def _is_child(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == 0
    except ChildProcessError:
        return False


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        forced = json.loads(sys.argv[2])
        found = (
            supervisor.find_confinement(Path(sys.argv[1]))
            if forced is None
            else supervisor.Confinement(**forced)
        )
        _serve(Path(sys.argv[1]), found)
    os._exit(0)
