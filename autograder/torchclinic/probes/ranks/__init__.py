"""Running a function, even one from a notebook's cell, on real ranks with real collectives."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil
import torch
import torch.distributed as dist

from torchclinic.probes.devices import requested_device
from torchclinic.probes.ranks import launching
from torchclinic.probes.ranks.failures import Hang, Interrupted, RankError, failure, first_error
from torchclinic.probes.ranks.journal import JournalReader, Rank
from torchclinic.probes.shipping import pack

__all__ = ["Hang", "Rank", "RankError", "launch", "rank_device", "run_ranks"]

# Backstops for what the record of collectives cannot show. A busy machine does not trip them.
QUIET_SECONDS = 4  # every rank has ended, or sleeps inside torch.distributed
CPU_SECONDS = 40  # one rank's own processor time
SILENT_SECONDS = 300  # a rank that sleeps in an endless loop of its own
REPLY_SECONDS = 2  # for interrupted ranks to say where they are
MAX_PRINTED = 20_000


def _backend(size: int) -> str:
    gpus = torch.cuda.device_count() if requested_device() in ("auto", "cuda") else 0
    return "cpu:gloo,cuda:nccl" if gpus >= size and dist.is_nccl_available() else "gloo"


def rank_device() -> torch.device:
    """Inside a rank: its own GPU if every rank has one, otherwise the CPU."""
    if "nccl" in dist.get_backend_config():
        return torch.device("cuda", dist.get_rank())
    return torch.device("cpu")


def run_ranks(
    function: Callable[..., Any], *args: Any, size: int = 2, join: bool = True
) -> list[Any]:
    """Call `function(*args)` on each rank, and return their results in rank order.

    The process group is ready unless `join` is off. What the ranks print is shown afterwards. An
    error on a rank raises RankError, and code that would hang raises Hang.
    """
    return [rank.result for rank in launch(function, *args, size=size, join=join)]


def launch(
    function: Callable[..., Any], *args: Any, size: int = 2, join: bool = True
) -> list[Rank]:
    """As `run_ranks`, but give each rank's whole record."""
    seed = torch.initial_seed() % 2**62
    settings = {"size": size, "backend": _backend(size), "join": join, "seed": seed}
    processes: list[psutil.Process] = []
    with tempfile.TemporaryDirectory(prefix="clinic-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "call").write_bytes(pack(function, *args))
        (folder / "settings").write_bytes(
            json.dumps(settings | {"folder": str(Path.cwd())}).encode()
        )
        readers = [JournalReader(folder, number) for number in range(size)]
        try:
            for number in range(size):
                processes.append(launching.start(folder, number))
            _supervise(readers, processes)
        except KeyboardInterrupt:
            _ask_where(folder, readers[: len(processes)])
            printed = list(_printed(folder, size))
            raise Interrupted([reader.rank for reader in readers], printed) from None
        except RankError as failed:
            if failed.rank.error == "NotImplementedError: ":  # a build's empty body
                raise NotImplementedError from failed
            raise
        finally:
            launching.end(processes)
            if not (folder / "interrupted").exists():
                for line in _printed(folder, size):
                    print(line)
    return [reader.rank for reader in readers]


def _supervise(readers: list[JournalReader], processes: list[psutil.Process]) -> None:
    ranks = [reader.rank for reader in readers]
    quiet_since, cpu_then = time.monotonic(), 0.0
    measured_at, cpu = quiet_since, [0.0]
    while True:
        gone = list(map(launching.is_gone, processes))  # first: a rank writes before it goes
        has_news = any([reader.catch_up() for reader in readers])  # noqa: C419 (all must read)
        for rank, is_gone in zip(ranks, gone, strict=True):
            if is_gone and not rank.has_ended:
                rank.state, rank.error = "died", "Its process exited, crashed or was killed."
        if problem := failure(ranks):
            raise problem
        if all(rank.has_ended for rank in ranks):
            return

        if time.monotonic() > measured_at + 0.25:  # it lists every process, which takes a while
            measured_at, cpu = time.monotonic(), list(map(launching.cpu_seconds, processes))
        is_working = any(not rank.has_ended and not rank.waiting_in for rank in ranks)
        patience = SILENT_SECONDS if is_working else QUIET_SECONDS
        if has_news or sum(cpu) - cpu_then > 0.2 * QUIET_SECONDS:
            quiet_since, cpu_then = time.monotonic(), sum(cpu)
        if time.monotonic() - quiet_since > patience or max(cpu) > CPU_SECONDS:
            raise first_error(ranks) or Hang(ranks)
        time.sleep(0.01)


def _ask_where(folder: Path, readers: list[JournalReader]) -> None:
    (folder / "interrupted").touch()
    deadline = time.monotonic() + REPLY_SECONDS
    for reader in readers:
        reader.catch_up()
        while not (reader.rank.has_seen_interrupt or time.monotonic() > deadline):
            time.sleep(0.01)
            reader.catch_up()


def _printed(folder: Path, size: int) -> Iterator[str]:
    for number in range(size):
        if (path := folder / f"printed-{number}").exists():
            with path.open(encoding="utf-8", errors="replace") as file:
                for line in file.read(MAX_PRINTED).splitlines():
                    if line.strip() and not line.startswith("[Gloo]"):
                        yield f"[rank {number}] {line}"
