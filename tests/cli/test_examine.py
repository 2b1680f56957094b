"""`torchclinic examine`, as a process of its own."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.examining.programs import PROGRAMS, marked_in

EXAMINE = [sys.executable, "-m", "torchclinic", "examine"]
LOOP = """import sys, torch
model = torch.nn.Linear(4, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range({}):
    model(torch.randn(8, 4)).square().mean().backward()
    optimizer.step()
    print("step", step)
"""


def run(*arguments):
    return subprocess.run(arguments, capture_output=True, text=True, encoding="utf-8", check=False)


def write(text, name="train.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_the_script_sees_what_python_would_show_it():
    write("VALUE = 7", "my job/neighbour.py")
    script = write(
        """import os, random, sys
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
random.seed(0)
print(sys.argv, __name__, __file__, __spec__, __package__, sys.path[0], os.getcwd())
print("torch" in sys.modules, vars(sys.modules["__main__"]) is globals())
import neighbour, torch
from torch.utils.data import DataLoader, Dataset
class Noise(Dataset):
    def __len__(self): return 16
    def __getitem__(self, index): return torch.randn(4)
if __name__ == "__main__":
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(4, 2))
    optimizer = torch.optim.Adam(model.parameters())
    for x in DataLoader(Noise(), 2, shuffle=True, num_workers=1, multiprocessing_context="spawn"):
        optimizer.zero_grad(); model(x).square().sum().backward(); optimizer.step()
    print(model[1].weight.tolist(), torch.rand(1), torch.get_num_threads(), neighbour.VALUE)
""",
        "my job/train.py",
    )
    arguments = script, "--", "--json", "-h", "two words"
    plain, examined = run(sys.executable, *arguments), run(*EXAMINE, *arguments)
    assert (plain.returncode, examined.returncode) == (0, 0), examined.stderr
    assert examined.stdout.startswith(plain.stdout)
    assert "Examined 8 steps: no mistake" in examined.stdout


def test_json_stands_alone_and_steps_ends_the_run():
    done = run(*EXAMINE, "--json", "--steps", "20", write(LOOP.format(10**9)))
    report = json.loads(done.stdout)
    assert (done.returncode, report["steps"], report["error"]) == (1, 20, None)
    (finding,) = report["findings"]
    assert (finding["id"], finding["severity"]) == ("gradients-never-cleared", "mistake")
    assert (finding["file"], finding["line"]) == (str(Path("train.py").absolute()), 5)
    assert finding["headline"] and finding["evidence"]
    assert "gradients-grow-every-step" in finding["cases"]
    assert any("`DataLoader`" in gap for gap in report["unobserved"])
    assert done.stderr.index("mistake at train.py, line 5") < done.stderr.index("step 10")


def test_an_error_is_explained_beside_the_report():
    done = run(*EXAMINE, write(LOOP.format(5) + "model(torch.ones(3, 3))"))
    assert done.returncode == 2
    assert "gradients-never-cleared" in done.stdout and "The likely cause" in done.stdout
    assert 'train.py", line 8' in done.stderr and "torchclinic" not in done.stderr


@pytest.mark.parametrize(
    ("text", "code"), [("exit()", 0), ("exit(3)", 2), ("exit('no data')", 2), ("def", 2)]
)
def test_a_script_that_leaves_early_gets_a_report(text, code):
    done = run(*EXAMINE, write(text))
    assert done.returncode == code and "Not seen: any training" in done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_an_interrupted_script_gets_a_report():
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [*EXAMINE, write(restore + LOOP.format(10**9))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, encoding="utf-8") as process:
        assert "step 30\n" in process.stdout
        process.send_signal(signal.SIGINT)
        assert "Mistake: gradients-never-cleared" in process.stdout.read()
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("name", "said"),
    [("absent.py", "does not exist"), ("lesson.ipynb", "is a notebook"), (".", "is a folder")],
)
def test_what_is_no_script_is_refused(name, said):
    done = run(*EXAMINE, name)
    assert done.returncode == 2 and said in done.stderr


def test_a_script_for_cuda_is_examined_on_the_simulated_device():
    text = LOOP.format(6).replace("2)\n", "2).cuda()\n").replace("8, 4", "8, 4, device='cuda'")
    report = json.loads(run(*EXAMINE, "--sim", "--json", write(text)).stdout)
    assert [each["id"] for each in report["findings"]] == ["gradients-never-cleared"]


@pytest.mark.parametrize("flags", [[], ["--faulty"]])
def test_ranks_give_one_report(flags):
    script = PROGRAMS / "ranks" / "data_parallel.py"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    done = run(*torchrun, *EXAMINE[1:], "--json", str(script), *flags)
    report = json.loads(done.stdout)
    found = {(each["id"], each["severity"], each["line"]) for each in report["findings"]}
    assert found == (marked_in(script) if flags else set())
    assert (done.returncode, report["unobserved"]) == (len(flags), [])
    assert "2 ranks" in report["observed"]
