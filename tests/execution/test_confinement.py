"""What a graded kernel cannot do, to files and servers that the test itself sets up."""

import os
import socket
import subprocess
import sys
import tempfile
import uuid

import psutil
import pytest

from tests.clock import eventually
from torchclinic import course
from torchclinic.execution.launching import launcher_for
from torchclinic.execution.rules import Rules
from torchclinic.execution.workplace import Workplace
from torchclinic.packs import COURSE

FILES, NETWORK = "read and change your files", "use the network"


def outcomes(codes, needs=None, **rules):
    rules = Rules(60, is_graded=True, **rules)
    if needs in launcher_for(rules).gaps():
        pytest.skip(f"this system lets a kernel {needs}")
    with Workplace(rules) as workplace, workplace.kernel() as kernel:
        return [kernel.run(code) for code in codes]


def errors(*arguments, **options):
    return [each.error.type if each.error else "" for each in outcomes(*arguments, **options)]


@pytest.mark.parametrize("mode", ["", "landlock"])
def test_files(mode, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHCLINIC_KERNELS", mode)
    shared, private = tmp_path / "data.txt", tmp_path / "class" / "secret.txt"
    inner = private.parent / "data" / "set.txt"
    inner.parent.mkdir(parents=True)
    for path in (shared, private, inner):
        path.write_text("kept", encoding="utf-8")
    unreadable = [private, COURSE.sources / "00_start.py", __file__]
    unreadable += [COURSE.solutions / "00_start.ipynb", f"/proc/{os.getpid()}/root{private}"]
    unwritable = [shared, inner, tmp_path / "new.txt", course.PACKAGE / f"{uuid.uuid4()}.txt"]
    allowed = [f"open({str(p)!r}).read(1)" for p in (shared, inner, COURSE.data / "README.md")]
    allowed += ["open('mine', 'w').write('x')", "import subprocess; subprocess.check_call('ls')"]
    denied = [f"open({str(path)!r}).read()" for path in unreadable]
    denied += [f"open({str(path)!r}, 'a').write('x')" for path in unwritable]
    denied += [f"import os; os.remove({str(shared)!r})"]
    denied += [f"subprocess.check_call(['cat', {str(private)!r}])"]
    places = {"readable": (str(tmp_path), str(inner.parent)), "hidden": (str(private.parent),)}
    found = errors(allowed + denied, FILES, **places)
    assert found[: len(allowed)] == [""] * len(allowed)
    refusals = {"FileNotFoundError", "PermissionError", "OSError", "CalledProcessError"}
    assert set(found[len(allowed) :]) <= refusals
    assert shared.read_text(encoding="utf-8") == "kept"


@pytest.mark.skipif(sys.platform != "linux", reason="uses /tmp")
def test_a_readable_tmp_is_not_writable():
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        codes = [f"open({file.name!r}, {mode!r})" for mode in "ra"]
        assert [bool(error) for error in errors(codes, FILES, readable=("/tmp",))] == [False, True]


@pytest.mark.parametrize("mode", ["", "landlock"])
def test_another_kernels_folder(mode, monkeypatch):
    monkeypatch.setenv("TORCHCLINIC_KERNELS", mode)
    rules = Rules(60, is_graded=True)
    with Workplace(rules, {"theirs.txt": b"work"}) as workplace, workplace.kernel():
        [path] = launcher_for(rules).scratch.rglob("theirs.txt")
        assert errors([f"open({str(path)!r})"], FILES) != [""]


def test_the_network_is_its_own_loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = "import socket; socket.create_connection({}, 5)".format
        own = "own = socket.create_server(('127.0.0.1', 0))\n" + connect("own.getsockname()")
        assert errors([connect(server.getsockname()), own], NETWORK) == [
            "ConnectionRefusedError",
            "",
        ]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the environment is handed on")
def test_the_graders_environment_stays_outside(monkeypatch):
    monkeypatch.setenv("LMS_TOKEN", "private")
    seen = "import os; assert 'LMS_TOKEN' not in [*os.environ, open('/proc/self/environ').read()]"
    assert errors([seen], env={"MKL_NUM_THREADS": "3"}) == [""]  # that takes a new fork server


@pytest.mark.skipif(os.name != "posix", reason="uses sh")
@pytest.mark.parametrize("mode", ["", "landlock", "open", "plain"])
def test_no_process_outlives_its_kernel(mode, monkeypatch):
    monkeypatch.setenv("TORCHCLINIC_KERNELS", mode)
    mark = f"600.{uuid.uuid4().int % 10**9}"

    def sleepers():
        return [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or [])]

    with Workplace(Rules(60, is_graded=True)) as workplace, workplace.kernel() as kernel:
        code = f"subprocess.run('sleep {mark} &', shell=True, start_new_session=True)"
        kernel.run(f"import subprocess; {code}")
        assert eventually(lambda: len(sleepers()) == 1)
    assert eventually(lambda: sleepers() == [])


def test_forked_kernels_draw_different_numbers():
    draw = "import numpy, random, torch; numpy.random.rand(), random.random(), torch.rand(1).item()"
    first, second = (outcomes([draw], preload=("torch", "numpy.random"))[0] for _ in range(2))
    assert all(a != b for a, b in zip(first.value.split(), second.value.split(), strict=True))


NAMING_THREADS = """
import os, sys
from pathlib import Path
from torchclinic.execution import supervisor, visible

def can_write(path):
    try:
        os.close(os.open(path, os.O_WRONLY))
    except OSError:
        return False
    return True

def kernel():
    own, parents = f"/proc/self/task/{os.getpid()}/comm", f"/proc/{os.getppid()}/comm"
    print(can_write(own), can_write(parents), flush=True)

visible.gpu_files = lambda: sys.argv[1:]
confinement = supervisor.find_confinement(Path.cwd())
if confinement.landlock:
    supervisor.run_confined(kernel, confinement, Path.cwd(), [], [], sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux confines a kernel")
@pytest.mark.parametrize("has_gpu", [False, True])
def test_beside_a_gpu_a_kernel_may_name_its_own_threads_and_no_others(has_gpu, tmp_path):
    """NVIDIA's driver does that when it starts."""
    (tmp_path / "gpu").touch()
    command = [sys.executable, "-c", NAMING_THREADS, *[str(tmp_path / "gpu")] * has_gpu]
    if not (said := subprocess.check_output(command).split()):
        pytest.skip("this system has no Landlock")
    assert said == [str(has_gpu).encode(), b"False"]
