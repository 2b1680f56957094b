# %% [markdown]
# # 05 · Training
#
# > *“The loss goes down, so I suppose it works. But every run gives another score, the best model
# > that I saved is no better than the last, and I can't tell whether my scheduler does anything.”*
#
# A training loop is some thirty lines long, and it runs without complaint with most of them in the
# wrong place. This chapter takes the loop apart, shows what each piece is for and how it fails,
# and then puts together one that you can take to work.
#
# By the end of this chapter you will be able to
#
# - choose a loss, an optimiser and a schedule, and put the calls of a step in the right order;
# - measure a model honestly, repeat a run, stop it in time and keep its best weights;
# - train a convolutional network and a Transformer with one complete loop.
#
# You need the chapters up to [04 · Data](04_data.ipynb). Allow **3½ hours**, with a break before
# “Repeating a run”.

# %% role="setup"
import copy
import math
import random

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written
from torchclinic.lessons.data import CLOTHES, LANGUAGES, encode_batch, load_fashion, load_phrases
from torchclinic.lessons.models import PhraseClassifier, make_cnn, make_mlp
from torchclinic.lessons.results import draw_clothes, draw_curves

torch.manual_seed(0)
device = get_device()

# %% [markdown]
# ## A loss for classes
#
# A **classifier**, like the three models of chapter 03, returns a logit for each class, and softmax
# turns those into probabilities. The loss that you took on trust there, **cross-entropy**, is minus
# the logarithm of the probability given to the true class, averaged over the batch. It is 0 for a
# sure, right answer and grows without limit for a sure, wrong one.

# %%
logits = torch.tensor([[2.0, 0.5, -1.0]], device=device)  # (batch, classes)
truth = torch.tensor([0], device=device)  # (batch,)

print("probabilities:", logits.softmax(dim=1))
print("by hand:      ", -logits.softmax(dim=1)[0, 0].log())
print("cross_entropy:", F.cross_entropy(logits, truth))

# %% [markdown]
# `F.cross_entropy` did all three things: softmax, logarithm and picking the true class.
# (`nn.CrossEntropyLoss` is the same function wrapped in a module.) That gives you a free test of
# any new classifier. Untrained, it should give each of the ten kinds of clothes a probability of
# about 1/10. What loss do you expect?

# %%
images, labels = (part[:2000].to(device) for part in load_fashion())

untrained = make_mlp().to(device)
print(f"first loss: {F.cross_entropy(untrained(images), labels):.2f}")
print(f"-log(1/10): {math.log(10):.2f}")

# %% [markdown]
# If a first loss is far from the logarithm of the number of classes, find out why before you train.
#
# The loss cannot tell what kind of numbers you hand it. Here the true class gets a growing lead over
# nine others, and the loss is given either the logits or the probabilities made from them.

# %%
from torchclinic.lessons.training import draw_loss_by_lead

draw_loss_by_lead()

# %% [markdown]
# Notice that the orange line is flat at both ends. Probabilities differ by 1 at most, so read as
# logits they always look undecided, and the loss stops at 1.46. Worse, a sure, wrong answer on the
# left has almost no slope, and so almost no gradient to correct it.

# %% [markdown]
# ## What each loss expects
#
# | task | loss | the model gives | the target is |
# |---|---|---|---|
# | one class of several | `F.cross_entropy` | logits, `(batch, classes)` | `int64` indices, `(batch,)` |
# | the same | `F.nll_loss` | logarithms of probabilities | the same |
# | yes or no, for each output | `F.binary_cross_entropy_with_logits` | logits | floats from 0 to 1, same shape |
# | a quantity | `F.mse_loss`, `F.l1_loss` | any numbers | floats, same shape |
#
# NLL stands for *negative log-likelihood*. Despite the name, see how little `F.nll_loss` does.

# %%
anything = torch.tensor([[10.0, 20.0, 30.0]], device=device)
print("picks and negates:", F.nll_loss(anything, truth))
print("after log_softmax:", F.nll_loss(logits.log_softmax(dim=1), truth))

# %% [markdown] case="nll-loss-is-negative"
# > *“I let two models vote, and I train them together. My loss is negative, and heads for -1. Can a
# > model be better than perfect?”*
#
# `vote_loss(first, second, labels)` takes the logits of two models, each `(batch, classes)` and of
# modest size. The vote's probability for a class is the **mean of the two models' probabilities**.
# Return the mean cross-entropy of that vote, so that `backward()` reaches both models.


# %% role="starter"
def vote_loss(first, second, labels):
    vote = (first.softmax(dim=1) + second.softmax(dim=1)) / 2
    return F.nll_loss(vote, labels)


# %% role="solution"
def vote_loss(first, second, labels):
    vote = (first.softmax(dim=1) + second.softmax(dim=1)) / 2
    # these are probabilities already: of the loss's three steps, only the logarithm is missing
    return F.nll_loss(vote.log(), labels)


# %% role="try"
keen, doubtful = torch.tensor([[0.9, 0.1]]).log(), torch.tensor([[0.1, 0.9]]).log()
vote_loss(keen, doubtful, torch.tensor([0]))  # the vote is 0.5, so this should be 0.693

# %% role="check"
check("nll-loss-is-negative", vote_loss)

# %% [markdown]
# A loss for quantities has a trap of its own: its size depends on the unit. Here is one error,
# measured first in thousands of euros and then in euros. By what factor will the gradient grow?

# %%
for unit, scale in [("thousands", 1), ("euros", 1000)]:
    guess = torch.tensor(1.0, device=device, requires_grad=True)
    F.mse_loss(guess * scale, torch.tensor(1.5, device=device) * scale).backward()
    print(f"in {unit:9} the gradient is {guess.grad:,.0f}")

# %% [markdown]
# By the square of the scale. For SGD that is the same as a learning rate a million times larger,
# and the loss explodes. Train on targets scaled to a spread of about 1, and convert back to euros
# only for your report.

# %% [markdown] case="loss-plateaus-well-above-zero"
# > *“My ten-class model gets nearly all of its training set right, yet the loss has sat just under
# > 1.5 for fifty epochs.”*
#
# `assess(logits, labels)` takes logits of shape `(batch, classes)` and a class index for each row.
# It should return two tensors: the mean cross-entropy, ready for `backward()`, and the
# probabilities of the classes, which a dashboard shows. Both must be right even for logits in the
# hundreds.


# %% role="starter"
def assess(logits, labels):
    scores = logits.softmax(dim=1)
    loss = F.cross_entropy(scores, labels)
    return loss, scores


# %% role="solution"
def assess(logits, labels):
    # the loss applies its own softmax, so the probabilities are for the dashboard alone
    return F.cross_entropy(logits, labels), logits.softmax(dim=1)


# %% role="try"
sure_and_right = 20 * torch.eye(10)
assess(sure_and_right, torch.arange(10))[0]  # should be 0, or very nearly

# %% role="check"
check("loss-plateaus-well-above-zero", assess)

# %% [markdown]
# ## Optimisers
#
# Plain SGD moves each weight by the learning rate times its gradient. Two refinements are common.
#
# - **Momentum** moves along a fading sum of past gradients, so steady directions gather speed.
# - **Adam** keeps running averages of each weight's gradient and of its square, and divides the
#   first by the root of the second. Its steps are of the order of `lr`, however large the gradient.
#
# What an optimiser remembers between steps is its **state**. Its settings are in `param_groups`, a
# list with a dictionary for each group of parameters. There is one group unless you ask for more, and
# you may change a setting between steps.

# %%
grouped = torch.optim.SGD(
    [{"params": untrained[1].parameters()}, {"params": untrained[4].parameters(), "lr": 0.5}],
    lr=0.1,
)
for group in grouped.param_groups:
    print(len(group["params"]), "tensors at a rate of", group["lr"])

# %% [markdown]
# Let us race the three optimisers, from one start.


# %%
def race(kind, **settings):
    torch.manual_seed(0)
    model = make_mlp(width=32).to(device)
    optimizer = kind(model.parameters(), **settings)
    losses = []
    for _ in range(50):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[:256]), labels[:256])
        loss.backward()
        optimizer.step()
        losses.append(min(loss.item(), 4))  # so that a spike fits in the picture
    return losses


optimisers = {
    "SGD": race(torch.optim.SGD, lr=0.03),
    "with momentum": race(torch.optim.SGD, lr=0.03, momentum=0.9),
    "Adam": race(torch.optim.Adam, lr=0.003),
}
rates = {f"lr={lr}": race(torch.optim.Adam, lr=lr) for lr in [0.003, 0.2, 0.0001]}
draw_curves({"loss, by optimiser": optimisers, "loss of Adam (cut off at 4)": rates}, x="step")

# %% [markdown]
# Notice that the rate, on the right, matters as much as the optimiser. Too low, and the loss
# crawls; too high, and it leaps upwards and may never recover. Adam at 0.001 is a sound first try.
# A setting like this, which you choose and training does not, is a **hyperparameter**.
#
# Another is **weight decay**, which you met in a case of chapter 02. It pulls every weight a little
# towards zero at each step, to discourage extreme values. These four weights start at 1 and have a
# gradient of exactly zero. Which of them will move?

# %%
for kind, settings in [
    (torch.optim.Adam, {}),
    (torch.optim.AdamW, {}),
    (torch.optim.Adam, {"weight_decay": 0.1}),
    (torch.optim.AdamW, {"weight_decay": 0.1}),
]:
    weight = torch.ones(1, device=device, requires_grad=True)
    weight.grad = torch.zeros_like(weight)
    kind([weight], lr=0.1, **settings).step()
    print(f"{kind.__name__:6}{settings!s:23}{weight.item():.3f}")

# %% [markdown]
# Three, and by three different amounts. **AdamW** shrinks the weight directly, by `lr` times the
# decay, and its decay is 0.01 unless you say otherwise. `Adam` has none by default; given one, it
# adds it to the gradient, where the division blows it up to a full step. Prefer AdamW, and state
# the decay. Remember too that **a zero gradient does not mean a still weight**: decay moves it, and
# so does momentum from earlier steps.
#
# ## Clipping, and the order of a step
#
# Now and then an odd batch gives a huge gradient, and one step undoes an hour of training.
# **Clipping** sets a limit. `clip_grad_norm_` treats all the gradients as one long vector. If its
# norm is over the limit, it scales them all down alike; either way it returns the norm that it found.

# %%
a, b = (torch.zeros(1, device=device, requires_grad=True) for _ in range(2))
for size in [10.0, 0.1]:
    a.grad, b.grad = torch.full_like(a, 3 * size), torch.full_like(b, 4 * size)
    norm = nn.utils.clip_grad_norm_([a, b], max_norm=1.0)
    print(f"norm {norm:4.1f}: gradients are now {a.grad.item():.1f} and {b.grad.item():.1f}")

# %% [markdown]
# The ratio of 3 to 4 survives, so the direction is the same, and the small gradient is left alone.
#
# The calls of a step never speak to each other. They only read and write `.grad`, and that is all
# you need to know to put them in order.
#
# | call | what it does with `.grad` |
# |---|---|
# | `loss.backward()` | adds to it |
# | `nn.utils.clip_grad_norm_(...)` | rescales what is there now, and silently skips `None` |
# | `optimizer.step()` | reads it, and moves the weights |
# | `optimizer.zero_grad()` | sets it to `None` |

# %% [markdown] case="clipping-does-not-stop-spikes"
# > *“I added clipping to tame the spikes in my loss. The curve is the same to the last digit,
# > whatever limit I set.”*
#
# `clipped_step(model, optimizer, x, target, max_norm)` is called once per batch. It should make one
# update from that batch's mean squared error. If the norm of all the gradients together is over
# `max_norm`, they are scaled down to that norm; otherwise they are used as they are.


# %% role="starter"
def clipped_step(model, optimizer, x, target, max_norm):
    optimizer.zero_grad()
    loss = F.mse_loss(model(x), target)
    nn.utils.clip_grad_norm_(model.parameters(), max_norm)
    loss.backward()
    optimizer.step()


# %% role="solution"
def clipped_step(model, optimizer, x, target, max_norm):
    optimizer.zero_grad()
    loss = F.mse_loss(model(x), target)
    loss.backward()
    # only here does the gradient exist without having been used
    nn.utils.clip_grad_norm_(model.parameters(), max_norm)
    optimizer.step()


# %% role="try"
net = nn.Linear(1, 1, bias=False)
nn.init.zeros_(net.weight)
outlier = torch.tensor([[500.0]])
clipped_step(net, torch.optim.SGD(net.parameters(), lr=0.1), torch.ones(1, 1), outlier, 1.0)
net.weight.item()  # should have moved by lr * max_norm, which is 0.1

# %% role="check"
check("clipping-does-not-stop-spikes", clipped_step)

# %% [markdown]
# The next case is a hard one, and draws on both of the last two sections. `requires_grad` belongs
# to a whole tensor, so freezing only some of its entries is a job that you must do yourself. One
# more tool for working with masks is `torch.where`, which chooses between two tensors entry by entry.

# %%
readings = torch.tensor([3.0, -1.0, 4.0, -5.0])
torch.where(readings > 0, readings, 10 * readings)  # the first where true, the second where false

# %% [markdown] case="masked-weights-still-move"
# > *“I want to train only part of a weight matrix, so I zero the gradient of the rest. It drifts
# > all the same. Is clipping putting something back into my zeros?”*
#
# `partial_step(weights, frozen, optimizer, x, target, max_norm)` makes one update from the mean
# squared error of `x @ weights`. Entries where the boolean tensor `frozen` is true must **keep their
# values**. The others get the optimiser's normal update, from a gradient clipped to `max_norm` by
# the norm of **those others alone**. The optimiser may be of any kind and already in use: leave its
# settings as they are.


# %% role="starter"
def partial_step(weights, frozen, optimizer, x, target, max_norm):
    optimizer.zero_grad()
    F.mse_loss(x @ weights, target).backward()
    nn.utils.clip_grad_norm_([weights], max_norm)
    weights.grad.masked_fill_(frozen, 0)
    optimizer.step()


# %% role="solution"
def partial_step(weights, frozen, optimizer, x, target, max_norm):
    optimizer.zero_grad()
    F.mse_loss(x @ weights, target).backward()
    weights.grad.masked_fill_(frozen, 0)  # first, so that the norm leaves these entries out
    nn.utils.clip_grad_norm_([weights], max_norm)
    before = weights.detach().clone()
    optimizer.step()
    with torch.no_grad():  # decay and momentum need no gradient, so undo what they did
        weights.copy_(torch.where(frozen, before, weights))


# %% role="try"
w = torch.ones(2, requires_grad=True)
sgd = torch.optim.SGD([w], lr=0.1, weight_decay=0.5)
partial_step(w, torch.tensor([True, False]), sgd, torch.ones(1, 2), torch.zeros(1), 1.0)
w  # should be 1.0 and 0.85

# %% role="check"
check("masked-weights-still-move", partial_step)

# %% [markdown]
# ## Schedulers
#
# A high rate covers ground early on, and a low one lets the weights settle at the end. A
# **scheduler** gives you both: each call of its `step()` writes the next rate into the optimiser.
# Call it after `optimizer.step()`, or the first rate is skipped. This one halves the rate on every
# second call.

# %%
optimizer = torch.optim.SGD(untrained.parameters(), lr=0.8)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.5)
for _ in range(6):
    print(optimizer.param_groups[0]["lr"], end="  ")  # the rate that this update will use
    optimizer.step()
    scheduler.step()

# %% [markdown]
# Two schedules serve most needs. `CosineAnnealingLR` glides from the optimiser's rate to zero in
# `T_max` calls. `OneCycleLR` starts low, climbs to `max_lr` in a **warm-up**, and glides down, all in
# `total_steps` calls. Note the word *calls*: a scheduler knows nothing of batches or epochs. Here
# are real schedulers in a run of 5 epochs of 40 batches.

# %%
from torchclinic.lessons.training import draw_schedules

draw_schedules(epochs=5, batches=40)

# %% [markdown]
# Both orange lines come from counting in one unit and calling in another. On the left, the cosine
# runs past its end and carries on waving. On the right, a schedule planned for 200 calls gets five,
# so the rate stays tiny and the model barely learns; the cure is to call it after every update.
# Neither gives a warning, so log the rate along with the loss.
#
# `OneCycleLR` moves more than the rate. Unless you pass `cycle_momentum=False`, it also takes over
# SGD's momentum, or Adam's and AdamW's counterpart of it, the first of the two `betas`. That falls
# as the rate climbs, whatever you had set it to.

# %%
optimizer = torch.optim.AdamW(untrained.parameters(), betas=(0.5, 0.999))
scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.1, total_steps=10)
for _ in range(5):
    print("rate {lr:.3f}   first beta {betas[0]:.3f}".format(**optimizer.param_groups[0]))
    optimizer.step()
    scheduler.step()

# %% [markdown] case="learning-rate-goes-up-again"
# > *“I logged my cosine schedule and it looks like a heartbeat. The rate is zero after a few
# > batches, and then it comes back.”*
#
# `make_scheduler(optimizer, loader, epochs)` returns a scheduler for a loop that you cannot change.
# That loop goes through the `DataLoader` `epochs` times and calls `scheduler.step()` after every
# update. The rate should follow one half-wave of a cosine, from the optimiser's rate at the start
# to zero at the end of training, for any loader.


# %% role="starter"
def make_scheduler(optimizer, loader, epochs):
    return torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=epochs)


# %% role="solution"
def make_scheduler(optimizer, loader, epochs):
    # T_max counts calls of step(), and the loader knows how many batches an epoch has
    return torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=epochs * len(loader))


# %% role="try"
sgd = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1.0)
five_batches = DataLoader(range(18), batch_size=4)
cosine = make_scheduler(sgd, five_batches, 2)
for _ in range(2 * 5):
    sgd.step()
    cosine.step()
    print(f"{sgd.param_groups[0]['lr']:.2f}", end=" ")  # should only fall, and end at 0

# %% role="check"
check("learning-rate-goes-up-again", make_scheduler)

# %% [markdown]
# ## Repeating a run
#
# First weights, shuffling and dropout are all random. They come from generators, as in chapter 04.
# With the same seed you can repeat a run, and so tell a real improvement from luck. Which of these
# three columns will repeat?

# %%
for _ in range(2):
    torch.manual_seed(7)
    draws = torch.rand(1).item(), np.random.rand(), random.random()
    print("torch {:.4f}   NumPy {:.4f}   random {:.4f}".format(*draws))

# %% [markdown]
# Only torch's. Each library has a global generator of its own, seeded by `torch.manual_seed`,
# `np.random.seed` and `random.seed`. A generator that you make yourself, such as a
# `torch.Generator()` for a split, is separate again: no global seed reaches it.

# %% [markdown] case="seeded-runs-still-differ"
# > *“The first line of my experiment sets the seed. I still get another result every time.”*
#
# `prepare(seed)` returns three random things: a list of 20 different row numbers below 1000, a NumPy
# array of 20 noise values, and a tensor of 20 first weights. All three should be the same whenever
# the seed is the same, whatever ran in between, and all three should change with the seed.


# %% role="starter"
def prepare(seed):
    torch.manual_seed(seed)
    rng = np.random.default_rng()
    rows = random.sample(range(1000), 20)
    noise = rng.normal(size=20)
    weights = torch.randn(20)
    return rows, noise, weights


# %% role="solution"
def prepare(seed):
    torch.manual_seed(seed)
    random.seed(seed)
    rng = np.random.default_rng(seed)  # a generator of its own: np.random.seed would miss it
    rows = random.sample(range(1000), 20)
    noise = rng.normal(size=20)
    weights = torch.randn(20)
    return rows, noise, weights


# %% role="try"
for _ in range(2):
    print([round(float(part[0]), 3) for part in prepare(1)])  # the two lines should match

# %% role="check"
check("seeded-runs-still-differ", prepare)

# %% [markdown]
# Seeds fix the random numbers, but not the arithmetic. Floats are rounded after each addition, so a
# sum depends on its order.

# %%
big, one = torch.tensor(1e8), torch.tensor(1.0)
print((big - big) + one, (big + one) - big)

# %% [markdown]
# Different hardware and different releases add in different orders. So expect identical bits only
# on one set-up, and compare across machines with `torch.testing.assert_close` and a tolerance.
#
# On CUDA, some operations change their order even from run to run, and training magnifies the
# difference. `torch.backends.cudnn.deterministic` covers only cuDNN, NVIDIA's library for
# convolutions. For exact repeats, call `torch.use_deterministic_algorithms(True)`, which picks a
# repeatable version of each operation or raises an error, and leave
# `torch.backends.cudnn.benchmark` off. That can cost speed; PyTorch's
# [notes on reproducibility](https://docs.pytorch.org/docs/stable/notes/randomness.html) have the details.
#
# A fair comparison needs more than a seed. In a **hyperparameter search** you train once for each
# setting, and each of these **trials** must inherit nothing from the one before. Ask yourself what
# training changes, and in which objects.

# %% [markdown] case="search-scores-keep-improving"
# > *“My search says that the last learning rate in the list is the best. I reversed the list, and
# > it still says that the last one is the best.”*
#
# `search(model, rates, run)` should return a list with one score for each rate. To get a score it
# calls `run(some_model, optimizer)`, which trains that model. Every trial should start from the
# state in which `model` arrived, buffers included, with an Adam optimiser that has that trial's rate
# and remembers nothing.


# %% role="starter"
def search(model, rates, run):
    optimizer = torch.optim.Adam(model.parameters())
    scores = []
    for lr in rates:
        optimizer.param_groups[0]["lr"] = lr
        scores.append(run(model, optimizer))
    return scores


# %% role="solution"
def search(model, rates, run):
    scores = []
    for lr in rates:
        # training changes the model and the optimiser, so each trial gets its own of both
        candidate = copy.deepcopy(model)
        scores.append(run(candidate, torch.optim.Adam(candidate.parameters(), lr=lr)))
    return scores


# %% role="try"
def ten_steps(net, adam):
    for _ in range(10):
        adam.zero_grad()
        error = (net(torch.ones(1)) - 5).pow(2).sum()
        error.backward()
        adam.step()
    return round(error.item(), 3)


search(nn.Linear(1, 1), [0.05, 0.05, 0.05], ten_steps)  # one rate, so one score three times

# %% role="check"
check("search-scores-keep-improving", search)

# %% [markdown]
# ## Measuring a model
#
# A **metric** is a number that you report but do not train on. The commonest is accuracy. Data
# comes in batches, so a metric has to be pieced together, and that takes care. A school has a class
# of 30 in which everyone passed, and a class of 2 in which nobody did. What is its pass rate?

# %%
classes = [torch.ones(30), torch.zeros(2)]
print("mean of the classes:", torch.stack([passed.mean() for passed in classes]).mean())
print("mean of the pupils: ", torch.cat(classes).mean())

# %% [markdown]
# A mean of means is right only when the groups are of one size. The last batch of an epoch is
# usually short, and the losses of `F` return the mean of their batch.

# %% [markdown] case="epoch-loss-depends-on-batch-size"
# > *“Same weights, same validation set. I only changed the batch size, and my scores changed.”*
#
# `measure(model, loader)` should return two numbers: the mean cross-entropy over **all the samples**
# that a `DataLoader` yields, and the accuracy over them, from 0 to 1. The loader may serve only part
# of its dataset. Its batches are already on the model's device, and the model should see them in
# evaluation mode.


# %% role="starter"
@torch.no_grad()
def measure(model, loader):
    model.eval()
    loss = accuracy = 0.0
    for x, y in loader:
        logits = model(x)
        loss += F.cross_entropy(logits, y).item()
        accuracy += (logits.argmax(dim=1) == y).float().mean().item()
    return loss / len(loader), accuracy / len(loader)


# %% role="solution"
@torch.no_grad()
def measure(model, loader):
    model.eval()
    loss = right = seen = 0
    for x, y in loader:
        logits = model(x)
        # add up over samples and divide once, so that every sample counts the same
        loss += F.cross_entropy(logits, y, reduction="sum").item()
        right += (logits.argmax(dim=1) == y).sum().item()
        seen += len(y)
    return loss / seen, right / seen


# %% role="try"
nine_of_ten = TensorDataset(torch.tensor([[3.0, 0.0]] * 10), torch.tensor([0] * 9 + [1]))
for size in [10, 5, 9]:
    print(size, measure(nn.Identity(), DataLoader(nine_of_ten, size)))  # always 0.349 and 0.9

# %% role="check"
check("epoch-loss-depends-on-batch-size", measure)

# %% [markdown]
# Chapter 03 said that evaluation needs two switches, `torch.no_grad()` and `model.eval()`. Suppose
# that you forget the second. Here the CNN only looks at some pictures, with no gradients and no
# optimiser. Can that change it?

# %%
for mode in ["train", "eval"]:
    cnn = make_cnn().to(device).train(mode == "train")
    before = cnn[1].running_mean.clone()  # layer 1 is a batch norm
    with torch.no_grad():
        cnn(images[:64])
    print(f"{mode:5} mode: running mean moved by {(cnn[1].running_mean - before).norm():.3f}")

# %% [markdown]
# It can. In training mode, batch norm takes the validation data into its running statistics, and
# each prediction depends on the rest of its batch. The next case has both switches, and another
# complaint.

# %% [markdown] case="dropout-stops-after-first-epoch"
# > *“My training loss drops sharply at the start of epoch 2. From then on the model memorises the
# > data just as it did before I added dropout.”*
#
# `run_epochs(model, optimizer, batches, held_out, epochs)` should make one update per batch in
# training mode, whichever mode the model arrives in. After each epoch it should compute the
# cross-entropy on the pair `held_out`, in evaluation mode and without gradients. It returns the list
# of those losses.


# %% role="starter"
def run_epochs(model, optimizer, batches, held_out, epochs):
    history = []
    model.train()
    for _ in range(epochs):
        for x, y in batches:
            optimizer.zero_grad()
            F.cross_entropy(model(x), y).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            history.append(F.cross_entropy(model(held_out[0]), held_out[1]).item())
    return history


# %% role="solution"
def run_epochs(model, optimizer, batches, held_out, epochs):
    history = []
    for _ in range(epochs):
        model.train()  # every epoch, because the validation before it left eval mode on
        for x, y in batches:
            optimizer.zero_grad()
            F.cross_entropy(model(x), y).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            history.append(F.cross_entropy(model(held_out[0]), held_out[1]).item())
    return history


# %% role="try"
net = nn.Sequential(nn.Dropout(0.5), nn.Linear(100, 2))
net[0].register_forward_hook(
    lambda _, x, out: print(f"{len(out)} rows, dropout {bool((out == 0).any())}")
)
eight, three = ((torch.ones(n, 100), torch.zeros(n).long()) for n in (8, 3))
# we train on 8 rows and validate on 3, so dropout should be True for every 8
history = run_epochs(net, torch.optim.SGD(net.parameters(), lr=0.01), [eight], three, 3)

# %% role="check"
check("dropout-stops-after-first-epoch", run_epochs)

# %% [markdown]
# ## Knowing when to stop
#
# Train for long enough and a model learns its training samples by heart, at the expense of all
# others. That is **overfitting**. To see it quickly, we give the MLP only 200 pictures, and validate
# on 1,000 more.

# %%
from torchclinic.lessons.training import draw_overfitting

torch.manual_seed(0)
model = make_mlp().to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
training_losses, validation_losses = [], []
for _ in range(50):
    model.train()
    for rows in torch.randperm(200, device=device).split(50):
        optimizer.zero_grad()
        F.cross_entropy(model(images[rows]), labels[rows]).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        training_losses.append(F.cross_entropy(model(images[:200]), labels[:200]).item())
        validation_losses.append(F.cross_entropy(model(images[1000:]), labels[1000:]).item())

draw_overfitting(training_losses, validation_losses)

# %% [markdown]
# The training loss heads for zero and gives no hint of trouble. The validation loss turns round,
# and the shaded epochs are wasted. **Early stopping** ends the run there. But notice the bumps
# on the way down: one bad epoch proves nothing. So we wait for a number of epochs, the **patience**,
# to see whether the record is beaten.

# %% [markdown] case="early-stop-fires-while-improving"
# > *“I set a patience of 3. Training stopped although the validation loss had set a new record just
# > one epoch earlier.”*
#
# `EarlyStopping(patience)` has a method `should_stop(loss)`, called after each epoch. It should
# return `True` as soon as `patience` epochs **in a row** have failed to beat the lowest loss so far,
# and `False` until then. To equal the record is not to beat it.


# %% role="starter"
class EarlyStopping:
    def __init__(self, patience):
        self.patience = patience
        self.best = math.inf
        self.bad_epochs = 0

    def should_stop(self, loss):
        if loss < self.best:
            self.best = loss
        else:
            self.bad_epochs += 1
        return self.bad_epochs >= self.patience


# %% role="solution"
class EarlyStopping:
    def __init__(self, patience):
        self.patience = patience
        self.best = math.inf
        self.bad_epochs = 0

    def should_stop(self, loss):
        if loss < self.best:
            self.best = loss
            self.bad_epochs = 0  # a new record starts the wait afresh
        else:
            self.bad_epochs += 1
        return self.bad_epochs >= self.patience


# %% role="try"
stopper = EarlyStopping(patience=3)
for value in [0.9, 1.0, 0.7, 0.8, 0.5, 0.6, 0.6, 0.7]:
    print(value, stopper.should_stop(value))  # only the last should be True

# %% role="check"
check("early-stop-fires-while-improving", EarlyStopping)

# %% [markdown]
# By the time that patience runs out, the best weights are several epochs in the past, so you must
# put them aside as you go. The tools are `state_dict()` and `load_state_dict(...)`, from chapter
# 03. Here the weights stay in memory; further down we put them in a file.

# %% [markdown] case="best-model-equals-last-model"
# > *“My log shows 84% at epoch 6 and 79% at the end. I restore the best weights, evaluate again,
# > and get 79%.”*
#
# `keep_best(model, train_epoch, accuracy, epochs)` should call `train_epoch(model)` `epochs` times,
# and `accuracy(model)` after each. When it ends, the `model` that was passed in should hold the
# parameters and buffers of the epoch with the highest accuracy. It need return nothing.


# %% role="starter"
def keep_best(model, train_epoch, accuracy, epochs):
    best_score, best_state = -math.inf, None
    for _ in range(epochs):
        train_epoch(model)
        score = accuracy(model)
        if score > best_score:
            best_score, best_state = score, model.state_dict()
    model.load_state_dict(best_state)


# %% role="solution"
def keep_best(model, train_epoch, accuracy, epochs):
    best_score, best_state = -math.inf, None
    for _ in range(epochs):
        train_epoch(model)
        score = accuracy(model)
        if score > best_score:
            # the dictionary's tensors share memory with the model, and would go on training
            best_score, best_state = score, copy.deepcopy(model.state_dict())
    model.load_state_dict(best_state)


# %% role="try"
net = nn.Linear(1, 1)
nn.init.zeros_(net.bias)
# each "epoch" adds 1 to the bias, and the accuracy is at its highest when the bias is 2
keep_best(net, lambda m: m.bias.detach().add_(1), lambda m: 1 / (1 + abs(m.bias.item() - 2)), 5)
net.bias.item()  # should be 2.0

# %% role="check"
check("best-model-equals-last-model", keep_best)

# %% [markdown]
# ## The complete loop
#
# Here is everything together. It uses nothing from the course but `device`, so you can copy these
# two cells into a project of your own. (They also give away several cases, so try those first.) We
# begin with seeding and evaluation.


# %%
def seed_everything(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)  # the CPU and every accelerator


@torch.no_grad()
def evaluate(model, dataset):
    """The mean loss, the accuracy and the predicted classes."""
    model.eval()
    total, right, predicted = 0.0, 0, []
    for x, y in DataLoader(dataset, batch_size=256):
        x, y = x.to(device), y.to(device)
        logits = model(x)
        total += F.cross_entropy(logits, y, reduction="sum").item()
        right += (logits.argmax(dim=1) == y).sum().item()
        predicted.append(logits.argmax(dim=1).cpu())
    return total / len(dataset), right / len(dataset), torch.cat(predicted)


# %% [markdown]
# `train_classifier` takes a function that makes the model, and not a model. That way the seed also decides the
# first weights, and no run can inherit anything from another. Read it slowly: you should be able to
# say what would go wrong if any line were moved.


# %%
def train_classifier(
    make_model, training, validation, *, epochs, lr, batch_size=64, patience=3, seed=0
):
    """Train a new classifier. Return it with its best weights, and the metrics of each epoch."""
    seed_everything(seed)
    model = make_model().to(device)
    loader = DataLoader(training, batch_size=batch_size, shuffle=True)
    optimizer = torch.optim.AdamW(model.parameters(), lr=lr, weight_decay=0.01)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, lr, total_steps=epochs * len(loader))
    history = {metric: {"training": [], "validation": []} for metric in ["loss", "accuracy"]}
    best_loss, best_epoch, best_state = math.inf, 0, copy.deepcopy(model.state_dict())

    for epoch in range(1, epochs + 1):
        model.train()
        total, right = 0.0, 0
        for x, y in loader:
            x, y = x.to(device), y.to(device)
            optimizer.zero_grad()
            logits = model(x)
            loss = F.cross_entropy(logits, y)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
            optimizer.step()
            scheduler.step()
            total += loss.detach() * len(y)  # detached, so that no graph is kept
            right += (logits.argmax(dim=1) == y).sum()

        val_loss, val_accuracy, _ = evaluate(model, validation)
        history["loss"]["training"].append(total.item() / len(training))
        history["accuracy"]["training"].append(right.item() / len(training))
        history["loss"]["validation"].append(val_loss)
        history["accuracy"]["validation"].append(val_accuracy)
        rate = scheduler.get_last_lr()[0]
        print(
            f"epoch {epoch:2}  lr {rate:.4f}  val loss {val_loss:.3f}  accuracy {val_accuracy:.1%}"
        )

        if val_loss < best_loss:
            best_loss, best_epoch, best_state = val_loss, epoch, copy.deepcopy(model.state_dict())
        elif epoch - best_epoch >= patience:
            print(f"no better for {patience} epochs: stopping")
            break

    print(f"keeping the weights of epoch {best_epoch}")
    model.load_state_dict(best_state)
    return model.eval(), history


# %% [markdown]
# ### Clothes, with the CNN
#
# Stopping and keeping the best are both choices made by looking at the validation score, which
# therefore flatters the model a little. So we cut the validation set from the **training** data,
# and leave the test set unopened until every choice has been made.

# %%
clothes = TensorDataset(*load_fashion("train"))
clothes_train, clothes_val = random_split(clothes, [0.9, 0.1], torch.Generator().manual_seed(0))

cnn, history = train_classifier(make_cnn, clothes_train, clothes_val, epochs=4, lr=0.01)
draw_curves(history)

# %% [markdown]
# Guessing would score 10%. Notice that validation starts out *ahead* of training. That is no fault:
# the training figure is an average over the epoch, while the model was still improving, and
# validation comes at its end.
#
# Four epochs are too few to overfit. To see the last lines of the loop at work, give it few
# pictures and far too many epochs. Which epoch's loss should the returned model have?

# %%
few, _ = random_split(clothes_train, [200, 5200], torch.Generator().manual_seed(0))
mlp, _ = train_classifier(make_mlp, few, clothes_val, epochs=40, lr=0.01, batch_size=16)
print(f"val loss of the returned model: {evaluate(mlp, clothes_val)[0]:.3f}")

# %% [markdown]
# That of the best epoch, three before the last. Note that a run which stops early never reaches the
# low rates at the end of its schedule. If yours stops very early, plan a shorter one.
#
# ### Languages, with the Transformer
#
# Nothing in `train_classifier` is about pictures. Here it teaches the Transformer of chapter 03 to tell the
# language of a short phrase, where guessing would score 20%.

# %%
texts, languages = load_phrases("train")
phrases = TensorDataset(encode_batch(texts), languages)
phrases_train, phrases_val = random_split(phrases, [0.9, 0.1], torch.Generator().manual_seed(0))

transformer, history = train_classifier(
    PhraseClassifier, phrases_train, phrases_val, epochs=4, lr=0.02
)
draw_curves(history)

# %% [markdown]
# A gap opens between the curves, but the validation loss is still falling, so there is more to
# gain. If you want to try more epochs or a wider model, now is the time, judging by validation alone.
#
# ### The test, once
#
# Our choices are made. These are the two numbers to report.

# %%
test_images, test_labels = load_fashion("test")
_, clothes_score, guessed_clothes = evaluate(cnn, TensorDataset(test_images, test_labels))

test_texts, test_languages = load_phrases("test")
test_phrases = TensorDataset(encode_batch(test_texts), test_languages)
_, phrases_score, guessed_languages = evaluate(transformer, test_phrases)

print(f"clothes: {clothes_score:.1%}   languages: {phrases_score:.1%}")
draw_clothes(test_images[:16], test_labels[:16], guessed_clothes[:16])

# %% [markdown]
# Mistakes are in orange. One number hides what kind they are, so look at them. A **confusion
# matrix** has a row for each true class and a column for each predicted one; a perfect model would
# fill only the diagonal.

# %%
from torchclinic.lessons.training import draw_confusions

draw_confusions(
    (CLOTHES, test_labels, guessed_clothes), (LANGUAGES, test_languages, guessed_languages)
)
for text, language, guessed in zip(test_texts[:6], test_languages, guessed_languages, strict=False):
    print(f"{text:40} is {LANGUAGES[language]}, guessed {LANGUAGES[guessed]}")

# %% [markdown]
# Notice that the errors are not spread evenly. Shirts pass for T-shirts, pullovers and coats, while
# trousers are rarely missed, and Spanish is often taken for Italian.
#
# ### Keeping the model
#
# The trained weights go when the notebook stops. `torch.save` writes a state dict to a file, and
# `torch.load` reads it back. The file holds no code, so you build the model again and load the values
# into it. `map_location="cpu"` lets a file from a GPU open anywhere. Chapter 11 goes on from here, to
# resuming a run that was interrupted.

# %%
import tempfile

with tempfile.TemporaryDirectory() as folder:  # in a project, a folder that you keep
    torch.save(cnn.state_dict(), f"{folder}/clothes.pt")
    reloaded = make_cnn().to(device)
    reloaded.load_state_dict(torch.load(f"{folder}/clothes.pt", map_location="cpu"))
print(f"reloaded: {evaluate(reloaded, TensorDataset(test_images, test_labels))[1]:.1%}")

# %% [markdown] case="build-fit"
# The loop above serves classifiers, and leaves its clipping and its schedule to torch. Now write one
# from nothing, for any model and any loss. Do those two parts yourself: `clip_grad_norm_` and the
# classes of `torch.optim.lr_scheduler` may not be used.
#
# `fit` trains `model` for up to `epochs` epochs. `batches` and `held_out` are lists or loaders of
# `(x, y)` pairs, already on the model's device, and `loss_fn(model(x), y)` is a batch's mean loss.
#
# 1. **Update.** Each batch in turn gives one step of `optimizer`, in training mode, from that batch's
#    gradient alone. The model may arrive in either mode, and with old gradients. Go through
#    `batches` afresh in every epoch, since a loader may shuffle.
# 2. **Validate.** After each epoch, find the mean loss over all the *samples* of `held_out`, in
#    evaluation mode and without gradients. Return the list of these losses, one for each epoch run.
# 3. **Clip.** If the norm of all the gradients together is over `max_norm`, scale them down to that
#    norm. Some parameters may have no gradient.
# 4. **Schedule.** Number the updates `t = 0, 1, …` through the whole run, which plans for
#    `total = epochs * len(batches)`. In update `t`, each parameter group's rate is the one that it
#    arrived with, times a factor. That is `(t + 1) / warmup` while `t < warmup`, and afterwards
#    `(1 + cos(π * (t - warmup) / (total - warmup))) / 2`. `warmup` may be anything from 0 to `total`.
# 5. **Stop** once `patience` epochs in a row have failed to beat the lowest validation loss so far.
#    A tie does not beat it, and nor does NaN. The first epoch's loss is always finite.
# 6. **Keep the best.** However the run ends, leave the model in evaluation mode, with the parameters
#    and buffers of the epoch that set the last record.
#
# The check ticks these off in order, so run it after each.


# %% role="starter"
def fit(model, loss_fn, optimizer, batches, held_out, *, epochs, warmup, max_norm, patience):
    """Train the model, leave it at its best, and return the validation loss of each epoch."""
    raise NotImplementedError


# %% role="solution"
def rate_factor(t, warmup, total):
    if t < warmup:
        return (t + 1) / warmup
    return (1 + math.cos(math.pi * (t - warmup) / (total - warmup))) / 2


def clip_together(parameters, max_norm):
    grads = [p.grad for p in parameters if p.grad is not None]
    norm = torch.stack([grad.norm() for grad in grads]).norm()
    for grad in grads:
        grad.mul_((max_norm / norm).clamp(max=1))  # one factor for all keeps the direction


@torch.no_grad()
def held_out_loss(model, loss_fn, held_out):
    model.eval()
    total = seen = 0
    for x, y in held_out:
        total += loss_fn(model(x), y).item() * len(y)
        seen += len(y)
    return total / seen


def fit(model, loss_fn, optimizer, batches, held_out, *, epochs, warmup, max_norm, patience):
    """Train the model, leave it at its best, and return the validation loss of each epoch."""
    peaks = [group["lr"] for group in optimizer.param_groups]
    history, best_loss, best_epoch, best_state = [], math.inf, 0, None
    for epoch in range(epochs):
        model.train()
        for t, (x, y) in enumerate(batches, start=epoch * len(batches)):
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * rate_factor(t, warmup, epochs * len(batches))
            optimizer.zero_grad()
            loss_fn(model(x), y).backward()
            clip_together(model.parameters(), max_norm)
            optimizer.step()

        history.append(held_out_loss(model, loss_fn, held_out))
        if history[-1] < best_loss:  # false for a tie, and for NaN
            best_loss, best_epoch = history[-1], epoch
            best_state = copy.deepcopy(model.state_dict())
        elif epoch - best_epoch >= patience:
            break
    model.load_state_dict(best_state)
    return history


# %% role="try"
net = nn.Linear(1, 1, bias=False)
nn.init.zeros_(net.weight)
sgd = torch.optim.SGD(net.parameters(), lr=0.5)
ten, unity = ([(torch.ones(1, 1), torch.full((1, 1), goal))] for goal in (10.0, 1.0))
with once_written():
    # training pulls the weight towards 10, and validation likes it best at 1
    print(fit(net, F.mse_loss, sgd, ten, unity, epochs=9, warmup=1, max_norm=1, patience=2))
    print(net.weight.item())  # should be 1.0, after four losses of which the second is 0

# %% role="check"
check("build-fit", fit)

# %% [markdown] role="use"
# Your loop knows nothing of classes, so give it another job: a network that sees the top half of a
# picture, and draws the bottom half.

# %% role="use"
from torchclinic.lessons.training import draw_completions

torch.manual_seed(0)
pictures = load_fashion()[0][:1200].to(device)
tops, bottoms = pictures.flatten(1).chunk(2, dim=1)  # (batch, 392) each
halves = list(zip(tops.split(50), bottoms.split(50), strict=True))
painter = nn.Sequential(nn.Linear(392, 128), nn.ReLU(), nn.Linear(128, 392)).to(device)
adamw = torch.optim.AdamW(painter.parameters(), lr=0.005, weight_decay=0.01)
recipe = {"epochs": 20, "warmup": 20, "max_norm": 1.0, "patience": 3}

with once_written():
    curve = fit(painter, F.mse_loss, adamw, halves[:20], halves[20:], **recipe)
    print(f"validation loss: {curve[0]:.4f} after one epoch, {min(curve):.4f} at best")
    draw_completions(pictures[-8:], torch.cat([tops[-8:], painter(tops[-8:])], dim=1))

# %% [markdown] role="use"
# None of these pictures was trained on. Below the orange line the outlines are about right, and the
# details are blurred: where the model cannot know, the mean squared error is lowest for an average.

# %% [markdown]
# ## Recap
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | the loss stalls well above zero | softmax before cross-entropy | give the loss logits |
# | the loss is negative | `nll_loss` was not given logarithms | give it log-probabilities |
# | the loss explodes in real units | gradients grow with the square of the unit | train on scaled targets |
# | Adam and AdamW disagree | they decay differently, with different defaults | use AdamW, and state the decay |
# | clipping changes nothing | there is no gradient yet, or it has been used | clip between `backward` and `step` |
# | masked weights drift | decay and momentum need no gradient | put the values back after the step |
# | the rate rises again, or stays tiny | planned in one unit, called in another | count calls of `scheduler.step()` |
# | seeded runs differ | another generator is in use | seed each of them |
# | results differ between machines or CUDA runs | sums in another order | compare with a tolerance; ask for deterministic algorithms |
# | each trial beats the last | trials share a model or an optimiser | make both anew |
# | a metric depends on the batch size | a mean of unequal batches' means | add up over samples, divide once |
# | validation alters the model | `no_grad` without `eval()` | use both |
# | dropout stops after one epoch | validation left eval mode on | call `train()` every epoch |
# | training stops while improving | bad epochs add up over the whole run | count from the last record |
# | the best model equals the last | `state_dict()` shares memory | keep a deep copy |
#
# </details>
#
# Read more: [`torch.optim`](https://docs.pytorch.org/docs/stable/optim.html).
#
# The weekend route ends here. When you train a model of your own, `torchclinic examine train.py`, in a
# terminal, runs your script and reports the well-known mistakes that it sees.
#
# **Next:** [06 · Devices and memory](06_devices.ipynb), where this loop moves to a GPU. The routes to
# language models and to vision go on with [15 · Losses and metrics](15_losses.ipynb).
