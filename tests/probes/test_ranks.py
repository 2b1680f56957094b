import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
import torch
import torch.distributed as dist

from tests.clock import eventually
from torchclinic.errors import ClinicError
from torchclinic.probes import ranks
from torchclinic.probes.ranks import Hang, RankError, launch, launching, run_ranks
from torchclinic.probes.ranks.picture import draw_hang


@pytest.fixture(autouse=True)
def leaves_no_rank():
    yield
    workers = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # it has ended, or is ending
            if "ranks.worker" in str(child.cmdline()):
                workers.append(child)
    assert {p.pid for p in workers} <= {launching._server and launching._server.pid}
    assert not any(p.net_connections() for p in workers)


def total():
    x = torch.tensor(dist.get_rank() + 1.0)
    dist.all_reduce(x)
    print("summed é")
    return x.item()


@pytest.mark.parametrize("start", ["", "spawn"])
def test_ranks_communicate_and_print(start, monkeypatch, capsys):
    monkeypatch.setenv(launching.START_VARIABLE, start)
    assert run_ranks(total) == [3, 3]
    assert capsys.readouterr().out == "[rank 0] summed é\n[rank 1] summed é\n"


def test_the_collectives_of_ddp_are_recorded():
    def step():
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 2))
        model(torch.ones(4)).sum().backward()

    last = launch(step)[1].collectives[-1]
    assert (last.name, last.numbers) == ("all_reduce", 10) and "backward()" in last.place.code


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        (dist.barrier, int, "rank 0 waits in barrier.*rank 1 has returned"),
        (dist.barrier, total, "rank 0 waits in barrier.*rank 1 waits in all_reduce of 1 × float32"),
        (lambda: dist.all_reduce(torch.ones(3)), total, "of 3 × float32.*of 1 × float32"),
        (
            lambda: dist.broadcast(torch.ones(1), 0),
            lambda: dist.broadcast(torch.ones(1), 1),
            "root",
        ),
        (lambda: dist.recv(torch.ones(1), 1), lambda: dist.recv(torch.ones(1), 0), "waits in recv"),
        (dist.new_group, int, "rank 0 waits in.*rank 1 has returned"),
        (dist.destroy_process_group, total, "rank 0 has returned.*rank 1 waits in all_reduce"),
    ],
    ids=range(7),
)
def test_a_hang_is_diagnosed(first, second, said):
    with pytest.raises(Hang, match=f"(?s){said}"):
        run_ranks(lambda: (total(), (first, second)[dist.get_rank()]())[0])


def in_pairs(counts):
    pair = [dist.new_group([0, 1]), dist.new_group([2, 3])][dist.get_rank() // 2]
    x = torch.ones(1 + dist.get_rank() // 2)
    for _ in range(counts[dist.get_rank()]):
        dist.all_reduce(x, group=pair)
    dist.broadcast(x, src=dist.get_rank() // 2 * 2 + 1, group=pair)
    dist.barrier()
    return x[0].item()


def test_ranks_that_work_in_subgroups_are_no_hang():
    assert run_ranks(in_pairs, [1, 1, 3, 3], size=4) == [2, 2, 8, 8]


def test_a_hang_inside_a_subgroup_is_diagnosed():
    said = (
        r"(?s)rank 0 waits in barrier.*rank 2 waits in all_reduce.*among ranks \[2, 3\].*rank 3\)"
    )
    with pytest.raises(Hang, match=said) as caught:
        run_ranks(in_pairs, [1, 1, 3, 2], size=4)
    assert caught.value.matched == [2, 2, 2, 2] and draw_hang(caught.value).axes


def test_groups_that_wait_for_each_other_are_a_hang():
    def in_a_ring():
        groups = [dist.new_group(pair) for pair in ([0, 1], [1, 2], [0, 2])]
        dist.barrier(groups[dist.get_rank()])

    with pytest.raises(Hang, match=r"rank 1 waits in barrier among ranks \[1, 2\]"):
        run_ranks(in_a_ring, size=3)


def test_a_slow_rank_is_no_hang():
    def slow():
        time.sleep(dist.get_rank() * (ranks.QUIET_SECONDS + 1))
        return total()

    assert run_ranks(slow) == [3, 3]


@pytest.mark.parametrize(
    ("mishap", "said"),
    [(lambda: 1 / 0, "1 / 0.*ZeroDivisionError"), (lambda: os._exit(3), "exited")],
)
def test_a_failure_names_its_rank_and_line(mishap, said):
    with pytest.raises(RankError, match=f"(?s)Rank 1 failed.*{said}"):
        run_ranks(lambda: mishap() if dist.get_rank() else total())


def test_what_cannot_be_sent_is_named():
    with pytest.raises(ClinicError, match="cannot be sent.*lock"):
        run_ranks(print, threading.Lock())


def test_an_interrupt_ends_the_ranks_and_says_where_they_were(capsys, monkeypatch):
    monkeypatch.setattr(ranks, "REPLY_SECONDS", 120)
    owner = os.getpid()

    def interrupt():
        print("so far", dist.get_rank())
        dist.barrier()
        if dist.get_rank() == 0:
            _ = os.kill(owner, signal.SIGINT), time.sleep(600)
        dist.barrier()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            run_ranks(interrupt)
    finally:
        signal.signal(signal.SIGINT, previous)
    [shown] = caught.value._render_traceback_()  # all that a notebook shows of it
    assert shown.startswith("[rank 0] so far 0\n[rank 1] so far 1\n")
    assert re.search(r"rank 0 was running\n.*sleep\(600\)\n.*rank 1 was.*\n.*dist.barrier", shown)
    assert "torchclinic" not in shown and capsys.readouterr().out == ""
    assert run_ranks(total) == [3, 3]


OWNER = """
import os, sys, time, torch.distributed as dist
from torchclinic.probes.ranks import run_ranks
def stay(name):
    dist.barrier()
    open(name, "wb").close()
    time.sleep(600)
run_ranks(stay, sys.argv[1])
"""


def test_notebooks_run_ranks_at_once_and_a_killed_one_takes_its_ranks_along(tmp_path):
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path / "up"]) as owner:
        try:
            while not (tmp_path / "up").exists():
                assert owner.poll() is None
                time.sleep(0.1)
            with ThreadPoolExecutor(3) as pool:
                assert list(pool.map(run_ranks, [total] * 3)) == [[3, 3]] * 3
            family = psutil.Process(owner.pid).children(recursive=True)
        finally:
            owner.kill()
    assert len(family) >= 2
    assert eventually(lambda: all(map(launching.is_gone, family))), "a rank outlived its owner"


def test_the_work_of_a_launchers_child_counts_as_the_ranks():
    """Or a long backward pass under Windows' `python.exe` would look like sleep, and so a hang."""
    busy = "import time\nwhile time.process_time() < 0.5: pass\nprint(flush=True); input()"
    idle = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {busy!r}])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", idle], **pipes) as launcher:
        launcher.stdout.readline()
        seconds = launching.cpu_seconds(psutil.Process(launcher.pid))
        launcher.communicate(b"\n")
    assert seconds >= 0.45
