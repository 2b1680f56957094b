import json
import subprocess
import sys
import textwrap

import pytest

from torchclinic import explain
from torchclinic.cli import main
from torchclinic.errors import ClinicError
from torchclinic.execution.rules import Rules
from torchclinic.execution.workplace import Workplace
from torchclinic.triage.explaining import matches

ERROR = (
    "RuntimeError: Expected all tensors to be on the same device, but found at least two devices, "
    "cuda:1 and cpu! (when checking argument for argument mat1)"
)
CHOPPED = [ERROR[at : at + 23] for at in range(0, len(ERROR), 23)]
WRAPPED = textwrap.wrap(ERROR, 30)
PASTES = {
    "chopped": "\r\n".join(CHOPPED),
    "colours": "".join(f"\x1b[0;31m{piece}\x1b[0m" for piece in CHOPPED),
    "escaped": json.dumps("\n".join(f"\x1b[1m{line}" for line in WRAPPED)),
    "box": "\n".join(f"│ {line:30} │" for line in WRAPPED),
    "no-break spaces": ERROR.replace(" ", "\xa0"),
    "after a warning and a long log": "To copy construct from a tensor, it is recommended to use\n"
    + "step 1 loss 0.5\n" * 500_000
    + f"{ERROR}\ntorch.distributed.elastic.multiprocessing.errors.ChildFailedError:",
}
for prefix in ["[rank3]: ", "[default0]:", "node-1: ", "E   ", "> ", "(Worker pid=7) [rank0]: "]:
    PASTES[prefix] = "\n".join(prefix + line for line in WRAPPED)


@pytest.mark.parametrize("name", PASTES)
def test_however_it_is_pasted(name):
    assert "on cuda:1 and another on cpu" in matches(PASTES[name])[0].cause


@pytest.mark.parametrize("unit", ["3fa9", "1", "\n", "nn.", "deepspeed", "\u0301\u0316"])
def test_a_long_run_of_one_thing_is_read_past(unit):
    """A search that started again at each character would take minutes over these."""
    log = 'File "a.py", line 1\n' + unit * (190_000 // len(unit))
    assert matches(f"{log}\nRuntimeError: something odd happened") == []


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'loss'",
        "ZeroDivisionError: division by zero",
        "ModuleNotFoundError: No module named 'requests'",
        "AttributeError: 'NoneType' object has no attribute 'data'",
        "AttributeError: 'list' object has no attribute 'size'",
        "AttributeError: module 'numpy' has no attribute 'float'",
        "IndexError: index 3 is out of bounds for axis 0 with size 3",
        "ValueError: operands could not be broadcast together with shapes (3,) (4,)",
        "ValueError: The truth value of an array with more than one element is ambiguous.",
        "ValueError: Input contains NaN, infinity or a value too large for the model",
        "ConnectionResetError: [Errno 104] Connection reset by peer",
        "OSError: [Errno 98] Address already in use",
        "EOFError: Ran out of input",
        "tensorflow.python.framework.errors_impl.InternalError: CUDNN_STATUS_INTERNAL_ERROR",
        "torch/install/share/lua/5.1/nn/THNN.lua:110: multi-target not supported",
        "ModuleNotFoundError: No module named 'torchmetrics'",
        "AttributeError: 'DeepSpeedDataLoader' object has no attribute 'sampler'",
        "java.lang.OutOfMemoryError: Java heap space",
        "error[E0382]: borrow of moved value: `model`",
        "Uncaught TypeError: Cannot read properties of undefined",
        "my printer is slow and out of paper",
        "git push hangs",
        "\0\ud800(" * 1000,
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_what_is_not_pytorchs_is_not_known(text):
    assert matches(text) == []


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        ("RuntimeError: mat1 and mat2 shapes cannot be mul", "linear-shapes"),
        (
            "Output with shape [1, 9] doesnt match with the broadcasr shape [3, 9]",
            "broadcast-in-place",
        ),
    ],
)
def test_a_cut_or_retyped_message_is_guessed_at(text, entry):
    assert [(match.id, match.kind) for match in matches(text)] == [(entry, "guess")]


def test_the_command_reads_standard_input_without_torch():
    code = "import sys, torchclinic.cli as c; c.main(); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", code, "explain", "-", "--json"]
    said = subprocess.check_output(command, input=ERROR.encode("utf-16"))
    [match] = json.loads(said)["matches"]
    assert match["chapter"] == "devices" and "tensor-stays-on-cpu" in match["cases"]
    assert match["cause"] and match["fix"]


def test_the_command_says_what_it_does_not_know(capsys):
    assert main(["explain", "KeyError:", "3"]) == 0
    assert "do not know" in capsys.readouterr().out
    assert main(["explain", " "]) == 2
    with pytest.raises(ClinicError, match="not a int"):
        explain(3)


def test_in_a_notebook_it_takes_the_last_exception():
    cells = ["from torchclinic import explain", "explain()", "import torch; torch.ones(6).view(4)"]
    cells += ["explain()"] * 2
    with Workplace(Rules(120)) as workplace, workplace.kernel() as kernel:
        outcomes = [kernel.run(code) for code in cells]
    assert "Nothing has been raised" in outcomes[1].error.message
    for outcome in outcomes[3:]:
        assert "has 6 elements" in outcome.outputs[0].data["text/html"]
