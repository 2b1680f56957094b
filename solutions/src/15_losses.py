# %% [markdown]
# # 15 · Losses and metrics
#
# > *“The loss is low and the accuracy is 90%. Then somebody tried the model on what we built it to
# > find, and it missed most of them.”*
#
# A model learns what its loss rewards, and you believe what your metric reports. Each of them boils
# thousands of predictions down to one number, and much can go missing on the way. This chapter is
# about who gets a say in that number.
#
# By the end of this chapter you will be able to
#
# - choose a loss, and mask, weight and smooth it without changing its meaning by accident;
# - measure a model on rare classes, and choose its threshold;
# - read a loss curve, and log a run so that it can be compared with another.
#
# You need the chapters up to [05 · Training](05_training.ipynb). Allow **3 hours**, with a break
# before “Metrics that mislead”.

# %% role="setup"
import json
import math
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import WeightedRandomSampler

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written, show_error
from torchclinic.lessons.data import CLOTHES, load_fashion
from torchclinic.lessons.models import make_mlp
from torchclinic.lessons.results import draw_curves

torch.manual_seed(0)
device = get_device()

# %% [markdown]
# ## A loss is a question
#
# Five parcels took 2, 2, 3, 3 and 30 days to arrive. A model that knows nothing else about a parcel
# must give one estimate for all of them. Which will it settle on? We try every estimate from 0 to 30.

# %%
days = torch.tensor([2.0, 2.0, 3.0, 3.0, 30.0])
estimates = torch.linspace(0, 30, 301)
for criterion in [F.mse_loss, F.l1_loss, F.huber_loss]:
    costs = torch.stack([criterion(estimate.expand(5), days) for estimate in estimates])
    print(f"{criterion.__name__:11} is lowest at {estimates[costs.argmin()]:.1f} days")

# %% [markdown]
# The squared error asks for the **mean**, and the absolute error for the **median**. Neither is
# wrong: one is right for planning the total, and the other for telling a customer what to expect.
# The **Huber loss** is squared for errors under 1 and linear beyond, so it is smooth near the answer,
# and one lost parcel cannot drag it far.
#
# Losses for classes ask different questions too. Here are the same three logits, read in two ways.
# Watch the first two numbers when only the third logit rises.

# %%
for row in torch.tensor([[2.0, 1.0, -1.0], [2.0, 1.0, 5.0]]):
    print("softmax:", row.softmax(dim=0).numpy().round(2), end="   ")
    print("sigmoid:", row.sigmoid().numpy().round(2))

# %% [markdown]
# Softmax asks *which one?*, so a gain for one class is a loss for the others. The sigmoid of
# chapter 02, `1 / (1 + exp(-logit))`, asks *yes or no?* of each logit alone.

# %% [markdown] case="two-tags-are-never-predicted-together"
# > *“A photo can be tagged beach, dog and sunset all at once. My model is sure of photos with one
# > tag. With three it is sure of none, and the loss will not go below 3.3.”*
#
# `tag_loss(logits, tags)` takes logits of shape `(batch, tags)`, which may be in the hundreds, and a
# boolean tensor of the same shape. A photo may have any number of tags, or none. Each entry costs
# minus the logarithm of the probability that the model gives to the truth about that tag. Return the
# mean over all entries, ready for `backward()`.


# %% role="starter"
def tag_loss(logits, tags):
    return F.cross_entropy(logits, tags.float())


# %% role="solution"
def tag_loss(logits, tags):
    # each tag is a question of its own, so no softmax may make them share one probability
    return F.binary_cross_entropy_with_logits(logits, tags.float())


# %% role="try"
perfect = torch.tensor([[20.0, 20.0, 20.0, -20.0]])
tag_loss(perfect, torch.tensor([[True, True, True, False]]))  # should be 0, or very nearly

# %% role="check"
check("two-tags-are-never-predicted-together", tag_loss)

# %% [markdown]
# A loss rarely checks that your data fits its question. Both of these calls are nonsense: a softmax
# over a single class, and a yes-or-no target of 255, as segmentation masks are stored in picture
# files. Which of them will raise an error?

# %%
lone = torch.tensor([[4.0], [-4.0]])  # (batch, 1)
print("one class:    ", F.cross_entropy(lone, torch.tensor([[0.0], [1.0]])).abs())
print("target of 255:", F.binary_cross_entropy_with_logits(lone, torch.tensor([[255.0], [0.0]])))

# %% [markdown]
# Neither. The first model is wrong twice and has a perfect loss, and the second can lower its loss
# for ever. So test a new loss before you train with it: make up a perfect prediction and a terrible
# one, and see that the first gives about 0 and the second a lot.

# %% [markdown]
# ## Reductions and masks
#
# A loss works in two stages. It gives each prediction a cost, and then **reduces** the costs to one
# number. `reduction="none"` stops after the first stage, which is also the quickest way to find the
# samples that your model does worst on.

# %%
logits = torch.tensor([[3.0, 0.0, 0.0], [0.0, 1.0, 0.0], [2.0, 0.0, 0.0], [0.0, 0.0, 0.0]])
targets = torch.tensor([0, 1, 2, 0])
for reduction in ["none", "sum", "mean"]:
    print(f"{reduction:5}", F.cross_entropy(logits, targets, reduction=reduction))

# %% [markdown]
# Some places have no answer: the padding after a short sentence, or a pixel that nobody labelled.
# Give them the target −100, the default `ignore_index`. Here the last two are ignored. Will the
# loss's own mean agree with the mean of its costs?

# %%
padded = torch.tensor([0, 1, -100, -100])
costs = F.cross_entropy(logits, padded, reduction="none")
print("costs:          ", costs)
print("their mean:     ", costs.mean())
print("the loss's mean:", F.cross_entropy(logits, padded))
print("all ignored:    ", F.cross_entropy(logits, torch.full((4,), -100)))

# %% [markdown]
# No. An ignored place costs 0, but `costs.mean()` still counts it, so more padding would look like
# a better model. The loss leaves it out of the count as well, and with nothing left it divides 0 by
# 0, which gives NaN. Of every mean, ask: **what is it divided by?**
#
# A model may also make many predictions for each sample. This one labels every pixel of two
# pictures, each 4 by 5, with one of three classes.

# %%
pixel_logits, pixel_targets = torch.randn(2, 3, 4, 5), torch.randint(3, (2, 4, 5))
F.cross_entropy(pixel_logits, pixel_targets, reduction="none").shape

# %% [markdown] case="sequence-loss-runs-at-one-length-only"
# > *“My tagger gives each word one of five classes. The loss complained about the target's size
# > until I padded every sentence to five words. Now it runs, and the model learns nonsense.”*
#
# `word_loss(logits, targets)` takes logits of shape `(batch, time, classes)` and class indices of
# shape `(batch, time)`, for any sizes. Padding has the target −100, and at least one word of the
# batch is real. Return the mean cross-entropy over all the real words, ready for `backward()`. (In
# the example, `F.one_hot` turns each class index into a row of zeros with a 1 at that index.)


# %% role="starter"
def word_loss(logits, targets):
    return F.cross_entropy(logits, targets, ignore_index=-100)


# %% role="solution"
def word_loss(logits, targets):
    # the loss looks for the classes in dimension 1, so make each word a sample of its own
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=-100)


# %% role="try"
words = torch.tensor([[1, 1, 4, 0, 1]])
word_loss(20.0 * F.one_hot(words, 5), words)  # every word is right, so this should be about 0

# %% role="check"
check("sequence-loss-runs-at-one-length-only", word_loss)

# %% [markdown]
# ## Rare classes
#
# Now for a real job: find the shirts among the clothes. They are one picture in ten, and look much
# like T-shirts, pullovers and coats. We train a linear model twice, with `nn.BCEWithLogitsLoss`,
# which is chapter 05's yes-or-no loss as a module. The second time, `pos_weight=9` makes each shirt
# count nine times, so that the shirts together weigh as much as all the rest.

# %%
pictures, kinds = (part.to(device) for part in load_fashion())
is_shirt = kinds == CLOTHES.index("shirt")
shirts = is_shirt[4000:]  # the truth about the pictures that we hold out


def shirt_chances(pos_weight):
    """Train on 4,000 pictures, and return the probability of a shirt for each of the others."""
    torch.manual_seed(0)
    pixels = pictures.flatten(1) - pictures[:4000].flatten(1).mean(dim=0)
    finder = nn.Linear(28 * 28, 1).to(device)
    nn.init.constant_(finder.bias, math.log(pos_weight / 9))  # start at the weighted odds
    adam = torch.optim.Adam(finder.parameters(), lr=0.003)
    criterion = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(pos_weight, device=device))
    for _ in range(100):
        adam.zero_grad()
        criterion(finder(pixels[:4000])[:, 0], is_shirt[:4000].float()).backward()
        adam.step()
    return finder(pixels[4000:])[:, 0].detach().sigmoid()


chances = {"plain": shirt_chances(1.0), "weighted": shirt_chances(9.0)}
verdicts = {"always no": torch.zeros_like(shirts)} | {k: p >= 0.5 for k, p in chances.items()}
for name, said in verdicts.items():
    accuracy, found = (said == shirts).float().mean(), (said & shirts).sum()
    print(f"{name:10} accuracy {accuracy:.1%}, finds {found:3} of {shirts.sum()} shirts")

# %% [markdown]
# Saying no to everything scores about 90%, and the plain model is hardly better. The weighted one
# has the *worst* accuracy, and is the only one that finds most of the shirts. We will come back to
# how to judge them.
#
# For several classes, `F.cross_entropy` takes a `weight` for each. Here are the four predictions from
# before, with class 2 made ten times as important. And what if *every* class is?

# %%
for importance in torch.tensor([[1.0, 1.0, 1.0], [1.0, 1.0, 10.0], [10.0, 10.0, 10.0]]):
    total = F.cross_entropy(logits, targets, weight=importance, reduction="sum")
    mean = F.cross_entropy(logits, targets, weight=importance)
    print(f"weight {importance.tolist()!s:19} sum {total:5.2f}   mean {mean:.2f}")

# %% [markdown]
# The next case sends a batch through in pieces, and lets their gradients add up in `.grad`, as chapter 02
# said they would. This is **gradient accumulation**, which chapter 06 uses to save memory. It should
# change nothing else. What is new here is that the samples do not all count alike.

# %% [markdown] case="class-weights-do-nothing-at-batch-one"
# > *“My scans are so large that only one or two fit in memory, so I add up the gradients of several
# > batches. With batches of one, a class weight of 50 gives exactly the same run as a weight of 1.”*
#
# `accumulate(model, batches, weight)` gets a list of `(x, labels)` pairs of any sizes, and a model
# with no gradients yet. It should leave in the model the gradient that
# `F.cross_entropy(..., weight=weight)` would give if all the samples were **one batch**. Only one of
# the given batches fits in memory, so each must have its backward pass before the next goes through
# the model. A class may have a weight of 0, but at least one sample has a positive weight.


# %% role="starter"
def accumulate(model, batches, weight):
    samples = sum(len(labels) for _, labels in batches)
    for x, labels in batches:
        loss = F.cross_entropy(model(x), labels, weight=weight)
        (loss * len(labels) / samples).backward()


# %% role="solution"
def accumulate(model, batches, weight):
    # a weighted mean divides by its samples' weights: do that once, for all the batches together
    total_weight = sum(weight[labels].sum() for _, labels in batches)
    for x, labels in batches:
        loss = F.cross_entropy(model(x), labels, weight=weight, reduction="sum")
        (loss / total_weight).backward()


# %% role="try"
net = nn.Linear(1, 2)
nn.init.zeros_(net.bias)
one_of_each = [(torch.zeros(1, 1), torch.tensor([label])) for label in (0, 1)]
accumulate(net, one_of_each, torch.tensor([1.0, 50.0]))
net.bias.grad  # should pull towards class 1: (0.48, -0.48)

# %% role="check"
check("class-weights-do-nothing-at-batch-one", accumulate)

# %% [markdown]
# A weight cannot help a batch that has no rare sample in it. The other cure is to **draw** rare
# samples more often. A `DataLoader` takes its indices from a `sampler`, if you give it one in place of
# `shuffle=True`, and `WeightedRandomSampler` draws them like a loaded die.

# %%
list(WeightedRandomSampler([1.0, 1.0, 8.0], num_samples=20))

# %% [markdown]
# Use one cure or the other. If shirts are drawn nine times as often *and* count nine times as much,
# the imbalance is as bad as before, the other way round. And leave the validation set alone: it should
# look like the world.

# %% [markdown] case="balanced-sampler-serves-only-two-samples"
# > *“With a balanced sampler my training accuracy is 100% after a few steps. On validation the model
# > is no better than a coin.”*
#
# `balanced_sampler(labels)` takes the class index of every sample of a dataset, on the CPU, and returns
# a sampler. Each pass over it draws `len(labels)` indices afresh. Every class that occurs should come
# about equally often, and within a class every sample should have the same chance. Some class numbers
# may not occur at all.


# %% role="starter"
def balanced_sampler(labels):
    weights = 1 / torch.bincount(labels)
    return WeightedRandomSampler(weights, num_samples=len(labels))


# %% role="solution"
def balanced_sampler(labels):
    # the sampler draws positions in its list of weights, so each sample needs an entry there
    weights = 1 / torch.bincount(labels)[labels]
    return WeightedRandomSampler(weights, num_samples=len(labels))


# %% role="try"
lopsided = torch.tensor([0] * 16 + [1] * 4)
sorted(balanced_sampler(lopsided))  # about half should be from 16 to 19

# %% role="check"
check("balanced-sampler-serves-only-two-samples", balanced_sampler)

# %% [markdown]
# A third cure looks at difficulty, and not at class. Thousands of easy samples, each with a small
# cost, can outweigh a few hard ones. The **focal loss** multiplies cross-entropy by
# `(1 - p) ** gamma`, where `p` is the probability given to the true class. (A case of chapter 12
# keeps it finite. Here we ask whether it does its job.)

# %%
from torchclinic.lessons.losses import draw_focal

draw_focal()

# %% [markdown]
# Notice the right half. With `gamma=2`, a sample at `p = 0.9` keeps a hundredth of its cost, while one
# at `p = 0.1` keeps four fifths. With `gamma=0` this is plain cross-entropy.

# %% [markdown] case="focal-loss-does-not-favour-hard-samples"
# > *“I switched to the focal loss. The numbers are smaller, but it trains just like cross-entropy with
# > another learning rate, and the hard samples are as wrong as ever.”*
#
# `focal_loss(logits, labels, gamma)` takes logits of shape `(batch, classes)` and class indices, and
# returns the batch's mean focal loss. `gamma` is 0, or at least 1. Logits may be in the hundreds, and
# the gradient should flow through the whole formula.


# %% role="starter"
def focal_loss(logits, labels, gamma):
    cost = F.cross_entropy(logits, labels)
    p = torch.exp(-cost)
    return ((1 - p) ** gamma * cost).mean()


# %% role="solution"
def focal_loss(logits, labels, gamma):
    cost = F.cross_entropy(logits, labels, reduction="none")  # each sample needs its own factor
    p = torch.exp(-cost)
    return ((1 - p) ** gamma * cost).mean()


# %% role="try"
easy_and_hard = torch.tensor([[0.9, 0.1], [0.1, 0.9]]).log()
focal_loss(easy_and_hard, torch.tensor([0, 0]), 2)  # (0.01 * 0.105 + 0.81 * 2.303) / 2 = 0.933

# %% role="check"
check("focal-loss-does-not-favour-hard-samples", focal_loss)

# %% [markdown]
# ## Label smoothing
#
# Cross-entropy is never satisfied: a larger lead for the true class always lowers it a little more,
# even where the label is wrong. **Label smoothing** takes a small part of the target, say 0.1, and
# shares it equally among all the classes, the true one included. The loss is then the sum, over the
# classes, of each one's share times minus the logarithm of its probability.

# %%
shares = 0.9 * F.one_hot(targets, 3) + 0.1 / 3  # (batch, classes)
print("the first target:", shares[0])
print("by hand:         ", -(shares * logits.log_softmax(dim=1)).sum(dim=1).mean())
print("label_smoothing: ", F.cross_entropy(logits, targets, label_smoothing=0.1))

# %%
from torchclinic.lessons.losses import draw_smoothing

draw_smoothing()

# %% [markdown]
# Notice that the smoothed curves turn upwards, at the dots: being too sure now has a price. Notice also
# that they never reach 0. With ten classes and a smoothing of 0.1, the best possible loss is 0.50. So a
# smoothed loss cannot be compared with a plain one. Train with smoothing if you like, and validate
# without.

# %% [markdown] case="smoothing-makes-the-loss-infinite"
# > *“My model picks a move in a board game, and I mask the illegal ones. That trained well for weeks.
# > I turned on label smoothing, and the very first loss is `inf`.”*
#
# `move_loss(logits, legal, played, smoothing)` takes logits and a boolean `legal`, both
# `(batch, moves)`, and the index of the move that was played, which is always legal. Treat each row as
# if **only its legal moves existed**, and return the mean of the rows' smoothed cross-entropies, ready
# for `backward()`. Rows differ in how many moves are legal, and some have just one. Logits may be
# in the hundreds, of either sign. Leave them unchanged.


# %% role="starter"
def move_loss(logits, legal, played, smoothing):
    masked = logits.masked_fill(~legal, -math.inf)
    return F.cross_entropy(masked, played, label_smoothing=smoothing)


# %% role="solution"
def move_loss(logits, legal, played, smoothing):
    logs = logits.masked_fill(~legal, -math.inf).log_softmax(dim=1)
    # an illegal move gets no share of the target, and must go before the sum: 0 * inf is NaN
    spread = -logs.masked_fill(~legal, 0).sum(dim=1) / legal.sum(dim=1)
    return (1 - smoothing) * F.nll_loss(logs, played) + smoothing * spread.mean()


# %% role="try"
two_of_three = torch.tensor([[True, True, False]])
move_loss(torch.zeros(1, 3), two_of_three, torch.tensor([0]), 0.1)  # a coin toss: should be 0.693

# %% role="check"
check("smoothing-makes-the-loss-infinite", move_loss)

# %% [markdown]
# ## Metrics that mislead
#
# Accuracy gave 90% to a model that finds no shirt, because nine tenths of its questions are about
# something else. Two better questions leave out all the pictures that were rightly ignored.
#
# - **Precision:** of the alarms that the model raised, how many were real?
# - **Recall:** of the real cases, how many did it find?
#
# Either is easy to get alone, by raising only the surest alarm, or all of them. **F1** is high only if
# both are: it is `2 * hits / (alarms + real cases)`.

# %%
for name, said in verdicts.items():
    hits, alarms, real = (said & shirts).sum(), said.sum(), shirts.sum()
    print(f"{name:10} precision {hits / alarms:4.2f}   recall {hits / real:.2f}", end="   ")
    print(f"F1 {2 * hits / (alarms + real):.2f}")

# %% [markdown]
# Now “always no” gets the 0 that it deserves. (It raises no alarm, so it has no precision.) The other
# two fail in opposite ways: one misses most shirts, and most of the other's alarms are false. With several
# classes, **macro-F1** is the plain mean of each class's F1, so a rare class counts as much as a common
# one.
#
# In chapter 05 you got an epoch's loss from its batches, by weighting each with its size. Here all the
# batches have one size. Will the mean of their F1 scores be the F1 of the whole set?

# %%
for size in [2000, 100, 10, 4]:
    said, real = verdicts["weighted"].view(-1, size), shirts.view(-1, size)  # (batches, size)
    each = 2 * (said & real).sum(dim=1) / (said.sum(dim=1) + real.sum(dim=1)).clamp(min=1)
    print(f"batches of {size:4}: mean F1 {each.mean():.2f}")

# %% [markdown]
# No: the same predictions score worse in smaller batches, where many a batch has no shirt to find and
# gets a 0. F1 is a ratio of counts, and a mean of ratios is not the ratio of the totals.
# The build at the end does it properly.
#
# ## Thresholds
#
# So far we have raised an alarm at a probability of 0.5. That **threshold** is a choice, and changing it
# needs no training.

# %%
from torchclinic.lessons.losses import draw_thresholds

draw_thresholds(chances, shirts)

# %% [markdown]
# Notice that the two green peaks are about equally high, and only stand in different places. The weight
# did not make the model better at telling shirts from coats. Mostly it pushed all the probabilities up,
# so they no longer say how often a picture is a shirt. Try moving the threshold before you retrain.
# Choose it on validation data, by what a miss and a false alarm cost you, and then report on the test set.

# %% [markdown] case="likely-positives-reported-as-negative"
# > *“The loss is low, but recall is poor. I lowered the threshold all the way to 0.01, and half of the
# > doubtful cases still raise no alarm.”*
#
# The model was trained with `nn.BCEWithLogitsLoss`. `raise_alarms(outputs, threshold)` takes its outputs,
# of shape `(batch, 1)`. It should return a boolean tensor of shape `(batch,)`, true where the probability
# of a yes is **at least** `threshold`, which lies strictly between 0 and 1. Leave `outputs`
# unchanged.


# %% role="starter"
def raise_alarms(outputs, threshold):
    return outputs[:, 0] >= threshold


# %% role="solution"
def raise_alarms(outputs, threshold):
    # the sigmoid was inside the loss, so the model's outputs are still logits
    return outputs[:, 0].sigmoid() >= threshold


# %% role="try"
raise_alarms(torch.tensor([[-3.0], [0.3], [3.0]]), 0.5)  # should be False, True, True

# %% role="check"
check("likely-positives-reported-as-negative", raise_alarms)

# %% [markdown] case="threshold-breaks-its-promise"
# > *“I promised that 75% of our alarms would be real, and I chose the threshold to match. On the very
# > same data, the precision is 60%. It began when we rounded the stored scores.”*
#
# `pick_threshold(scores, truth, wanted)` takes a vector of scores and a boolean vector. An alarm is
# raised for every score that is **at least** the threshold. Return, as a number, the lowest of the
# scores that, used as the threshold, gives a precision of at least `wanted`. If none does, return
# `math.inf`. (`cumsum` gives the running total along a dimension.)


# %% role="starter"
def pick_threshold(scores, truth, wanted):
    ranked, order = scores.sort(descending=True, stable=True)
    alarms = torch.arange(1, len(scores) + 1, device=scores.device)
    precision = truth[order].cumsum(dim=0) / alarms
    good = ranked[precision >= wanted]
    return good.min().item() if len(good) else math.inf


# %% role="solution"
def pick_threshold(scores, truth, wanted):
    ranked, order = scores.sort(descending=True, stable=True)
    alarms = torch.arange(1, len(scores) + 1, device=scores.device)
    precision = truth[order].cumsum(dim=0) / alarms
    # no threshold can part equal scores, so only the last of each run of them is a real choice
    last = torch.ones_like(truth)
    last[:-1] = ranked[:-1] != ranked[1:]
    good = ranked[last & (precision >= wanted)]
    return good.min().item() if len(good) else math.inf


# %% role="try"
stored = torch.tensor([0.9, 0.8, 0.5, 0.5, 0.5])
were_real = torch.tensor([True, True, True, False, False])
raised = stored >= pick_threshold(stored, were_real, 0.75)
were_real[raised].float().mean()  # should be 0.75 or more

# %% role="check"
check("threshold-breaks-its-promise", pick_threshold)

# %% [markdown]
# ## Logging a run
#
# A curve that lives only in a notebook's output is gone when you run the cell again. Write each run to
# a file: first **every setting**, with the seed and torch's version, and then one line for each
# measurement, with its step. In **JSON Lines**, each line is a JSON value of its own, so a run that
# crashes leaves all its finished lines readable. Log plain numbers, and not tensors:

# %%
with show_error():
    json.dumps({"loss": costs.mean()})

# %%
folder = tempfile.TemporaryDirectory()  # in a project, a folder that you keep


def logged_run(name, *, lr=0.003, samples=4000, batch_size=64, width=32, steps=300, seed=0):
    settings = {"lr": lr, "samples": samples, "batch_size": batch_size}
    settings |= {"width": width, "steps": steps, "seed": seed}
    torch.manual_seed(seed)
    mlp = make_mlp(width=width).to(device)
    adam = torch.optim.Adam(mlp.parameters(), lr=lr)
    path, recent = Path(folder.name, f"{name}.jsonl"), []
    with path.open("w", encoding="utf-8") as file:
        print(json.dumps(settings | {"torch": torch.__version__}), file=file)
        for step in range(1, steps + 1):
            rows = torch.randint(samples, (batch_size,)).to(device)
            adam.zero_grad()
            cost = F.cross_entropy(mlp(pictures[rows]), kinds[rows])
            cost.backward()
            adam.step()
            recent.append(cost.item())
            if step % 20 == 0:
                with torch.no_grad():  # this model has no dropout or batch norm to switch off
                    held_out = F.cross_entropy(mlp(pictures[5000:]), kinds[5000:]).item()
                line = {"step": step, "training": np.mean(recent[-20:]), "validation": held_out}
                print(json.dumps(line), file=file, flush=True)
    return path


def read_log(path):
    settings, *lines = map(json.loads, path.read_text("utf-8").splitlines())
    return settings, lines


baseline = logged_run("baseline")
print(*baseline.read_text("utf-8").splitlines()[:3], sep="\n")

# %% [markdown]
# ## Reading loss curves
#
# Here is that run beside three others. One has too low a rate, one too high a rate, and one too little
# data. Which is which? The dotted line is the loss of guessing, `log(10)`.

# %%
from torchclinic.lessons.losses import draw_logs

mysteries = [logged_run("a", samples=100), logged_run("b", lr=0.00003), logged_run("c", lr=0.3)]
titles = ["baseline", "A", "B", "C"]
draw_logs({t: read_log(p)[1] for t, p in zip(titles, [baseline, *mysteries], strict=True)})

# %% [markdown]
# <details><summary>The answer, and what to try</summary>
#
# | run | what you see | what it means | try |
# |---|---|---|---|
# | baseline | both fall, and flatten close together | healthy | longer, or a larger model |
# | A | training goes to 0, and validation turns upwards | it has memorised its 100 pictures | more data, augmentation, an earlier stop |
# | B | both fall slowly, almost in a straight line | the rate is too low | ten times the rate |
# | C | a leap off the chart, then no better than guessing | the rate is too high | a tenth of the rate |
#
# </details>
#
# ## Comparing two runs
#
# Is a rate of 0.004 better than 0.003? One run of each will always name a winner. Before you believe it,
# see how much the result moves when you change **nothing but the seed**.

# %%
for lr in [0.003, 0.004]:
    paths = [logged_run(f"lr-{lr}-seed-{seed}", lr=lr, seed=seed) for seed in range(3)]
    print(f"lr={lr}:", *(f"{read_log(path)[1][-1]['validation']:.3f}" for path in paths))
folder.cleanup()

# %% [markdown]
# The two sets of results overlap, so these runs cannot tell the rates apart. A fair comparison changes one
# setting, uses the same held-out data and the same metric, gives both sides the same budget, and shows a
# difference larger than that between seeds.

# %% [markdown] case="larger-batch-always-wins"
# > *“By my logs, every time I double the batch the model learns faster. Yet the larger batches take no
# > less of the night to reach a good loss.”*
#
# A run is a dictionary with its `"batch_size"`, a rising list of the `"steps"` at which it was validated,
# from step 0 on, and the `"losses"` found there. `loss_gap(first, second)` compares two runs **after the
# same amount of training data**: the most that both of them got through. It returns the second's loss at
# that point minus the first's. Between two records, a loss follows a straight line, which is what
# `np.interp(x, xs, ys)` works out. Leave the runs unchanged.


# %% role="starter"
def loss_gap(first, second):
    end = min(first["steps"][-1], second["steps"][-1])
    before, after = (np.interp(end, run["steps"], run["losses"]) for run in (first, second))
    return after - before


# %% role="solution"
def loss_gap(first, second):
    # a step is no fixed amount of work: count samples, and find each run's step for that count
    runs = (first, second)
    end = min(run["steps"][-1] * run["batch_size"] for run in runs)
    before, after = (
        np.interp(end / run["batch_size"], run["steps"], run["losses"]) for run in runs
    )
    return after - before


# %% role="try"
small = {"batch_size": 32, "steps": [0, 100, 200], "losses": [2.3, 1.5, 1.0]}
large = {"batch_size": 64, "steps": [0, 100, 200], "losses": [2.3, 1.0, 0.6]}
print(loss_gap(small, large))  # should be 0: they learn equally much from each sample

# %% role="check"
check("larger-batch-always-wins", loss_gap)

# %% [markdown] case="build-loss-and-metric"
# Write a loss and a metric for rare classes and padded batches. `F.cross_entropy`, `F.nll_loss` and their
# classes may not be used. Leave all inputs unchanged.
#
# `full_loss(logits, targets, weight, smoothing, ignore_index)` takes logits of shape `(..., classes)`, with
# one or more leading dimensions, and class indices of shape `(...)`. It returns a tensor of shape `()`,
# ready for `backward()`.
#
# 1. **Plain.** With `weight=None` and no smoothing, it is the mean cross-entropy over all places. Logits
#    may be in the hundreds.
# 2. **Masked.** Places whose target is `ignore_index`, which may be any integer, do not count. Their logits
#    may be infinite, and get a gradient of exactly 0. If no place counts, the loss is 0, and `backward()`
#    still works.
# 3. **Weighted.** `weight` has a positive number for each class. A place's cost is multiplied by its
#    target's weight, and the total is divided by the sum of those weights.
# 4. **Smoothed**, as torch does it. Each class has a share of `smoothing / classes`, and the target has
#    `1 - smoothing` more. A place costs the sum, over the classes, of share times *that class's* weight
#    times minus its log-probability. The divisor is still the sum of the targets' weights.
#
# `MacroF1(classes, ignore_index)` scores predictions that arrive batch by batch.
#
# 5. **Score.** `update(predicted, targets)` takes class indices of any one shape, and skips places whose
#    target is `ignore_index`. `compute()` returns a float: the mean F1 of those classes that have been a
#    target or a prediction at some place that counts, or 0.0 if there are none.
# 6. **Stream.** The score covers every update so far, however the places were cut into batches, and
#    `compute()` may be called at any time. `reset()` starts afresh. Two metrics share nothing.
# 7. **Stay small.** What the metric keeps does not grow with the number of updates.
#
# The check ticks these off in order, so run it after each.


# %% role="starter"
def full_loss(logits, targets, weight=None, smoothing=0.0, ignore_index=-100):
    """Weighted, smoothed, masked cross-entropy, with the classes in the last dimension."""
    raise NotImplementedError


class MacroF1:
    def __init__(self, classes, ignore_index=-100):
        raise NotImplementedError

    def update(self, predicted, targets):
        raise NotImplementedError

    def compute(self):
        raise NotImplementedError

    def reset(self):
        raise NotImplementedError


# %% role="solution"
def full_loss(logits, targets, weight=None, smoothing=0.0, ignore_index=-100):
    """Weighted, smoothed, masked cross-entropy, with the classes in the last dimension."""
    counts = targets != ignore_index
    # select first: whatever the other places hold then enters no calculation
    logs, targets = logits[counts].log_softmax(dim=1), targets[counts]  # (places, classes)
    if weight is None:
        weight = logits.new_ones(logits.shape[-1])
    each = -logs * weight
    total = (1 - smoothing) * each.gather(1, targets[:, None]).sum()
    total = total + smoothing * each.sum() / len(weight)
    return total / weight[targets].sum() if len(targets) else total


class MacroF1:
    def __init__(self, classes, ignore_index=-100):
        self.classes, self.ignore_index = classes, ignore_index
        self.reset()

    def update(self, predicted, targets):
        counts = targets != self.ignore_index
        predicted, targets = predicted[counts].cpu(), targets[counts].cpu()
        # counts can be added up over batches, and scores cannot
        self.hits += torch.bincount(targets[predicted == targets], minlength=self.classes)
        self.alarms += torch.bincount(predicted, minlength=self.classes)
        self.real += torch.bincount(targets, minlength=self.classes)

    def compute(self):
        both = self.alarms + self.real
        met = both > 0
        return (2 * self.hits[met] / both[met]).mean().item() if met.any() else 0.0

    def reset(self):
        self.hits, self.alarms, self.real = torch.zeros(3, self.classes, dtype=torch.int64)


# %% role="try"
with once_written():
    print(full_loss(torch.zeros(2, 4), torch.tensor([3, -100])))  # should be log(4), 1.386
    tally = MacroF1(3)
    tally.update(torch.tensor([0, 0]), torch.tensor([0, 0]))
    tally.update(torch.tensor([0, 2]), torch.tensor([1, -100]))
    print(tally.compute())  # should be 0.4, the mean of 0.8 and 0

# %% role="check"
check("build-loss-and-metric", (full_loss, MacroF1))

# %% [markdown] role="use"
# Put them to work on a badly labelled collection. Five of the ten kinds of clothes have lost nine labels in
# ten, so those pictures are ignored. Validation has all ten kinds in full. Do weights make up for it?

# %% role="use"
torch.manual_seed(0)
unlabelled = (kinds[:4000] % 2 == 0) & (torch.rand(4000).to(device) < 0.9)
patchy = kinds[:4000].masked_fill(unlabelled, -100)
rarity = 1 / torch.bincount(patchy[~unlabelled].cpu()).to(device)

with once_written():
    f1_curves = {"plain": [], "weighted": []}
    for name, class_weight in [("plain", None), ("weighted", rarity)]:
        torch.manual_seed(0)
        sorter, tally = make_mlp(width=32).to(device), MacroF1(10)
        adam = torch.optim.Adam(sorter.parameters(), lr=0.003)
        for _ in range(8):
            for rows in torch.randperm(4000).to(device).split(250):
                adam.zero_grad()
                full_loss(sorter(pictures[rows]), patchy[rows], class_weight).backward()
                adam.step()
            tally.reset()
            for rows in torch.arange(4000, 6000, device=device).split(300):
                with torch.no_grad():
                    tally.update(sorter(pictures[rows]).argmax(dim=1), kinds[rows])
            f1_curves[name].append(tally.compute())
    draw_curves({"macro-F1 on validation": f1_curves})

# %% [markdown] role="use"
# The weighted run learns sooner, and ends a little ahead: a gap to confirm with more seeds. The two runs'
# losses could not have told you so, since they ask different questions.
# To compare runs with different losses, judge them all by one metric.

# %% [markdown]
# ## Recap
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | tags never come together | softmax makes them compete | binary cross-entropy for each tag |
# | the loss is 0 from the start | softmax over one logit | the binary loss |
# | a binary loss is negative | targets outside 0 to 1 | scale the masks |
# | a sequence loss runs at one length | the classes are read from dimension 1 | flatten, or transpose |
# | padding lowers the loss | ignored places are in the divisor | divide by the places that count |
# | class weights do nothing | each small batch divides by its own weight | sum, and divide once by the total weight |
# | a sampler serves two samples | it was given a weight for each class | give one for each sample |
# | focal loss acts like cross-entropy | the factor comes from the mean | reduce last |
# | smoothing gives `inf` | masked classes get a share of the target | share it among the allowed ones |
# | high accuracy, and nothing is found | the common class decides it | precision, recall and F1 |
# | F1 depends on the batch size | a mean of ratios | add up counts |
# | recall is poor at any threshold | logits are compared with a probability | take the sigmoid first |
# | a threshold misses its precision | it was chosen in the middle of a tie | judge equal scores together |
# | the larger batch always wins | runs are compared by step | compare by samples seen |
#
# </details>
#
# Read more: [`nn.CrossEntropyLoss`](https://docs.pytorch.org/docs/stable/generated/torch.nn.CrossEntropyLoss.html).
#
# **Next:** [16 · Initialisation](16_initialisation.ipynb), on what happens before the first step.
