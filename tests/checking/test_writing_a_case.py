"""The case that docs/writing-a-case.md lists works, and the tools in its table exist."""

import pkgutil
import re

from torchclinic import course, trials
from torchclinic.authoring.packing import interface
from torchclinic.checking import judge

PAGE = (course.ROOT / "docs" / "writing-a-case.md").read_text(encoding="utf-8")


def defined_by(code):
    namespace = {"__name__": "__main__"}
    exec(code, namespace)
    return namespace


def test_the_listed_case_gives_the_listed_verdicts(monkeypatch):
    block, case_file, answers_file = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    monkeypatch.setattr(judge, "load_case", lambda case_id: defined_by(case_file)["CASE"])
    monkeypatch.setattr(trials, "marked", [])
    starter, solution = (defined_by(cell)["middle"] for cell in re.split("# %%.*", block)[2:4])
    trials.wrong(defined_by(answers_file)["STARTER"])(starter)
    trials.right(solution)
    found = [judge.judge("median-is-too-low", answer.value).mistake for answer in trials.marked]
    assert [each and each.code for each in found] == [each.diagnosis for each in trials.marked]


def test_the_listed_tools_exist():
    rows = re.findall(r"^\| (`(?:trial|checking|probes)\..*?) \|", PAGE, re.MULTILINE)
    assert rows
    for name in re.findall(r"`(.+?)`", " ".join(rows)):
        if "." in name:  # a bare name has the home of the one before it
            home, _, name = re.sub(r"^trial", "checking.Trial", name).rpartition(".")
        assert hasattr(pkgutil.resolve_name(f"torchclinic.{home}"), name), f"{home}.{name}"
        assert home == "checking.Trial" or f"torchclinic.{home}.{name}" in interface()


def test_the_interface_for_packs_exists():
    assert all(pkgutil.resolve_name(name) for name in interface())
