"""A finder of the first value that is not finite, in the forward pass or the backward one."""

import copy
from contextlib import suppress
from typing import Any

import torch
from torch import inf, nan, nn

from torchclinic.checking import Case, Mistake, Table, Trial, on_error
from torchclinic.checking.builds import Requirements, by_hand
from torchclinic.checking.calling import Answer
from torchclinic.checking.hooks import expect_same_hooks
from torchclinic.probes.tensors import differing

READY_MADE = {
    "set_detect_anomaly": torch.autograd.set_detect_anomaly,
    "detect_anomaly": torch.autograd.detect_anomaly,
}
Fault = tuple[str, str, str, float]  # a module, a site in it, the pass, and the value


def with_entry(x: torch.Tensor, value: float) -> torch.Tensor:
    x = x.clone()
    x[..., -1] = value
    return x


def spoil(x: torch.Tensor, direction: str, value: float) -> torch.Tensor:
    if direction == "forward":
        return with_entry(x, value)
    x = x.clone()
    if x.requires_grad:
        x.register_hook(lambda gradient: with_entry(gradient, value))
    return x.clone()  # so that the hook is out of the answer's sight


class Part(nn.Module):
    """Its faults strike in training mode alone, or in evaluation mode alone if so planted."""

    def __init__(self, child: nn.Module | None = None) -> None:
        super().__init__()
        self.child = child or nn.Tanh()
        self.gain = nn.Parameter(torch.ones(1))
        self.faults: dict[tuple[str, bool], tuple[str, float]] = {}

    def site(self, name: str, x: torch.Tensor) -> torch.Tensor:
        fault = self.faults.get((name, self.training))
        return spoil(x, *fault) if fault else x

    def forward(self, x: torch.Tensor, other: Any = None) -> Any:
        x = self.site("start", x) * self.site("gain", self.gain)
        return self.site("end", self.child(x))


class Fork(Part):
    def forward(self, x: torch.Tensor, other: Any = None) -> Any:
        return x.sin(), self.site("second", x.cos())


class Join(Part):
    def forward(self, x: torch.Tensor, other: Any = None) -> Any:
        return x + self.site("second", other)


class Net(Part):
    """Its modules run in another order than they are defined in, and some weights are idle."""

    def __init__(self) -> None:
        super().__init__(nn.Linear(4, 2))
        self.block, self.join, self.fork = Part(nn.Linear(4, 4)), Join(), Fork()
        self.stem = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), Part(), nn.Tanh())
        self.stem[0].bias.requires_grad_(False)

    def forward(self, x: torch.Tensor, other: Any = None) -> Any:
        x = self.join(*self.fork(self.stem(self.site("start", x))))
        return self.site("end", self.child(self.block(x)))


def planted(trial: Trial, *faults: Fault, training: bool = True) -> Net:
    model = Net().to(trial.device).train(training)
    for name, site, direction, value in faults:
        part: Any = model.get_submodule(name)
        part.faults[site, training] = direction, value
    return model


def total(output: torch.Tensor) -> torch.Tensor:
    return output.sum()


def expect(yours: Any, expected: tuple[str, str] | None, kind: str, story: str) -> None:
    if (tuple(yours) if isinstance(yours, list) else yours) == expected:
        return
    evidence = story, Table({"expected": repr(expected), "yours": repr(yours)})
    if expected is None:
        ask = "Do you test each entry, and return `None` when all are finite?"
        raise Mistake("false-alarm", "You report a fault where all is finite.", *evidence, ask=ask)
    if yours is None:
        headline = "A value that is not finite gets past you."
        raise Mistake("fault-missed", headline, *evidence, ask=QUESTIONS[kind])
    if isinstance(yours, tuple | list) and len(yours) == 2 and yours[0] == kind:
        expect_same_module(str(yours[1]), expected, evidence)
    headline = "You notice the fault, but do not name its source."
    raise Mistake("wrong-source", headline, *evidence, ask=QUESTIONS[kind])


def expect_same_module(name: str, expected: tuple[str, str], evidence: tuple[str, Table]) -> None:
    kind, source = expected
    if kind not in ("forward", "backward") or name == source:
        return
    if not name or source.startswith(f"{name}."):
        raise Mistake(
            "blames-a-parent",
            "You name a module that contains the source of the fault.",
            *evidence,
            ask="Does every module get a hook, at any depth? Which of them is the first to report?",
        )
    raise Mistake(
        "blames-another-module",
        "You name the right pass, but not the module where the fault first appears.",
        *evidence,
        ask="Do you test all that a module receives and hands on, and keep the first finding? "
        "Does each hook remember its own module's name, as `named_modules()` gives it?",
    )


QUESTIONS = {
    "input": "Is `x` the first thing that you test, for infinities as well as NaN?",
    "loss": "Do you test both the loss and the gradient that it sends back to the model?",
    "forward": "Does every module get a hook, and does it test all that came in and went out?",
    "backward": "In a full backward hook, which gradients did the module get, and which does it "
    "hand on? Does the pass go all the way back to `x`?",
    "gradient": "Do you find the gradient of every trainable parameter, and look at those last?",
}


def expect_found(find: Answer, trial: Trial, *faults: Fault, training: bool = True) -> None:
    """The first of the faults is the one to be named."""
    model, modes = planted(trial, *faults, training=training), set()
    model.register_forward_pre_hook(lambda module, _: modes.add(module.training))
    yours = find(model, trial.randn(5, 3), total)
    if modes == {not training}:
        raise Mistake(
            "mode-changed",
            f"The model came in {'training' if training else 'evaluation'} mode, "
            "and you run it in the other.",
            ask="Would a fault of dropout or batch norm show in both modes?",
        )
    name, site, direction, value = faults[0]
    kind, source = ("gradient", f"{name}.gain") if site == "gain" else (direction, name)
    where = f"`{name}`" if name else "the model's own code"
    story = f"In the {direction} pass, we made {where} produce `{value}`."
    story += " There is a later fault too." * (len(faults) > 1)
    story += " The model is in evaluation mode." * (not training)
    expect(yours, (kind, source), kind, story)


def inputs(find: Answer, trial: Trial) -> None:
    model, x = planted(trial), trial.randn(5, 3)
    with by_hand(READY_MADE):
        yours = find(model, x, total)
    expect(yours, None, "input", "The model and the batch are healthy.")
    huge = torch.full((2, 3), 3e38, device=trial.device)
    no_graph = Mistake(
        "no-graph",
        "On a model without parameters, your backward pass has no graph to follow.",
        ask="Does the `x` that you give the model require a gradient, and are gradients on?",
    )
    with on_error("does not require grad and does not have a grad_fn", no_graph):
        yours = find(nn.Sequential(nn.ReLU(), nn.Tanh()), huge, total)
    expect(yours, None, "input", "Every entry of `x` is 3e38, which is finite.")
    for value in (nan, -inf):
        yours = find(planted(trial), with_entry(x, value), total)
        expect(yours, ("input", ""), "input", f"We put `{value}` into `x`.")


def forward(find: Answer, trial: Trial) -> None:
    expect_found(find, trial, ("stem.2", "end", "forward", nan))
    expect_found(find, trial, ("stem.2", "end", "forward", -inf), ("block", "end", "forward", nan))
    expect_found(find, trial, ("block", "start", "forward", nan), training=False)
    expect_found(find, trial, ("fork", "second", "forward", inf))
    expect_found(find, trial, ("", "end", "forward", nan))


def losses(find: Answer, trial: Trial) -> None:
    for story, loss_fn in {
        "The loss is infinite.": lambda output: total(output) + inf,
        "The loss is finite, and its gradient is not.": lambda y: total(spoil(y, "backward", nan)),
    }.items():
        expect(find(planted(trial), trial.randn(5, 3), loss_fn), ("loss", ""), "loss", story)


def backward(find: Answer, trial: Trial) -> None:
    expect_found(find, trial, ("stem.2", "start", "backward", nan))
    expect_found(find, trial, ("block", "end", "backward", inf), training=False)
    expect_found(find, trial, ("join", "second", "backward", -inf))
    expect_found(find, trial, ("", "start", "backward", nan))
    expect_found(find, trial, ("block", "end", "forward", inf), ("", "end", "backward", nan))


def gradients(find: Answer, trial: Trial) -> None:
    expect_found(find, trial, ("stem.2", "gain", "backward", nan))
    expect_found(
        find, trial, ("block", "gain", "backward", inf), ("stem.2", "gain", "backward", nan)
    )
    model = planted(trial)
    model.block.gain.grad = torch.full_like(model.block.gain, nan)
    if (yours := find(model, trial.randn(5, 3), total)) is not None:
        raise Mistake(
            "old-gradient",
            "You report a healthy step, because of a NaN that an earlier one left in `.grad`.",
            Table({"expected": "None", "yours": repr(yours)}),
            ask="What does `backward()` do with what `.grad` already holds?",
        )


def leaves_no_trace(find: Answer, trial: Trial) -> None:
    def fails(output: torch.Tensor) -> torch.Tensor:
        raise ArithmeticError("This loss is broken.")

    runs: list[tuple[list[Fault], Answer]] = [
        ([], total),
        ([("", "start", "forward", nan)], total),
        ([("block", "end", "backward", nan)], total),
        ([], fails),
    ]
    for faults, loss_fn in runs:
        model, x = planted(trial, *faults), trial.randn(5, 3)
        model.block.gain.grad = torch.ones_like(model.block.gain)
        model.fork.eval()
        before = traces(model, x)
        with expect_same_hooks(model), suppress(ArithmeticError):
            find(model, x, loss_fn)
            if loss_fn is fails:
                ask = "Which statement cleans up and still lets an error through?"
                raise Mistake(
                    "error-swallowed", "The loss raised an error, and you hid it.", ask=ask
                )
        if changed := differing(before, traces(model, x)):
            raise Mistake(
                "leaves-traces",
                "The search changes the model or the batch.",
                "The loss raised an error." if loss_fn is fails else "",
                Table({"changed": ", ".join(list(changed)[:3])}),
                ask="What do a forward pass in training mode and `backward()` write to?",
            )


def traces(model: nn.Module, x: torch.Tensor) -> dict[str, torch.Tensor]:
    found = dict(model.state_dict(), x=x.detach())
    found["x.requires_grad"] = torch.tensor(x.requires_grad)
    found["modes"] = torch.tensor([module.training for module in model.modules()])
    for name, weight in model.named_parameters():
        found[f"{name}.grad"] = torch.zeros(0) if weight.grad is None else weight.grad
        found[f"{name}.requires_grad"] = torch.tensor(weight.requires_grad)
    return copy.deepcopy(found)


CASE = Case(
    title="A finder of the first NaN",
    difficulty=3,
    minutes=35,
    points=3,
    edition=2,
    check=Requirements(
        {
            "A healthy step gives `None`, and a bad batch is reported.": inputs,
            "It names the module that makes the fault in the forward pass.": forward,
            "It reports a bad loss, or a bad gradient from the loss.": losses,
            "It names the module that makes the fault in the backward pass.": backward,
            "It names a parameter whose gradient alone is bad.": gradients,
            "It leaves no hook or other trace, even after an error.": leaves_no_trace,
        }
    ),
    hints=(
        "Begin with a function that says whether a tensor, or a tuple of tensors and `None`s, is "
        "all finite. Then let every test append to one list, and return its first entry.",
        "Both kinds of hook ask the same question: did finite values come in, and bad ones go "
        "out? Going backward, it is `grad_output` that comes in.",
        "`torch.autograd.grad` runs a backward pass and writes to no `.grad`; see its "
        "`allow_unused`. Ask it for the gradient of a detached `x` too, or the pass stops short.",
    ),
    why=(
        "A NaN spreads, so nearly every module that puts one out is innocent. The guilty one got "
        "finite values and gave back others, and that test works in both directions. An "
        "instrument must also not change what it measures: this one could otherwise write the "
        "NaN into batch norm's statistics, or into the next step's gradients."
    ),
    read_more="docs/stable/notes/modules.html#module-hooks",
)
