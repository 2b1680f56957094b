"""`with examine():` does no harm, and its report holds."""

import dataclasses
import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.modules import module as module_hooks
from torch.optim import lr_scheduler
from torch.optim import optimizer as optimizer_hooks
from torch.utils.data import DataLoader, dataloader

from scripts import list_mistakes
from torchclinic import examine
from torchclinic.errors import ClinicError
from torchclinic.examining import views
from torchclinic.examining.picture import picture
from torchclinic.examining.report import Finding, Report
from torchclinic.mistakes import registry
from torchclinic.probes import sim
from torchclinic.probes.recording import graph
from torchclinic.probes.recording.record import Point


def train(steps, device="cpu", clears=True):
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(steps):
        x = torch.randn(8, 4, device=device)
        if clears:
            optimizer.zero_grad()
        F.cross_entropy(model(x), (x[:, 0] > 0).long()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return model


def everything_that_is_tapped():
    owners = [F, nn.Module, nn.utils, nn.utils.clip_grad, torch.autograd, torch.amp.GradScaler]
    owners += [DataLoader, dataloader._BaseDataLoaderIter, torch.optim.Optimizer]
    owners += [nn.parallel.DistributedDataParallel, *vars(lr_scheduler).values()]
    functions = [
        {name: value for name, value in getattr(owner, "__dict__", {}).items() if callable(value)}
        for owner in owners
    ]
    hooks = [
        len(value)
        for module in (module_hooks, optimizer_hooks)
        for name, value in vars(module).items()
        if name.startswith("_global_") and isinstance(value, dict)
    ]
    return functions, hooks


@pytest.mark.parametrize("error", [None, ValueError, KeyboardInterrupt])
def test_nothing_is_left_behind(error, capsys):
    with examine():  # imports all that it needs
        train(1)
    before = everything_that_is_tapped()
    with pytest.raises(error or SystemExit), examine() as report:
        assert everything_that_is_tapped() != before
        model = train(5, clears=False)
        raise error or SystemExit
    assert everything_that_is_tapped() == before
    assert not any(each._forward_hooks or each._forward_pre_hooks for each in model.modules())
    assert [each.id for each in report.findings] == ["gradients-never-cleared"]
    assert "Examined 5 steps: 1 mistake" in capsys.readouterr().out


def test_no_model_is_kept_alive():
    with examine():
        weight = weakref.ref(train(20)[0].weight)
        gc.collect()
        assert weight() is None


def test_a_block_is_left_after_its_steps():
    with examine(steps=7) as report:
        train(10**9)
    assert report.steps == 7


def test_a_failing_detector_or_observer_does_not_stop_the_run(monkeypatch):
    broken = dataclasses.replace(registry()["first-nan"], detect=lambda record: 1 / 0)
    monkeypatch.setitem(registry(), "first-nan", broken)
    monkeypatch.setattr(graph, "maker", lambda tensor: [][0])
    with examine() as report:
        train(6, clears=False)
    assert report.steps == 6 and [each.id for each in report.findings] == [
        "gradients-never-cleared"
    ]
    assert (
        sum("`ZeroDivisionError`" in gap or "`IndexError`" in gap for gap in report.unobserved) == 2
    )


def test_the_device_is_seldom_waited_for():
    def waits(steps):
        with sim.session(timeline=False) as activity, examine() as report:
            train(steps, sim.device(), clears=False)
        assert [each.id for each in report.findings] == ["gradients-never-cleared"]
        return activity.syncs

    assert 0 < waits(220) - waits(20) < 200 / 5


def test_the_inside_of_a_compiled_model_is_said_to_be_unseen():
    model = torch.compile(nn.Linear(4, 2), backend="eager")
    with examine() as report:
        model(torch.ones(1, 4)).sum().backward()
    assert "The inside of compiled code." in report.unobserved


def test_bad_use_is_refused():
    with pytest.raises(ClinicError, match="whole number"):
        examine(steps=0)
    with examine(), pytest.raises(ClinicError, match="already watching"), examine():
        pass


def finding(id, severity="mistake", text=""):
    return Finding(id, severity, text, text, "", text, 3, text, 2)


def test_a_cause_displaces_its_effect_and_a_note_hides_no_mistake():
    report = Report()
    assert report.add(finding("first-nan")) and report.add(
        finding("gradients-never-cleared", "note")
    )
    assert len(report.findings) == 2
    assert report.add(finding("gradients-never-cleared")) and not report.add(finding("first-nan"))
    assert report.findings == [finding("gradients-never-cleared")]


def test_the_users_text_stays_text_beside_the_picture():
    found = [finding("first-nan", text="<script>")]
    curve = [Point(0, 1.0, 0.1, 2.0), Point(1, float("inf"), 0.1, None), Point(2, 1e9, 0.1, 1.0)]
    html = views.whole(Report(3, found), picture(curve, found)).html
    assert "<script>" not in html and '<img src="data:image/png' in html


def test_the_page_of_mistakes_is_current():
    page = list_mistakes.PAGE.read_text(encoding="utf-8")
    assert page == list_mistakes.page(), "Run `python scripts/list_mistakes.py`."


@pytest.mark.parametrize("steps", [0, 5])
def test_a_training_pass_that_an_error_cuts_short_is_no_evaluation(steps):
    model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 2))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    with pytest.raises(MemoryError), examine() as report:
        for step in range(steps + 1):
            x = torch.randn(8, 4)
            loss = F.cross_entropy(model(x), (x[:, 0] > 0).long())
            if step == steps:
                raise MemoryError
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    assert (report.steps, report.findings) == (steps, [])
