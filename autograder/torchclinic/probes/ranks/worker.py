"""The life of one rank, and the warm process that forks ranks where forking is safe.

python -m torchclinic.probes.ranks.worker OWNER_PID [FOLDER RANK]
"""

import json
import os
import random
import select
import signal
import sys
import threading
import time
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import numpy as np
import psutil
import torch
import torch.distributed as dist

from torchclinic.probes.places import place_of_error, place_of_frame
from torchclinic.probes.ranks.collectives import record_collectives
from torchclinic.probes.ranks.journal import JournalWriter
from torchclinic.probes.ranks.launching import is_gone
from torchclinic.probes.shipping import unpack

IDLE_SECONDS = 120
_SLOW_IMPORTS = ("torch._dynamo", "torch.distributed.fsdp", "torch.distributed.checkpoint")


def run_rank(owner: psutil.Process, folder: Path, number: int) -> NoReturn:
    with (folder / f"printed-{number}").open("ab") as printed:
        for descriptor in (1, 2):
            os.dup2(printed.fileno(), descriptor)
    sys.stdout = sys.stderr = open(1, "w", encoding="utf-8", errors="replace", buffering=1)
    journal = JournalWriter(folder, number)
    watcher = threading.Thread(target=_watch, args=(owner, folder, journal), daemon=True)
    watcher.start()
    try:
        settings = json.loads((folder / "settings").read_bytes())
        os.chdir(settings["folder"])
        size, backend = settings["size"], settings["backend"]
        os.environ.update(RANK=str(number), LOCAL_RANK=str(number), WORLD_SIZE=str(size))
        torch.manual_seed(settings["seed"] + number)  # real ranks do not start alike either
        np.random.seed((settings["seed"] + number) % 2**32)
        random.seed(settings["seed"] + number)
        if "nccl" in backend:
            torch.cuda.set_device(number)
        if settings["join"]:
            store = dist.FileStore(str(folder / "store"), size)
            dist.init_process_group(backend, store=store, rank=number, world_size=size)
        _recorder = record_collectives(lambda each: journal.write(collective=each))
        result = unpack((folder / "call").read_bytes())()
        journal.write(state="returned", result=result)
    except BaseException as error:
        said = f"{type(error).__name__}: {error}"
        journal.write(state="raised", error=said, place=place_of_error(error))
    # It stays, so that a rank which waits for it is seen to wait and gets no broken connection.
    watcher.join()
    os._exit(0)


def _watch(owner: psutil.Process, folder: Path, journal: JournalWriter) -> None:
    """Report where the rank is waiting, and end it when its launch or its owner is gone."""
    reported = None
    while folder.exists() and not is_gone(owner):
        time.sleep(0.25)
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        module = str(frame.f_globals.get("__name__")) if frame else ""
        if frame and module.startswith(
            ("torch.distributed", "torch.nn.parallel", "torch.autograd")
        ):
            now = frame.f_code.co_name, place_of_frame(frame)
        else:
            now = "", None
        if (folder / "interrupted").exists():
            where = place_of_frame(frame)
            journal.write(waiting_in=now[0], waiting_at=where, has_seen_interrupt=True)
        elif now != reported and (now[0] or reported):
            reported = now
            journal.write(waiting_in=now[0], waiting_at=now[1])
        del frame
    os._exit(1)


def serve(owner: psutil.Process) -> None:
    """Fork a rank for each line of input. It only imports, so that it has no threads to lose."""
    for name in _SLOW_IMPORTS:
        import_module(name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # ended ranks are reaped at once
    while select.select([sys.stdin], [], [], IDLE_SECONDS)[0] and (line := sys.stdin.readline()):
        folder, number = json.loads(line)
        if (pid := os.fork()) == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            run_rank(owner, Path(folder), number)
        print(pid, flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the owner decides what Ctrl+C ends
    if len(sys.argv) == 2:
        serve(psutil.Process(int(sys.argv[1])))
    else:
        run_rank(psutil.Process(int(sys.argv[1])), Path(sys.argv[2]), int(sys.argv[3]))
    os._exit(0)
