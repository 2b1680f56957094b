# %% [markdown]
# # 21 · Fine-tuning
#
# > *“We started from a model that somebody trained for a month. After ten minutes on our own data it is no better than
# > one that started from nothing.”*
#
# Few people train from scratch. They take a **pretrained** model and go on training it, on a little data of their own.
# The loop is the one that you know. What is new is that you have something to lose, and that losing it raises no error.
# So keep asking two questions: what did I mean to change, and what *did* change?
#
# By the end of this chapter you will be able to
#
# - give a picture model a new head, and choose what to freeze and how fast the rest may move;
# - train a language model on answers, and not on their prompts;
# - write LoRA adapters, and save and merge them.
#
# The chapter has two halves, and you can do either alone. Both need the chapters up to
# [05 · Training](05_training.ipynb), and [16 · Initialisation](16_initialisation.ipynb).
# **Pictures** takes **1½ hours**, and its lab is easier after [17 · Vision](17_vision.ipynb).
# **Language** takes **2 hours**, and needs [19 · Language models](19_language.ipynb). Only the two
# optional labs at the end download anything.

# %% role="setup"
import copy
import json
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.nn.functional as F
from torch import nn

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written
from torchclinic.lessons.data import load_fashion, load_phrases, load_stories
from torchclinic.lessons.finetuning import (
    FEATURES,
    draw_ranks,
    draw_rates,
    draw_shares,
    make_staged_cnn,
)
from torchclinic.lessons.folders import read_folder, write_clothes
from torchclinic.lessons.gpt import DISTILGPT2, from_gpt2, load_trained_gpt, to_text, to_tokens
from torchclinic.lessons.labs import earlier_answer, lab

torch.manual_seed(0)
device = get_device()

# %% [markdown]
# ## Pictures: a body and a new head
#
# In chapter 03 you froze a classifier's body, which turns a picture into features, and gave it a
# new head. The body is the valuable part. We make our own in a few seconds, from 5,900 pictures of
# clothes.

# %%
photos, kinds = (tensor.to(device) for tensor in load_fashion())
test_photos, test_kinds = (tensor[:600].to(device) for tensor in load_fashion("test"))


def practise(model, groups, x, y, steps):
    adam = torch.optim.Adam(groups, lr=3e-3)
    for _ in range(steps):
        rows = torch.randint(len(x), (32,)).to(device)
        adam.zero_grad()
        F.cross_entropy(model.train()(x[rows]), y[rows]).backward()
        adam.step()


@torch.no_grad()
def accuracy(model, x):
    return (model.eval()(x).argmax(dim=1) == test_kinds).float().mean().item()


pretrained = make_staged_cnn().to(device)
practise(pretrained, pretrained.parameters(), photos[100:], kinds[100:], steps=400)
print(f"pretrained: {accuracy(pretrained, test_photos):.0%}")

# %% [markdown]
# Now a shop comes with **50** labelled pictures, from a camera that gives a washed-out grey. A new task usually has
# other classes, so we throw the head away as we would then. The gentlest start is a **linear probe**: freeze the body,
# and train only the new head. How does it compare with training everything from scratch?

# %%
shop, shop_kinds, shop_test = 0.3 + photos[:50] / 2, kinds[:50], 0.3 + test_photos / 2


def fresh_copy():
    torch.manual_seed(0)  # the same head and the same batches, for every comparison
    model = copy.deepcopy(pretrained)
    model.head = nn.Linear(FEATURES, 10).to(device)
    return model


scratch, probe = make_staged_cnn().to(device), fresh_copy()
probe.body.requires_grad_(False)
practise(scratch, scratch.parameters(), shop, shop_kinds, steps=60)
practise(probe, [{"params": probe.head.parameters(), "lr": 1e-2}], shop, shop_kinds, steps=60)
print(f"from scratch: {accuracy(scratch, shop_test):.0%}   probe: {accuracy(probe, shop_test):.0%}")

# %% [markdown]
# Keep both numbers in any project. If fine-tuning does not beat them, suspect a fault before you suspect the method.

# %% [markdown] case="pretrained-body-is-no-better-than-new"
# > *“The weights load with every key matched. Still, my learning curve is the same with the pretrained file and
# > without it.”*
#
# `with_new_head(body, features, classes)` should return `nn.Sequential(body, head)`, with the body as it came. The head is two
# linear layers with a ReLU between. Their weights start normal with a standard deviation of 0.01, and their biases at zero.


# %% role="starter"
def with_new_head(body, features, classes):
    def initialise(layer):
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)

    head = nn.Sequential(nn.Linear(features, features), nn.ReLU(), nn.Linear(features, classes))
    return nn.Sequential(body, head).apply(initialise)


# %% role="solution"
def with_new_head(body, features, classes):
    def initialise(layer):
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)

    head = nn.Sequential(nn.Linear(features, features), nn.ReLU(), nn.Linear(features, classes))
    return nn.Sequential(body, head.apply(initialise))  # apply reaches all that is inside


# %% role="try"
precious = nn.Linear(2, 2)
print(precious.weight.flatten().detach())
print(with_new_head(precious, 2, 3)[0].weight.flatten().detach())  # should be the same

# %% role="check"
check("pretrained-body-is-no-better-than-new", with_new_head)

# %% [markdown]
# The other end may need surgery too. Published models take three colours, and X-rays and our clothes have one. You can
# repeat the grey channel three times, or give the first layer a single channel. Its weight has one kernel for each pair
# of an output and an input channel:

# %%
tuple(nn.Conv2d(3, 64, kernel_size=7, stride=2, padding=3, bias=False).weight.shape)  # a ResNet's

# %% [markdown] case="grey-pictures-give-faint-features"
# > *“With the grey channel repeated, the frozen model is fine. I gave it a one-channel first layer, made from the
# > pretrained kernels, and the features are nothing like they were.”*
#
# `for_grey(conv)` takes an `nn.Conv2d` with three input channels, of any kernel size, stride and padding, with or without a
# bias. Return a new, trainable `nn.Conv2d` with one input channel. On a grey picture it should give what `conv` gives on that
# picture repeated three times. Leave `conv` as it is, and share no tensor with it.


# %% role="starter"
def for_grey(conv):
    grey = nn.Conv2d(1, conv.out_channels, conv.kernel_size, conv.stride, conv.padding, bias=False)
    grey.weight = nn.Parameter(conv.weight.mean(dim=1, keepdim=True))
    return grey


# %% role="solution"
def for_grey(conv):
    grey = nn.Conv2d(1, conv.out_channels, conv.kernel_size, conv.stride, conv.padding, bias=False)
    grey.weight = nn.Parameter(conv.weight.sum(dim=1, keepdim=True))  # channels are added up
    grey.bias = copy.deepcopy(conv.bias)
    return grey


# %% role="try"
stem, patch = nn.Conv2d(3, 4, 3, bias=False), torch.rand(1, 1, 3, 3)
print(stem(patch.repeat(1, 3, 1, 1)).flatten().detach())
print(for_grey(stem)(patch).flatten().detach())  # should be the same

# %% role="check"
check("grey-pictures-give-faint-features", for_grey)

# %% [markdown]
# ## How frozen is frozen?
#
# The probe's body was frozen. So if we put the old head back on it, we should have the old model. Do we?

# %%
restored = nn.Sequential(probe.body, pretrained.head)
print(
    f"on the old pictures: {accuracy(pretrained, test_photos):.0%} → {accuracy(restored, test_photos):.0%}"
)
original = pretrained.body.state_dict()
changed = [
    name for name, now in probe.body.state_dict().items() if not torch.equal(now, original[name])
]
print("changed:", *changed[:3], "and", len(changed) - 3, "more")

# %% [markdown]
# No. As chapter 03 warned, freezing does not stop batch norm's running statistics. They have
# followed the shop's camera. That can help on the new pictures, and it ruins the body for anybody
# who shares it. With batches of two or four, a batch's statistics are mostly noise as well. So make
# it a decision. Comparing state dicts, as here, tells you what you have really decided.

# %% [markdown] case="frozen-features-depend-on-the-batch"
# > *“I stopped the frozen statistics from moving, and the state dict proves it. But a picture's features in training
# > still depend on the others in its batch, and they are different again in validation.”*
#
# `start_epoch(model)` is called before each epoch, on a model in either mode. A `BatchNorm1d` or `BatchNorm2d` whose weight is
# frozen should normalise by its stored statistics, and keep them. All else should be in training mode, dropout included.
# Layers may be thawed between two calls.


# %% role="starter"
def start_epoch(model):
    model.train()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.track_running_stats = layer.weight.requires_grad


# %% role="solution"
def start_epoch(model):
    model.train()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.train(layer.weight.requires_grad)  # the mode decides which statistics are used


# %% role="try"
icy = nn.Sequential(nn.BatchNorm1d(1)).requires_grad_(False)
start_epoch(icy)
[icy(torch.tensor([[1.0], [other]]))[0].item() for other in (0.0, 5.0)]  # should be equal

# %% role="check"
check("frozen-features-depend-on-the-batch", start_epoch)

# %% [markdown]
# ## A rate for each part
#
# Between frozen and free lies a small learning rate. The head is random and has far to go, while
# the body is nearly right. Chapter 05's parameter groups give each its own rate. We keep the head's
# at 0.01. Where do you expect the body's best?

# %%
by_rate = {}
for body_rate in (1e-5, 1e-4, 1e-3, 1e-2, 1e-1):
    tuned = fresh_copy()
    parts = [
        {"params": tuned.body.parameters(), "lr": body_rate},
        {"params": tuned.head.parameters(), "lr": 1e-2},
    ]
    practise(tuned, parts, shop, shop_kinds, steps=60)
    by_rate[body_rate] = accuracy(tuned, shop_test)
draw_rates(by_rate, accuracy(scratch, shop_test))

# %% [markdown]
# Here the body is best left nearly alone. Large steps wipe out what it knew, and 50 pictures cannot teach it
# again. With more data, or pictures less like the old ones, it pays to let it move further.
#
# In deep models the rate often shrinks stage by stage towards the input, where the features are the
# most general. A warm-up also helps: the first gradients come through a random head. In chapter 16
# a scheduler set the rates for you. In the next case there is none, and the function writes them
# itself.

# %% [markdown] case="small-rate-still-wrecks-the-body"
# > *“The body's rate is a hundredth of the head's. I added a warm-up to be even more careful, and now the body forgets
# > everything.”*
#
# `warm_up(optimizer, step, steps)` is called before every update, with `step` counting from 0. It should set each group's rate
# to `(step + 1) / steps` of the rate that the group was built with, and to all of that rate from then on.


# %% role="starter"
def warm_up(optimizer, step, steps):
    for group in optimizer.param_groups:
        group["lr"] = optimizer.defaults["lr"] * min(1, (step + 1) / steps)


# %% role="solution"
def warm_up(optimizer, step, steps):
    for group in optimizer.param_groups:
        full = group.setdefault("initial_lr", group["lr"])  # noted once, before we overwrite it
        group["lr"] = full * min(1, (step + 1) / steps)


# %% role="try"
slow, fast = nn.Parameter(torch.ones(1)), nn.Parameter(torch.ones(1))
two_rates = torch.optim.SGD([{"params": [slow], "lr": 0.001}, {"params": [fast]}], lr=0.1)
for number in range(3):
    warm_up(two_rates, number, 2)
    print([group["lr"] for group in two_rates.param_groups])  # should end at 0.001 and 0.1

# %% role="check"
check("small-rate-still-wrecks-the-body", warm_up)

# %% [markdown]
# Another way to be gentle is **gradual thawing**: train the head until it settles, then let the last stage join in, then
# the one before. Nothing that is already training should notice when a stage joins.

# %% [markdown] case="head-lurches-when-a-stage-thaws"
# > *“Each time I thaw a stage, the loss jumps. So I tried thawing it with a rate of zero. The loss jumps just the same.”*
#
# `thaw(stage, optimizer, rate)` takes a module, and an Adam optimiser that holds all the trainable parameters so far. Those may
# include some of the stage's. Return an optimiser that also trains the rest of the stage, at `rate`, with Adam's other
# settings as they were. What was training already should go on exactly as it would have.


# %% role="starter"
def thaw(stage, optimizer, rate):
    new = [each for each in stage.parameters() if not each.requires_grad]
    stage.requires_grad_(True)
    groups = [*optimizer.param_groups, {"params": new, "lr": rate}]
    return torch.optim.Adam(groups, betas=optimizer.defaults["betas"])


# %% role="solution"
def thaw(stage, optimizer, rate):
    new = [each for each in stage.parameters() if not each.requires_grad]
    stage.requires_grad_(True)
    optimizer.add_param_group({"params": new, "lr": rate})  # Adam keeps its running averages
    return optimizer


# %% role="try"
settling = nn.Parameter(torch.ones(20))
running = torch.optim.Adam([settling], lr=0.1)
for number in range(103):
    if number == 100:
        running = thaw(nn.Linear(1, 1).requires_grad_(False), running, 0.0)
    running.zero_grad()
    settling.square().sum().backward()
    running.step()
    if number >= 98:
        print(f"step {number}: loss {settling.square().sum():.4f}")  # should not jump at 100

# %% role="check"
check("head-lurches-when-a-stage-thaws", thaw)

# %% [markdown]
# That is the picture half. Its lab, with a real ResNet and your own photographs, is at the end of
# the chapter. On the route to vision, go there now.
#
# ## Language: learn the answer, not the question
#
# A language model needs no new head, since every task is more text. To teach it to answer, we join a **prompt** to its
# **answer** and train on the next token as ever. Here is the course's small GPT, which has read only Sherlock Holmes, one
# character at a time. Where would the training effort go?

# %%
holmes = load_trained_gpt().to(device)
question, reply = "Which language is 'roter Apfel' in? ", "German\n"
exchange = to_tokens(question + reply).to(device)
with torch.no_grad():
    surprise = F.cross_entropy(holmes(exchange[None])[0, :-1], exchange[1:], reduction="none")
draw_shares(question + reply, surprise.tolist(), start=len(question))
print(f"the prompt's share of the loss: {surprise[: -len(reply)].sum() / surprise.sum():.0%}")

# %% [markdown]
# Mostly into guessing the question, which the model will always be given. So the prompt is
# **masked**: the model still reads it, but its tokens get the label −100, as padding did in chapter
# 19.

# %% [markdown] case="answers-start-badly-and-go-on-well"
# > *“The loss is tiny. If I type the first letter of the answer, the model finishes it perfectly. Left to itself, it
# > begins with anything at all.”*
#
# `answer_loss(logits, tokens, starts, ends)` takes the model's logits `(batch, time, vocabulary)` for `tokens` `(batch, time)`. In
# row `i` the answer is `tokens[i, starts[i]:ends[i]]`. Before it is a prompt, and after it may be padding. Neither prompt nor
# answer is empty. Return the mean next-token loss over all the answers' tokens, and leave the arguments unchanged.


# %% role="starter"
def answer_loss(logits, tokens, starts, ends):
    targets = tokens[:, 1:]
    at = torch.arange(targets.shape[1], device=tokens.device)
    targets = targets.masked_fill((at < starts[:, None]) | (at >= ends[:, None]), -100)
    return F.cross_entropy(logits[:, :-1].flatten(0, 1), targets.flatten())


# %% role="solution"
def answer_loss(logits, tokens, starts, ends):
    at = torch.arange(tokens.shape[1], device=tokens.device)
    # mask while the positions still mean what starts and ends say, and shift afterwards
    labels = tokens.masked_fill((at < starts[:, None]) | (at >= ends[:, None]), -100)
    return F.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())


# %% role="try"
blank = torch.zeros(1, 6, 9, requires_grad=True)
answer_loss(
    blank, torch.tensor([[1, 2, 7, 8, 0, 0]]), torch.tensor([2]), torch.tensor([4])
).backward()
(blank.grad[0] < 0).nonzero()[:, 1]  # the tokens that are taught: should be 7 and 8

# %% role="check"
check("answers-start-badly-and-go-on-well", answer_loss)

# %% [markdown]
# ## A change of low rank
#
# Training every weight with Adam takes four numbers for each: itself, its gradient and two averages. And each task ends in
# a whole new copy of the model. How much of that is needed? We fine-tune all of the GPT on German phrases.


# %%
def german(split):
    phrases = zip(*load_phrases(split), strict=True)
    lines = "".join(f"{text}\n" for text, language in phrases if language == 1 and text.isascii())
    return to_tokens(lines).to(device).unfold(0, 49, 48)


def text_loss(model, rows):
    return F.cross_entropy(model(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())


def study(model, rate, steps):
    adam = torch.optim.Adam([each for each in model.parameters() if each.requires_grad], lr=rate)
    for _ in range(steps):
        adam.zero_grad()
        text_loss(model, lessons[torch.randint(len(lessons), (8,)).to(device)]).backward()
        adam.step()


lessons, exam = german("train"), german("test")[:40]
fluent = copy.deepcopy(holmes)
study(fluent, rate=1e-3, steps=60)

# %% [markdown]
# Each matrix has moved by some difference. A matrix of **rank** $r$ is the product of a tall one with $r$ columns and a
# flat one with $r$ rows, and `torch.linalg.svd` finds the best such product. We give the old model only that much of
# each difference.

# %%
by_rank = {}
with torch.no_grad():
    for kept in (1, 4, 8, 16, 32):
        cut = copy.deepcopy(holmes)
        for old, new in zip(cut.blocks.parameters(), fluent.blocks.parameters(), strict=True):
            if old.dim() == 2:
                u, s, v = torch.linalg.svd((new - old).cpu(), full_matrices=False)
                old += (u[:, :kept] * s[:kept] @ v[:kept]).to(device)
        by_rank[kept] = text_loss(cut, exam).item()
    draw_ranks(by_rank, text_loss(holmes, exam).item(), text_loss(fluent, exam).item())

# %% [markdown]
# A few directions hold most of the gain. **LoRA**, low-rank adaptation, learns such a product directly. It freezes a
# layer's weight $W$, and trains an **adapter** of two thin **factors** beside it:
#
# $$W' = W + \frac{\alpha}{r} B A$$
#
# $A$ is `(rank, inputs)` and $B$ is `(outputs, rank)`. The number $\alpha$ is a fixed setting for the adapter's strength. For a layer of
# 4,096 by 4,096 and a rank of 8, that is 65,536 numbers to train in place of 16.8 million.

# %% [markdown] case="adapter-loss-never-moves"
# > *“The factors need gradients, they are in the optimiser, and their gradients are not `None`. The loss is the same to
# > the last digit after a thousand steps.”*
#
# `new_factors(layer, rank)` returns the parameters `(a, b)` for an `nn.Linear`. At first the adapter must change nothing at all,
# and training must be able to use its whole rank.


# %% role="starter"
def new_factors(layer, rank):
    a = layer.weight.new_zeros(rank, layer.in_features)
    b = layer.weight.new_zeros(layer.out_features, rank)
    return nn.Parameter(a), nn.Parameter(b)


# %% role="solution"
def new_factors(layer, rank):
    # one zero keeps the product at zero, and the random factor gives that one a gradient
    a = layer.weight.new_empty(rank, layer.in_features).normal_(std=layer.in_features**-0.5)
    b = layer.weight.new_zeros(layer.out_features, rank)
    return nn.Parameter(a), nn.Parameter(b)


# %% role="try"
flat, tall = new_factors(nn.Linear(6, 5), 2)
(tall @ flat - 1).square().sum().backward()
flat.grad.norm(), tall.grad.norm()  # should not both be 0

# %% role="check"
check("adapter-loss-never-moves", new_factors)

# %% [markdown]
# ## Putting adapters in
#
# Nobody rewrites a model to adapt it. Every layer has a path, and `set_submodule(path, layer)` puts another in its place.
# The new one usually **wraps** the old: it calls it, and adds the adapter's part. These are the candidates in a block of our
# GPT, and in one of torch's own.

# %%
for block in (holmes.blocks[0], nn.TransformerEncoderLayer(96, 4)):
    print([path for path, layer in block.named_modules() if isinstance(layer, nn.Linear)])

# %% [markdown] case="adapter-in-attention-gets-no-gradient"
# > *“I wrapped every linear layer of an `nn.TransformerEncoderLayer`. There was an `AttributeError`, which I fixed. Now two
# > adapters learn, and the one in attention stays as it began.”*
#
# `Adapted(base, a, b)` takes the place of the linear layer `base`, in any of torch's modules. The model should then behave
# as if that layer's weight were `base.weight + b @ a`, while the parameters `a` and `b` are trained.


# %% role="starter"
class Adapted(nn.Module):
    def __init__(self, base, a, b):
        super().__init__()
        self.base, self.a, self.b = base, a, b
        self.weight, self.bias = base.weight, base.bias

    def forward(self, x):
        return self.base(x) + x @ self.a.T @ self.b.T


# %% role="solution"
class Adapted(nn.Module):
    def __init__(self, base, a, b):
        super().__init__()
        self.base, self.a, self.b = base, a, b
        self.bias = base.bias

    @property
    def weight(self):  # attention reads this, and never calls forward
        return self.base.weight + self.b @ self.a

    def forward(self, x):
        return self.base(x) + x @ self.a.T @ self.b.T


# %% role="try"
attention, words = nn.MultiheadAttention(4, 2), torch.randn(3, 4)
factors = nn.Parameter(torch.randn(1, 4)), nn.Parameter(torch.randn(4, 1))
attention.out_proj = Adapted(attention.out_proj, *factors)
attention(words, words, words)[0].sum().backward()
print(factors[0].grad)  # should not be None

# %% role="check"
check("adapter-in-attention-gets-no-gradient", Adapted)

# %% [markdown]
# ## Saving and merging
#
# The base model is on disk already, so a task's file needs only what was trained. `torch.save` and
# `torch.load`, from chapter 05, take any dictionary of tensors, but to load part of a model you
# need `strict=False`. How much will that forgive?

# %%
outcome = copy.deepcopy(holmes).load_state_dict({"no.such.name": torch.ones(1)}, strict=False)
print("no error;", len(outcome.missing_keys), "names missing; unexpected:", outcome.unexpected_keys)

# %% [markdown] case="reloaded-adapter-only-guesses"
# > *“My classifier had 94%. The adapter file is a few kilobytes, and loads without complaint. Then the model guesses, and
# > differently after each restart.”*
#
# `trained_state(model)` should return the entries of the state dict that training changes, and no
# others. Those are the trainable parameters, and the statistics of each `BatchNorm1d` or
# `BatchNorm2d` whose weight is trainable. (A case of chapter 11 saves every buffer. Here frozen
# norms are left out too.)


# %% role="starter"
def trained_state(model):
    return {name: tensor for name, tensor in model.state_dict().items() if "lora" in name}


# %% role="solution"
def trained_state(model):
    # ask the parameters: in a state dict, no tensor needs a gradient
    names = {name for name, each in model.named_parameters() if each.requires_grad}
    for path, layer in model.named_modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d) and layer.weight.requires_grad:
            names |= {name for name, _ in layer.named_buffers(prefix=path)}
    return {name: tensor for name, tensor in model.state_dict().items() if name in names}


# %% role="try"
sorter = nn.ModuleDict({"body": nn.Linear(4, 4).requires_grad_(False), "head": nn.Linear(4, 2)})
sorter.body.lora_a, sorter.body.lora_b = (
    nn.Parameter(torch.ones(1, 4)),
    nn.Parameter(torch.ones(4, 1)),
)
list(trained_state(sorter))  # should be four names

# %% role="check"
check("reloaded-adapter-only-guesses", trained_state)

# %% [markdown]
# An adapter costs two more products in each pass. For serving it can be **merged**: add it to the
# weight once, and the layer is a plain one again. Servers often keep their weights in `bfloat16`, a
# float of half the usual size, which keeps fewer digits (chapter 08 has more).

# %%
frozen, down, up, sample = (
    torch.randn(5, 6),
    torch.randn(2, 6),
    torch.randn(5, 2),
    torch.randn(3, 6),
)
side_by_side = sample @ frozen.T + sample @ down.T @ up.T
print(
    "merged is the same:", torch.allclose(sample @ (frozen + up @ down).T, side_by_side, atol=1e-4)
)

# %% [markdown] case="base-model-drifts-between-customers"
# > *“One server, one base model, an adapter for each customer. The answers get slowly worse for all of them through the
# > day, and a restart cures it.”*
#
# Inside `with merged(layer, change):` a linear layer's weight should be the old one plus `change`,
# which has the same shape and dtype. However the block ends, the weight should afterwards be
# exactly what it was. (`@contextmanager` makes a `with` block of a function that has one `yield`:
# the block runs there, and its error, if any, is raised there.)


# %% role="starter"
@contextmanager
def merged(layer, change):
    weight = layer.weight.detach()
    weight += change
    try:
        yield
    finally:
        weight -= change


# %% role="solution"
@contextmanager
def merged(layer, change):
    weight = layer.weight.detach()
    before = weight.clone()  # the sum is rounded, so no subtraction can bring this back
    weight += change
    try:
        yield
    finally:
        weight.copy_(before)


# %% role="try"
served = nn.Linear(64, 64, dtype=torch.bfloat16)
at_dawn = served.weight.detach().clone()
for _ in range(1000):
    with merged(served, 0.1 * torch.randn_like(at_dawn)):
        pass
print(f"drift: {(served.weight - at_dawn).norm() / at_dawn.norm():.2%}")  # should be 0

# %% role="check"
check("base-model-drifts-between-customers", merged)

# %% [markdown] case="build-lora"
# Write LoRA, from start to finish. All four functions work on the model in place. You may add classes and helpers, and you may
# assume that a model calls its linear layers.
#
# 1. **Inject.** `add_lora(model, targets, rank, alpha)` adapts each `nn.Linear`, at any depth, whose own name is in the list `targets`.
#    The own name of `blocks.0.up` is `up`. Afterwards the only trainable parameters are each such layer's $A$, `(rank, inputs)`, and $B$,
#    `(outputs, rank)`. If there is no such layer, it raises `ValueError`.
# 2. **Start.** The outputs are unchanged at first, and the adapters can learn at their whole rank. They work with the layer's
#    dtype and device.
# 3. **Train.** An adapted layer acts as if its weight were $W + \frac{\alpha}{r} B A$, and gradients reach both factors.
# 4. **Save.** `save_lora(model, path)` writes the factors, and no frozen weight. `load_lora(model, path)` puts them into a model that has had
#    the same `add_lora`. If the file has factors for more layers than the model, or for fewer, it raises `ValueError`.
# 5. **Merge.** `merge_lora(model)` leaves a model with the same outputs, and the state dict's original names. A second call changes nothing.
# 6. **Ties.** That holds also if an adapted layer shares its weight with an embedding, as a GPT's head does.
#
# The check ticks these off in order, so run it after each.


# %% role="starter"
def add_lora(model, targets, rank, alpha):
    raise NotImplementedError


def save_lora(model, path):
    raise NotImplementedError


def load_lora(model, path):
    raise NotImplementedError


def merge_lora(model):
    raise NotImplementedError


# %% role="solution"
class LoRALinear(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        outputs, inputs = base.weight.shape
        self.base, self.scale = base, alpha / rank
        self.a = nn.Parameter(base.weight.new_empty(rank, inputs).normal_(std=inputs**-0.5))
        self.b = nn.Parameter(base.weight.new_zeros(outputs, rank))

    def forward(self, x):
        return self.base(x) + self.scale * (x @ self.a.T @ self.b.T)  # never the full-size product


def add_lora(model, targets, rank, alpha):
    chosen = {
        path: layer
        for path, layer in model.named_modules()
        if isinstance(layer, nn.Linear) and path.split(".")[-1] in targets
    }
    if not chosen:
        raise ValueError(f"No linear layer has one of the names {targets}.")
    model.requires_grad_(False)
    for path, layer in chosen.items():
        model.set_submodule(path, LoRALinear(layer, rank, alpha))


def lora_factors(model):
    return {name: each.detach() for name, each in model.named_parameters() if each.requires_grad}


def save_lora(model, path):
    torch.save(lora_factors(model), path)


def load_lora(model, path):
    saved = torch.load(path, map_location="cpu")
    odd = saved.keys() ^ lora_factors(model).keys()
    if odd:
        raise ValueError(f"The file and the model differ in {sorted(odd)}.")
    model.load_state_dict(saved, strict=False)


def merge_lora(model):
    for path, layer in list(model.named_modules()):
        if isinstance(layer, LoRALinear):
            total = layer.base.weight + layer.scale * layer.b @ layer.a
            # a new parameter, since another layer may share the old one
            layer.base.weight = nn.Parameter(total.detach(), requires_grad=False)
            model.set_submodule(path, layer.base)


# %% role="try"
with once_written():
    student = load_trained_gpt()
    add_lora(student, ["qkv"], rank=2, alpha=4)
    print(
        sum(each.numel() for each in student.parameters() if each.requires_grad)
    )  # should be 2304

# %% role="check"
check("build-lora", (add_lora, save_lora, load_lora, merge_lora))

# %% [markdown] role="use"
# Put it to work, on the German phrases. The adapter is trained, saved, loaded into a fresh model and merged. Adapters start from
# nothing, so they take a higher rate than the full model did.

# %% role="use"
with once_written(), TemporaryDirectory() as shelf:
    torch.manual_seed(0)
    learner, deployed = load_trained_gpt().to(device), load_trained_gpt().to(device)
    for each_model in (learner, deployed):
        add_lora(each_model, ["qkv", "out", "up", "down"], rank=4, alpha=8)
    study(learner, rate=1e-2, steps=100)
    save_lora(learner, Path(shelf, "german.pt"))
    load_lora(deployed, Path(shelf, "german.pt"))
    merge_lora(deployed)
    stages = {"before": holmes, "all weights": fluent, "your LoRA": learner, "merged": deployed}
    for name, each_model in stages.items():
        print(f"{name:12} held-out loss {text_loss(each_model, exam).item():.3f}")
    torch.save(fluent.state_dict(), Path(shelf, "whole.pt"))
    print(
        {file.name: f"{file.stat().st_size // 1000} kB" for file in sorted(Path(shelf).iterdir())}
    )

# %% [markdown] role="use"
# ## Lab: DistilGPT2 reads Sherlock Holmes
#
# This lab belongs to the language half. It downloads DistilGPT2, a small published GPT-2 (about 355
# MB), loads it into **your** GPT from chapter 19, and adapts it with **your** LoRA. It takes about
# a minute on one CPU core. The perplexity is measured on the start of a story that the adapter
# never sees.


# %% role="use"
@lab(run=False)  # change to True, and run this cell
def distilgpt2():
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from transformers import AutoTokenizer

    name = "distilbert/distilgpt2"
    GPT, next_token_loss = earlier_answer("build-gpt")
    torch.manual_seed(0)
    model = GPT(**DISTILGPT2).to(device)
    model.load_state_dict(from_gpt2(load_file(hf_hub_download(name, "model.safetensors"))))
    tokeniser = AutoTokenizer.from_pretrained(name)
    train, test = (
        torch.tensor(tokeniser.encode(load_stories(split), verbose=False))
        .to(device)
        .unfold(0, 64, 64)
        for split in ("train", "test")
    )

    @torch.no_grad()
    def report(when):
        losses = [next_token_loss(model(rows), rows) for rows in test[:24].split(4)]
        print(f"{when}: held-out perplexity {torch.stack(losses).mean().exp():.1f}")
        text, dice = tokeniser.encode("The door opened, and"), torch.Generator().manual_seed(0)
        for _ in range(40):
            best = model(torch.tensor([text], device=device))[0, -1].cpu().topk(20)
            text.append(best.indices[best.values.softmax(0).multinomial(1, generator=dice)].item())
        print("   ", repr(tokeniser.decode(text)))

    report("before")
    add_lora(model, ["qkv", "out", "up", "down"], rank=8, alpha=16)
    factors = [each for each in model.parameters() if each.requires_grad]
    print(f"training {sum(each.numel() for each in factors):,} numbers")
    adam = torch.optim.Adam(factors, lr=1e-3)
    for rows in torch.randperm(len(train))[:160].to(device).split(4):
        adam.zero_grad()
        next_token_loss(model(train[rows]), train[rows]).backward()
        adam.step()
    merge_lora(model)
    report("after")


# %% [markdown]
# ## Lab: a real ResNet, and your own pictures
#
# This lab belongs to the picture half, and needs none of your answers. It downloads a ResNet-18
# that was trained on ImageNet (47 MB), in the safetensors format for weights, and fine-tunes its
# last stage and a new head. For comparison it trains the same network from scratch.
#
# Set `folder` to a folder of your own, with a subfolder of pictures for each class, such as `pets/cats` and `pets/dogs`. Twenty of each
# is a good start. The lab uses up to 20 classes, 60 pictures of each and 320 in all, and says what it leaves out. A quarter are
# held out. Without a folder it takes 160 of the course's pictures, and under a minute on one CPU core. No folder takes more than five.
#
# The pictures are prepared as the model's own recipe says, but for their size: 128 pixels a side are a third of the work of its 224.


# %%
@lab(run=False)  # change to True, and run this cell
def resnet18(folder=None):  # such as folder="~/Pictures/pets"
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from torchvision import models
    from torchvision.transforms import v2

    name = "timm/resnet18.a1_in1k"
    recipe = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())["pretrained_cfg"]
    side, blend = 128, v2.InterpolationMode(recipe["interpolation"])
    resize = v2.Resize(int(side / recipe["crop_pct"]), blend)
    crop = v2.Compose([resize, v2.CenterCrop(side), v2.PILToTensor()])
    normalise = v2.Normalize(recipe["mean"], recipe["std"])
    with TemporaryDirectory() as spare:
        classes, (x, y), (test_x, test_y) = read_folder(folder or write_clothes(Path(spare)), crop)

    for start in ("pretrained", "from scratch"):
        torch.manual_seed(0)
        model, kept = models.resnet18(weights=None), nn.Sequential()
        if start == "pretrained":
            model.load_state_dict(load_file(hf_hub_download(name, "model.safetensors")))
            kept.extend([model.conv1, model.bn1, model.layer1, model.layer2, model.layer3])
        kept.requires_grad_(False)
        body = [each for path, each in model.named_parameters() if not path.startswith("fc.")]
        model.fc = nn.Linear(model.fc.in_features, len(classes))
        model.to(device).train()
        kept.eval()
        adam = torch.optim.AdamW(
            [{"params": body}, {"params": model.fc.parameters(), "lr": 5e-3}], lr=1e-3
        )
        steps = max(20, len(x) // 6)
        # the rates fade out, so that batch norm's statistics can catch up with the weights
        fade = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
        for _ in range(steps):
            rows = torch.randperm(len(x))[:12]
            adam.zero_grad()
            logits = model(normalise(x[rows].to(device) / 255))
            F.cross_entropy(logits, y[rows].to(device)).backward()
            adam.step()
            fade.step()
        with torch.no_grad():
            said = [
                model.eval()(normalise(part.to(device) / 255)).argmax(1)
                for part in test_x.split(16)
            ]
        right = (torch.cat(said).cpu() == test_y).float().mean()
        print(f"{start}: {right:.0%} of {len(test_y)} held-out pictures")


# %% [markdown]
# So few held-out pictures give only a rough score. And if you took several shots of one scene, some are held out and some
# trained on, which flatters both models.

# %% [markdown]
# ## Recap
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | pretraining gains nothing | `apply` initialises the body again | apply it to the head alone |
# | a grey first layer gives faint features | its kernels are averaged | add them, and keep the bias |
# | frozen features depend on the batch | batch norm is in training mode | eval mode, after each `train()` |
# | a small rate wrecks the body | a schedule writes one rate to all groups | scale each group's own |
# | the loss jumps at a thaw | a new optimiser has no averages | `add_param_group` |
# | answers start badly | the mask is laid on shifted targets | mask, then shift |
# | an adapter never moves | both factors are zero | make one random |
# | an adapter in attention has no gradient | its parent only reads `weight` | adapt the weight itself |
# | a reloaded adapter guesses | the head is not in the file | save all that was trained |
# | the base model drifts | unmerging by subtraction | restore a copy |
# | merging changes the outputs | the scale is left out, or the weight is tied | the same scale, and a new parameter |
#
# </details>
#
# Read more: [the transfer learning tutorial](https://docs.pytorch.org/tutorials/beginner/transfer_learning_tutorial.html), and
# [the LoRA paper](https://arxiv.org/abs/2106.09685) by Hu and others.
#
# The routes to language models and to vision end here. [06 · Devices and memory](06_devices.ipynb) is the
# place to go on, when your own model has to fit on a GPU.
#
# **Next:** [22 · Parallelism](22_parallelism.ipynb), where a model is too large for one device. It needs
# chapters 06, 08 and 10.
