"""A small network made of bare tensors: its inputs, its updates and a table of its guesses.

There is no module or optimiser to watch. So each result is compared with what the specification
leads to under every combination of the known slips, and the combination that fits is reported.
"""

import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import combinations
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks

from torchclinic.checking import Trial
from torchclinic.checking.audit import Audit, Spec, cannot_audit, expect_setting
from torchclinic.checking.calling import Answer
from torchclinic.probes.tensors import flat, leaf

Layers = list[tuple[Tensor, Tensor]]
Slips = Collection[str]

STEPS, GRADES = 4, 5  # in an epoch; from 0 up
ROW_SLIPS = {
    "integers-wrap-around": "The lightest parts of a photo come out dark.",
    "reshape-for-permute": "A row has the right values in the wrong places.",
    "reduced-over-wrong-axis": "A photo's row depends on the other photos.",
}
TRAINING_SLIPS = {
    "loss-broadcasts": "A batch's predictions are all pulled towards one grade.",
    "term-has-no-gradient": "The penalty shows in the losses, and does not keep the weights small.",
    "weights-get-no-gradient": "The first layer learns nothing from the grades.",
    "gradients-never-cleared": "An update depends on the batches before it too.",
    "update-not-in-place": "The biases end as they began.",
}
TABLE_SLIPS = {
    "fractions-cut-off": "The guesses in the table are too low on average.",
    "repeated-index-counts-once": "The table holds fewer fruit than it was given.",
}


def audit(answer: tuple[Answer, Answer, Answer], spec: Spec, trial: Trial) -> None:
    found = Audit()
    to_rows, fit, tally = (partial(call_on_copies, found, each) for each in answer)
    audit_rows(found, to_rows, spec, trial)
    strip = torch.ones(1, 3, 7, 3, dtype=torch.uint8)  # whose inside is contiguous as it is
    answer[0](strip)
    if not strip.eq(1).all():
        symptom = "A single photo that is 3 pixels high is not what it was before the call."
        found.note("view-changed-in-place", symptom)
    audit_training(found, fit, spec, trial)
    audit_table(found, tally, spec, trial)
    found.conclude()


def call_on_copies(found: Audit, function: Answer, *arguments: Any) -> Any:
    copies = [each.clone() if isinstance(each, Tensor) else each for each in arguments]
    result = function(*copies)
    for before, after in zip(arguments, copies, strict=True):
        if isinstance(before, Tensor) and not torch.equal(before, after):
            found.note("view-changed-in-place", "The caller's data is not what it was.")
    return result


def explain(
    found: Audit, yours: Tensor, due: Callable[[Slips], Tensor], known: dict[str, str], what: str
) -> None:
    """Note the fewest slips under which `due` gives this result."""
    for count in range(len(known) + 1):
        for slips in combinations(known, count):
            if torch.allclose(yours.double(), due(slips).double(), rtol=2e-5, atol=2e-5):
                for slip in slips:
                    found.note(slip, known[slip])
                return
    raise cannot_audit(
        f"{what} not what the specification leads to, and not in a way that this check "
        "recognises. Is each step there, and with the specified number?"
    )


def audit_rows(found: Audit, to_rows: Answer, spec: Spec, trial: Trial) -> None:
    """Every grey level occurs inside the edges."""
    photos = trial.randint(0, 256, 8, 6, 7, 3).byte()
    photos[:, 1:-1, 1:-1] = (trial.randperm(480) % 256).view(8, 4, 5, 3)
    rows = to_rows(photos)
    trial.expect_shape(rows, (8, 60), "The tensor of rows")
    trial.expect_dtype(rows, torch.float32, "The tensor of rows")

    def due(slips: Slips) -> Tensor:
        levels = photos[:, 1:-1, 1:-1].long()
        levels = levels * (levels >= spec["FLOOR"]) + spec["LIFT"]
        levels = levels % 256 if "integers-wrap-around" in slips else levels.clamp(max=255)
        values = levels.movedim(3, 1).flatten(1) / 255
        axis = 0 if "reduced-over-wrong-axis" in slips else 1
        centre = values.mean(axis) if spec["CENTRE"] == "mean" else values.amin(axis)
        values = values - centre.unsqueeze(axis)
        if "reshape-for-permute" in slips:  # in whatever order the answer has them
            return values.sort(1).values.gather(1, rows.argsort(1).argsort(1))
        return values

    explain(found, rows, due, ROW_SLIPS, "The photos' rows are")


def make_layers(trial: Trial) -> Layers:
    return [(trial.randn(a, b) / 2, trial.randn(b) / 2) for a, b in [(6, 4), (4, 1)]]


def trainable(layers: Layers) -> Layers:
    return [(leaf(w), leaf(b)) for w, b in layers]


def audit_training(found: Audit, fit: Answer, spec: Spec, trial: Trial) -> None:
    count, start = STEPS * spec["BATCH"], make_layers(trial)
    rows, grades, layers = trial.randn(count, 6), trial.randint(0, GRADES, count), trainable(start)
    with counting_graphs() as alive:
        returned = fit(layers, rows, grades)
    losses = trial.expect_numbers(returned, "a list of losses", "A loss")
    expect_setting("The number of losses that you return", len(losses), spec["EPOCHS"])
    if max(alive, default=0) >= STEPS or any(getattr(x, "grad_fn", None) for x in returned):
        found.note("graphs-kept-alive", "The memory in use grows with each batch.")
    yours = outcome([tensor for layer in layers for tensor in layer], losses)
    due = partial(trained, start, rows, grades, spec)
    explain(found, yours, due, TRAINING_SLIPS, "The trained weights, or the losses, are")


@contextmanager
def counting_graphs() -> Iterator[list[int]]:
    """At each backward pass, how many graphs that have had one are alive."""

    class Tag:
        """Lives as long as the graph that holds it."""

    counts, tags, backward = list[int](), weakref.WeakSet[Tag](), Tensor.backward

    def counted(loss: Any, *args: Any, **kwargs: Any) -> None:
        if loss.grad_fn:
            tags.add(loss.grad_fn.metadata.setdefault("tag", Tag()))
        counts.append(len(tags))
        backward(loss, *args, **kwargs)

    with mock.patch.object(Tensor, "backward", counted):
        yield counts


def outcome(tensors: list[Tensor], losses: list[float]) -> Tensor:
    return flat([*tensors, torch.tensor(losses)])


def hidden_of(layers: Layers, rows: Tensor, spec: Spec) -> Tensor:
    matrix, bias = layers[0]
    hidden: Tensor = getattr(torch, spec["ACTIVATION"])(rows @ matrix + bias)
    return hidden


def trained(start: Layers, rows: Tensor, grades: Tensor, spec: Spec, slips: Slips) -> Tensor:
    (w1, b1), (w2, b2) = layers = trainable(start)
    tensors, losses = [w1, b1, w2, b2], []
    for step in range(spec["EPOCHS"] * STEPS):
        if step % STEPS == 0 or "gradients-never-cleared" not in slips:
            for each in tensors:
                each.grad = torch.zeros_like(each)
        x, y = rows.chunk(STEPS)[step % STEPS], grades.chunk(STEPS)[step % STEPS]
        with torch.set_grad_enabled("weights-get-no-gradient" not in slips):
            hidden = hidden_of(layers, x, spec)
        with torch.set_grad_enabled("term-has-no-gradient" not in slips):
            penalty = spec["DECAY"] * (w1.square().sum() + w2.square().sum())
        misses = hidden @ w2 + b2 - (y if "loss-broadcasts" in slips else y[:, None])
        loss = misses.square().mean() + penalty
        loss.backward()
        losses.append(loss.item())
        for each in [w1, w2] if "update-not-in-place" in slips else tensors:
            each.data -= spec["RATE"] * each.grad
    return outcome(tensors, torch.tensor(losses).view(-1, STEPS).mean(1).tolist())


def audit_table(found: Audit, tally: Answer, spec: Spec, trial: Trial) -> None:
    """The outputs pass both ends of the grades, and none is close to where a guess changes."""
    layers, rows = make_layers(trial), trial.randn(120, 6)
    outputs = hidden_of(layers, rows, spec) @ layers[1][0]
    gain = 2 / outputs.std()
    layers[1] = gain * layers[1][0], 2 - gain * outputs.mean(0)
    outputs = (gain * outputs + layers[1][1])[:, 0]
    is_clear = (2 * outputs - (2 * outputs).round()).abs() > 0.01
    rows, outputs = rows[is_clear], outputs[is_clear]
    # The grades follow the outputs, so that rounding down shows even if each cell counts once.
    grades = (outputs.round().long() + trial.randint(0, 2, len(rows))).clamp(0, GRADES - 1)
    saved: list[Tensor] = []
    with saved_tensors_hooks(saved.append, lambda _: torch.empty(0)):
        table = tally(trainable(layers), rows, grades)
    if saved:
        symptom = "The counting holds on to activations that only a backward pass would need."
        found.note("evaluation-builds-graphs", symptom)
    trial.expect_shape(table, (GRADES, GRADES), "The table")

    def due(slips: Slips) -> Tensor:
        guesses = (outputs if "fractions-cut-off" in slips else outputs.round()).long()
        cells = GRADES * grades + guesses.clamp(0, GRADES - 1)
        counts = cells.bincount(minlength=GRADES**2).view(GRADES, GRADES)
        return counts.clamp(max=1) if "repeated-index-counts-once" in slips else counts

    explain(found, table, due, TABLE_SLIPS, "The table is")
