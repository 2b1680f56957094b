# %% [markdown]
# # 12 · Debugging
#
# > *“After three hours the loss became NaN. I lowered the learning rate, added an epsilon and
# > changed the seed. Now it takes five hours.”*
#
# So far, the title of the chapter told you where each bug was. A real one comes with no title, and
# changing things until it goes away usually just hides it. This chapter gives you a method, and
# tools for the bugs that are hardest to see.
#
# By the end of this chapter you will be able to
#
# - find the true source of an error that is reported somewhere else, or of a NaN;
# - examine a model that raises nothing and learns nothing, by hand and with `examine`;
# - turn a failure that takes hours into three lines that anyone can run.
#
# You need the chapters up to [11 · Checkpointing](11_checkpointing.ipynb), and **no GPU**. The
# examples stay on the CPU, where errors are clearest. Allow **3 hours**, with a break before “No
# error, and no learning”.

# %% role="setup"
import copy
import warnings

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from torchclinic import check, examine, explain, hint, progress, solution, starter
from torchclinic.lessons import data, models, once_written, show_error, show_warnings
from torchclinic.lessons.debugging import describe, on_simulator, print_frames, show_anomaly
from torchclinic.lessons.debugging_pictures import (
    draw_findings,
    draw_firing,
    draw_gaps,
    draw_one_batch,
    draw_spread,
)
from torchclinic.lessons.debugging_programs import (
    attention_pool,
    fit,
    make_deep_mlp,
    scraped_phrases,
)

torch.manual_seed(0)
images, labels = data.load_fashion()

# %% [markdown]
# ## The method
#
# 1. **Read the trace**, down to your own last line.
# 2. **Record the environment** in which it happened.
# 3. **Check the boundary**: shape, dtype, device and graph, where good values turn bad.
# 4. **Shrink** the program to a minimal reproducer.
# 5. **State the invariant** that is broken, as an assertion.
# 6. **Verify the fix**: that assertion fails before it and passes after it.
#
# The last three come together at the end of the chapter.
#
# ## Read the trace
#
# A traceback lists the calls that were under way, outermost first. Each is a **frame**. Read it from
# the bottom: first the message, every word and number of it, and then upwards to the last frame that
# is *yours*. Here is one with a line per frame. Which line would you change?

# %%
mlp = models.make_mlp()


def crop(x):
    return x[..., 2:-2, 2:-2]


def predict(model, x):
    x = crop(x)
    return model(x).argmax(1)


try:
    predict(mlp, images[:5])
except RuntimeError as caught:
    error = caught
print_frames(error)

# %% [markdown]
# The numbers tell the story: 5 is our batch, 784 is 28 × 28, and 576 is 24 × 24. Something made the
# pictures smaller. But `crop` is not in the trace at all, since it had already returned. **A trace
# shows where a bad value was noticed, not where it was made.** After a failed cell, `%debug` opens a
# prompt in the last frame: `u` goes up one, `p x.shape` prints and `q` quits.
#
# For a message that means nothing to you, there is `explain`, from chapter 00.

# %%
explain(error)

# %% [markdown]
# Take that as a lead. It knows the usual cause of a message, but not your program: whether the layer
# or the crop is at fault depends on what you meant.
#
# ## Record the environment
#
# The same line can work on one release or backend and fail on another. So before you change anything,
# write down the versions of Python and torch, the build, the device and its driver, along with the
# command, the seed and the whole error as text. If it worked last week, compare with last week's
# record first.
#
# Chapter 00's `doctor()`, from `torchclinic`, displays a report of your install that is fit for a
# forum post; in a terminal it is `torchclinic doctor`. PyTorch's own issue tracker asks for the
# output of `python -m torch.utils.collect_env`. In a notebook there is one more thing to rule out:
# restart the kernel and run from the top, since a deleted cell's variables live on.
#
# ## Check the boundary
#
# A **boundary** is where one piece of code hands a tensor to another: loader to model, model to loss.
# Four facts explain most failures there: **shape, dtype, device and graph**. `describe` prints them,
# with the range of the values. Say what you expect *before* you look, then go back to the first
# tensor that surprises you.

# %%
x, y = images[:5], labels[:5]
logits = mlp(x)
describe(x=x, cropped=crop(x), y=y, weight=mlp[1].weight, logits=logits, guesses=logits.argmax(1))

# %% [markdown] case="each-fix-reveals-another-fault"
# > *“`backward` says that my loss `does not require grad`. The traceback shows only that one line,
# > and there is nothing wrong with it.”*
#
# `sample_losses(predictions, targets, weights)` gets tensors of shape `(batch, 1)` and `(batch,)`, and
# a NumPy array of shape `(batch,)`. It returns each sample's squared error times its weight. The
# result has shape `(batch,)` and the predictions' dtype and device, and gradients flow back to them.
# The check also tries the simulated accelerator of chapter 06.


# %% role="starter"
def sample_losses(predictions, targets, weights):
    errors = torch.tensor([(p - t) ** 2 for p, t in zip(predictions, targets, strict=True)])
    return errors * torch.from_numpy(weights)


# %% role="solution"
def sample_losses(predictions, targets, weights):
    errors = (predictions[:, 0] - targets) ** 2  # (batch,), and still in the graph
    return errors * torch.as_tensor(weights, dtype=errors.dtype, device=errors.device)


# %% role="try"
losses = sample_losses(nn.Linear(2, 1)(torch.ones(3, 2)), torch.zeros(3), np.array([1.0, 2.0, 0.5]))
describe(losses=losses)
losses.mean().backward()

# %% role="check"
check("each-fix-reveals-another-fault", sample_losses)

# %% [markdown]
# ## When the trace points at an innocent line
#
# As chapter 07 showed, Python only *queues* work for a GPU. If a kernel then meets an index that is
# out of range, Python has moved on, and the error comes from some later call. That is CUDA's
# **device-side assert**. The next cells run on the course's **simulated** accelerator, which imitates
# the delay and the message. Which line is guilty, and which will be blamed?


# %%
def look_up(device):
    table = nn.Embedding(10, 4).to(device)
    tokens = torch.tensor([3, 10, 7]).to(device)
    vectors = table(tokens)
    total = (2 * vectors).sum()
    print(total.item())


on_simulator(look_up)

# %% [markdown]
# There are two ways to the true line. With the environment variable `CUDA_LAUNCH_BLOCKING=1`, Python
# waits for each kernel, so the trace is right. Or run the same batch on the CPU, which also says what
# was wrong. The usual suspects are an embedding's tokens and a loss's class labels.

# %%
on_simulator(look_up, launch_blocking=True)

print("\nOn the CPU:")
with show_error():
    look_up("cpu")

# %% [markdown]
# Three things about real CUDA are only described here, not simulated. The variable must be set before
# CUDA starts, as in `CUDA_LAUNCH_BLOCKING=1 python train.py`. The kernel prints its failed assertion
# to the terminal, which for a notebook may be the server's log. And after an assert **every later
# CUDA call fails**, even `model.to(device)`, until you restart the process.

# %% [markdown] case="device-side-assert-on-innocent-line"
# > *“`device-side assert triggered`, on the line that prints the loss. How can printing fail?”*
#
# `review_loss(table, head, words, stars)` averages the embeddings of `words`, of shape
# `(batch, time)`, and returns the cross-entropy of `head`'s five logits against `stars`. A review has
# 1 to 5 stars, and the logits are in that order. A word for which `table` has no row must be read as
# row 0, the unknown word; none is negative. The loss is for training. Leave the inputs unchanged.


# %% role="starter"
def review_loss(table, head, words, stars):
    words = torch.where(words > table.num_embeddings, 0, words)
    logits = head(table(words).mean(dim=1))  # (batch, 5)
    return F.cross_entropy(logits, stars)


# %% role="solution"
def review_loss(table, head, words, stars):
    words = torch.where(words >= table.num_embeddings, 0, words)  # n rows end at n - 1
    logits = head(table(words).mean(dim=1))  # (batch, 5)
    return F.cross_entropy(logits, stars - 1)  # classes count from 0


# %% role="try"
def two_reviews(device):
    table, head = nn.Embedding(10, 4).to(device), nn.Linear(4, 5).to(device)
    words, stars = torch.tensor([[3, 10], [25, 7]]), torch.tensor([1, 5])
    loss = review_loss(table, head, words.to(device), stars.to(device))
    print(loss.item())


on_simulator(two_reviews)

# %% role="check"
check("device-side-assert-on-innocent-line", review_loss)

# %% [markdown]
# ## The first NaN or Inf
#
# Float arithmetic does not raise errors. The overflow, underflow and NaN of chapter 08 happen in
# float32 too, only further out. The recipes are few, and most NaNs start as an infinity or a zero.
# Predict each line.

# %%
zero, huge = torch.tensor(0.0), torch.tensor(100.0).exp()
print("exp(100), exp(-110):", huge, torch.tensor(-110.0).exp())
print("log(0), 1 / 0:      ", zero.log(), 1 / zero)
print("inf - inf, 0 * inf: ", huge - huge, zero * huge)
print("0 / 0, sqrt(-1):    ", zero / zero, (zero - 1).sqrt())
print("NaN == NaN, NaN > 0:", zero / zero == zero / zero, zero / zero > 0)

# %% [markdown]
# Comparisons with NaN are false, so `if loss > 1000: stop` sleeps through one. Use `torch.isnan`,
# `torch.isinf` or `torch.isfinite`. And when an infinity turns up, ask whether the *answer* is too
# large for a float, or only a step on the way to it.

# %% [markdown] case="loss-infinite-when-confident"
# > *“My focal loss is fine for twenty epochs. Then, just as the model gets good, it is `inf`.”*
#
# The **focal loss** plays down easy samples: it is the batch's mean of `-(1 - p)**2 * log(p)`, where
# `p` is the probability given to the true class. `focal_loss(logits, labels)` should return it, with
# the right value and gradient even when a wrong class leads by thousands.


# %% role="starter"
def focal_loss(logits, labels):
    p = logits.softmax(dim=1).gather(1, labels[:, None])  # (batch, 1)
    return -((1 - p) ** 2 * p.log()).mean()


# %% role="solution"
def focal_loss(logits, labels):
    log_p = logits.log_softmax(dim=1).gather(1, labels[:, None])  # finite even where p rounds to 0
    return -((1 - log_p.exp()) ** 2 * log_p).mean()


# %% role="try"
for lead in [5.0, 50.0, 500.0]:  # the loss should be close to the lead
    print(lead, focal_loss(torch.tensor([[0.0, lead]]), torch.tensor([0])))

# %% role="check"
check("loss-infinite-when-confident", focal_loss)

# %% [markdown]
# Arithmetic on a NaN gives NaN again, so by the time you see one it is everywhere. We put
# a single infinity into a batch of eight samples. How many outputs will it spoil?

# %%
layers = nn.Sequential(nn.Linear(5, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 3))
value = torch.randn(8, 5)
value[2, 1] = torch.inf

outputs = {"input": value}
for name, layer in layers.named_children():
    value = outputs[f"{name}: {type(layer).__name__}"] = layer(value)
draw_spread(outputs)
print("running mean:", layers[1].running_mean)

# %% [markdown]
# Notice that the linear layer spreads it along one sample, and batch norm across all of them. The
# running mean is spoilt for good, with no optimiser step. Only the **first** bad tensor says anything
# about the cause. Check the input first. Then, for a model that is no simple chain, let the forward
# hooks of chapter 03 do the looking.

# %% [markdown] case="nan-found-far-from-its-source"
# > *“My NaN detector blames the layer norm. I have replaced that layer twice.”*
#
# `first_bad_module(model, x)` runs `model(x)` and returns the name, as in `named_modules()`, of the
# first module to finish with an output that is not entirely finite, or `None`. Every module puts out
# one tensor. Some work in place, and some do arithmetic of their own besides calling their children,
# as the model itself may. Run it in the mode that it is in, and leave its hooks as you found them,
# even if it raises an error.


# %% role="starter"
def first_bad_module(model, x):
    found, handles = [], []
    for name, module in model.named_modules():

        def look(module, inputs, output, name=name):
            if output.isnan().any():
                found.append(name)

        if not list(module.children()):
            handles.append(module.register_forward_hook(look))
    try:
        model(x)
    finally:
        for handle in handles:
            handle.remove()
    return found[0] if found else None


# %% role="solution"
def first_bad_module(model, x):
    found, handles = [], []
    for name, module in model.named_modules():

        def look(module, inputs, output, name=name):
            if not output.isfinite().all():  # an infinity usually comes before the NaN
                found.append(name)

        handles.append(module.register_forward_hook(look))  # parents compute things too
    try:
        model(x)
    finally:
        for handle in handles:
            handle.remove()
    return found[0] if found else None


# %% role="try"
suspect = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 3), nn.LayerNorm(3))
nn.init.constant_(suspect[0].weight, 1e20)
nn.init.constant_(suspect[1].weight, 1e20)
print(first_bad_module(suspect, torch.ones(1, 2)))  # 1e20 fits in float32, and 1e40 does not

# %% role="check"
check("nan-found-far-from-its-source", first_bad_module)

# %% [markdown]
# ## Anomaly mode
#
# A NaN can also be born in the backward pass, where forward hooks see nothing. Here two points
# coincide. Their distance is a harmless 0, but the slope of a square root at 0 is infinite.


# %%
def distance(a, b):
    squares = (a - b) ** 2
    return squares.sum().sqrt()


point = torch.ones(2, requires_grad=True)
gap = distance(point, torch.ones(2))
print("distance:", gap.item(), " gradient:", *torch.autograd.grad(gap, point))

# %% [markdown]
# In **anomaly mode**, autograd records a stack trace for each forward operation, and tests each
# backward result for NaN. On a failure it raises an error, and gives a warning with a *second*
# traceback: that of the forward call. `show_anomaly` cuts both down to what matters.

# %%
torch.autograd.set_detect_anomaly(True)
with show_anomaly():
    distance(point, torch.ones(2)).backward()
torch.autograd.set_detect_anomaly(False)

gap = torch.linalg.vector_norm(point - torch.ones(2))
print("\nwith vector_norm:", *torch.autograd.grad(gap, point))

# %% [markdown]
# It names the square, not the root. The root's backward gave `inf`, which the mode lets pass, and the
# square's multiplied that by 0. So look at the named line *and the ones after it*. The built-in norm
# has no such trouble, since it defines its gradient at zero.
#
# The second traceback also helps with chapter 02's in-place error, whose own trace shows only
# `backward`. It names the operation whose saved tensor was overwritten. The culprit comes after it.


# %%
def residual(x):
    out = torch.relu(2 * x)
    out += x
    return out


torch.autograd.set_detect_anomaly(True)
with show_anomaly():
    residual(point).sum().backward()
torch.autograd.set_detect_anomaly(False)
print("\nanomaly mode is on:", torch.is_anomaly_enabled())

# %% [markdown]
# `out = out + x` mends that one. The mode has two limits. It does not test the forward pass. And a
# stack trace for every operation is slow, so it is for one failing step, never for a whole run.

# %% [markdown] case="everything-slow-after-bug-hunt"
# > *“I found my NaN and fixed it. Ever since, everything in this notebook trains at a crawl.”*
#
# `hunt(compute_loss)` calls `compute_loss()` and runs the backward pass, both in anomaly mode. It
# returns the error's message if the backward pass makes a NaN, and `None` if all is well. An error
# in the forward pass must reach the caller. Whatever happens, the mode ends up as it was before.


# %% role="starter"
def hunt(compute_loss):
    torch.autograd.set_detect_anomaly(True)
    loss = compute_loss()
    try:
        loss.backward()
    except RuntimeError as error:
        return str(error)
    torch.autograd.set_detect_anomaly(False)
    return None


# %% role="solution"
def hunt(compute_loss):
    with torch.autograd.set_detect_anomaly(True):  # put back on every way out
        loss = compute_loss()
        try:
            loss.backward()
        except RuntimeError as error:
            return str(error)
    return None


# %% role="try"
with warnings.catch_warnings(action="ignore"):  # hides the long second traceback
    print(hunt(lambda: (torch.zeros(1, requires_grad=True) ** 2).sqrt()))
print("still on:", torch.is_anomaly_enabled())
torch.set_anomaly_enabled(False)  # for the sake of the cells below

# %% role="check"
check("everything-slow-after-bug-hunt", hunt)

# %% [markdown] case="guarded-branch-gives-nan-gradient"
# > *“I take the square root only where it is safe. Every output is finite, and still the gradient
# > is NaN.”*
#
# `compress(x)` tames large values: it returns `2 * sqrt(x) - 1` where `x > 1`, and `x` itself
# elsewhere. Its gradient must be the true slope for every finite input. Leave `x` unchanged.


# %% role="starter"
def compress(x):
    return torch.where(x > 1, 2 * x.sqrt() - 1, x)


# %% role="solution"
def compress(x):
    safe = x.clamp(min=1)  # backward visits the discarded entries too, so keep their slope finite
    return torch.where(x > 1, 2 * safe.sqrt() - 1, x)


# %% role="try"
values = torch.tensor([-2.0, 0.0, 0.5, 4.0], requires_grad=True)
compressed = compress(values)
compressed.sum().backward()
print(compressed.detach(), values.grad)  # the gradient should be 1, 1, 1 and 0.5

# %% role="check"
check("guarded-branch-gives-nan-gradient", compress)

# %% [markdown]
# Does gradient clipping protect you from such a NaN? It multiplies every gradient by one factor, which
# it computes from all of them. We spoil one entry of one gradient.

# %%
small = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 2))
small(torch.ones(3)).sum().backward()
small[1].bias.grad[0] = torch.nan

print("NaNs before clipping:", [int(p.grad.isnan().sum()) for p in small.parameters()])
nn.utils.clip_grad_norm_(small.parameters(), 1.0)
print("NaNs after clipping: ", [int(p.grad.isnan().sum()) for p in small.parameters()])

# %% [markdown]
# It does the opposite: one NaN has become a NaN in every entry of every gradient.

# %% [markdown] case="one-bad-batch-ruins-all-weights"
# > *“I clip my gradients, and I skip any batch with a bad loss. Yet from one step to the next, every
# > weight in the model became NaN.”*
#
# `guarded_step(model, optimizer, loss)` takes one step, with the gradients clipped to a total norm of
# at most 1, and returns `True`. If any gradient is not finite it returns `False`, and training carries on as
# if that batch had never come.


# %% role="starter"
def guarded_step(model, optimizer, loss):
    if not loss.isfinite():
        return False
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return True


# %% role="solution"
def guarded_step(model, optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    if not norm.isfinite():  # a finite loss does not promise a finite gradient
        return False
    optimizer.step()
    return True


# %% role="try"
line = nn.Linear(2, 1)
prediction = line(torch.ones(2))
perfect = (prediction - prediction.detach()).square().sum().sqrt()  # a root of exactly 0
print("stepped:", guarded_step(line, torch.optim.SGD(line.parameters(), lr=0.1), perfect))
print("weights:", line.weight.detach())

# %% role="check"
check("one-bad-batch-ruins-all-weights", guarded_step)

# %% [markdown]
# ## No error, and no learning
#
# The hardest bugs leave no trace to read, so you must make the evidence. The best first experiment is
# to **overfit one batch**: train on the same few samples again and again, with dropout, augmentation
# and weight decay off. A sound model learns them by heart in seconds. If yours cannot, more data and
# more epochs will not help. Here are a sound run and three faulty ones.

# %%
x, y = images[:32], labels[:32]


def overfit(x=x, lr=0.01, loss_of=F.cross_entropy):
    torch.manual_seed(0)
    return fit(make_deep_mlp(), [(x, y)] * 100, lr, loss_of)


curves = {
    "sound": overfit(),
    "softmax applied twice": overfit(loss_of=lambda out, y: F.cross_entropy(out.softmax(1), y)),
    "pictures all black": overfit(x=torch.zeros_like(x)),
    "rate far too small": overfit(lr=1e-6),
}
draw_one_batch(curves, classes=10)

# %% [markdown]
# Notice that the way it fails is a clue. All start near log(10), as an untrained model of ten
# classes should. A flat line means that the weights hardly move. A small drop means that the model
# has learnt how common each label is, and nothing from the input. A larger drop that stops well
# above zero points at the output or the loss. But passing proves only that the machinery works: a
# model memorises wrong labels just as well.

# %% [markdown] case="one-batch-loss-will-not-reach-zero"
# > *“On one batch of 32, with eight pictures of each of four classes, my model gets every label
# > right. But the loss will not go below 2, and guessing would score 1.39.”*
#
# `Classifier(features, classes)` maps `(batch, features)` to log-probabilities of shape
# `(batch, classes)`, for `F.nll_loss`. It must pass the test: Adam, at a rate of 0.01, brings its loss
# on one small batch below 0.05 within 150 steps.


# %% role="starter"
class Classifier(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, outputs in [(features, 32), (32, classes)]:
            self.layers.extend([nn.Linear(inputs, outputs), nn.Tanh()])

    def forward(self, x):
        return F.log_softmax(self.layers(x), dim=0)


# %% role="solution"
class Classifier(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        # nothing after the last layer: scores must be free to grow
        self.layers = nn.Sequential(nn.Linear(features, 32), nn.Tanh(), nn.Linear(32, classes))

    def forward(self, x):
        return F.log_softmax(self.layers(x), dim=1)  # over the classes


# %% role="try"
rows = torch.cat([(labels == kind).nonzero()[:8, 0] for kind in range(4)])
few, their_kinds = images[rows].flatten(1) - 0.3, labels[rows]
torch.manual_seed(0)
learner = Classifier(784, 4)
last = fit(learner, [(few, their_kinds)] * 150, 0.01, F.nll_loss)[-1]
print(f"loss {last:.3f}, accuracy {(learner(few).argmax(1) == their_kinds).float().mean():.0%}")

# %% role="check"
check("one-batch-loss-will-not-reach-zero", Classifier)

# %% [markdown]
# ## Dead layers
#
# When the test fails and the code looks right, look inside. A ReLU passes no gradient where its
# input is negative. Each of its output features is a **unit**, and one whose input is negative for
# *all* of the data is **dead**: its weights get no gradient with which to recover. We train one
# model at two rates, and watch its second ReLU through a hook.

# %%
batches = list(zip(images[:3840].split(64), labels[:3840].split(64), strict=True))
firing = {}
for title, lr in {"untrained": 0.0, "rate 0.003": 0.003, "rate 0.5": 0.5}.items():
    torch.manual_seed(0)
    net = make_deep_mlp()
    fit(net, batches, lr)
    with net[4].register_forward_hook(lambda _, __, out, title=title: firing.update({title: out})):
        loss = F.cross_entropy(net(images[-64:]), labels[-64:])
    norms = [g.norm() for g in torch.autograd.grad(loss, [net[i].weight for i in (1, 3, 5)])]
    print(f"{title:10}  loss {loss:.2f}  gradient norms", *(f"{norm:.1e}" for norm in norms))
draw_firing(firing)

# %% [markdown]
# Notice that plenty of white is normal, and even a healthy layer has some columns that are white from
# top to bottom. At the high rate nearly all are: huge steps pushed the units below zero for good. The
# gradient norms, first layer to last, tell the same story, since only the last layer still gets any.
# The cures are a lower rate or a warm-up, normalised inputs, or an activation with a slope on both
# sides, such as `nn.LeakyReLU`. A gradient of `None` is a different complaint: that layer is not in
# the graph at all.

# %% [markdown] case="healthy-layers-look-half-dead"
# > *“My monitor says that half of every layer is dead. It says so for a model that trains well, and
# > for one that I have only just built.”*
#
# `dead_shares(model, batches)` runs the model on a list of inputs. It returns a dictionary from the
# name of each `nn.ReLU` to the share of its units, from 0 to 1, that are zero for every sample of
# every batch. The outputs have shape `(batch, units)`. Leave the model's hooks as you found them.


# %% role="starter"
def dead_shares(model, batches):
    shares, handles = {}, []
    for name, module in model.named_modules():

        def look(module, inputs, output, name=name):
            shares[name] = (output == 0).float().mean().item()

        if isinstance(module, nn.ReLU):
            handles.append(module.register_forward_hook(look))
    try:
        for batch in batches:
            model(batch)
    finally:
        for handle in handles:
            handle.remove()
    return shares


# %% role="solution"
def dead_shares(model, batches):
    alive, handles = {}, []
    for name, module in model.named_modules():

        def look(module, inputs, output, name=name):
            # one flag per unit, which any sample of any batch can raise
            alive[name] = (output > 0).any(dim=0) | alive.get(name, False)

        if isinstance(module, nn.ReLU):
            handles.append(module.register_forward_hook(look))
    try:
        for batch in batches:
            model(batch)
    finally:
        for handle in handles:
            handle.remove()
    return {name: (~flags).float().mean().item() for name, flags in alive.items()}


# %% role="try"
known = nn.Sequential(nn.Linear(3, 10), nn.ReLU())
nn.init.zeros_(known[0].bias)
nn.init.constant_(known[0].bias[:1], -100)  # exactly one unit in ten is dead
print(dead_shares(known, list(torch.randn(200, 3).split(50))))

# %% role="check"
check("healthy-layers-look-half-dead", dead_shares)

# %% [markdown]
# ## A second pair of eyes
#
# Every check in this course watches what your code does. `examine` turns the same instruments on any
# training loop. It needs no change to the loop, and the weights end just as they would without it.
# Read this one first. It raises no error, and its loss falls. How many faults can you see?

# %%
torch.manual_seed(0)
net = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Dropout(0.2), nn.Linear(64, 10))
adam = torch.optim.Adam(net.parameters(), lr=0.003)
decay = torch.optim.lr_scheduler.StepLR(adam, step_size=10, gamma=0.1)
loader = DataLoader(TensorDataset(images[:1024], labels[:1024]), batch_size=32)

with examine() as report:
    for _ in range(3):
        net.train()
        for pictures, classes in loader:
            adam.zero_grad()
            F.cross_entropy(net(pictures), classes).backward()
            adam.step()
            decay.step()
        net.eval()
        with torch.no_grad():
            net(images[1024:1536])

# %% [markdown]
# There are two kinds of finding. A **mistake** is proven by the run: here, a schedule that was meant
# for epochs has used up the rate within the first of them, and the middle picture shows it. A **note** is
# something that you may have meant. Data that keeps its order is wrong for these pictures and right for
# a time series, and the run cannot tell which you have.
#
# Read the last card too. It says what was looked at and what could not be seen, because “no mistake”
# means only that none of the known ones showed. No tool knows that your labels are the wrong column.
# Move `decay.step()` out of the inner loop, shuffle the loader, and run the cell again.
#
# For a script, use a terminal: `torchclinic examine --steps 200 train.py`.
#
# ## What a seed promises
#
# You cannot shrink a failure that you cannot repeat. Chapter 05 warned that a seed does not fix the
# order in which floats are added. How much can that matter? We repeat a run twice from the same
# weights: once exactly, and once with the samples *inside* each batch reversed, which changes
# nothing in the mathematics.


# %%
def run(batches):
    torch.manual_seed(0)
    return fit(make_deep_mlp(), batches * 10, lr=0.03)


reversed_inside = [(x.flip(0), y.flip(0)) for x, y in batches]
draw_gaps(run(batches), {"same again": run(batches), "samples reversed": run(reversed_inside)})

# %% [markdown]
# Notice that the exact repeat stays at zero. The other starts with differences in the last digit, and
# training magnifies them until the runs have parted. Neither is wrong. Another GPU, release
# or number of threads may change the order of additions in just this way.
#
# | the same seeds, and | you may expect |
# |---|---|
# | the same code, data, machine, versions and threads, on the CPU | the same bits |
# | the same on CUDA | the same bits only with `torch.use_deterministic_algorithms(True)` and cuDNN's benchmark off (described, not run here) |
# | another release, platform or device | no promise, not even of the same random numbers |
# | any of these | no evidence that the result is *right*, or holds for another seed |
#
# So compare two versions of a model over one step, with a tolerance, and not after an epoch. And
# run a **control** first. Say that a compiled model, or an exported one from chapter 13, disagrees
# with its original. Does the original agree with itself?

# %%
original = models.make_mlp(dropout=0.2)
converted = copy.deepcopy(original)  # stands for any conversion
x = images[:8]
print("agrees with the copy:", torch.allclose(original(x), converted(x)))
print("agrees with itself:  ", torch.allclose(original(x), original(x)))
print("both in eval mode:   ", torch.allclose(original.eval()(x), converted.eval()(x)))

# %% [markdown]
# The conversion was innocent: dropout was on. Randomness also stands between you and a failure at step
# 40,000. A seed would repeat it, but only after 39,999 other steps. It is quicker to keep a
# **snapshot** of what each step starts from, and to save the last one when something goes wrong.

# %% [markdown] case="bug-vanishes-in-small-example"
# > *“I saved the batch on which training blew up. When I run it alone, the loss is quite ordinary.”*
#
# `capture(model, x, y)` is called just before a step's forward pass, and returns a snapshot without
# disturbing the run. The optimiser then steps, and the loader writes the next batch into the same `x`
# and `y`. `replay(model, snapshot)` gets a newly built model and recomputes exactly that step's loss,
# `F.mse_loss(model(x), y)`, as often as it is asked. The model has dropout and is on the CPU.


# %% role="starter"
def capture(model, x, y):
    return {"weights": model.state_dict(), "x": x, "y": y}


def replay(model, snapshot):
    model.load_state_dict(snapshot["weights"])
    return F.mse_loss(model(snapshot["x"]), snapshot["y"])


# %% role="solution"
def capture(model, x, y):
    # copies, because the weights and the batch are both about to be overwritten
    state = {"weights": model.state_dict(), "x": x, "y": y, "generator": torch.get_rng_state()}
    return copy.deepcopy(state)


def replay(model, snapshot):
    model.load_state_dict(snapshot["weights"])
    torch.set_rng_state(snapshot["generator"])  # the same dropout mask
    return F.mse_loss(model(snapshot["x"]), snapshot["y"])


# %% role="try"
live, fresh = (nn.Sequential(nn.Linear(3, 8), nn.Dropout(), nn.Linear(8, 1)) for _ in range(2))
inputs, wanted = torch.randn(4, 3), torch.randn(4, 1)
snapshot = capture(live, inputs, wanted)
print("in the run:", fit(live, [(inputs, wanted)], 0.1, F.mse_loss)[0])
print("replayed:  ", float(replay(fresh, snapshot).detach()))

# %% role="check"
check("bug-vanishes-in-small-example", (capture, replay))

# %% [markdown]
# ## Shrink, state, verify
#
# A **minimal reproducer** is a program that shows the failure, and from which nothing more can be
# taken. You get there by cutting: remove half of something, run, and keep the cut if it still fails.
# Halve the steps, then the samples, the layers and the sizes, and at last replace the data with
# numbers typed by hand. Halving is quick. How many rounds will it take to find one picture in 1,024?


# %%
def standardise(x):
    x = x.flatten(1)
    return (x - x.mean(1, keepdim=True)) / x.std(1, keepdim=True)


def fails(x):
    return not standardise(x).isfinite().all()


suspects = images[:1024].clone()
suspects[700] = 0  # a scan that went wrong
while len(suspects) > 1:
    suspects = next(half for half in suspects.chunk(2) if fails(half))
    print(len(suspects), end=" ")
print()
describe(culprit=suspects)

# %% [markdown]
# Ten rounds, and the culprit explains itself: a blank picture has no spread to divide by. Now state
# the broken **invariant**, the thing that should always be true: *a finite picture gives a finite
# result*. Written as an assertion on the smallest input, it is a test.
#
# To **verify** a fix, see that test fail without it and pass with it. Then confirm that healthy inputs
# give what they gave before, and only then run the whole program again.


# %%
def mended(x):
    x = x.flatten(1)
    return (x - x.mean(1, keepdim=True)) / x.std(1, keepdim=True).clamp(min=1e-6)


def test_blank_picture(function):
    assert function(torch.zeros(1, 2)).isfinite().all(), "a finite picture gives a finite result"


with show_error():
    test_blank_picture(standardise)
test_blank_picture(mended)
print("healthy pictures unchanged:", torch.equal(mended(images[:100]), standardise(images[:100])))

# %% [markdown]
# Shrinking has one trap: **the small program may fail for another reason**. Had we cut the picture
# down to one pixel, we would still have seen a NaN. But it comes from the standard deviation of a
# single number, and our fix leaves it as it is. A true reproducer is cured by the fix that cures the
# original.

# %%
with show_warnings():
    print(standardise(torch.zeros(1, 1)), mended(torch.zeros(1, 1)))

# %% [markdown] case="bug-report-is-too-long"
# > *“A library's pooling function gives me NaN. I sent its author my training script, and the reply
# > was: ‘Could you make that smaller?’”*
#
# This time, do not fix the bug: shrink the program. `reproduce(pool)` calls `pool(x, padding)`, where
# `x` has shape `(batch, time, width)` and `padding` is a Boolean mask of shape `(batch, time)`. It must still
# raise an `AssertionError`, on every seed and for the same reason. The check confirms that by running
# it with a mended `pool` too, when it must pass. In all, give `pool` at most 4 numbers as `x`, and make
# at most 50 torch calls besides. Run the check after every cut.


# %% role="starter"
def reproduce(pool):
    texts, languages = scraped_phrases()
    letters, head = nn.Embedding(data.VOCABULARY, 16), nn.Linear(16, 5)
    optimizer = torch.optim.Adam([*letters.parameters(), *head.parameters()], lr=0.01)
    for start in range(0, len(texts), 32):
        batch = [text.strip("0123456789.,!? ") for text in texts[start : start + 32]]
        tokens = data.encode_batch(batch)  # (batch, time)
        x = F.dropout(letters(tokens), 0.1)  # (batch, time, width)
        logits = head(pool(x, tokens == data.PAD))
        loss = F.cross_entropy(logits, languages[start : start + 32])
        assert loss.isfinite(), f"the loss is {loss.item()} in the batch that starts at {start}"
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


# %% role="solution"
def reproduce(pool):
    # one phrase was "1984", and cleaning left nothing of it: a sequence that is all padding
    pooled = pool(torch.ones(1, 1, 1), torch.tensor([[True]]))
    assert pooled.isfinite().all(), "finite inputs should give a finite result"


# %% role="try"
try:
    reproduce(attention_pool)
    print("It no longer fails.")
except AssertionError as failure:
    print("It still fails:", failure)

# %% role="check"
check("bug-report-is-too-long", reproduce)

# %% [markdown]
# ## Hooks on the way back
#
# The build needs one more tool. `register_full_backward_hook` is the forward hook's twin: it runs when
# a module's backward pass ends. `grad_output` holds the gradients that the module *received*, one for
# each output, and `grad_input` those that it *hands on*, with `None` for an input that needs none.

# %%
triple = nn.Linear(1, 1, bias=False)
nn.init.constant_(triple.weight, 3.0)
with triple.register_full_backward_hook(
    lambda module, grad_input, grad_output: print("got", grad_output, "hands on", grad_input)
):
    (2 * triple(torch.ones(1, requires_grad=True))).backward()

# %% [markdown] case="build-nan-finder"
# Write the tool that you will want on the day of the next NaN: one call that examines a whole step, in
# both directions, and says where the trouble began. Anomaly mode may not do the work. Here, *bad*
# means that any entry is NaN or infinite.
#
# `first_nan(model, x, loss_fn)` computes `loss_fn(model(x))` and its gradients, in the mode that the
# model is in. `x` is a float tensor. Modules get tensors as positional arguments, return a tensor or a
# tuple of them, and never work in place; the model itself returns one tensor. Return the first of
# these that applies, or `None`. Modules are named as in `named_modules()`, where the model is `""`.
#
# 1. `("input", "")` if `x` is bad.
# 2. `("forward", name)` for the first module to finish with a bad output **although none of its inputs
#    was bad**. A module with children may do arithmetic of its own, before or after calling them.
# 3. `("loss", "")` if the loss is bad, or its gradient with respect to the model's output.
# 4. `("backward", name)` for the first module to hand on a bad gradient although it received none.
#    Follow the gradients all the way back to `x`, even though `x` arrives requiring none.
# 5. `("gradient", name)` for the first of `named_parameters()` that gets a bad gradient from this
#    step, whatever its `.grad` held before. Some parameters may be frozen or unused.
#
# Leave no trace: `x` and the model's hooks, modes, buffers and `.grad`s must end as they began. That
# holds even if the step raises an error, which you should let through.


# %% role="starter"
def first_nan(model, x, loss_fn):
    """Where a value that is not finite first appears in this step: `(kind, name)`, or `None`."""
    raise NotImplementedError


# %% role="solution"
def all_finite(tensors):
    tensors = tensors if isinstance(tensors, tuple) else (tensors,)
    return all(tensor is None or tensor.isfinite().all() for tensor in tensors)


def first_nan(model, x, loss_fn):
    """Where a value that is not finite first appears in this step: `(kind, name)`, or `None`."""
    found, handles = [], []

    def judge(kind, name, came_in, went_out):
        if all_finite(came_in) and not all_finite(went_out):  # it made the fault, not passed it on
            found.append((kind, name))

    def watch(name, module):
        forward = module.register_forward_hook(lambda _, i, o: judge("forward", name, i, o))
        back = module.register_full_backward_hook(lambda _, i, o: judge("backward", name, o, i))
        return [forward, back]

    judge("input", "", (), x)
    x = x.detach().requires_grad_()
    weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    try:
        for name, module in model.named_modules():
            handles += watch(name, module)
        output = model(x)
        loss = loss_fn(output)
        judge("loss", "", (), loss)
        output.register_hook(lambda grad: judge("loss", "", (), grad))
        # unlike backward(), this writes to no .grad
        _, *grads = torch.autograd.grad(loss, [x, *weights.values()], allow_unused=True)
        for name, grad in zip(weights, grads, strict=True):
            judge("gradient", name, (), grad)
    finally:
        for handle in handles:
            handle.remove()
        for name, buffer in model.named_buffers():
            buffer.copy_(buffers[name])  # batch norm may have taken in the NaN
    return found[0] if found else None


# %% role="try"
chain = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 3), nn.LayerNorm(3))
with once_written():
    print(first_nan(chain, torch.ones(1, 2), torch.sum))  # should be None
    print(first_nan(chain, torch.ones(1, 2), lambda out: (0 * out).sum().sqrt()))  # the loss
    nn.init.constant_(chain[1].weight, torch.inf)
    print(first_nan(chain, torch.ones(1, 2), torch.sum))  # forward, in "1"

# %% role="check"
check("build-nan-finder", first_nan)

# %% [markdown] role="use"
# A model brightens its pictures with a square root, standardises them and classifies them. A few of
# these hundred scans are damaged, and any one of those would ruin a run. Let your finder go through them.

# %% role="use"
from torchclinic.lessons.debugging_programs import damaged_scans, make_scan_reader

reader, scans = make_scan_reader(), damaged_scans()
with once_written():
    findings = {}
    for row, scan in enumerate(scans.split(1)):
        finding = first_nan(reader, scan, lambda out, row=row: F.cross_entropy(out[0], labels[row]))
        if finding:
            findings[row] = finding
    draw_findings(scans, findings)

# %% [markdown] role="use"
# Four scans, and three different causes. A blank one has no spread to divide by, and one has lost a
# row of pixels to NaN. The other two look healthy, and their losses are finite. But each has one pixel
# of exactly zero, where the slope of the root is infinite, and only the backward pass shows that.

# %% [markdown]
# ## From symptom to chapter
#
# Once you can name a symptom, the course may already have its cause.
#
# | what you see | where to look |
# |---|---|
# | a function does not exist; the GPU is not found | [00 · Start here](00_start.ipynb) |
# | a wrong shape or dtype; scrambled pictures; a tensor that changes by itself | [01 · Tensors](01_tensors.ipynb) |
# | `grad` is `None`; `modified by an inplace operation`; `backward through the graph a second time` | [02 · Autograd](02_autograd.ipynb) |
# | `mat1 and mat2 shapes cannot be multiplied`; a layer never trains; a prediction depends on its batch | [03 · Modules](03_modules.ipynb) |
# | batching fails; samples or augmentations repeat; a split lacks classes | [04 · Data](04_data.ipynb) |
# | the loss has a floor or is negative; the rate misbehaves; seeded runs differ | [05 · Training](05_training.ipynb) |
# | `Expected all tensors to be on the same device`; out of memory | [06 · Devices and memory](06_devices.ipynb) |
# | it is slow, or the timings make no sense | [07 · Profiling](07_profiling.ipynb) |
# | NaN or zero gradients only in half precision; the scaler complains | [08 · Mixed precision](08_amp.ipynb) |
# | compiling gains nothing, breaks the graph or happens again and again | [09 · Compile](09_compile.ipynb) |
# | a job hangs; ranks disagree; more GPUs change the score | [10 · Distributed training](10_ddp.ipynb) |
# | missing keys; `Weights only load failed`; a bump after a resume | [11 · Checkpointing](11_checkpointing.ipynb) |
# | NaN or `inf` in float32; a device-side assert; no error and no learning | this chapter |
# | the model works in Python, and not once it is exported | [13 · Export](13_export.ipynb) |
# | high accuracy, and the rare class is missed; a masked, weighted or smoothed loss misbehaves | [15 · Losses and metrics](15_losses.ipynb) |
# | a deep model's signal fades or explodes; a warm-up, weight decay or an average of the weights does harm | [16 · Initialisation](16_initialisation.ipynb) |
# | good weights score badly on your pictures; masks or boxes no longer fit theirs | [17 · Vision](17_vision.ipynb) |
# | a recurrent layer feels its padding, or loses its state; a forecast is too good | [18 · Sequences](18_sequences.ipynb) |
# | a language model has a superb loss and writes nonsense, or never learns to stop | [19 · Language models](19_language.ipynb) |
# | generated text repeats, runs on, or changes with the batch or the cache | [20 · Generation](20_generation.ipynb) |
# | pretrained weights do not help; a frozen part changes; an adapter never learns | [21 · Fine-tuning](21_finetuning.ipynb) |
# | a split model differs from the whole; a second machine spoils the run | [22 · Parallelism](22_parallelism.ipynb) |
# | several of these at once | [14 · Capstone](14_capstone.ipynb) |
#
# ## Recap
#
# Read the trace, record the environment, check the boundary, shrink, state the invariant, verify. If
# you are still stuck, the first five are exactly what a good forum post holds.
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | the line in the trace looks right | the bad value was made earlier | shape, dtype, device and graph, going backwards |
# | `device-side assert triggered` | an index out of range, reported late | restart; the CPU, or `CUDA_LAUNCH_BLOCKING=1` |
# | the loss is `inf` for a confident model | the logarithm of a probability that rounded to 0 | stay with log-probabilities |
# | NaN everywhere | it spreads from one place | hooks that find the first output that is not finite |
# | a finite loss, a NaN gradient | an infinite slope, even in a discarded branch | anomaly mode; make the input safe first |
# | slow since a bug hunt | anomaly mode is still on | use it in a `with` block |
# | all weights are NaN after one step | clipping spread one bad gradient | skip the step unless the norm is finite |
# | one batch cannot be memorised | a fault in the model, the loss or the step | read the height of the floor |
# | no error, and you do not know where to begin | perhaps one of the well-known slips | run the loop under `examine` |
# | stuck after a few large steps | dead units | count them with hooks; lower the rate |
# | the failing batch works alone | other weights, other random numbers | copy all three before the step |
# | NaN from attention | a sequence that is all padding | a finite mask value, and zeros for that row |
#
# </details>
#
# Read more: [anomaly detection](https://docs.pytorch.org/docs/stable/autograd.html#debugging-and-anomaly-detection),
# [numerical accuracy](https://docs.pytorch.org/docs/stable/notes/numerical_accuracy.html) and
# [reproducibility](https://docs.pytorch.org/docs/stable/notes/randomness.html).
#
# **Next:** [13 · Export](13_export.ipynb), where a finished model leaves Python.
