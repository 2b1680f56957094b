"""Data-parallel training with accumulation, an exact metric and one saved file."""

import io
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import TensorDataset

from torchclinic.cases._drills._ranks import RankRun, audit_replicas, audit_training
from torchclinic.cases._drills._saved import audit_file
from torchclinic.checking import Trial
from torchclinic.checking.audit import Audit, Spec, cannot_audit, expect_setting
from torchclinic.checking.calling import Answer
from torchclinic.checking.ranks import on_ranks
from torchclinic.checking.scratch import scratch_folder
from torchclinic.checking.trial import wrong_type
from torchclinic.lessons.runs import seed_all
from torchclinic.probes.ranks import collectives

UPDATES, HELD_OUT, CLASSES = 3, 37, 8  # updates in an epoch; an odd number of samples
NAMING = 1000  # a sample's first feature is its place, divided by this


@dataclass
class ParallelRun(RankRun):
    returned: Any = None
    reduced: int = 0  # how many numbers it gave to `all_reduce`
    saved_at: int | None = None  # how many collectives came before its last save
    later: list[collectives.Collective] = field(default_factory=list)  # and those after it


def on_one_rank(
    fit: Answer, training: TensorDataset, held_out: TensorDataset, path: Path, seed: int
) -> ParallelRun:
    seed_all(seed + dist.get_rank())
    model = nn.Sequential(nn.Linear(6, 64), nn.ReLU(), nn.Dropout(0.2), nn.Linear(64, CLASSES))
    run, real_save = ParallelRun(), torch.save

    def save(state: Any, target: Any, *args: Any, **options: Any) -> None:
        """Two writers could spoil the file by chance, and a verdict must not depend on chance."""
        run.saved_at = len(collectives.started)
        if not isinstance(target, str | Path):
            return real_save(state, target, *args, **options)
        draft = Path(f"{target}.rank-{dist.get_rank()}")
        real_save(state, draft, *args, **options)
        draft.replace(target)

    with run.watching(model.eval()), patch("torch.save", save):
        run.returned = fit(model, training, held_out, path)
    run.reduced = sum(each.numbers for each in collectives.started if each.name == "all_reduce")
    run.later = collectives.started[run.saved_at :]
    return run


def samples(trial: Trial, count: int) -> TensorDataset:
    features = torch.cat([torch.arange(count)[:, None] / NAMING, 3 * trial.randn(count, 5)], 1)
    return TensorDataset(features, trial.randint(0, CLASSES, count))


def identify(features: Tensor) -> list[int]:
    return (features[:, 0] * NAMING).round().long().tolist()


def audit(fit: Answer, spec: Spec, trial: Trial) -> None:
    training = samples(trial, 2 * spec["BATCH"] * spec["GROUP"] * UPDATES)
    held_out, labels, found = samples(trial, HELD_OUT), training.tensors[1], Audit()
    with scratch_folder() as folder:
        path = folder / "model.pt"
        runs = on_ranks(on_one_rank, fit, training, held_out, path, trial.seed % 2**31)
        file = path.read_bytes() if path.exists() else None
    wanted = "a list of losses, on every rank"
    losses = [trial.expect_numbers(run.returned, wanted, "A loss") for run in runs]
    for run, its_losses in zip(runs, losses, strict=True):
        expect_outline(run, spec, len(its_losses))

    audit_training(found, runs, identify, labels, spec["EPOCHS"], spec["GROUP"])
    audit_replicas(found, runs)
    audit_updates(found, runs, labels, spec)
    for epoch, reported in enumerate(zip(*losses, strict=True), 1):
        audit_validation(found, runs, epoch, held_out.tensors[1], reported)
    audit_saving(found, runs, file)
    found.conclude()


def expect_outline(run: ParallelRun, spec: Spec, epochs: int) -> None:
    updates = spec["EPOCHS"] * UPDATES
    expect_setting("The number of losses that you return", epochs, spec["EPOCHS"])
    for each in run.training:
        expect_setting("The size of a training batch", len(each.inputs), spec["BATCH"])
    expect_setting("A rank's number of updates", len(run.gradients), updates)
    expect_setting("A rank's number of batches", len(run.training), updates * spec["GROUP"])
    for rate in run.rates:
        expect_setting("The learning rate", rate, spec["RATE"])


def audit_updates(found: Audit, runs: list[ParallelRun], labels: Tensor, spec: Spec) -> None:
    if any(run.optimizers != {getattr(torch.optim, spec["OPTIMISER"])} for run in runs):
        found.note("wrong-optimizer", f"The updates are not those of {spec['OPTIMISER']}.")
    exchanges = runs[0].reduced / sum(map(len, runs[0].gradients))
    if exchanges > 1.5:
        symptom = (
            f"The ranks send each other {exchanges:.0f} times as many numbers as they need to."
        )
        found.note("communicates-every-batch", symptom)
    if found.symptoms.keys() & {"wrong-loss", "wrong-labels", "gradients-never-cleared"}:
        return
    # The last layer's bias has a gradient that the scores alone decide.
    seen = torch.cat([gradient[-CLASSES:] for gradient in runs[0].gradients])
    own, other = (bias_gradients(run, labels, spec["GROUP"]) for run in runs)
    if (size := multiple(seen, (own + other) / 2)) is None:
        if (size := multiple(seen, own)) is None:
            raise cannot_audit("An update's gradient does not come from all of its batches alike.")
        found.note("replicas-drift", "A rank's gradient owes nothing to the other rank's batches.")
    if not math.isclose(size, 1, rel_tol=1e-3):
        symptom = f"The optimiser gets {size:.3g} times the gradient of the mean loss."
        found.note("gradients-summed", symptom)


def multiple(seen: Tensor, due: Tensor) -> float | None:
    """How many times `due` it is, if it points the same way."""
    size = float(seen.norm() / due.norm())
    return size if torch.allclose(seen, size * due, atol=1e-4 * size) else None


def bias_gradients(run: ParallelRun, labels: Tensor, group: int) -> Tensor:
    """Of this rank's mean loss, for one update after another."""
    batches = [
        (each.output.softmax(1) - F.one_hot(labels[identify(each.inputs)], CLASSES)).mean(0)
        for each in run.training
    ]
    return torch.stack(batches).view(-1, group, CLASSES).mean(1).flatten()


def audit_validation(
    found: Audit, runs: list[ParallelRun], epoch: int, labels: Tensor, reported: tuple[float, ...]
) -> None:
    seen: list[tuple[int, float]] = []
    for run in runs:
        passes = [p for p in run.passes if p.gradient is None and p.steps == epoch * UPDATES]
        if not 0 < sum(len(each.inputs) for each in passes) < HELD_OUT:
            raise cannot_audit("The ranks do not share out the held-out samples after each epoch.")
        for each in passes:
            rows = identify(each.inputs)
            losses = F.cross_entropy(each.output, labels[rows], reduction="none")
            seen += zip(rows, losses.tolist(), strict=True)
            if each.training:
                found.note("evaluates-in-training-mode", "A held-out loss depends on chance.")
    if (count := len(dict(seen))) != HELD_OUT:
        raise cannot_audit(f"Of {HELD_OUT} held-out samples, the ranks see {count}.")

    def mean(pairs: Any) -> float:
        return sum(loss for _, loss in pairs) / len(pairs)

    def is_reported(pairs: Any) -> bool:
        return all(math.isclose(each, mean(pairs), rel_tol=1e-5) for each in reported)

    # A sample may be run twice, as long as only one of its losses counts.
    if is_reported(dict(seen).items()) or is_reported(dict(reversed(seen)).items()):
        return
    if len(seen) > HELD_OUT:
        symptom = f"The held-out loss is taken over {len(seen)} samples, and there are {HELD_OUT}."
        found.note("padded-samples-counted", symptom)
    if not math.isclose(*reported, rel_tol=1e-5):
        symptom = f"The ranks report held-out losses of {reported[0]:.5g} and {reported[1]:.5g}."
        found.note("metric-of-one-rank", symptom)
    elif not is_reported(seen):
        symptom = f"You report a held-out loss of {reported[0]:.6g}, and it is {mean(seen):.6g}."
        found.note("wrong-score", symptom)


def audit_saving(found: Audit, runs: list[ParallelRun], file: bytes | None) -> None:
    writers = [rank for rank, run in enumerate(runs) if run.saved_at is not None]
    if file is None or not writers:
        raise cannot_audit("The check sees no call of `torch.save` that leaves a file at `path`.")
    if len(writers) > 1:
        found.note("every-rank-writes", "Two processes may have the file open at once.")
    if not all(any(each.waits_for(rank) for each in runs[rank].later) for rank in writers):
        symptom = "On a slow disk, a rank could return and find the file half written."
        found.note("nobody-waits-for-save", symptom)
    published = torch.load(io.BytesIO(file), weights_only=True)
    if not isinstance(published, dict):
        raise wrong_type(published, "a state dict", "What you save")
    audit_file(found, "path", published, [run.weights for run in runs])
