import os
import sys
from unittest.mock import Mock

import pytest
import torch

from tests.notebooks import FIRST
from tests.trials import from_source
from torchclinic import get_device
from torchclinic.checking import judge as judging
from torchclinic.cli import main
from torchclinic.errors import ClinicError
from torchclinic.probes import sim
from torchclinic.probes.child import call_in_child


@pytest.mark.parametrize("name", ["cuda", "mps", "xpu"])
def test_an_absent_device_says_why(name, monkeypatch, capsys):
    monkeypatch.setattr(getattr(torch, name), "is_available", lambda: False)
    assert main(["check", "--device", name, "."]) == 2
    said = capsys.readouterr().err
    assert f"There is no {name} device: " in said and "`sim`" in said


def test_the_variable_chooses(monkeypatch):
    monkeypatch.setenv("TORCHCLINIC_DEVICE", " CPU")
    assert get_device() == torch.device("cpu")
    monkeypatch.setenv("TORCHCLINIC_DEVICE", "gpu")
    with pytest.raises(ClinicError, match="one of auto, cpu, cuda"):
        get_device()


def cpu_only(pixels):
    return pixels / torch.full(pixels.shape, 255.0)


def test_a_named_device_is_strict_and_a_found_one_costs_no_marks(monkeypatch):
    with sim.session():
        monkeypatch.setenv("TORCHCLINIC_DEVICE", "sim")
        verdict = judging.judge(FIRST, cpu_only)
        assert verdict.mistake.code == "devices-mixed" and "torch.full" in verdict.place.code
        monkeypatch.setenv("TORCHCLINIC_DEVICE", "auto")
        monkeypatch.setattr(judging, "get_device", sim.device)
        verdict = judging.judge(FIRST, cpu_only)
        assert verdict.passed and "same device" in verdict.note


def test_a_found_device_gets_no_wrong_answer_and_may_be_broken(monkeypatch):
    seen = []

    def answer(pixels, top):
        seen.append(pixels.device.type)
        return pixels / top

    with sim.session():
        monkeypatch.setenv("TORCHCLINIC_DEVICE", "auto")
        monkeypatch.setattr(judging, "get_device", sim.device)
        assert not judging.judge(FIRST, lambda x: answer(x, 2)).passed and set(seen) == {"cpu"}
        assert judging.judge(FIRST, lambda x: answer(x, 255)).passed and "sim" in seen
        tied_to_the_device = judging.judge(FIRST, lambda x: x / torch.full([1], 255, device="sim"))
        assert tied_to_the_device.passed
        monkeypatch.setattr(torch.sim, "get_rng_state", Mock(side_effect=RuntimeError("assert")))
        verdict = judging.judge(FIRST, lambda x: x / 255)
        assert verdict.passed and "Restart the kernel" in verdict.note


def test_the_notebooks_gpu_is_the_cpu_while_a_check_runs_there(monkeypatch):
    notebook, gpu = sys.modules["__main__"], torch.device("mps")
    monkeypatch.setenv("TORCHCLINIC_DEVICE", "cpu")
    monkeypatch.setattr(notebook, "device", gpu, raising=False)
    assert judging.judge(FIRST, lambda pixels: pixels.to(notebook.device) / 255).passed
    assert notebook.device is gpu


def test_a_child_process_returns_prints_and_raises(capsys):
    assert call_in_child(lambda word: print(word) or os.getpid(), "é") != os.getpid()
    assert capsys.readouterr().out.strip() == "é"
    with pytest.raises(ZeroDivisionError):
        call_in_child(lambda: 1 / 0)


def test_beside_a_real_accelerator_a_simulated_check_runs_in_a_child(monkeypatch):
    case_id = "inputs-and-weights-on-different-devices"
    monkeypatch.setattr(judging, "real_accelerator", lambda: torch.device("cuda"))
    monkeypatch.setattr(sim, "session", None)  # this process must not need it
    verdict = judging.judge(case_id, from_source(case_id, "starter"))
    assert verdict.mistake.code == "made-on-cpu" and "x @ earlier" in verdict.place.code


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has CUDA")
def test_asking_for_cuda_by_name_is_diagnosed():
    assert judging.judge(FIRST, lambda pixels: pixels.cuda() / 255).mistake.code == "names-cuda"
