"""A gradient scaler, run beside torch's own through injected overflows."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.builds import Requirements, by_hand
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.tensors import flat

READY_MADE = {"torch.amp.GradScaler": torch.amp.GradScaler}
SETTINGS: dict[str, Any] = {
    "init_scale": 48.0,
    "growth_factor": 4.0,
    "backoff_factor": 0.125,
    "growth_interval": 3,
}
Spike = tuple[int, float] | None  # a weight's number, and one entry of its gradient


class Weights:
    """Three weights in two groups, whose gradients are given, and one that never gets any."""

    def __init__(self, trial: Trial) -> None:
        self.used = [trial.randn(*shape).requires_grad_() for shape in [(2, 3), (4,), (1,)]]
        self.slopes = [trial.uniform(1, 2, *weight.shape) for weight in self.used]
        spare = torch.zeros(2, requires_grad=True)
        groups = [{"params": [spare, *self.used[:2]]}, {"params": self.used[2:]}]
        self.optimizer = torch.optim.SGD(groups, lr=0.1)
        self.rounds = 0
        self.seen: list[torch.Tensor] = []  # the gradients of each step of this round
        self.optimizer.register_step_pre_hook(lambda *_: self.seen.append(self.gradient()))

    def gradient(self) -> torch.Tensor:
        return flat(torch.zeros_like(w) if w.grad is None else w.grad for w in self.used)

    def backward(self, scaler: Any, spike: Spike = None) -> None:
        self.rounds += 1
        self.seen.clear()
        self.optimizer.zero_grad()
        slopes = [slope.clone() for slope in self.slopes]
        if spike:
            slopes[spike[0]].view(-1)[-1] = spike[1]
        self.true = flat(slopes)
        pairs = zip(self.used, slopes, strict=True)
        scaler.scale(sum((weight * slope).sum() for weight, slope in pairs)).backward()

    def round(self, scaler: Any, spike: Spike = None) -> None:
        self.backward(scaler, spike)
        scaler.step(self.optimizer)
        scaler.update()

    def expect_step(self, trial: Trial, *given: str) -> None:
        if len(self.seen) != 1:
            raise Mistake(
                "steps-miscounted",
                f"These gradients are all finite, yet the optimiser steps {len(self.seen)} times.",
                *given,
                Table({"largest true gradient": self.true.max()}),
                ask="What decides on the step? Is it every entry of this optimiser's gradients, "
                "in this round, and nothing else?",
            )
        if not trial.close(self.seen[0], self.true):
            raise Mistake(
                "wrong-units",
                f"In round {self.rounds}, the optimiser does not get the true gradients.",
                Table({"yours, divided by the true one": (self.seen[0] / self.true).tolist()}),
                ask="Is every gradient of every group divided in place, exactly once in a round?"
                + " What is left over from the round before?" * (self.rounds > 1),
            )

    def expect_skip(self, *given: str) -> None:
        if self.seen:
            raise Mistake(
                "overflow-not-skipped",
                "The optimiser steps, although a gradient was not finite after `backward`.",
                *given,
                Table({"gradients after `backward`, unscaled": self.true.tolist()}),
                ask="Do you look for `inf`, `-inf` and NaN in every gradient, and remember it?",
            )


def scaling(make: Answer, trial: Trial) -> None:
    for scale in (48.0, 0.5):
        loss = trial.uniform(1, 2).requires_grad_()
        given = loss.clone()
        with by_hand(READY_MADE):
            scaler = make(**SETTINGS | {"init_scale": scale})
            scaled = scaler.scale(given)
            reported = trial.expect_number(scaler.get_scale(), "The result of `get_scale`")
        trial.expect_close(torch.tensor(reported), torch.tensor(scale), "The result of `get_scale`")
        trial.expect_close(scaled, loss * scale, "The scaled loss")
        if not scaled.requires_grad or not trial.close(given, loss):
            raise Mistake(
                "loss-spoilt",
                "`scale` changes the caller's loss, or cuts its result off from the graph.",
                ask="The caller logs the loss and calls `backward` on the result. Can it do both?",
            )


def stepping(make: Answer, trial: Trial) -> None:
    weights = Weights(trial)
    with by_hand(READY_MADE):
        scaler = make(**SETTINGS)
        weights.backward(scaler)
        scaler.step(weights.optimizer)
    weights.expect_step(trial)


def skipping(make: Answer, trial: Trial) -> None:
    for spike in [(0, math.inf), (1, -math.inf), (1, math.nan), (2, math.nan), (1, 1e30)]:
        scaler, weights = make(**SETTINGS), Weights(trial)
        weights.backward(scaler, spike)
        scaler.step(weights.optimizer)
        if math.isfinite(spike[1]):
            weights.expect_step(trial)
        else:
            weights.expect_skip()


def follow(scaler: Any, torchs: Any, rounds: Sequence[str], trial: Trial, code: str) -> None:
    """Play the same rounds on both scalers. An `x` overflows, and a dot is calm."""
    weights, twins = Weights(trial), Weights(trial)
    yours, expected = [], []
    for mark in rounds:
        spike = (1, math.inf) if mark == "x" else None
        with by_hand(READY_MADE):
            weights.round(scaler, spike)
        twins.round(torchs, spike)
        yours.append(trial.expect_number(scaler.get_scale(), "The result of `get_scale`"))
        expected.append(torchs.get_scale())
        if not math.isclose(yours[-1], expected[-1], rel_tol=1e-4):
            header = ["overflow" if each == "x" else "calm" for each in rounds[: len(yours)]]
            headline, ask = DEPARTURES[code]
            table = Table({"torch's scale afterwards": expected, "yours": yours}, header)
            raise Mistake(code, headline, f"The settings are `{SETTINGS}`.", table, ask=ask)
        if spike:
            weights.expect_skip()
        else:
            weights.expect_step(trial)


DEPARTURES = {
    "state-not-a-snapshot": (
        "Your state is right at first, but it changes when the old scaler carries on.",
        "Is the dictionary, or anything in it, an object that the scaler still changes in place?",
    ),
    "scale-departs": (
        "Your scale departs from that of torch's scaler.",
        "Which two events start the count of calm rounds afresh? What must a new round forget?",
    ),
    "state-lost": (
        "A new scaler that has loaded your state does not carry on as the old one would.",
        "The old one had been through an overflow and two calm rounds. What did it know?",
    ),
}


def pair(make: Answer) -> tuple[Any, Any]:
    return make(**SETTINGS), torch.amp.GradScaler("cpu", **SETTINGS)


def updating(make: Answer, trial: Trial) -> None:
    for rounds in (".......", "x..x...", "xxx..."):
        follow(*pair(make), rounds, trial, "scale-departs")


def unscaling(make: Answer, trial: Trial) -> None:
    scaler, weights = make(**SETTINGS), Weights(trial)
    for spike in (None, (0, math.inf), None):
        weights.backward(scaler, spike)
        scaler.unscale_(weights.optimizer)
        if spike:
            torch.nn.utils.clip_grad_value_(weights.used, 5.0)  # which hides the overflow
        else:
            trial.expect_close(weights.gradient(), weights.true, "After `unscale_`, `.grad`")
        scaler.step(weights.optimizer)
        scaler.update()
        if spike:
            weights.expect_skip("Between `unscale_` and `step`, clipping made it finite again.")
        else:
            weights.expect_step(trial)


def sharing(make: Answer, trial: Trial) -> None:
    for spoilt in ([0], [1], [0, 1], []):
        scaler, parts = make(**SETTINGS | {"growth_interval": 1}), [Weights(trial), Weights(trial)]
        for number, part in enumerate(parts):
            part.backward(scaler, (0, math.nan) if number in spoilt else None)
        scaler.unscale_(parts[0].optimizer)
        given = f"Two optimisers share this round, with an overflow in {len(spoilt)} of them."
        for number, part in enumerate(parts):
            scaler.step(part.optimizer)
            if number in spoilt:
                part.expect_skip(given)
            else:
                part.expect_step(trial, given)
        scaler.update()
        expected = (
            SETTINGS["init_scale"] * SETTINGS["backoff_factor" if spoilt else "growth_factor"]
        )
        if not trial.close(scaler.get_scale(), expected):
            raise Mistake(
                "round-misjudged",
                f"With overflows in {len(spoilt)} of 2 optimisers, the next scale is wrong.",
                "Here `growth_interval` is 1.",
                Table({"expected": expected, "yours": scaler.get_scale()}),
                ask="Does `update` hear of every optimiser, and change the scale just once?",
            )


def saving(make: Answer, trial: Trial) -> None:
    old, torchs = pair(make)
    follow(old, torchs, "x..", trial, "scale-departs")
    state = old.state_dict()
    if not isinstance(state, dict):
        raise wrong_type(state, "a dictionary", "The result of `state_dict`")
    snapshot = copy.deepcopy(state)
    follow(old, copy.deepcopy(torchs), "xx", trial, "scale-departs")  # which must not reach `state`
    for saved, code in (snapshot, "state-lost"), (state, "state-not-a-snapshot"):
        new = make(**SETTINGS)
        new.load_state_dict(saved)
        follow(new, copy.deepcopy(torchs), "....", trial, code)


CASE = Case(
    title="A gradient scaler",
    difficulty=3,
    minutes=30,
    points=3,
    edition=2,
    check=Requirements(
        {
            "`scale` multiplies the loss by the scale, which `get_scale` reports.": scaling,
            "`step` gives the optimiser the true gradients.": stepping,
            "`step` is skipped exactly when a gradient is not finite.": skipping,
            "`update` lowers and raises the scale as torch's scaler does.": updating,
            "After `unscale_`, `step` divides no more, and remembers an overflow.": unscaling,
            "Several optimisers can share a round.": sharing,
            "A scaler that loads a saved state carries on from there.": saving,
        }
    ),
    hints=(
        "List what the scaler must remember: two numbers from round to round, and something that "
        "lasts for one round only. An optimiser's parameters are in its `param_groups`.",
        "Let `unscale_` do the dividing and the looking, and let `step` call it if nobody has. "
        "`isfinite` catches both infinities and NaN.",
        "An optimiser can be the key of a dictionary. One entry for each says both that it has "
        "been unscaled and what was found. `update` reads all the entries, and empties it.",
    ),
    why=(
        "The scale is a search: fall at once after an overflow, and rise only after a long calm. "
        "The note of each round is what lets you clip between `unscale_` and `step`, and why "
        "`update` must end every round. Torch's scaler keeps its scale on the device, and tests "
        "many gradients in one kernel, but follows the same rules."
    ),
    read_more="docs/stable/amp.html#gradient-scaling",
    runs_on="cpu",
)
