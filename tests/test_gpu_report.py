"""The report of `python run.py gpu`, on tests that need no GPU."""

from dataclasses import replace
from pathlib import Path

from scripts import gpu_report
from torchclinic.triage.survey import survey

TESTS = """import pathlib, pytest
def test_fine(): assert True
def test_absent(): pytest.skip()
def test_broken():
    print("a lesson's output, in", pathlib.Path.home())
    raise RuntimeError("no kernel image")
"""


def test_it_names_each_failure_and_no_private_path_and_refuses_without_cuda(monkeypatch, capsys):
    machine, run_tests = survey(), gpu_report.run_tests
    (path := Path("test_made_up.py").resolve()).write_text(TESTS, encoding="utf-8")
    monkeypatch.setattr(gpu_report, "run_tests", lambda _: run_tests([str(path)]))
    monkeypatch.setattr(gpu_report, "REPORT", Path("report.txt"))

    def main(*devices):
        pretended = replace(machine, torch=replace(machine.torch, devices=list(devices)))
        monkeypatch.setattr(gpu_report, "survey", lambda: pretended)
        return gpu_report.main([])

    assert main() == 2 and "torch finds none" in capsys.readouterr().out
    assert main("cuda:0 (a GPU)") == 1
    report = Path("report.txt").read_text(encoding="utf-8")
    assert report in capsys.readouterr().out
    assert "1 passed, 1 failed, 1 skipped" in report and "cuda:0 (a GPU)" in report
    assert "test_broken" in report and "no kernel image" in report and "output, in ~" in report
    assert "test_fine" not in report and str(Path.home()) not in report
