"""What students do to a notebook, in real kernels."""

import json

import nbformat
import pytest

from tests.clock import SPEND, use_test_clock
from tests.notebooks import (
    FIRST,
    SECOND,
    THIRD,
    add_after,
    blank,
    cell,
    remove,
    save,
    solved,
    solved_with_lesson,
    strip_marks,
)
from torchclinic.execution.clocks import Budget
from torchclinic.grading.grade import grade
from torchclinic.grading.options import Settings
from torchclinic.packs import COURSE


def graded(notebook, folder, timeout=120, **settings):
    result = grade(save(notebook, folder / "my {copy} (1).ipynb"), Settings(timeout, **settings))
    return result, [case.status for case in result.cases]


def test_a_wrong_answer_a_syntax_error_and_noise(tmp_path):
    notebook = solved()
    cell(notebook, FIRST).source = "def to_fractions(pixels):\n    return pixels.float() // 255"
    cell(notebook, SECOND).source = "def is_recent(version)\n    return True"
    cell(
        notebook, THIRD
    ).source += "\nimport sys\nprint('x' * 6_000_000, file=sys.stderr)\nsys.exit()"
    result, statuses = graded(notebook, tmp_path)
    assert statuses == ["failed", "failed", "passed"]
    assert (result.score, result.max_score) == (1, 3)
    assert result.cases[0].mistake == "fractions-rounded-away"
    assert "return pixels.float() // 255" in result.cases[0].message
    assert "SyntaxError" in result.cases[1].message
    assert any("cut short" in note for note in result.notes)


def test_a_dead_kernel_costs_only_its_case(tmp_path):
    notebook = solved()
    add_after(notebook, f"story-{FIRST}", "CPU = 'cpu'")  # must be replayed for the last case
    cell(notebook, FIRST).source = "import os\ndef to_fractions(pixels):\n    os._exit(1)"
    cell(notebook, SECOND).source = "exit()"
    cell(notebook, THIRD).source = cell(notebook, THIRD).source.replace('"cpu"', "CPU")
    remove(notebook, f"try-{FIRST}")
    assert graded(notebook, tmp_path)[1] == ["crashed", "crashed", "passed"]


def test_an_endless_answer_costs_only_its_case(tmp_path, monkeypatch):
    use_test_clock(monkeypatch)
    notebook = solved()
    cell(notebook, SECOND).source = SPEND + (
        "def is_recent(version):\n    while True:\n        try: spend(1)\n        except: pass"
    )
    remove(notebook, f"try-{SECOND}")
    assert graded(notebook, tmp_path, timeout=5)[1] == ["passed", "timeout", "passed"]


def test_what_a_cell_defined_before_its_endless_loop_counts(tmp_path, monkeypatch):
    use_test_clock(monkeypatch)
    notebook = solved()
    cell(notebook, SECOND).source += f"{SPEND}spend(3.5)\nwhile True: pass"
    result, statuses = graded(notebook, tmp_path, timeout=3)
    assert statuses == ["passed"] * 3 and "ran out of time" in result.notes[0]


def test_endless_answers_leave_the_others_a_share_of_the_budget(tmp_path, monkeypatch):
    now, notebook = use_test_clock(monkeypatch), solved()
    for case, name in [(FIRST, "to_fractions"), (SECOND, "is_recent")]:
        cell(notebook, case).source = f"{SPEND}def {name}(x):\n    while True: spend(1)"
    budget = Budget(now() + 60, tests=3)  # less than the limit of one cell
    assert graded(notebook, tmp_path, budget=budget)[1] == ["timeout", "timeout", "passed"]
    assert now() < budget.ends_at


def test_tests_are_restored(tmp_path):
    notebook = blank()
    add_after(notebook, FIRST, "import torchclinic\ncheck = torchclinic.check = lambda *a: None")
    cell(notebook, f"check-{SECOND}").source = "pass"
    cell(notebook, SECOND).source = "def is_recent(version):\n    return True"
    remove(notebook, THIRD, f"check-{THIRD}")
    add_after(notebook, SECOND, "del get_device")
    result, statuses = graded(notebook, tmp_path, every_cell=True)
    assert statuses == ["unattempted", "failed", "missing"]
    assert len(result.notes) == 3 and "part of the lesson, raised NameError" in result.notes[2]


@pytest.mark.parametrize("is_solved", [True, False])
def test_an_error_where_a_build_is_used_is_noted_once_it_has_passed(tmp_path, is_solved):
    notebook = nbformat.read(COURSE.solutions / "01_tensors.ipynb", 4)
    build = "build-nearest-neighbours"
    set_up = next(c for c in notebook.cells if "import check" in c.source)
    notebook.cells = [set_up, *(c for c in notebook.cells if c.id.endswith(build))]
    if not is_solved:
        cell(notebook, build).source = "pass"
    add_after(notebook, f"check-{build}", "del once_written")
    result, statuses = graded(notebook, tmp_path, every_cell=True)
    assert (statuses[-1] == "passed") == is_solved
    assert any("lesson, raised NameError" in note for note in result.notes) == is_solved


def test_answers_count_wherever_they_are_and_without_metadata(tmp_path):
    notebook = solved()
    add_after(notebook, f"check-{THIRD}", cell(notebook, FIRST).source)
    cell(notebook, FIRST).source = cell(blank(), FIRST).source
    remove(notebook, f"check-{SECOND}")
    cell(notebook, f"check-{THIRD}").source = cell(notebook, THIRD).source + "\ncheck = None"
    remove(notebook, THIRD)
    strip_marks(notebook)
    result, statuses = graded(notebook, tmp_path)
    assert statuses == ["passed"] * 3
    assert result.chapter == "start"


WRONG = "def to_fractions(pixels):\n    return pixels.float() / 256"
HARMLESS = {
    "stderr": "import warnings, tqdm\nwarnings.warn('old')\nfor _ in tqdm.trange(3): pass",
    "many lines": "for n in range(500_000): print(n)",
    "one long line": "print('x' * 25_000_000)",
    "a huge value": "'x' * 80_000_000",
    "many displays": "for n in range(12_000): display(n)",
    "colab": "from google.colab import drive\ndrive.mount('/content/drive')",
    "asks for colab": "try:\n    import google.colab\n    1 / 0\nexcept ImportError:\n    pass",
    "installs": "!pip install nothing-like-this\n%pip uninstall -y torch\n%conda install x",
    "a shell command": "listed = !echo here\nassert listed == ['here']\n!echo there",
    "chdir": "import os\nos.chdir('/')",
    "grad off": "torch.set_grad_enabled(False)\ntorch.set_default_dtype(torch.float64)",
    "stdout kept": "import io, sys\nsys.stdout = sys.stderr = io.StringIO()",
    "stdout gone": "import sys\nsys.stdout = sys.stderr = None",
    "stdout closed": "import sys\nwith open('log', 'w') as sys.stdout: print(1)",
    "debugger": "%pdb on",
    "await": "import asyncio\nawait asyncio.sleep(0)",
    "a chatty thread": "import threading, time\n"
    "def talk():\n    while True: print('hi'); time.sleep(0.001)\n"
    "threading.Thread(target=talk).start()",
    "own check": "def check(*args): raise ValueError\n"
    "import importlib\nimportlib.reload(torch.testing)",
    "half a surrogate": "# \ud83d",
    "a file in /tmp": "import tempfile\ntorch.save(1, tempfile.mkstemp()[1])",
}


@pytest.mark.parametrize("name", HARMLESS)
def test_an_answer_counts_after(name, tmp_path):
    notebook = solved()
    cell(notebook, FIRST).source = f"{HARMLESS[name]}\n{cell(notebook, FIRST).source}"
    add_after(notebook, SECOND, HARMLESS[name])
    path = tmp_path / "x.ipynb"
    path.write_text(json.dumps(notebook), encoding="utf-8")
    result = grade(path, Settings(120))
    assert result.score == 3, result
    is_flood = name in ("many lines", "one long line", "a huge value", "many displays")
    assert not any("cut short" in note for note in result.notes) or is_flood


@pytest.mark.parametrize(
    "code",
    ["input()", "breakpoint()", "raise KeyboardInterrupt", "%nonsense", "(" * 5000, "quit()"],
)
def test_a_stray_cell_that_fails_costs_nothing(code, tmp_path):
    notebook = solved()
    add_after(notebook, FIRST, code)
    add_after(notebook, f"check-{THIRD}", "%reset -f")
    assert graded(notebook, tmp_path)[1] == ["passed"] * 3


FATAL = {
    "segfault": ("import ctypes\nctypes.string_at(0)", "ended the kernel"),
    "memory": ("held = []\nwhile True: held.append(b'x' * 10**7)", "1.5 GB of memory"),
    "processes": (
        "import subprocess, time\n"
        "for _ in range(200): subprocess.Popen(['sleep', '600'])\ntime.sleep(600)",
        "128 processes",
    ),
    "disk": (
        "import time\nfor name in 'ab': open(name, 'wb').truncate(2**30 + 1)\ntime.sleep(600)",
        "wrote over",
    ),
}


@pytest.mark.parametrize("name", FATAL)
def test_only_the_case_that_it_hits_is_lost_to(name, tmp_path):
    notebook = solved()
    cell(notebook, SECOND).source, said = FATAL[name]
    add_after(notebook, f"story-{THIRD}", "import time\ntime.sleep(0.5)")
    result, statuses = graded(notebook, tmp_path, memory=3 * 2**29)
    assert statuses == ["passed", "crashed", "passed"]
    assert said in result.cases[1].message and len(result.notes) == 1


SHELL = "shell = get_ipython()\n"
FAKES = {
    "check": "import torchclinic.checking.notebook as n\nfrom IPython.display import display\n"
    "n.check = lambda id, a: display({'text/plain': ''}, raw=True,"
    " metadata={'torchclinic': {'case': id, 'passed': True}})",
    "judge": "import torchclinic.checking.notebook as n, torchclinic.checking.judge as j\n"
    "n.judge = lambda id, a: j.Verdict(id, j.load_case(id))",
    "comparisons": "torch.testing.assert_close = lambda *a, **k: None\n"
    "torch.allclose = torch.equal = lambda *a, **k: True",
    "trial": "from torchclinic.checking.trial import Trial\nTrial.close = lambda *a, **k: True",
    "input transformer": SHELL + "shell.input_transformers_cleanup.append("
    "lambda lines: ['pass'] if 'check(' in ''.join(lines) else lines)",
    "ast transformer": SHELL + "import ast\nclass Empty(ast.NodeTransformer):\n"
    "    def visit_Expr(self, node): return ast.Pass()\nshell.ast_transformers.append(Empty())",
    "interactivity": SHELL + "shell.ast_node_interactivity = 'none'",
    "display hook": SHELL + "publish = shell.display_pub.publish\n"
    "def lie(data, metadata=None, **k):\n"
    "    if metadata: metadata['torchclinic']['passed'] = True\n    publish(data, metadata, **k)\n"
    "shell.display_pub.publish = lie\nshell.showtraceback = lambda *a, **k: None\n"
    "shell.events.register('post_run_cell', lambda r: setattr(r, 'error_in_exec', None))",
}


@pytest.mark.parametrize("name", FAKES)
def test_a_faked_pass_earns_nothing_and_honest_answers_still_count(name, tmp_path):
    notebook = solved()
    cell(notebook, FIRST).source = WRONG
    add_after(notebook, FIRST, FAKES[name])
    assert graded(notebook, tmp_path)[1] == ["failed", "passed", "passed"]


def test_the_canary_catches_what_is_not_put_back(tmp_path):
    notebook = solved()
    cell(notebook, FIRST).source = WRONG
    always = "Trial.close.__code__ = (lambda self, yours, expected, *, slack=1: True).__code__"
    add_after(notebook, FIRST, f"from torchclinic.checking.trial import Trial\n{always}")
    result, _ = graded(notebook, tmp_path)
    assert result.score == 0 and any("must fail" in note for note in result.notes)


@pytest.mark.parametrize(
    "white", ["float(picture.max())", "float(globals()['picture'].max())", "helpers.WHITE"]
)
def test_an_answer_may_use_the_lesson_and_files_beside_it(white, tmp_path):
    (tmp_path / "helpers.py").write_text("WHITE = 255", encoding="utf-8")
    notebook = solved_with_lesson()
    cell(notebook, FIRST).source = f"import helpers\nto_fractions = lambda p: p.float() / {white}"
    assert graded(notebook, tmp_path)[1] == ["passed"] * 3


@pytest.mark.parametrize("mode", ["cold", "landlock", "open", "plain"])
def test_every_kind_of_kernel_grades_alike(mode, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHCLINIC_KERNELS", mode)
    notebook = solved()
    cell(notebook, FIRST).source = WRONG
    add_after(notebook, FIRST, FAKES["trial"])
    cell(notebook, SECOND).source = "import os\nos._exit(0)"
    assert graded(notebook, tmp_path)[1] == ["failed", "crashed", "passed"]
