"""An encoder's modules, with no training. Its attention is judged alone, and then replaced."""

from dataclasses import dataclass, field
from inspect import signature
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook

from torchclinic.cases._drills._attention import REAL, Way, alike, audit_attention, linear_layer
from torchclinic.checking import Trial
from torchclinic.checking.audit import Audit, Spec, cannot_audit, expect_setting
from torchclinic.checking.calling import Answer
from torchclinic.probes.recording.graph import leaves

PADDED = REAL.repeat(8, 1)  # enough samples for dropout to be sure to show
UNPADDED = torch.ones_like(PADDED)


@dataclass
class EncoderPass:
    """One call of the encoder, and what happened inside."""

    x: Tensor
    real: Tensor
    before: Tensor  # the centre
    after: Tensor = field(init=False)
    scores: Tensor = field(init=False)
    ran: list[nn.Module] = field(default_factory=list)  # `embed`, each attention, and `head`
    inputs: list[Tensor] = field(default_factory=list)  # of those
    hooked: list[nn.Module] = field(default_factory=list)


class EncoderRig:
    def __init__(self, model: Any, attention: Any, spec: Spec, trial: Trial) -> None:
        self.model, self.attention, self.spec, self.trial = model, attention, spec, trial
        self.way, self.signature = Way(spec["HEADS"]), signature(attention.forward)
        self.ends = [linear_layer(model, name) for name in ("embed", "head")]
        if not isinstance(getattr(model, "centre", None), Tensor) or model.centre.any():
            raise cannot_audit("A new encoder has no `centre` of zeros.")

    def run(self, real: Tensor, training: bool) -> EncoderPass:
        x = self.trial.randn(*real.shape, 6) + self.trial.uniform(2, 9, 6)
        x[~real] -= 30
        done, linear = EncoderPass(x, real, self.model.centre.detach().clone()), nn.Linear.forward

        def note(layer: nn.Module, x: Tensor) -> None:
            done.ran.append(layer)
            done.inputs.append(x.detach().clone())

        def attend(*args: Any, **kwargs: Any) -> Tensor:
            layer, x, mask, *_ = self.signature.bind(*args, **kwargs).arguments.values()
            note(layer, x)
            return self.way.attend(layer, x, mask)

        def project(layer: nn.Linear, x: Tensor) -> Tensor:
            if layer in self.ends:
                note(layer, x)
            return linear(layer, x)

        with (
            patch.object(self.attention, "forward", attend),
            patch.object(nn.Linear, "forward", project),
            register_module_forward_hook(lambda module, *_: done.hooked.append(module)),
        ):
            done.scores = self.model.train(training)(x.clone(), real.clone())
        done.after = self.model.centre.detach().clone()
        self.trial.expect_shape(done.scores, (len(x), 3), "The encoder's output")
        if done.ran[:1] + done.ran[-1:] != self.ends:
            raise cannot_audit("The encoder does not begin with `embed` and end with `head`.")
        expect_setting("The number of calls of attention", len(done.ran) - 2, self.spec["DEPTH"])
        is_centred = alike(done.inputs[0][real], (x - done.after)[real])
        if not is_centred or not alike(done.scores, self.ends[1](done.inputs[-1])):
            raise cannot_audit("`embed` must get `x` less `centre`, and `head` give the scores.")
        return done

    @torch.no_grad()
    def factors(self, done: EncoderPass) -> Tensor:
        """What `head` got, over the right average. New layer norms neither scale nor shift."""
        x = self.ends[0](done.x - done.after)
        for layer in done.ran[1:-1]:
            if self.spec["ORDER"] == "before":
                x = x + self.way.attend(layer, F.layer_norm(x, x.shape[2:]), done.real)
            else:
                x = F.layer_norm(x + self.way.attend(layer, x, done.real), x.shape[2:])
        pooled = (x * done.real[..., None]).sum(1) / done.real.sum(1, keepdim=True)
        return (done.inputs[-1] / pooled)[pooled.abs() > 0.05]


def audit(answer: tuple[Any, Answer, Answer], spec: Spec, trial: Trial) -> None:
    attention, make_model, adapt = trial.expect_tuple(answer, "attention", "encoder", "new task")
    found = Audit()
    audit_attention(found, attention(), spec, trial)
    rig = EncoderRig(make_model(), attention, spec, trial)
    trained, padded = rig.run(UNPADDED, training=True), rig.run(PADDED, training=True)
    scored = rig.run(UNPADDED, training=False)
    audit_dropout(found, rig.factors(trained), rig.factors(scored), spec)
    audit_centre(found, rig.model, trained, scored, spec)
    audit_padding(found, rig, padded)
    audit_weights(found, rig.model, trained, padded, spec)
    if not set(scored.ran) <= set(scored.hooked):
        found.note("forward-called-directly", "Some layers run, and their hooks never fire.")
    audit_freezing(found, make_model(), adapt, spec)
    found.conclude()


def common_factor(factors: Tensor) -> float | None:
    """Of the features that were not dropped, if they have one."""
    kept = factors[factors != 0]
    if not len(kept) or not alike(kept, kept.median().expand_as(kept)):
        return None
    return float(kept.median())


def audit_dropout(found: Audit, trained: Tensor, scored: Tensor, spec: Spec) -> None:
    factor = common_factor(trained)
    if factor is None or (scored.all() and not alike(scored, torch.ones_like(scored))):
        raise cannot_audit("With no padding, `head` does not get what the blocks should give it.")
    dropped = 0.0 if trained.all() else round(1 - 1 / factor, 3)
    expect_setting("The share of features that is dropped in training", dropped, spec["DROP"])
    if not scored.all():
        found.note("dropout-ignores-mode", "In eval mode, the scores depend on chance.")


def audit_centre(
    found: Audit, model: nn.Module, trained: EncoderPass, scored: EncoderPass, spec: Spec
) -> None:
    share = float((trained.after / trained.x.mean((0, 1))).mean())
    expect_setting("The share of the way that `centre` moves", round(share, 3), spec["MOMENTUM"])
    if not torch.equal(scored.before, scored.after):
        symptom = "In eval mode, the scores depend on the batches that were scored before."
        found.note("eval-updates-statistics", symptom)
    if not any(torch.equal(value, scored.after) for value in model.state_dict().values()):
        symptom = "An encoder that is saved and loaded forgets the data that it has seen."
        found.note("buffers-not-saved", symptom)


def audit_padding(found: Audit, rig: EncoderRig, done: EncoderPass) -> None:
    centre = done.before.lerp(done.x[done.real].mean(0), rig.spec["MOMENTUM"])
    if common_factor(rig.factors(done)) is None or not alike(done.after, centre):
        symptom = "Even with a right attention in place of yours, padding changes the scores."
        found.note("padding-leaks", symptom)


def audit_weights(
    found: Audit, model: nn.Module, one: EncoderPass, other: EncoderPass, spec: Spec
) -> None:
    used, own = leaves(one.scores), set(model.parameters())
    linear = {weight for layer in one.ran for weight in layer.parameters()}
    norms = sum(bool((weight == 1).all()) for weight in used)  # a norm's weight starts at 1
    if not linear <= used:
        raise cannot_audit("The gradient does not reach each linear layer.")
    if not norms:
        found.note("norms-have-no-weights", "Training could not change how the blocks normalise.")
    lasting = used & leaves(other.scores)
    if fleeting := used - lasting:
        symptom = f"{len(fleeting)} weight tensors could never learn, whatever optimiser had them."
        found.note("layer-made-in-forward", symptom)
    if unsaved := lasting - own:
        symptom = f"{len(unsaved)} weight tensors would be lost if the encoder were saved."
        found.note("layers-not-registered", symptom)
    if len(set(one.ran[1:-1])) < spec["DEPTH"] or 0 < norms < spec["DEPTH"]:
        found.note("layer-repeated", "A change to one block's weights changes another block too.")


def audit_freezing(found: Audit, model: Any, adapt: Answer, spec: Spec) -> None:
    adapted = adapt(model, 7)
    head = linear_layer(adapted, "head")
    if head.weight.shape != (7, spec["WIDTH"]):
        raise cannot_audit("The encoder for a new task has no head for that task's classes.")
    if loose := sum(p.requires_grad for p in set(adapted.parameters()) - set(head.parameters())):
        symptom = f"Training for a new task would change {loose} old weight tensors."
        found.note("body-not-frozen", symptom)
    if not all(weight.requires_grad for weight in head.parameters()):
        found.note("head-frozen", "The new head could not learn.")
