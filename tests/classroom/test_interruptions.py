"""Killed graders, full disks, two runs at once and dying workers."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from nbgrader.api import Gradebook

from tests.classes import START, grade, hand_in, new_class
from tests.clock import eventually
from tests.notebooks import FIRST, add_after, blank, solved
from torchclinic.classroom import readable, storing, workers
from torchclinic.cli import main
from torchclinic.grading.options import Settings

STUDENTS = [f"s{number}" for number in range(8)]
COMMAND = [sys.executable, "-m", "torchclinic", "class", "grade", "--json"]


@pytest.fixture(autouse=True)
def handed_in(tmp_path, monkeypatch):
    new_class(tmp_path / "class", monkeypatch)
    add_after(notebook := solved(), FIRST, "import time\ntime.sleep(0.5)")
    for student in STUDENTS:
        hand_in(student, notebook)


def finished():
    return len(list(Path(".torchclinic/results").glob("*/*.json")))


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.01)


def assert_all_marked():
    with Gradebook("sqlite:///gradebook.db") as gradebook:
        assert [s.score for s in gradebook.assignment_submissions(START)] == [3] * len(STUDENTS)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_killed_run_loses_nothing_and_leaves_nothing(capsys):
    add_after(endless := solved(), FIRST, "import time\nwhile True: time.sleep(1)")
    hand_in(STUDENTS[-1], endless)  # so that the run cannot end before it is killed
    with subprocess.Popen([*COMMAND, "--timeout", "86400"], stdout=subprocess.DEVNULL) as run:
        wait_until(lambda: finished() >= 2, run)
        family = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert family and eventually(lambda: all(map(is_gone, family)))
    kept = finished()
    hand_in(STUDENTS[-1], solved())
    assert grade(capsys)["graded"] == len(STUDENTS) - kept > 0
    assert_all_marked()


def test_two_runs_at_once_grade_each_submission_once():
    runs = [subprocess.Popen(COMMAND, stdout=subprocess.PIPE) for _ in range(2)]
    reports = [json.loads(run.communicate()[0]) for run in runs]
    assert sorted(report["graded"] for report in reports) == [0, len(STUDENTS)]
    assert reports[0]["submissions"] == reports[1]["submissions"]
    assert_all_marked()


def test_a_full_disk_stops_the_run_and_the_next_carries_on(capsys, monkeypatch):
    sync = os.fsync

    def full_after_three(handle):
        if finished() >= 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(handle)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_after_three)
        assert main(["class", "grade"]) == 2
    assert "No space left" in capsys.readouterr().err
    assert grade(capsys)["graded"] == len(STUDENTS) - 3
    assert_all_marked()


def test_a_changed_mark_is_shown_even_if_its_run_was_stopped(capsys, monkeypatch):
    grade(capsys)
    hand_in("s0", blank())

    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(storing, "copy_to_gradebook", interrupted)
        assert main(["class", "grade"]) == 130
    report = grade(capsys)
    assert (report["graded"], len(report["changes"]), report["by"]["s0"]["score"]) == (0, 3, 0)


def test_a_cluster_that_loses_a_worker(tmp_path):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        worker += "--nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1".split()
        workers = [subprocess.Popen(worker, cwd=tmp_path) for _ in range(2)]
        try:
            client.wait_for_workers(2)
            command = [*COMMAND, "--scheduler", cluster.scheduler_address]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
                wait_until(lambda: finished() >= 3, run)
                assert psutil.Process(run.pid).children() == []  # no kernel runs here
                assert psutil.Process(workers[0].pid).children()
                workers[0].kill()
                assert json.loads(run.communicate()[0])["graded"] == len(STUDENTS)
        finally:
            for process in workers:
                process.kill()
                process.wait()
    assert run.returncode == 0
    assert_all_marked()


@pytest.mark.parametrize(("theirs", "grader"), [(None, 0), (b"ours", 0), (b"other", "here")])
def test_readable_data_reaches_a_worker_and_replaces_nothing(theirs, grader, tmp_path, monkeypatch):
    from distributed import LocalCluster

    (path := tmp_path / "data" / "a.txt").parent.mkdir()
    path.write_bytes(b"ours")
    settings = Settings(readable=(str(path.parent),))
    content, digest = readable.readable_content(settings), readable.readable_digest(settings)

    def digest_then_become_the_workers_disk(settings):
        monkeypatch.setattr(workers, "readable_digest", readable.readable_digest)
        path.write_bytes(theirs) if theirs else shutil.rmtree(path.parent)
        return digest

    monkeypatch.setattr(workers, "readable_digest", digest_then_become_the_workers_disk)
    monkeypatch.setattr(workers, "readable_content", lambda settings: content)
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with (
        LocalCluster(n_workers=1, processes=False, **options) as cluster,
        workers.cluster(cluster.scheduler_address, None, settings) as (executor, _),
    ):
        assert executor.submit(worker_name).result() == grader
    assert path.read_bytes() == (theirs or b"ours")


def worker_name():
    from distributed import get_worker

    with suppress(ValueError):
        return get_worker().name
    return "here"


def test_readable_data_that_is_missing_gives_no_marks(capsys):
    with open("nbgrader_config.py", "a", encoding="utf-8") as config:
        config.write("\nc.TorchClinic.readable = ['data']\n")
    report = grade(capsys, status=2)
    assert report["graded"] == 0 and "does not exist" in report["errors"][0]
