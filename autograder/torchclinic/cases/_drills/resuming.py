"""A job that resumes bit for bit.

Each continuation is compared with the very run that wrote its checkpoint, and piece by piece. So
neither a missing seed nor another lost piece can be taken for the loss of this one.
"""

from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp

import torch

from torchclinic.cases._drills._lives import CHECKPOINT, Life, ResumableJob
from torchclinic.cases._drills._loop import (
    audit_clearing,
    audit_epochs,
    audit_loss,
    audit_optimizer,
    expect_steps,
)
from torchclinic.cases._drills._saved import same
from torchclinic.cases._drills._updates import follows_schedule
from torchclinic.checking import Mistake, Trial
from torchclinic.checking.audit import Audit, Spec, cannot_audit, expect_setting
from torchclinic.checking.calling import Answer
from torchclinic.checking.checkpoints import expect_safe_loading, workspace
from torchclinic.probes.tensors import differing


def audit(run_job: Answer, spec: Spec, trial: Trial) -> None:
    job, found, seed = ResumableJob(run_job, spec, trial), Audit(), int(trial.randint(1, 1000))
    with workspace() as root:

        def live(seed: int, file: bytes | None = None, killed_after: int | None = None) -> Life:
            folder = Path(mkdtemp(dir=root))
            if file is not None:
                (folder / CHECKPOINT).write_bytes(file)
            return Life(job, folder, seed, killed_after)

        whole = live(seed)
        expect_outline(whole, spec)
        audit_training(found, whole, job, spec)
        audit_start(found, whole, job)
        audit_seeds(found, whole, live(seed, killed_after=2), live(seed + 1, killed_after=2))
        if len(whole.second_save.moments) > 2:
            symptom = f"A kill at the wrong moment would leave no whole `{CHECKPOINT}`."
            found.note("save-not-atomic", symptom)
        for stop in 3 * spec["EVERY"], 4 * spec["EVERY"]:
            audit_resume(found, whole, live(seed, whole.files[stop]), stop)
        try:
            expect_safe_loading(lambda path: live(seed, path.read_bytes(), killed_after=0), root)
        except Mistake:
            symptom = (
                f"The check left a `{CHECKPOINT}` that names a function, and that function ran."
            )
            found.note("load-runs-code", symptom)
    found.conclude()


def expect_outline(whole: Life, spec: Spec) -> None:
    expect_setting("The number of steps", len(whole.kept.steps), spec["STEPS"])
    expect_steps(whole.kept, spec["STEPS"], spec["STEPS"] * spec["BATCH"])
    expect_setting("The number of calls of the model", len(whole.states), spec["STEPS"])
    expect_setting("The first learning rate", float(whole.rates[0]), spec["RATE"])
    if not all(each.training for each in whole.kept.passes):
        raise cannot_audit("Dropout is off during training.")
    saves = [step for step, (old, new) in enumerate(pairwise(whole.files), 1) if old != new]
    due = list(range(spec["EVERY"], spec["STEPS"], spec["EVERY"]))
    expect_setting(f"The list of steps after which `{CHECKPOINT}` changes", saves, due)


def audit_training(found: Audit, whole: Life, job: ResumableJob, spec: Spec) -> None:
    kept, batches, count = whole.kept, whole.batches, len(job.dataset)
    audit_loss(found, kept.passes, [job.dataset.labels[batch] for batch in batches])
    audit_clearing(found, kept.record, kept.passes)
    audit_optimizer(found, kept, getattr(torch.optim, spec["OPTIMISER"]), exactly=True)
    audit_epochs(found, [row for batch in batches for row in batch][: 2 * count], count)
    noise = [number for batch in whole.noise for number in batch]
    if len(set(noise)) < 0.9 * len(noise):
        found.note("augmentation-repeats", "The same noise comes again and again.")
    if len(set(map(str, whole.masks))) < len(whole.masks):
        found.note("masks-repeat", "Dropout repeats an earlier mask.")
    if not follows_schedule(whole.rates, spec, atol=1e-7):
        raise cannot_audit("The learning rate of an unbroken run does not follow the schedule.")


def audit_start(found: Audit, whole: Life, job: ResumableJob) -> None:
    missed, count = len(differing(whole.states[0], job.pretrained)), len(job.pretrained)
    if missed == count:
        found.note("pretrained-not-loaded", "A new run begins from random weights.")
    elif missed:
        symptom = f"A new run begins with only {count - missed} of the {count} pretrained tensors."
        found.note("pretrained-partly-loaded", symptom)


def audit_seeds(found: Audit, whole: Life, again: Life, other: Life) -> None:
    for draws in "batches", "noise", "masks":
        first = getattr(whole, draws)[:2]
        if getattr(again, draws) != first:
            found.note("not-repeatable", "Two unbroken runs with the same seed differ.")
        if getattr(other, draws) == first:
            found.note("seed-ignored", f"Two runs with different seeds have the same {draws}.")


def audit_resume(found: Audit, whole: Life, resumed: Life, stop: int) -> None:
    after, left = f"After a resume from step {stop},", len(whole.states) - stop
    if not len(resumed.states) == len(resumed.kept.steps) == left:
        raise cannot_audit(f"{after} the job takes {len(resumed.kept.steps)} steps, not {left}.")
    lost = set(differing(resumed.states[0], whole.states[stop]))
    weights = {name for name, _ in whole.model.named_parameters()}
    if lost & weights:
        found.note("weights-lost", f"{after} the weights are not those of that step.")
    elif lost:
        symptom = f"{after} the model would give other scores in evaluation mode than it did then."
        found.note("buffers-not-saved", symptom)
    if resumed.batches != whole.batches[stop:]:
        found.note("data-position-lost", f"{after} the batches are not an unbroken run's.")
    if resumed.noise != whole.noise[stop:]:
        found.note("noise-differs", f"{after} the samples get other noise.")
    if resumed.masks != whole.masks[stop:]:
        found.note("masks-differ", f"{after} dropout draws other masks.")
    audit_updates(found, whole, resumed, stop)
    if not found.symptoms and not same(resumed.model.state_dict(), whole.model.state_dict()):
        found.note("resume-differs", f"{after} the run ends with other weights.")


def audit_updates(found: Audit, whole: Life, resumed: Life, stop: int) -> None:
    after = f"After a resume from step {stop},"
    rates, due = resumed.rates, whole.rates[stop:]
    moments, earlier = resumed.moments[0], whole.moments[stop]
    if moments.keys() != earlier.keys() or not all(same(moments[k], earlier[k]) for k in earlier):
        symptom = f"{after} the same gradient would move the weights by another amount."
        found.note("optimizer-state-lost", symptom)
        # The present rate is in the optimizer too, so only the schedule's shape can be judged.
        rates, due = rates[1:] / rates[1], due[1:] / due[1]
    if not torch.allclose(rates, due, rtol=1e-5, atol=1e-9):
        found.note("schedule-starts-again", f"{after} the learning rate takes another course.")
