"""A deep residual tagger for imbalanced data. Each part is judged on inputs of its own."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torchclinic.checking import Trial
from torchclinic.checking.audit import Audit, Spec, cannot_audit, expect_setting
from torchclinic.checking.calling import Answer

LAYERS = "embed", "blocks", "steady", "head"


def audit(answer: tuple[Answer, ...], spec: Spec, trial: Trial) -> None:
    tagger, initialise, make_optimizer, make_sampler, focal_loss, f1_score = answer
    found, model = Audit(), tagger()
    audit_model(found, model, spec, trial)
    audit_initialiser(found, initialise, model)
    audit_optimizer(found, make_optimizer, model, spec, trial)
    audit_sampler(found, make_sampler, trial)
    audit_loss(found, focal_loss, spec, trial)
    audit_threshold(found, f1_score, spec, trial)
    audit_average(found, f1_score, spec, trial)
    found.conclude()


@torch.no_grad()
def audit_model(found: Audit, model: nn.Module, spec: Spec, trial: Trial) -> None:
    try:
        embed, blocks, steady, head = map(model.get_submodule, LAYERS)
        branches = [
            nn.Sequential(
                nn.ReLU(), each.get_submodule("expand"), nn.ReLU(), each.get_submodule("shrink")
            )
            for each in blocks.children()
        ]
    except AttributeError:
        raise cannot_audit("The model lacks a layer that the specification names.") from None
    expect_setting("The number of blocks", len(branches), spec["DEPTH"])
    momentum = float(getattr(steady, "momentum", None) or 0)
    if math.isclose(momentum, spec["KEEP"]):
        symptom = "The running statistics are little more than those of the last batch."
        found.note("norm-momentum-reversed", symptom)
    else:
        expect_setting("The share of old statistics that is kept", 1 - momentum, spec["KEEP"])

    x = trial.randn(7, embed.get_parameter("weight").shape[1])
    for block, branch in zip(blocks.children(), branches, strict=True):
        carried = block(x.clone()) - branch(x)
        if trial.close(carried, x.relu()):
            symptom = "With a branch that gives zero, a block still changes what it is given."
            found.note("skip-path-overwritten", symptom)
        elif not trial.close(carried, x):
            raise cannot_audit("A block does not add the specified branch to its input.")

    table = embed.get_parameter("weight")
    tokens = trial.randint(1, len(table), 16, 3)
    layers = nn.Sequential(*blocks.children(), steady, head)
    if not trial.close(model.train()(tokens), layers(table[tokens].sum(1))):
        raise cannot_audit("The model does not pass the sum of the embeddings through its layers.")


def audit_initialiser(found: Audit, initialise: Answer, model: nn.Module) -> None:
    matrices = {name: each.data for name, each in model.named_parameters() if each.ndim == 2}
    for matrix in matrices.values():
        matrix.fill_(math.nan)
    initialise(model)

    def variance(layer: str) -> float:
        """Times the number of inputs."""
        weights = [
            each.data for name, each in model.named_parameters() if f"{layer}.weight" in name
        ]
        value = float(torch.cat(weights).square().mean()) * weights[0].shape[1]
        if not value > 0:
            raise cannot_audit(f"The initialiser draws no weights for `{layer}`.")
        return value

    table = model.get_parameter("embed.weight").detach()
    if not 0.8 < float(table[1:].square().mean()) < 1.2:
        raise cannot_audit("The initialiser does not draw the embedding with a variance of 1.")
    if table[0].any():
        found.note("padding-vector-filled", "More padding changes a report's logits.")
    if abs((ratio := variance("expand") / 2) - 1) > 0.1:
        symptom = f"A branch's inner signal starts with {ratio:.2g} times the variance that is due."
        found.note("relu-gain-missing", symptom)
    depth = len([*model.get_submodule("blocks").children()])
    if abs((ratio := variance("shrink") * depth / 2) - 1) > 0.1:
        symptom = (
            f"A block adds {ratio:.2g} times its share of variance, whatever its inner signal."
        )
        found.note("branches-not-scaled", symptom)
    if not 0.55 < (ratio := variance("head")) < 1.7:  # it has few weights
        found.note("fans-swapped", f"The first logits have a variance of about {ratio:.2g}, not 1.")


def audit_optimizer(
    found: Audit, make_optimizer: Answer, model: nn.Module, spec: Spec, trial: Trial
) -> None:
    optimizer, scheduler = trial.expect_tuple(make_optimizer(model), "optimizer", "scheduler")
    if not isinstance(optimizer, torch.optim.AdamW):
        raise cannot_audit("The optimiser is not AdamW.")
    groups = optimizer.param_groups
    decays = {weight: group["weight_decay"] for group in groups for weight in group["params"]}
    if set(decays) != set(model.parameters()):
        raise cannot_audit("The optimiser does not have the model's parameters.")
    expect_setting("The weight decay", float(max(decays.values())), spec["DECAY"])
    if wrong := sum(
        not math.isclose(decay, spec["DECAY"] * (each.ndim > 1)) for each, decay in decays.items()
    ):
        symptom = f"With gradients of zero, {wrong} parameters do not end an update as specified."
        found.note("decay-in-wrong-group", symptom)

    rates = []
    for _ in range(10 * spec["WARMUP"]):
        rates.append([float(group["lr"]) for group in groups])
        optimizer.step()
        scheduler.step()
    peak = rates[-1][0]
    if math.isclose(peak, spec["RATE"] ** 2):
        found.note("rate-given-as-factor", "The updates are hundreds of times too small.")
    else:
        expect_setting("The rate after the warm-up", peak, spec["RATE"])
    for number, row in enumerate(rates, 1):
        due = peak * min(1, number / spec["WARMUP"])
        if not all(math.isclose(rate, due, rel_tol=1e-4) for rate in row):
            raise cannot_audit(f"The rates do not rise evenly over {spec['WARMUP']} updates.")


def audit_sampler(found: Audit, make_sampler: Answer, trial: Trial) -> None:
    count = 4000
    tags = (trial.uniform(0, 1, count, 5) < 0.02).float()
    drawn = torch.tensor([int(row) for row in make_sampler(tags.clone())])
    expect_setting(f"The number of draws from {count} reports", len(drawn), count)
    share, different = float(tags[drawn].amax(1).mean()), len(drawn.unique())
    if different < count / 4 or abs(share - 0.5) > 0.05:
        symptom = f"{count} draws give {different} different reports, and {share:.0%} are tagged."
        found.note("sampler-weights-per-class", symptom)


def audit_loss(found: Audit, focal_loss: Answer, spec: Spec, trial: Trial) -> None:
    def loss(logits: Tensor, tags: Tensor) -> float:
        return trial.expect_number(focal_loss(logits.detach().clone(), tags.clone()), "The loss")

    factor = loss(torch.zeros(4, 5), torch.ones(4, 5)) / math.log(2)
    expect_setting("The loss's factor where `p` is a half", factor, 0.5 ** spec["GAMMA"])
    logits, tags = 3 * trial.randn(30, 5), trial.randint(0, 2, 30, 5).float()
    costs = F.binary_cross_entropy_with_logits(logits.requires_grad_(), tags, reduction="none")
    right = ((1 - (-costs).exp()) ** spec["GAMMA"] * costs).mean()
    due = right.item()
    if not trial.close(yours := loss(logits, tags), due):
        symptom = f"A batch of easy and hard entries costs {yours:.4g}, where {due:.4g} is due."
        found.note("reduced-too-early", symptom)
        return
    returned = trial.expect_tensor(focal_loss(logits.clone(), tags.clone()), "The loss")
    if not returned.requires_grad:
        raise cannot_audit("The loss has no gradient.")
    got, wanted = (torch.autograd.grad(each, logits)[0] for each in (returned, right))
    if not trial.close(got * tags.numel(), wanted * tags.numel()):
        found.note("graph-is-cut", "The loss has the right value, and the wrong gradient.")


class Echo(nn.Module):
    """Its logits are its inputs."""

    has_trained = False

    def forward(self, logits: Tensor) -> Tensor:
        self.has_trained |= self.training
        return logits.clone()


def audit_threshold(found: Audit, f1_score: Answer, spec: Spec, trial: Trial) -> None:
    """Every tag is true and the probabilities rise evenly, so the score shows the threshold."""
    logits, model = ((torch.arange(1000) + 0.5) / 1000).logit()[:, None].repeat(1, 5), Echo()
    score = trial.expect_number(f1_score(model, [(logits, torch.ones(1000, 5))]), "The score")
    threshold = round(1 - score / max(2 - score, 1), 3)
    if abs(threshold - 1 / (1 + math.exp(-spec["THRESHOLD"]))) < 0.002:
        found.note("threshold-on-logits", "A tag with a probability of 0.55 is not given.")
    else:
        expect_setting("Judging by the score, the threshold", threshold, spec["THRESHOLD"])
    if model.has_trained:
        found.note("evaluates-in-training-mode", "Scoring changes the model's running statistics.")


def audit_average(found: Audit, f1_score: Answer, spec: Spec, trial: Trial) -> None:
    tags = (torch.arange(60)[:, None] < torch.tensor([2, 4, 8, 16, 40])).float()
    given = tags.clone()
    given[-9:] = 1
    hits, sizes = (given * tags).sum(0), (given + tags).sum(0)
    due = 2 * (hits / sizes).mean() if spec["AVERAGE"] == "macro" else 2 * hits.sum() / sizes.sum()

    def score(batch: int) -> float:
        loader = list(zip((18 * given - 9).split(batch), tags.clone().split(batch), strict=True))
        return trial.expect_number(f1_score(Echo(), loader), "The score")

    expect_setting("The F1 score of one batch", score(60), float(due))
    if not trial.close(split := score(13), due):
        symptom = f"The same predictions score {due:.3f} in one batch, and {split:.3f} in five."
        found.note("ratios-averaged", symptom)
