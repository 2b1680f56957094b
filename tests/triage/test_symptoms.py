"""Symptoms in words, which are model-written, and `explain()` beside a lesson and a check."""

import sys

import pytest
import torch

from tests.notebooks import FIRST
from torchclinic import check, explain
from torchclinic.lessons import show_error
from torchclinic.triage.explaining import matches

MEANT = {
    "accuracy-lags": [
        "loss decreases, accuracy stays at 10%",
        "accuracy is not improving although the loss is falling",
        "the loss is going down and the accuracy is stuck",
    ],
    "validation-better": [
        "val accuracy higher than train accuracy",
        "training loss is higher than validation loss",
        "test results are better than training",
    ],
    "overfitting": [
        "validation loss higher than training loss",
        "training accuracy is much higher than test accuracy",
        "train loss goes down but val loss goes up",
        "training accuracy is 99% but validation accuracy is low",
        "val_loss keeps rising",
    ],
    "not-learning": [
        "loss is stuck at 2.3",
        "my loss never changes",
        "no NaN, but the loss does not decrease",
        "I cannot overfit a single batch",
    ],
    "loss-explodes": ["training loss increases every epoch", "loss goes up instead of down"],
    None: [
        "loss goes down and accuracy goes up",
        "the loss is not NaN",
        "my model is not overfitting",
        "GPU memory does not grow",
        "loss does not increase",
        "validation loss is not lower than training loss",
        "training is not slow",
    ],
}


@pytest.mark.parametrize(("entry", "text"), [(e, text) for e in MEANT for text in MEANT[e]])
def test_direction_and_negation_count(entry, text):
    sure = [match.id for match in matches(text) if match.kind != "near"]
    assert sure == ([entry] if entry else [])


def test_an_unsure_symptom_gets_the_nearest_few():
    found = matches("validation accuracy is low")
    assert len(found) > 1 and {match.kind for match in found} == {"near"}


@pytest.mark.parametrize(
    ("code", "plain"),
    [
        (lambda: torch.ones(3, 4) + torch.ones(3), "do not broadcast"),
        (lambda: torch.ones(3, 4) @ torch.ones(3, 4), "transpose"),
    ],
)
def test_a_shown_error_is_quoted_and_its_plain_cause_comes_first(code, plain, capsys):
    with show_error():
        code()
    shown = capsys.readouterr().out
    explain()
    first = " ".join(capsys.readouterr().out.partition("Also possible")[0].split())
    assert shown[:50] in first and plain in first and "RGB" not in first


def test_after_a_failed_check_it_points_to_the_hint(capsys, monkeypatch):
    with pytest.raises(AssertionError) as failure:
        check(FIRST, lambda pixels: pixels.view(7, 11))
    monkeypatch.setattr(sys, "last_value", failure.value, raising=False)
    explain()
    said = capsys.readouterr().out
    assert f'hint("{FIRST}")' in said and "is invalid for input of size" in said
