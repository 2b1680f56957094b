"""Faults for `tests/programs/base.py`: the one finding of each, the text of its line, the edits."""

from dataclasses import dataclass


@dataclass
class Planted:
    id: str
    severity: str
    line: str  # part of the line that the finding names
    edits: tuple  # old text, new text, and so on


def mistake(id, line, *edits):
    return Planted(id, "mistake", line, edits)


def note(id, line, *edits):
    return Planted(id, "note", line, edits)


ZERO, BACK = "optimizer.zero_grad()", "scaler.scale(loss).backward()"
UNSCALE, STEP = "scaler.unscale_(optimizer)", "scaler.step(optimizer)"
CLIP, SCHEDULE = "nn.utils.clip_grad_norm_(model.parameters(), 1.0)", "schedule.step()"
LOSS, SCORES = "F.cross_entropy(scores, labels)", "return self.head(hidden)"
ADAM, STEP_LR = "torch.optim.Adam(model.parameters(), lr=0.01)", "StepLR(optimizer, 2, 0.5)"
ITEM, LOOP = "return self.x[index], self.y[index]", "enumerate(batches)"
DROP, MIDDLE = "self.drop(hidden)", "self.middle[0](hidden)"
SCALING, NO_CLIP = ("enabled=False", "enabled=True"), (CLIP, "pass")
PER_BATCH = SCHEDULE, "pass", "total += loss.item()", SCHEDULE
UNSHUFFLED, WORKERS = (
    ("shuffle=True", "shuffle=False"),
    ("16, shuffle", "16, num_workers=2, shuffle"),
)
BINARY = "F.binary_cross_entropy_with_logits"
STREAM = """class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(training)
batches = data.DataLoader(Stream(), 16, num_workers=2)"""
TAGGER = """class Tagger(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Embedding(9, 8, padding_idx=0), nn.Linear(8, 9))
x = torch.randint(1, 9, (256, 8)) * (torch.arange(8) < torch.randint(4, 9, (256, 1)))
y, Net = torch.where(x > 0, x % 8 + 1, 0), Tagger"""
ON_TOKENS = "y = x[:, :4].argmax(1)", TAGGER, "argmax(1) ==", "argmax(2) =="


def attending(queries, mask):
    attend = f"F.scaled_dot_product_attention(seen[:, -{queries}:], seen, seen, {mask})"
    return f"hidden = {DROP}", f"seen = {DROP}.view(-1, 4, 4); hidden = {attend}.mean(1).tile(4)"


FAULTS = [
    note(
        "tags-compete", "cross_entropy", LOSS, "F.cross_entropy(scores, (inputs[:, :4] > 0) * 1.0)"
    ),
    mistake(
        "classes-on-wrong-axis",
        "cross_entropy",
        LOSS,
        "F.cross_entropy(scores.view(2, 8, 4), F.one_hot(labels, 4).view(2, 8, 4).float())",
    ),
    mistake(
        "sampler-weights-per-class",
        LOOP,
        "shuffle=True",
        "sampler=data.WeightedRandomSampler(1 / y.bincount(), 192)",
    ),
    note(
        "norm-momentum-reversed",
        "scores = model(inputs)",
        "nn.Dropout(0.1)",
        "nn.BatchNorm1d(16, momentum=0.99)",
    ),
    note(
        "rate-given-as-factor",
        "LambdaLR",
        STEP_LR,
        "LambdaLR(optimizer, lambda n: 0.005 / (n + 1))",
    ),
    mistake("gradients-never-cleared", BACK, ZERO, "pass"),
    mistake(
        "gradients-never-cleared", BACK, ZERO, "pass", "model.train()", f"model.train(); {ZERO}"
    ),
    mistake("gradients-never-cleared", BACK, ZERO, "model.head.zero_grad(set_to_none=False)"),
    mistake("gradients-cleared-before-use", ZERO, ZERO, "pass", UNSCALE, ZERO),
    mistake("accumulation-discarded", ZERO, STEP, f"number % 3 == 2 and {STEP}", *NO_CLIP),
    mistake("backward-never-runs", STEP, BACK, "loss.backward"),
    mistake("graph-is-cut", BACK, LOSS, f"{LOSS}.detach().requires_grad_()"),
    note("weights-get-no-gradient", ADAM, MIDDLE, "self.middle[0](hidden.detach())"),
    mistake("gradients-all-zero", BACK, SCORES, f"{SCORES}.round()"),
    note("gradients-all-zero", BACK, MIDDLE, "self.middle[0](hidden.sign())"),
    mistake("graphs-kept-alive", BACK, "loss.item()", "loss"),
    mistake("optimizer-has-other-weights", ADAM, "total, best =", "model = Net()\ntotal, best ="),
    mistake("optimizer-never-steps", ADAM, STEP, "optimizer.step"),
    note(
        "weights-not-in-optimizer",
        "Adam(",
        "Adam(model.parameters()",
        "Adam(model.head.parameters()",
    ),
    mistake(
        "layers-not-registered",
        MIDDLE,
        "nn.ModuleList([nn.Linear(16, 16)])",
        "[nn.Linear(16, 16)]",
        ".load_state_dict(best)",
        "",
    ),
    mistake("layer-made-in-forward", "(16, 16)(", DROP, "nn.Linear(16, 16)(hidden)"),
    note(
        "optimizer-made-again",
        f"; optimizer = {ADAM}",
        "model.train()",
        f"model.train(); optimizer = {ADAM}",
        SCHEDULE,
        "pass",
        f"lr_scheduler.{STEP_LR}",
        "None",
    ),
    note(
        "updates-lost-to-rounding",
        STEP,
        "model = Net()",
        "model, x = Net().bfloat16(), x.bfloat16()",
        "model(inputs)",
        "model(inputs.bfloat16())",
        "lr=0.01",
        "lr=1e-5",
    ),
    mistake("clipping-does-nothing", CLIP, *NO_CLIP, BACK, f"{CLIP}\n        {BACK}"),
    mistake("clipping-does-nothing", CLIP, *NO_CLIP, "total += loss.item()", CLIP),
    mistake(
        "clipping-does-nothing",
        "clip_grad",
        "_(model.parameters(), 1",
        "_(once, 1",
        "total, best =",
        "once = model.parameters()\ntotal, best =",
    ),
    note(
        "clipped-inside-accumulation",
        CLIP,
        ZERO,
        f"number % 3 or {ZERO}",
        STEP,
        f"number % 3 == 2 and {STEP}",
    ),
    mistake("clipped-while-scaled", CLIP, *SCALING, UNSCALE, "pass"),
    mistake(
        "scaled-gradients-applied",
        "optimizer.step()",
        *SCALING,
        *NO_CLIP,
        UNSCALE,
        "pass",
        STEP,
        "optimizer.step()",
        "scaler.update()",
        "pass",
    ),
    mistake("scaler-skips-every-step", "scaler.update()", *SCALING, SCORES, f"{SCORES} / 0"),
    note(
        "loss-not-scaled",
        "scores =",
        "model(inputs)\n",
        "torch.autocast('cpu', torch.half)(model)(inputs)\n",
    ),
    note("scheduler-never-steps", STEP_LR, SCHEDULE, "pass"),
    mistake(
        "scheduler-never-steps",
        "LambdaLR",
        SCHEDULE,
        "pass",
        STEP_LR,
        "LambdaLR(optimizer, lambda n: n / 9)",
    ),
    mistake(
        "scheduler-before-optimizer",
        SCHEDULE,
        SCHEDULE,
        "pass",
        "model.train()",
        f"model.train(); {SCHEDULE}",
    ),
    mistake("scheduler-steps-too-often", SCHEDULE, *PER_BATCH, "2, 0.5", "2, 0.1"),
    mistake(
        "scheduler-steps-too-often",
        SCHEDULE,
        *PER_BATCH,
        STEP_LR,
        "CosineAnnealingLR(optimizer, 4)",
    ),
    mistake("scheduler-steps-too-seldom", SCHEDULE, STEP_LR, "OneCycleLR(optimizer, 0.01, 48)"),
    mistake(
        "scheduler-has-other-optimizer",
        SCHEDULE,
        "total, best =",
        f"optimizer = {ADAM}\ntotal, best =",
    ),
    note(
        "plateau-watches-wrong-way",
        "schedule.step(",
        STEP_LR,
        "ReduceLROnPlateau(optimizer)",
        SCHEDULE,
        "schedule.step(-loss.item() / 99 + epoch)",
    ),
    mistake("rate-is-zero", STEP, "lr=0.01", "lr=0.0"),
    mistake("trains-in-eval-mode", "scores =", "model.train()", "pass"),
    note("trains-in-eval-mode", "scores =", "model.train()", "model.eval()"),
    mistake("evaluates-in-training-mode", "hits =", "model.eval()", "pass"),
    note("evaluation-builds-graphs", "hits =", "torch.no_grad()", "torch.enable_grad()"),
    mistake("dropout-ignores-mode", "F.dropout", DROP, "F.dropout(hidden, 0.1)"),
    note("dropout-ignores-mode", "F.dropout", DROP, "F.dropout(hidden, 0.1, training=True)"),
    mistake("dropout-ignores-mode", "Dropout(0.2)", DROP, "nn.Dropout(0.2)(hidden)"),
    mistake(
        "dropout-ignores-mode",
        "dropout_p",
        DROP,
        "F.scaled_dot_product_attention(*[hidden[:, None]] * 3, dropout_p=0.1)[:, 0]",
    ),
    mistake("softmax-applied-twice", LOSS, SCORES, f"{SCORES}.softmax(1)"),
    mistake(
        "sigmoid-applied-twice",
        BINARY,
        LOSS,
        f"{BINARY}(scores.sigmoid(), F.one_hot(labels, 4).float())",
    ),
    note("logits-are-squashed", LOSS, SCORES, f"{SCORES}.tanh()"),
    mistake("log-softmax-missing", "nll_loss", "cross_entropy", "nll_loss"),
    mistake(
        "log-softmax-missing",
        "kl_div",
        LOSS,
        "F.kl_div(scores.softmax(1), F.one_hot(labels, 4).float())",
    ),
    mistake(
        "softmax-over-wrong-dimension",
        "nll_loss",
        LOSS,
        "F.nll_loss(scores.log_softmax(0), labels)",
    ),
    mistake(
        "softmax-over-one-class",
        "cross_entropy",
        LOSS,
        "F.cross_entropy(scores[:, :1], inputs[:, :1].sigmoid())",
    ),
    mistake(
        "loss-broadcasts", "mse_loss", LOSS, "F.mse_loss(scores.sum(1, keepdim=True), inputs[:, 0])"
    ),
    note(
        "loss-broadcasts", BACK, LOSS, "((scores.sum(1, keepdim=True) - inputs[:, 0]) ** 2).mean()"
    ),
    mistake(
        "targets-out-of-range", BINARY, LOSS, f"{BINARY}(scores, F.one_hot(labels, 4) * 255.0)"
    ),
    mistake(
        "padding-counts-in-loss",
        "cross_entropy",
        *ON_TOKENS,
        LOSS,
        "F.cross_entropy(scores.flatten(0, 1), labels.flatten())",
    ),
    note(
        "target-in-input",
        "cross_entropy",
        *ON_TOKENS,
        LOSS,
        "F.cross_entropy(scores.mT, inputs, ignore_index=0)",
    ),
    note(
        "targets-shifted-twice",
        "cross_entropy",
        *ON_TOKENS,
        LOSS,
        "F.cross_entropy(scores[:, :-2].flatten(0, 1), inputs[:, 2:].flatten(), ignore_index=0)",
    ),
    mistake("causal-mask-misaligned", "attention", *attending(1, "is_causal=True")),
    mistake("future-seen", "attention", *attending(4, "torch.ones(4, 4).triu(1) > 0")),
    note("data-not-shuffled", LOOP, *UNSHUFFLED),
    mistake(
        "batches-sorted-by-class",
        LOSS,
        *UNSHUFFLED,
        "model = Net()",
        "training.indices.sort(key=y.__getitem__)\nmodel = Net()",
    ),
    mistake("same-order-every-epoch", LOOP, "model.train()", "model.train(); torch.manual_seed(0)"),
    note(
        "same-batch-every-step",
        "next(iter",
        *UNSHUFFLED,
        LOOP,
        "enumerate(next(iter(batches)) for _ in range(12))",
    ),
    mistake(
        "augmentation-repeats",
        LOOP,
        *WORKERS,
        "Points(x, y), [192, 64])",
        "Points(x, y), [192, 64])\nheld_out.dataset = data.TensorDataset(x.clone(), y)",
        ITEM,
        "return self.x[index] + self.generator.random() / 9, self.y[index]",
    ),
    mistake(
        "workers-serve-same-samples",
        LOOP,
        "batches = data.DataLoader(training, 16, shuffle=True)",
        STREAM,
    ),
    note(
        "labels-shuffled-apart",
        "cross_entropy",
        LOSS,
        "F.cross_entropy(scores, labels[torch.randperm(16)])",
    ),
    mistake(
        "validation-leaks",
        "hits =",
        "validation =",
        "held_out = data.random_split(training.dataset, [192, 64])[1]\nvalidation =",
    ),
    mistake(
        "validation-leaks",
        "hits =",
        "validation =",
        "held_out = Points(x[:99], y[:99])\nvalidation =",
    ),
    note(
        "validation-is-augmented",
        "hits =",
        ITEM,
        "return self.x[index] + torch.randn(8) / 9, self.y[index]",
    ),
    note("inputs-unscaled", "scores =", "torch.randn(256, 8)", "torch.rand(256, 8) * 255"),
    note(
        "validation-scaled-differently",
        "hits =",
        "held_out, 8",
        "held_out, 32",
        "(model(inputs).a",
        "(model(inputs * 9).a",
    ),
    mistake(
        "batch-read-as-time",
        "self.drop(",
        "nn.Dropout(0.1)",
        "nn.GRU(4, 4)",
        DROP,
        "self.drop(hidden.view(-1, 4, 4))[0].flatten(1)",
    ),
    mistake("first-nan", "scores =", MIDDLE, f"{MIDDLE}.log()"),
    mistake("first-nan", BACK, LOSS, f"{LOSS} + (scores - scores).sqrt().sum()"),
    note(
        "loss-explodes", "Adam(", "lr=0.01", "lr=0.3, maximize=True", LOSS, "scores.square().mean()"
    ),
    note("dead-units", STEP, "total, best =", "model.first.bias.data[2:] = -50\ntotal, best ="),
    mistake(
        "units-are-clones",
        ADAM,
        "total, best =",
        "[p.data.fill_(0.1) for p in model.parameters()]\ntotal, best =",
        DROP,
        "hidden",
    ),
    mistake(
        "load-matches-nothing",
        "strict",
        "state_dict(best)",
        "state_dict({'model': best}, strict=False)",
    ),
    mistake(
        "state-dict-follows-model",
        "load_state_dict",
        "copy.deepcopy(model.state_dict())",
        "model.state_dict()",
    ),
]
