"""Where submissions are graded: on threads of this process, or on a Dask cluster."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

import psutil

from torchclinic.classroom.readable import expect_readable, place, readable_content, readable_digest
from torchclinic.errors import ClinicError
from torchclinic.execution.launching import close_launchers, launcher_for
from torchclinic.grading.fingerprint import fingerprint
from torchclinic.grading.grade import Graded
from torchclinic.grading.options import Settings
from torchclinic.grading.submission import Assignment, Files, grade_submission

if TYPE_CHECKING:
    from distributed import Client

_MEMORY_PER_JOB = 2 * 2**30


def work(
    assignment: Assignment, files: Files, settings: Settings, expected: str
) -> tuple[dict[str, Graded], str]:
    """One submission's results, and what this machine could not confine."""
    if fingerprint() != expected:
        raise ClinicError(
            "A worker has another release of Torch Clinic or torch than this machine."
        )
    expect_readable(settings)
    warning = launcher_for(assignment.rules(settings)).warning()
    return grade_submission(assignment, files, settings), warning


@contextmanager
def local(jobs: int | None) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many submissions to keep in it."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    jobs = jobs or max(1, min(cores, psutil.virtual_memory().available // _MEMORY_PER_JOB))
    with ThreadPoolExecutor(jobs) as executor:
        try:
            yield executor, jobs + 1
        except BaseException:
            executor.shutdown(wait=False, cancel_futures=True)
            close_launchers()
            raise


@contextmanager
def cluster(address: str, jobs: int | None, settings: Settings) -> Iterator[tuple[Executor, int]]:
    expect_readable(settings)
    try:
        from distributed import Client
    except ImportError as error:
        raise ClinicError('--scheduler needs Dask: pip install "dask[distributed]"') from error
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClinicError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}.", file=sys.stderr)
            client.wait_for_workers(1)
        hosts = _hosts_with_the_data(client, settings) if settings.readable else None
        if hosts == []:
            print("No worker has the readable data, so this machine grades.", file=sys.stderr)
            with local(None) as pool:
                yield pool
        else:
            width = jobs or 2 * sum(client.nthreads().values())
            yield client.get_executor(pure=False, workers=hosts), width


def _hosts_with_the_data(client: "Client", settings: Settings) -> list[str]:
    """Notebooks open readable data by its path, so it is copied to that path where it is absent.

    Hosts are named, since a worker that restarts has a new address.
    """
    from distributed.comm import get_address_host

    def lacks(worker: str) -> bool:
        theirs = client.submit(readable_digest, settings, workers=[worker], pure=False)
        return bool(theirs.result() != ours)

    ours, workers, unfit = readable_digest(settings), list(client.nthreads()), set()
    for worker in workers:
        if (host := get_address_host(worker)) in unfit or not lacks(worker):
            continue
        print(f"Copying {', '.join(settings.readable)} to {host}.", file=sys.stderr)
        try:
            client.run(place, readable_content(settings), workers=[worker])
            if lacks(worker):
                raise ClinicError("It has other files at those paths.")
        except (ClinicError, OSError) as error:
            print(f"{host} does not grade. {error}", file=sys.stderr)
            unfit.add(host)
    return sorted({*map(get_address_host, workers)} - unfit)
