# %% [markdown]
# # 02 · Autograd
#
# > *“I called `backward()`, and my weight's gradient is `None`. I fixed that, and now the loss
# > goes down, comes back up and goes down again. What is PyTorch doing behind my back?”*
#
# It is taking notes. As your code computes, PyTorch records each operation, and it can then read
# the record backwards to work out how every weight should change. That machinery is **autograd**.
# Nearly all its surprises come down to one question: *what was recorded, and what was not?*
#
# By the end of this chapter you will be able to
#
# - follow a gradient from the loss to a weight, and find where one gets lost;
# - write a training loop, by hand and with an optimiser, that records no more than it needs;
# - differentiate a gradient, write an operation of your own, and test that its gradient is right.
#
# You need the chapters up to [01 · Tensors](01_tensors.ipynb), and the idea of a slope; PyTorch
# does the calculus. Allow **3¼ hours**, with a break before “What a graph costs”.

# %% role="setup"
import math

import torch

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written, show_error, show_warnings

torch.manual_seed(0)
device = get_device()

# %% [markdown]
# ## What a gradient is for
#
# Here are five made-up taxi receipts. Suppose that a fare is a `base` charge plus a `rate` for each
# kilometre. That formula is a **model**, and its two unknown numbers are its **parameters**, or
# **weights**. The **loss** says how wrong the model is: here, by the mean squared error of
# chapter 01. **Training** is the search for weights that make the loss small.

# %%
km = torch.tensor([0.5, 1.0, 1.5, 2.0, 3.0], device=device)
fares = torch.tensor([4.1, 4.8, 6.1, 7.0, 9.0], device=device)


def fare_loss(rate, base):
    return (rate * km + base - fares).pow(2).mean()


print(f"loss at rate 1.000: {fare_loss(1.000, 3.0):.4f}")
print(f"loss at rate 1.001: {fare_loss(1.001, 3.0):.4f}")
print(f"slope: {(fare_loss(1.001, 3.0) - fare_loss(1.000, 3.0)) / 0.001:.1f}")

# %% [markdown]
# A nudge upwards lowered the loss, so the rate should rise. The slope of the loss with respect to a
# weight is that weight's **gradient**. Nudging costs a run of the model per weight, and real models
# have millions. Autograd finds them all in one sweep: mark a tensor with `requires_grad=True`,
# compute the loss, call `backward()` on it, and read the tensor's `.grad`.

# %%
rate = torch.tensor(1.0, device=device, requires_grad=True)
loss = fare_loss(rate, 3.0)
print("before backward:", rate.grad)
loss.backward()
print("after backward: ", rate.grad)

# %%
from torchclinic.lessons import autograd as pictures

pictures.draw_slopes(lambda rate: fare_loss(rate, 3.0), at=[0.5, 2.0, 3.0], name="rate")

# %% [markdown]
# Each straight line has the slope that `backward()` reported at its dot. Notice that the way down
# is always **against the sign** of the gradient, and that the gradient fades to zero at the bottom.
#
# ## The graph
#
# Computing the loss is the **forward pass**. During it, every result that depends on a marked
# tensor gets a `grad_fn`: a note of the operation that made it, linked to the notes of its inputs.
# Together the notes form the **graph**. Take a single trip, 3 km for a fare of 4, with numbers
# small enough to follow by hand.

# %%
rate = torch.tensor(2.0, device=device, requires_grad=True)
base = torch.tensor(1.0, device=device, requires_grad=True)

metered = rate * 3
fare = metered + base
error = fare - 4
loss = error**2

for result in (metered, fare, error, loss):
    print(result.item(), "made by", result.grad_fn.name())

# %% [markdown]
# The **backward pass** walks the graph from the loss to the weights, carrying a number that starts
# at 1. Each operation multiplies what arrives by its own local slope and hands the product on; that
# is the **chain rule**. Squaring has the slope `2 * error`, adding has the slope 1, and multiplying
# by 3 has the slope 3. Predict what reaches `rate`. The next cell runs `backward()` and draws what
# really flowed.

# %%
pictures.draw_backward(loss, rate=rate, base=base, metered=metered, fare=fare, error=error)

# %% [markdown]
# Read it from right to left. The square turns 1 into 6, the addition passes 6 to both its inputs,
# and the multiplication turns 6 into 18. No operation needs to know anything but its own slope.
#
# Now let the loss also punish a high rate, so that `rate` is used twice. What will its `.grad` be?

# %%
rate = torch.tensor(2.0, device=device, requires_grad=True)
base = torch.tensor(1.0, device=device, requires_grad=True)

error = rate * 3 + base - 4
loss = error**2 + rate**2
pictures.draw_backward(loss, rate=rate, base=base, error=error)

# %% [markdown]
# Where two paths meet, their gradients **add**. Notice too that this is a new graph: each forward
# pass records its own, so a model may use any Python `if` or loop.
#
# Larger tensors work the same way, and `.grad` has the shape of its tensor: one slope per entry. The
# loss, though, has to be one number, so reduce it with `sum` or `mean` first.

# %%
x = torch.tensor([1.0, 2.0, 3.0], device=device, requires_grad=True)
with show_error():
    (x**2).backward()

(x**2).sum().backward()
print(x.grad)

# %% [markdown]
# ## Leaves
#
# The green boxes in those pictures are **leaves**: tensors that no recorded operation made, so that
# the graph ends there. Only a leaf that requires a gradient has its `.grad` filled in. Gradients
# flow *through* the results in between, and are then thrown away to save memory. Below, which of the
# two tensors will have a gradient?

# %%
celsius = torch.tensor([10.0, 20.0], device=device, requires_grad=True)
kelvin = celsius + 273.15
kelvin.sum().backward()

with show_warnings(lines=1):
    print("celsius: leaf", celsius.is_leaf, " grad", celsius.grad)
    print("kelvin:  leaf", kelvin.is_leaf, "grad", kelvin.grad)

# %% [markdown]
# To peek at a gradient in between, call `retain_grad()` on that result before the backward pass. It
# is for looking only: the result is still no leaf, and so no use as a weight.
#
# Recording starts when a tensor is marked, and whatever happened earlier leaves no trace. The method
# `requires_grad_()` marks a tensor that already exists. Even `to` is recorded, whenever it has to
# make a copy in another dtype or on another device.

# %%
x = torch.arange(3.0, device=device).flip(0)
print("not marked: leaf", x.is_leaf, " requires_grad", x.requires_grad)
x.requires_grad_()
print("marked:     leaf", x.is_leaf, " requires_grad", x.requires_grad)
x = x.to(torch.float16)
print("converted:  leaf", x.is_leaf, "grad_fn", x.grad_fn.name())

# %% [markdown] case="grad-is-none-after-scaling"
# > *“I made my weights with `requires_grad=True`, and `backward()` runs. Still `weights.grad` is
# > `None`. It worked until I read that the starting values ought to be smaller.”*
#
# `make_weights(inputs, outputs, device)` should return a float32 tensor of shape
# `(inputs, outputs)` on the given device, whichever that is. Its entries are standard normal random
# numbers, the kind that `torch.randn` draws, divided by the square root of `inputs`. It must be fit
# to train: a leaf that gets a gradient. Each call draws new numbers.


# %% role="starter"
def make_weights(inputs, outputs, device):
    return torch.randn(inputs, outputs, device=device, requires_grad=True) / math.sqrt(inputs)


# %% role="solution"
def make_weights(inputs, outputs, device):
    # finish the arithmetic before recording starts, so that the result is itself the leaf
    weights = torch.randn(inputs, outputs, device=device) / math.sqrt(inputs)
    return weights.requires_grad_()


# %% role="try"
weights = make_weights(2, 3, device)
weights.sum().backward()
print(weights.grad)  # should be all ones

# %% role="check"
check("grad-is-none-after-scaling", make_weights)

# %% [markdown]
# ## Where a graph breaks
#
# Autograd sees only what torch operations do to tensors. A Python number or a NumPy array has no
# `grad_fn`, so a value that passes through one comes back as a constant. `detach()` makes the same
# cut on purpose: it gives a tensor that shares the values and has no history. All four results
# below equal 9, and the slope of x² at 3 is 6. Which will report it?

# %%
squares = {
    "x * x": lambda x: x * x,
    "x * x.item()": lambda x: x * x.item(),
    "x * x.detach()": lambda x: x * x.detach(),
    "torch.stack([x, x]).prod()": lambda x: torch.stack([x, x]).prod(),
}
for name, square in squares.items():
    x = torch.tensor(3.0, device=device, requires_grad=True)
    y = square(x)
    y.backward()
    print(f"{name:28} value {y.item()}  gradient {x.grad.item()}")

# %% [markdown]
# The right value, half the gradient and no error: `backward()` is content as long as *one* path
# survives. It complains only when every path is cut. The tempting cure for that complaint is to mark
# the loss itself. This makes a new leaf with nothing behind it, so the error goes and the fault stays.

# %%
x = torch.tensor(3.0, device=device, requires_grad=True)
loss = x.detach() ** 2
with show_error():
    loss.backward()

loss.requires_grad_().backward()
print("no error now, and x.grad is", x.grad)

# %% [markdown] case="branches-get-no-gradient"
# > *“My model has several branches, and learns how to mix their scores. The mix trains. The
# > branches end exactly as they began, and all I ever saw was a warning about a scalar.”*
#
# In `mixed_score(x, branches, mix)`, `x` has the shape `(batch, features)`, where **features** are
# the numbers that describe one sample. `branches` is a list of any number of weights of shape
# `(features,)`, and `mix` has one entry per branch. The value that it returns is right. A backward
# pass from it should give `mix` and every branch their gradients. (`tanh` squashes any number into
# the range from −1 to 1.)


# %% role="starter"
def mixed_score(x, branches, mix):
    scores = [torch.tanh(x @ branch).mean() for branch in branches]
    scores = torch.tensor(scores, device=x.device)
    return (scores * mix).sum()


# %% role="solution"
def mixed_score(x, branches, mix):
    scores = [torch.tanh(x @ branch).mean() for branch in branches]
    # stack is a recorded operation; torch.tensor copies the numbers and leaves their history
    scores = torch.stack(scores)
    return (scores * mix).sum()


# %% role="try"
branches = [torch.full((3,), value, device=device, requires_grad=True) for value in (0.1, 0.2)]
mix = torch.ones(2, device=device, requires_grad=True)
mixed_score(torch.ones(4, 3, device=device), branches, mix).backward()
print("mix:     ", mix.grad)
print("branches:", [branch.grad for branch in branches])  # neither should be None

# %% role="check"
check("branches-get-no-gradient", mixed_score)

# %% [markdown]
# ## Gradients accumulate
#
# Before we train, one more surprise. This cell computes the same loss three times, from the same
# `x`, with a new graph each time. The slope is 6 every time. What will it print?

# %%
x = torch.tensor(3.0, device=device, requires_grad=True)
for _ in range(3):
    (x**2).backward()
    print(x.grad.item())

# %% [markdown]
# `backward()` **adds** to `.grad`, and nothing clears it for you. That is useful: data that is too
# big for one pass can go through in pieces, and the gradients of the pieces add up to the gradient
# of the total. When you want a fresh start, set `.grad` to `None`.
#
# ## Gradient descent by hand
#
# **Gradient descent** moves every weight a little against its gradient, over and over. The
# **learning rate**, `lr`, says how little. The move is no part of the model and must not be
# recorded, so it goes in a `torch.no_grad()` block, which pauses the recording. Outside one, autograd
# refuses to let you overwrite a marked leaf.

# %%
rate = torch.tensor(0.0, device=device, requires_grad=True)
base = torch.tensor(0.0, device=device, requires_grad=True)
lr = 0.1

for step in range(201):
    loss = fare_loss(rate, base)  # 1. forward
    loss.backward()  # 2. backward
    with torch.no_grad():  # 3. update
        rate -= lr * rate.grad
        base -= lr * base.grad
    rate.grad = base.grad = None  # 4. clear
    if step % 50 == 0:
        print(f"step {step:3}  loss {loss:7.3f}  rate {rate:.2f}  base {base:.2f}")

with show_error():
    rate -= 0.1

# %% [markdown]
# The taxi charges 3 to start and 2 a kilometre, and you have trained a model. Those four steps are
# the whole of training, however large the model grows.

# %% [markdown] case="weights-never-move"
# > *“I moved my update into a function and added weight decay, which shrinks the weights a little
# > at each step. The gradients look healthy, but the loss is the same to the last digit for ever.”*
#
# `descend(parameters, lr, keep)` takes a list of leaves, of any shape, whose gradients are ready.
# It should multiply each by `keep`, and then subtract `lr` times its gradient. It returns nothing:
# the caller goes on training the tensors that it passed in, and clears their gradients itself.


# %% role="starter"
def descend(parameters, lr, keep):
    with torch.no_grad():
        for parameter in parameters:
            parameter = keep * parameter - lr * parameter.grad


# %% role="solution"
def descend(parameters, lr, keep):
    with torch.no_grad():
        for parameter in parameters:
            # write into the caller's tensor; a plain = would only point our name at a new one
            parameter.copy_(keep * parameter - lr * parameter.grad)


# %% role="try"
weights = torch.tensor([10.0, 20.0], device=device, requires_grad=True)
weights.sum().backward()  # both gradients are 1
descend([weights], lr=0.5, keep=0.9)
weights  # should be 8.5, 17.5

# %% role="check"
check("weights-never-move", descend)

# %% [markdown]
# ## The same loop with an optimiser
#
# An **optimiser** holds a list of leaves and does steps 3 and 4 for all of them: `step()` updates
# them from their `.grad`, and `zero_grad()` clears it. `torch.optim.SGD` makes the very update that
# we wrote. It never sees the loss; `.grad` is its only link to the backward pass. Let us run it
# twice, and leave out the clearing the second time.


# %%
def fit_fares(clear, steps=60):
    weights = torch.zeros(2, device=device, requires_grad=True)  # rate and base
    optimizer = torch.optim.SGD([weights], lr=0.1)
    path = [weights.tolist()]
    for _ in range(steps):
        if clear:
            optimizer.zero_grad()
        fare_loss(*weights).backward()
        optimizer.step()
        path.append(weights.tolist())
    return path


healthy, broken = fit_fares(clear=True), fit_fares(clear=False)
pictures.draw_descents(fare_loss, healthy, broken, names=("rate", "base"))

# %% [markdown]
# The rings join weights of equal loss, like the contours of a valley. With clearing, the weights
# close in on the bottom. Without it, each step repeats all the earlier ones, so they are
# flung across the valley and up the other side. Notice that the broken loss falls at first too.
#
# Real data comes in batches, drawn at random, with one update for each. That is the *stochastic* in
# SGD, stochastic gradient descent. One pass over all the batches is an **epoch**.

# %% [markdown] case="gradients-grow-every-step"
# > *“With all my data in one batch, this trains beautifully. Split into many batches, the loss
# > lurches about. It can't be the usual mistake, because I do call `zero_grad`.”*
#
# `train(weights, batches, epochs, lr)` should train `weights` in place with plain SGD. In each epoch
# it goes through the `(x, target)` pairs in order, and makes one update per batch from the mean
# squared error of that batch alone.


# %% role="starter"
def train(weights, batches, epochs, lr):
    optimizer = torch.optim.SGD([weights], lr=lr)
    for _ in range(epochs):
        optimizer.zero_grad()
        for x, target in batches:
            loss = (x @ weights - target).pow(2).mean()
            loss.backward()
            optimizer.step()


# %% role="solution"
def train(weights, batches, epochs, lr):
    optimizer = torch.optim.SGD([weights], lr=lr)
    for _ in range(epochs):
        for x, target in batches:
            # once per update, or this batch's gradient is added to those before it
            optimizer.zero_grad()
            loss = (x @ weights - target).pow(2).mean()
            loss.backward()
            optimizer.step()


# %% role="try"
batches = [(torch.ones(4, 1, device=device), torch.full((4,), 5.0, device=device))] * 10
weights = torch.zeros(1, device=device, requires_grad=True)
for epoch in range(4):
    train(weights, batches, epochs=1, lr=0.05)
    print(f"epoch {epoch}: {weights.item():.2f}")  # should rise towards 5 and never pass it

# %% role="check"
check("gradients-grow-every-step", train)

# %% [markdown]
# ## When there is no gradient
#
# Despite its name, `zero_grad()` sets `.grad` to `None`. So `None` means “no backward pass has
# reached this tensor since it was cleared”, which is different from a slope of zero. The optimiser
# skips such a tensor. Follow two weights through one step, when the loss uses only one of them.

# %%
used = torch.tensor(3.0, device=device, requires_grad=True)
spare = torch.tensor(3.0, device=device, requires_grad=True)
optimizer = torch.optim.SGD([used, spare], lr=0.1)

for action in [(used**2).backward, optimizer.step, optimizer.zero_grad]:
    action()
    print(f"after {action.__name__:10} used.grad: {used.grad}   spare.grad: {spare.grad}")

# %% [markdown]
# You can **freeze** a weight, so that it gets no gradient, with `requires_grad_(False)`. With every
# weight frozen by mistake you would expect `backward()` to object. But if the *data* is marked, there
# is still a graph, and training runs happily while it learns nothing. Leave data unmarked unless you
# want its gradient, and when in doubt print the weights' flags.

# %%
frozen = torch.ones(2, device=device, requires_grad=True).requires_grad_(False)
data = torch.tensor([1.0, 2.0], device=device, requires_grad=True)
(data @ frozen).backward()
print("weights: requires_grad", frozen.requires_grad, "grad", frozen.grad)
print("data:    requires_grad", data.requires_grad, " grad", data.grad)

# %% [markdown] case="gradient-logger-meets-none"
# > *“I wanted to watch the size of my gradients, and got `'NoneType' object has no attribute
# > 'norm'`. But the model learns, so there must be gradients!”*
#
# `logged_step(parameters, compute_loss, optimizer)` should make one ordinary training step, and is
# called again for each further one. `parameters` maps names to weights, and `compute_loss()` runs the
# forward pass. It returns a dictionary from each name to the **norm** of this step's gradient: its
# length as a vector, which `norm()` gives. Weights that this step's loss does not use are left out.


# %% role="starter"
def logged_step(parameters, compute_loss, optimizer):
    compute_loss().backward()
    optimizer.step()
    optimizer.zero_grad()
    return {name: p.grad.norm().item() for name, p in parameters.items()}


# %% role="solution"
def logged_step(parameters, compute_loss, optimizer):
    compute_loss().backward()
    # gradients exist between backward and zero_grad, and only where the backward pass reached
    norms = {name: p.grad.norm().item() for name, p in parameters.items() if p.grad is not None}
    optimizer.step()
    optimizer.zero_grad()
    return norms


# %% role="try"
named = {name: torch.ones(4, device=device, requires_grad=True) for name in ("body", "extra")}
sgd = torch.optim.SGD(named.values(), lr=0.1)
logged_step(named, lambda: named["body"].sum(), sgd)  # should be {'body': 2.0}

# %% role="check"
check("gradient-logger-meets-none", logged_step)

# %% [markdown]
# That is all you need to train a model, and a good place for a break.
#
# ## What a graph costs
#
# To find its local slope, an operation often needs values from the forward pass: the square needed
# `error`. So the graph holds on to them. These **saved tensors** live until a backward pass uses
# them, or until nothing refers to the graph any more. Here are two ways to get the same gradient
# from eight batches. Will they need the same memory?


# %%
def memory_per_batch(backward_each):
    weights = torch.randn(64, 64, device=device, requires_grad=True)
    losses, megabytes = [], []
    with pictures.SavedMemory() as saved:  # weighs the tensors that graphs are holding
        for x in torch.randn(8, 4096, 64, device=device):
            losses.append(torch.tanh(x @ weights).mean())
            megabytes.append(saved.megabytes())
            if backward_each:
                losses.pop().backward()
        if losses:
            sum(losses).backward()
    return megabytes


pictures.draw_memory(memory_per_batch(backward_each=True), memory_per_batch(backward_each=False))

# %% [markdown]
# Each loss in that list is a single number, yet it keeps a whole graph alive. Call `backward()` as
# you go and let `.grad` do the adding. When you keep a loss only to report it, keep `loss.item()`.
#
# ## Grad modes
#
# Often you want no gradient at all, as in **validation**, where you score a model on data that it
# has not trained on. Whether operations are recorded is the **grad mode**. Two blocks switch it off,
# and put it back as it was when they end. Both also work as decorators, as in `@torch.no_grad()`.

# %%
w = torch.ones(2, device=device, requires_grad=True)
print("normally:      ", (w * 2).requires_grad)
with torch.no_grad():
    print("no_grad:       ", (w * 2).requires_grad)
with torch.inference_mode():
    print("inference_mode:", (w * 2).requires_grad)

# %% [markdown]
# `inference_mode` skips a little more bookkeeping, at a price: autograd may never save a tensor
# made inside it. That bites when you train one model on the outputs of another. Use `no_grad` for
# results that will meet training later, or `clone()` them outside the block.

# %%
with torch.inference_mode():
    features = torch.ones(2, device=device) * 5

with show_error(lines=1):
    (features * w).sum().backward()

(features.clone() * w).sum().backward()
print("from a clone:", w.grad)

# %% [markdown]
# Grad mode decides whether *new* operations are recorded, and nothing else. Here the forward pass
# runs before the block, and `backward()` and `step()` run inside it. Will the weight change?

# %%
w = torch.tensor(3.0, device=device, requires_grad=True)
loss = w**2
with torch.no_grad():
    loss.backward()
    torch.optim.SGD([w], lr=0.1).step()
print(f"{w:.1f}")

# %% [markdown]
# It does, because the graph was already there. The opposite surprise is that the mode reaches into
# every function that the block calls, however far down. A function that really needs a graph can ask
# for one with `torch.enable_grad()`. That overrides `no_grad`, but not `inference_mode`.


# %%
def innocent():
    return w**2


with torch.no_grad():
    with show_error():
        innocent().backward()
    with torch.enable_grad():
        print("enable_grad inside no_grad:       ", innocent().requires_grad)
with torch.inference_mode(), torch.enable_grad():
    print("enable_grad inside inference_mode:", innocent().requires_grad)

# %% [markdown] case="validation-builds-graphs"
# > *“Training fits in memory and validation doesn't, which makes no sense. I use `no_grad`, and I
# > checked that the result has no `grad_fn`.”*
#
# `predict_all(model, batches)` calls the function `model` on each batch, and returns the predictions
# joined along the first dimension. No graph should be recorded at any point. It should leave the
# grad mode as it found it, whether that was on or off.


# %% role="starter"
def predict_all(model, batches):
    predictions = [model(batch) for batch in batches]
    with torch.no_grad():
        return torch.cat(predictions)


# %% role="solution"
def predict_all(model, batches):
    # graphs are recorded while the model runs, so that is what the block must cover
    with torch.no_grad():
        return torch.cat([model(batch) for batch in batches])


# %% role="try"
from torchclinic.lessons.autograd import SavedMemory

weights = torch.randn(64, 64, device=device, requires_grad=True)


def watched_model(batch):
    prediction = torch.tanh(batch @ weights).mean(dim=1)
    print(f"graphs hold {meter.megabytes():.0f} MB")  # should stay at 0
    return prediction


with SavedMemory() as meter:
    predict_all(watched_model, list(torch.randn(4, 4096, 64, device=device)))

# %% role="check"
check("validation-builds-graphs", predict_all)

# %% [markdown]
# ## Going through a graph twice
#
# A backward pass frees the saved tensors as it goes, so a graph is normally good for one pass. Here
# two losses share the step that makes `hidden`. The first pass uses that step up, and the second
# fails on reaching it.

# %%
w = torch.tensor(3.0, device=device, requires_grad=True)
hidden = w**2
(2 * hidden).backward()
with show_error(lines=1):
    (5 * hidden).backward()

# %% [markdown]
# The message suggests `retain_graph=True`, which keeps the saved tensors for another pass. That is
# right when you *mean* to go through the same operations twice, as here, though adding the losses
# and making one pass is simpler. If you did not mean to, the error is good news: it has found a
# tensor that brought an old graph along, and the flag would only hide it.

# %%
w.grad = None
hidden = w**2
(2 * hidden).backward(retain_graph=True)
(5 * hidden).backward()
print("two passes:", w.grad.item())

w.grad = None
hidden = w**2
(2 * hidden + 5 * hidden).backward()
print("one pass:  ", w.grad.item())

# %% [markdown] case="steps-get-slower-every-iteration"
# > *“My model reads an endless stream and carries a memory from step to step. I got an error about
# > going backward a second time, and did what it said. Now every step is slower than the last.”*
#
# In `follow(model, optimizer, stream, memory)`, the function `model(memory, x)` gives the next
# memory, which is also the prediction. For each `(x, target)` there should be one update, from a
# backward pass through **that step alone**: the memory's values carry over, but count as constants.
# It returns the last memory.


# %% role="starter"
def follow(model, optimizer, stream, memory):
    for x, target in stream:
        memory = model(memory, x)
        loss = (memory - target).pow(2).mean()
        optimizer.zero_grad()
        loss.backward(retain_graph=True)
        optimizer.step()
    return memory


# %% role="solution"
def follow(model, optimizer, stream, memory):
    for x, target in stream:
        # keep the values and drop their history; then there is no old graph to retain
        memory = model(memory.detach(), x)
        loss = (memory - target).pow(2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return memory


# %% role="try"
gain = torch.ones(1, device=device, requires_grad=True)
visits = []


def counted_model(memory, x):
    visits.append(0)
    memory = 0.5 * memory + gain * x

    def count(gradient):
        visits[-1] += 1

    memory.register_hook(count)  # called whenever a backward pass comes through this tensor
    return memory


stream = torch.rand(8, 2, 1, device=device)  # eight pairs (x, target)
follow(counted_model, torch.optim.SGD([gain], lr=0.1), stream, torch.zeros(1, device=device))
print("steps that each backward pass went through:", visits)  # should be all ones

# %% role="check"
check("steps-get-slower-every-iteration", follow)

# %% [markdown]
# ## In-place operations
#
# A saved tensor is not a copy. If you overwrite it, with `+=` or a method that ends in `_`, the
# backward pass would use the wrong values. So a tensor counts the writes to it, as its **version**,
# and autograd compares that with the version that it saved. The slope of `exp` is its own result;
# the slope of `3 * x` needs no result. Which of the two will object?

# %%
x = torch.tensor(0.0, device=device, requires_grad=True)

y = 3 * x
y += 1
y.backward()
print("3 * x, then += 1:", x.grad.item())

y = x.exp()
y += 1
with show_error(lines=1):
    y.backward()

# %% [markdown]
# The error comes at `backward()`, which may be far from the write. It gives you the shape of the
# tensor to look for, and chapter 12 shows how to find the line. Here the cure is `y = y + 1`, which
# makes a new tensor.
#
# Old code sometimes writes through `.data`, which slips past the version count. The error goes, and
# so does the right answer: the slope of `exp` at 0 is 1.

# %%
x.grad = None
y = x.exp()
y.data += 1
y.backward()
print("through .data:", x.grad.item())

# %% [markdown] case="inplace-error-after-optimizer-step"
# > *“A forger makes fake samples, and a critic learns to score them below real ones. I get `modified
# > by an inplace operation`, but there is no `+=` or underscore method anywhere in my code.”*
#
# `play_round` is called once per round, and should update each player once. First the **critic**
# takes a step to lower `fake_score - real_score`. Then the **forger** takes a step to lower
# `-fake_score`, as scored by the critic **after its update**. Each learns from its own loss alone.


# %% role="starter"
def play_round(forger, critic, forger_optimizer, critic_optimizer, noise, real):
    fake = noise @ forger  # (batch, features)
    fake_score = torch.tanh(fake @ critic).mean()
    real_score = torch.tanh(real @ critic).mean()

    critic_optimizer.zero_grad()
    (fake_score - real_score).backward(retain_graph=True)
    critic_optimizer.step()

    forger_optimizer.zero_grad()
    (-fake_score).backward()
    forger_optimizer.step()


# %% role="solution"
def play_round(forger, critic, forger_optimizer, critic_optimizer, noise, real):
    fake = noise @ forger  # (batch, features)
    # detached, the critic's backward pass leaves the forger's graph unused
    fake_score = torch.tanh(fake.detach() @ critic).mean()
    real_score = torch.tanh(real @ critic).mean()

    critic_optimizer.zero_grad()
    (fake_score - real_score).backward()
    critic_optimizer.step()

    # step() overwrote the critic, so the new critic needs a forward pass of its own
    fake_score = torch.tanh(fake @ critic).mean()
    forger_optimizer.zero_grad()
    (-fake_score).backward()
    forger_optimizer.step()


# %% role="try"
forger = torch.zeros(2, 3, device=device, requires_grad=True)
critic = torch.zeros(3, device=device, requires_grad=True)
optimizers = [torch.optim.SGD([player], lr=0.5) for player in (forger, critic)]
noise, real = torch.ones(4, 2, device=device), torch.ones(4, 3, device=device)
play_round(forger, critic, *optimizers, noise, real)
print(critic, forger, sep="\n")  # should be all 0.5, and all 0.25

# %% role="check"
check("inplace-error-after-optimizer-step", play_round)

# %% [markdown]
# ## Gradients of gradients
#
# `torch.autograd.grad(output, inputs)` runs a backward pass and *returns* the gradients, as a tuple,
# without touching any `.grad`. A backward pass is itself made of tensor operations, so it can be
# recorded too. Ask for that with `create_graph=True`, and you can take the slope of a slope. For x³
# at 2, the slope 3x² is 12, and its slope 6x is 12 again. And the third?

# %%
x = torch.tensor(2.0, device=device, requires_grad=True)
(first,) = torch.autograd.grad(x**3, x, create_graph=True)
(second,) = torch.autograd.grad(first, x, create_graph=True)
(third,) = torch.autograd.grad(second, x)
print(first, second, third, f"x.grad: {x.grad}", sep="\n")

# %% [markdown]
# The third has no `grad_fn`: its backward pass was not recorded, so to autograd it is a constant.
#
# Here is a trick for many points at once. When each output depends only on its own input, the
# gradient of their **sum** holds every output's own slope.

# %%
x = torch.linspace(-3, 3, 200, device=device, requires_grad=True)
y = torch.tanh(x)
(slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
(bend,) = torch.autograd.grad(slope.sum(), x)
pictures.draw_curves(x, {"tanh(x)": y, "its slope": slope, "the slope of its slope": bend})

# %% [markdown]
# Each curve is near zero where the one before it is flat. Notice how the slope of `tanh` dies away on
# both sides: a gradient that passes through there is multiplied by almost nothing.

# %% [markdown] case="gradient-penalty-changes-nothing"
# > *“I want a smoother model, so I added a penalty on steep slopes. The printed loss goes up with
# > the penalty's strength, yet the trained weights come out the same at 0 and at 1000.”*
#
# `smooth_loss(model, x, target, strength)` returns the mean squared error plus `strength` times a
# penalty: the squared length of each prediction's gradient with respect to its own row of `x`,
# averaged over the batch. The value is right. The caller's `backward()` should train the model's
# weights on both terms, and until then their `.grad` must stay untouched.


# %% role="starter"
def smooth_loss(model, x, target, strength):
    x = x.detach().requires_grad_()  # (batch, features)
    predictions = model(x)  # (batch,)
    (slopes,) = torch.autograd.grad(predictions.sum(), x, retain_graph=True)
    penalty = slopes.pow(2).sum(dim=1).mean()
    return (predictions - target).pow(2).mean() + strength * penalty


# %% role="solution"
def smooth_loss(model, x, target, strength):
    x = x.detach().requires_grad_()  # (batch, features)
    predictions = model(x)  # (batch,)
    # record how the slopes depend on the weights; this also retains the forward graph
    (slopes,) = torch.autograd.grad(predictions.sum(), x, create_graph=True)
    penalty = slopes.pow(2).sum(dim=1).mean()
    return (predictions - target).pow(2).mean() + strength * penalty


# %% role="try"
weights = torch.ones(2, device=device, requires_grad=True)
x, target = torch.ones(3, 2, device=device), torch.zeros(3, device=device)
for strength in (0, 10):
    weights.grad = None
    loss = smooth_loss(lambda x: x @ weights, x, target, strength)
    loss.backward()
    print(f"strength {strength:2}  loss {loss:4.1f}  gradient {weights.grad}")  # 4s, then 24s

# %% role="check"
check("gradient-penalty-changes-nothing", smooth_loss)

# %% [markdown]
# ## An operation of your own
#
# Now and then you need a box in the graph that PyTorch lacks: for code that runs outside torch, or
# to use less memory. Subclass `torch.autograd.Function`. Its `forward` computes the result,
# unrecorded, and saves what it will need on `ctx`. Its `backward` is handed the gradient that
# arrives, and returns one gradient for each input. You call it through `apply`.


# %%
class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, arriving):
        (x,) = ctx.saved_tensors
        return arriving * 3 * x**2


x = torch.tensor(2.0, device=device, requires_grad=True)
cube = Cube.apply(x)
pictures.draw_backward(5 * cube, x=x, cube=cube)

# %% [markdown]
# Our box does what every box does: 5 arrives, the local slope is 12, and 60 leaves.
#
# Autograd believes whatever your `backward` says, so test it. `torch.autograd.gradcheck` nudges each
# input, as we did with the taxi's rate, and compares. Its nudge is a millionth, which float32 is too
# coarse to measure, so even right code can fail there. Give it float64, and use the CPU, because `mps`
# has no float64.

# %%
x = torch.tensor([0.7, -1.3, 2.1], dtype=torch.float64, requires_grad=True)
print("float64:", torch.autograd.gradcheck(Cube.apply, (x,)))

with show_warnings(lines=1):
    x = x.detach().float().requires_grad_()
    print("float32:", torch.autograd.gradcheck(Cube.apply, (x,), raise_exception=False))

# %% [markdown] case="custom-op-gradient-only-right-for-sum"
# > *“I wrote my own operation for the length of a vector. I tested it with `.sum().backward()`, and
# > the gradients match the built-in exactly. With a real loss, the model walks the wrong way.”*
#
# `Length` is a `torch.autograd.Function`. `Length.apply(a, b)` takes two tensors of one shape and
# gives √(a² + b²), entry by entry. Both inputs should get the right gradient, whatever the loss does
# with the result. The length is never zero.


# %% role="starter"
class Length(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        length = (a**2 + b**2).sqrt()
        ctx.save_for_backward(a, b, length)
        return length

    @staticmethod
    def backward(ctx, grad_output):
        a, b, length = ctx.saved_tensors
        return a / length, b / length


# %% role="solution"
class Length(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        length = (a**2 + b**2).sqrt()
        ctx.save_for_backward(a, b, length)
        return length

    @staticmethod
    def backward(ctx, grad_output):
        a, b, length = ctx.saved_tensors
        # the chain rule: what arrives, times the local slope, for each input
        return grad_output * a / length, grad_output * b / length


# %% role="try"
a = torch.tensor([3.0], device=device, requires_grad=True)
b = torch.tensor([4.0], device=device, requires_grad=True)
for name, length in [("built-in", torch.hypot), ("yours", Length.apply)]:
    of_sum = torch.autograd.grad(length(a, b).sum(), (a, b))
    of_loss = torch.autograd.grad((length(a, b) - 10).pow(2).sum(), (a, b))
    print(f"{name:9} sum: {torch.cat(of_sum)}   loss: {torch.cat(of_loss)}")  # should match

# %% role="check"
check("custom-op-gradient-only-right-for-sum", Length)

# %% [markdown]
# ## Gradients as functions: `torch.func`
#
# `torch.func` offers the same machinery with no marking and no `.grad`. Its **transforms** take a
# function and return another. `grad(f)` computes the gradient of `f` with respect to its first
# argument. `vmap(f)` runs `f`, written for one sample, on a whole batch; `in_dims` says along which
# dimension each argument is batched, or `None`. Together they give what one `backward()` cannot: a
# separate gradient for every sample.

# %%
from torch.func import grad, vmap


def trip_loss(weights, distance, paid):
    return (weights[0] * distance + weights[1] - paid) ** 2


guess = torch.tensor([1.0, 3.0], device=device)
per_trip = vmap(grad(trip_loss), in_dims=(None, 0, 0))(guess, km, fares)  # (trips, weights)
print(per_trip)
print("their mean:", per_trip.mean(dim=0))

# %% [markdown]
# The mean for the rate is the gradient that opened this chapter, and now you can see that the longest
# trip pulls hardest.
#
# Transforms ask more of a custom Function, and refuse our `Cube`. Its `forward` must do without
# `ctx`. The saving moves to `setup_context`, which sees only the tuple of inputs and the output. And
# `vmap` needs a rule for batches, which PyTorch can write if your methods use only torch operations.


# %%
class FuncCube(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x):
        return x**3

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, arriving):
        (x,) = ctx.saved_tensors
        return arriving * 3 * x**2


x = torch.tensor([1.0, 2.0, 3.0], device=device)
with show_error(lines=1):
    vmap(grad(Cube.apply))(x)
print(vmap(grad(FuncCube.apply))(x))

# %% [markdown] case="custom-op-rejected-by-vmap"
# > *“My own operation passes `gradcheck` and has trained a dozen models. Today I needed a
# > gradient per sample, and `torch.func` won't touch it.”*
#
# `Swish` is a `torch.autograd.Function`. `Swish.apply(x)` returns one tensor, `x * sigmoid(x)`,
# where the **sigmoid** squashes numbers as `tanh` does, but into the range from 0 to 1. It should
# give the right values and gradients with an ordinary `backward()`, under `torch.func.grad`, and
# under `torch.func.vmap` of that.


# %% role="starter"
class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        gate = torch.sigmoid(x)
        ctx.save_for_backward(x, gate)
        return x * gate

    @staticmethod
    def backward(ctx, grad_output):
        x, gate = ctx.saved_tensors
        return grad_output * gate * (1 + x * (1 - gate))


# %% role="solution"
class Swish(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x):
        return x * torch.sigmoid(x)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        # the gate is neither an input nor the output, so it is worked out again from x
        gate = torch.sigmoid(x)
        return grad_output * gate * (1 + x * (1 - gate))


# %% role="try"
x = torch.tensor([-1.0, 0.0, 1.0], device=device)
torch.func.vmap(torch.func.grad(Swish.apply))(x)  # should be 0.0723, 0.5, 0.9277

# %% role="check"
check("custom-op-rejected-by-vmap", Swish)

# %% [markdown] case="build-autograd-engine"
# The best way to believe that autograd is only note-taking is to write it. Yours will work on single
# Python numbers, and give the gradients that torch gives. Torch's own `backward` and
# `torch.autograd.grad` may not do the work; `math` is all that you need.
#
# `Value(data)` makes a leaf. It holds its number in `data`, and has a `grad` that starts at 0. A
# training loop may set both anew before it computes the next loss. Each of these gives a new `Value`:
#
# - `a + b`, `a - b`, `a * b` and `a / b`, where either side may be a plain number;
# - `-a`, and `a ** n` for a plain number `n` other than 0;
# - `a.exp()`, whose slope is its own result, and `a.tanh()`, whose slope is 1 − tanh²;
# - `a.relu()`, which is `a` where that is above 0. Elsewhere, at 0 too, its value and slope are 0.
#
# `result.backward()` **adds** to the `grad` of each leaf the slope of `result` with respect to that
# leaf. It may be called on any `Value`, and more than once: nothing is freed. What `grad` holds in
# values that are not leaves is up to you. A value may be used many times, and `backward` should not
# walk each path to it separately. A graph may be thousands of operations deep, which is more than
# Python allows for recursion.
#
# Python turns `a + b` into `a.__add__(b)`. When the left side is a plain number, as in `2 - a`, it
# calls the right side's *reflected* method, `a.__rsub__(2)`. The starter lists them all. You may add
# arguments with defaults to `__init__`. Begin with `+`, `*` and `backward`, and run the check as you go.


# %% role="starter"
class Value:
    """A number that remembers how it was computed."""

    def __init__(self, data):
        raise NotImplementedError

    def __add__(self, other):
        raise NotImplementedError

    def __mul__(self, other):
        raise NotImplementedError

    def backward(self):
        """Add this value's slope with respect to each leaf to that leaf's grad."""
        raise NotImplementedError

    # Then add: __neg__, __sub__, __truediv__, __pow__, exp, tanh, relu,
    # and the reflected __radd__, __rsub__, __rmul__ and __rtruediv__.


# %% role="solution"
class Value:
    """A number that remembers how it was computed."""

    def __init__(self, data, inputs=()):
        self.data, self.grad = data, 0.0
        self.inputs = inputs  # pairs of an input and the slope with respect to it
        self.depth = max((value.depth + 1 for value, _ in inputs), default=0)

    def __add__(self, other):
        other = Value(other) if isinstance(other, int | float) else other
        return Value(self.data + other.data, [(self, 1.0), (other, 1.0)])

    def __mul__(self, other):
        other = Value(other) if isinstance(other, int | float) else other
        return Value(self.data * other.data, [(self, other.data), (other, self.data)])

    def __radd__(self, other):
        return self + other

    def __rmul__(self, other):
        return self * other

    def __pow__(self, n):
        return Value(self.data**n, [(self, n * self.data ** (n - 1))])

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        return self * other**-1

    def __rtruediv__(self, other):
        return self**-1 * other

    def exp(self):
        return Value(math.exp(self.data), [(self, math.exp(self.data))])

    def tanh(self):
        return Value(math.tanh(self.data), [(self, 1 - math.tanh(self.data) ** 2)])

    def relu(self):
        return self * (1.0 if self.data > 0 else 0.0)

    def backward(self):
        """Add this value's slope with respect to each leaf to that leaf's grad."""
        arrived, waiting = {self: 1.0}, [self]  # the gradients of this call alone
        while waiting:
            for value, _ in waiting.pop().inputs:
                if value not in arrived:
                    arrived[value] = 0.0
                    waiting.append(value)
        # a result is deeper than its inputs, so each gradient is whole before it is handed on
        for result in sorted(arrived, key=lambda value: -value.depth):
            for value, slope in result.inputs:
                arrived[value] += slope * arrived[result]
            if not result.inputs:
                result.grad += arrived[result]


# %% role="try"
with once_written():
    two, three = Value(2.0), Value(3.0)
    eight = two * three + two
    eight.backward()
    print(eight.data, two.grad, three.grad)  # should be 8, 4, 2

# %% role="check"
check("build-autograd-engine", Value)

# %% [markdown] role="use"
# Can your engine train something? Here is one artificial neuron: a weighted sum and a `tanh`. It sees
# pictures of clothes, shrunk to 7 × 7 pixels, and should say +1 for a T-shirt and −1 for trousers. We
# train it twice with the same code, on your `Value`s and on torch's tensors.

# %% role="use"
from torchclinic.lessons.autograd import draw_neuron, shirts_and_trousers

garments = shirts_and_trousers(16)  # pairs of 49 pixels and a sign, as plain numbers
engines = {"yours": Value, "torch": lambda number: torch.tensor(number, requires_grad=True)}
with once_written():
    histories, neurons = {}, {}
    for engine, new_leaf in engines.items():
        neuron, histories[engine] = [new_leaf(0.0) for _ in range(49)], []
        for _ in range(20):
            miss = 0
            for pixels, sign in garments:
                total = sum(w * pixel for w, pixel in zip(neuron, pixels, strict=True))
                miss = miss + (total.tanh() - sign) ** 2 / len(garments)
            miss.backward()
            neurons[engine] = [float(w.data - 0.3 * w.grad) for w in neuron]
            neuron = [new_leaf(number) for number in neurons[engine]]
            histories[engine].append(float(miss.data))
    draw_neuron(histories, neurons["yours"])

# %% [markdown] role="use"
# The two losses lie on top of each other: your engine finds the gradients that torch finds. On the right
# are the weights that it learnt, each at the place of its pixel. Ink on a blue pixel speaks for a T-shirt:
# notice the sleeves, and the place where trousers have a gap between the legs.

# %% [markdown]
# ## Recap
#
# When a gradient surprises you, ask three things of the tensor: does it `requires_grad`, is it a
# leaf, and what is its `grad_fn`? Then ask the same of each result between it and the loss.
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | `.grad` is `None`, with a warning about leaves | the weight is the result of a recorded operation | mark it after the arithmetic and after `to` |
# | some weights get no gradient | a value left the graph through `item`, `detach` or `torch.tensor` | stay with torch operations, such as `stack` |
# | the weights never move | the update made a new tensor | write in place, under `no_grad` |
# | the loss falls, then swings | gradients accumulate | clear them once per update |
# | `'NoneType' object has no attribute 'norm'` | the gradient was cleared, or never reached | read it after `backward`, and skip `None` |
# | nothing learns, and nothing complains | frozen weights and marked data | print the weights' `requires_grad` |
# | memory grows with every batch | kept results hold their graphs | call `backward` as you go, or record nothing |
# | a model trains inside `no_grad` | the forward pass ran outside it | put the forward pass inside |
# | `does not require grad` | every path is cut, or a caller switched recording off | find the cut, or use `enable_grad` |
# | `Inference tensors cannot be saved` | a result of `inference_mode` met training | use `no_grad`, or clone it outside |
# | `backward through the graph a second time`, or ever slower steps | a tensor carries history into the next step | `detach` it |
# | `modified by an inplace operation` | a saved tensor was overwritten, perhaps by `step` | make a new tensor, or a new forward pass |
# | a gradient penalty has no effect | the gradient is a constant | `create_graph=True` |
# | a custom gradient is right only for a sum | the arriving gradient is ignored | multiply by it, and run `gradcheck` |
# | `torch.func` refuses a Function | `forward` takes `ctx`, or there is no rule for batches | `setup_context` and `generate_vmap_rule` |
#
# </details>
#
# Read more: [Autograd mechanics](https://docs.pytorch.org/docs/stable/notes/autograd.html) and
# [`torch.func`](https://docs.pytorch.org/docs/stable/func.html).
#
# **Next:** [03 · Modules](03_modules.ipynb), where PyTorch keeps track of the weights for you.
