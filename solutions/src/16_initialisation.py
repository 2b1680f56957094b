# %% [markdown]
# # 16 · Initialisation
#
# > *“With three layers it learns. With twenty it gives one answer for every picture, and when I
# > added skip connections, the first loss was in the billions.”*
#
# A deep model multiplies its input by one matrix after another. If each makes the signal a little
# smaller, nothing arrives, and if each makes it a little larger, far too much does. This chapter
# follows one number, the size of the signal, from a model's first weights to its last.
#
# By the end of this chapter you will be able to
#
# - work out how large a layer's first weights should be, and measure whether they are;
# - keep a deep model steady with normalisation and scaled residual branches;
# - set up weight decay, a warm-up and an average of the weights without their silent faults.
#
# You need the chapters up to [05 · Training](05_training.ipynb). Allow **2½ hours**, with a break
# before “Residual blocks”.

# %% role="setup"
import copy
import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.optim.lr_scheduler import LambdaLR

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written
from torchclinic.lessons.data import load_fashion
from torchclinic.lessons.initialisation import draw_norm_groups, draw_sizes
from torchclinic.lessons.results import draw_curves

torch.manual_seed(0)
device = get_device()


def size(x):
    """The root of the mean square: for values centred on zero, their standard deviation."""
    return x.detach().square().mean().sqrt().item()


# %% [markdown]
# ## Variance through depth
#
# Each output of a linear layer is a sum of products, one for each input. The number of inputs is the
# layer's **fan-in**. Take inputs of size 1 and weights of size 1. How large is a sum of 100 such
# products: about 1, about 10 or about 100?

# %%
for fan_in in [4, 100, 2500]:
    inputs = torch.randn(200, fan_in, device=device)  # (batch, inputs)
    matrix = torch.randn(50, fan_in, device=device)  # (outputs, inputs)
    print(f"fan-in {fan_in:4}: outputs of size {size(F.linear(inputs, matrix)):.1f}")

# %% [markdown]
# About 10. The products have random signs and partly cancel: it is their variances, the squares of
# their sizes, that add up. So, for random weights centred on zero,
#
# $$\text{size of the output} = \sqrt{\text{fan-in}} \times \text{size of the weights} \times \text{size of the input}.$$
#
# Call the first two factors together the layer's **gain**. Weights of size $1/\sqrt{\text{fan-in}}$
# give a gain of 1. Does it matter if we miss that by half? Here are thirty layers in a row.

# %%
chains = {}
for gain in [1.0, 1.5, 0.5]:
    signal = torch.randn(200, 100, device=device)
    chains[f"gain {gain}"] = sizes = [size(signal)]
    for _ in range(30):
        signal = F.linear(signal, torch.randn(100, 100, device=device) * gain / math.sqrt(100))
        sizes.append(size(signal))
draw_sizes(chains)

# %% [markdown]
# Notice the logarithmic scale. The gains multiply, so an error that three layers would forgive is a
# factor of a hundred thousand, or of a billion, after thirty. The gradient goes back through the
# same matrices, and meets the same fate.

# %% [markdown] case="deep-stack-gives-no-signal"
# > *“I gave every layer a gain of exactly 1. After twenty of them, the outputs are a thousandth of
# > the inputs.”*
#
# `initialise_stack(stack)` takes an `nn.Sequential` in which each `nn.Linear` is followed by an
# `nn.ReLU`. The widths vary, and every layer has a bias. Set the biases to zero, and give the
# weights random values centred on zero, so that **each pair of a layer and its ReLU** keeps the size
# of a random input, to within a tenth. Work in place.


# %% role="starter"
@torch.no_grad()
def initialise_stack(stack):
    for layer in stack[::2]:
        layer.weight.normal_(std=math.sqrt(1 / layer.in_features))
        layer.bias.zero_()


# %% role="solution"
@torch.no_grad()
def initialise_stack(stack):
    for layer in stack[::2]:
        # ReLU drops half of the values, and with them half of the mean square
        layer.weight.normal_(std=math.sqrt(2 / layer.in_features))
        layer.bias.zero_()


# %% role="try"
twenty = nn.Sequential(*(part for _ in range(20) for part in (nn.Linear(256, 256), nn.ReLU())))
initialise_stack(twenty)
size(twenty(torch.randn(100, 256)))  # should be of the order of 1

# %% role="check"
check("deep-stack-gives-no-signal", initialise_stack)

# %% [markdown]
# ## The initialisers of `nn.init`
#
# You seldom need to write the formula out. These functions fill a tensor in place, outside autograd.
#
# | function | gives | usual for |
# |---|---|---|
# | `nn.init.kaiming_normal_` | the gain that ReLU needs | layers that feed a ReLU |
# | `nn.init.xavier_uniform_` | a compromise between fan-in and **fan-out**, the number of outputs | layers that feed a `tanh`, or nothing |
# | `nn.init.normal_` | the deviation that you name | embeddings |
# | `nn.init.zeros_` | zeros | biases |
#
# A new `nn.Linear` has been initialised already. Surely that is good enough?

# %%
fresh = nn.Linear(400, 300)
print(f"gain as it comes: {size(fresh.weight) * math.sqrt(400):.2f}")
nn.init.kaiming_normal_(fresh.weight)
print(f"after Kaiming:    {size(fresh.weight) * math.sqrt(400):.2f}")

# %% [markdown]
# The default has well under half the gain that ReLU needs. To see what that costs, we need a deep
# model and a small loop. `model.apply(function)` calls the function on every module inside the
# model, however deeply nested, which makes it the usual way to initialise.

# %%
images, labels = (part.to(device) for part in load_fashion())
images = (images.flatten(1) - images.mean()) / images.std()  # (samples, 784), of size 1


def make_deep(depth):
    torch.manual_seed(0)
    hidden = [part for _ in range(depth) for part in (nn.Linear(64, 64), nn.ReLU())]
    return nn.Sequential(nn.Linear(784, 64), nn.ReLU(), *hidden, nn.Linear(64, 10)).to(device)


def kaiming(module):
    if isinstance(module, nn.Linear):
        nn.init.kaiming_normal_(module.weight)
        nn.init.zeros_(module.bias)


def train(model, optimizer, steps=120, after_step=lambda: None):
    """The loss of each step. Every run sees the same batches, and none sees the last 500 samples."""
    losses = []
    order = torch.Generator().manual_seed(0)
    for rows in torch.randint(len(images) - 500, (steps, 64), generator=order).to(device):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[rows]), labels[rows])
        loss.backward()
        optimizer.step()
        after_step()
        losses.append(loss.item())
    return losses


# %%
starts = {}
for name, model in [("Kaiming", make_deep(20).apply(kaiming)), ("default", make_deep(20))]:
    spread = model(images[:500]).std(dim=0).mean()
    print(f"{name}: the logits differ between pictures by {spread:.0e}")
    starts[name] = train(model, torch.optim.SGD(model.parameters(), lr=0.003, momentum=0.9))
draw_curves({"loss of the deep model": starts}, x="step")

# %% [markdown]
# Notice that the orange run raises no error, and starts at a perfectly respectable 2.3. But the
# input has faded away before the last layer, and only the biases speak. The printed spread shows
# this in one forward pass, before any training.

# %% [markdown] case="own-layer-explodes-despite-kaiming"
# > *“My home-made layer uses Kaiming initialisation, straight from the library. Its outputs are
# > eight times too large. A square one is fine.”*
#
# `make_weight(inputs, outputs)` returns an `nn.Parameter` of shape `(inputs, outputs)`, which will be
# used as `(x @ weight).relu()`. Its values should be random and centred on zero, and that expression
# should keep the size of a random `x`, to within a tenth.


# %% role="starter"
def make_weight(inputs, outputs):
    weight = torch.empty(inputs, outputs)
    nn.init.kaiming_normal_(weight, nonlinearity="relu")
    return nn.Parameter(weight)


# %% role="solution"
def make_weight(inputs, outputs):
    weight = torch.empty(inputs, outputs)
    # nn.init reads a matrix as (outputs, inputs); the transpose is a view, so this fills `weight`
    nn.init.kaiming_normal_(weight.T, nonlinearity="relu")
    return nn.Parameter(weight)


# %% role="try"
size((torch.randn(100, 1024) @ make_weight(1024, 16)).relu())  # should be about 1

# %% role="check"
check("own-layer-explodes-despite-kaiming", make_weight)

# %% [markdown]
# Why must the weights be random at all? Each output of a layer, with its row of weights, is a
# **unit**. Start every weight of a model at one small constant, train it, and count how many
# different units its first layer has.

# %%
uniform = make_deep(1)
for parameter in uniform.parameters():
    nn.init.constant_(parameter, 0.01)
train(uniform, torch.optim.SGD(uniform.parameters(), lr=0.03), steps=100)

units = uniform[0].weight  # (units, inputs)
print(f"a unit's weights vary by   {units.std(dim=1).mean():.5f}")
print(f"the 64 units differ by     {units.std(dim=0).mean():.5f}")

# %% [markdown]
# The weights have moved, and all 64 units have moved together. Units that start alike get the same
# gradient, so the layer is as good as one unit wide. Randomness **breaks the symmetry**. Biases may
# all be zero, since the weights break it for them.
#
# Many language models ignore the fan-in, and draw every matrix with one small deviation such as
# 0.02. The next case does so in a loop over `model.modules()`, which yields the same modules that
# `apply` visits.

# %% [markdown] case="padding-counts-after-initialising"
# > *“My model adds up the vectors of a phrase's tokens, and padding never made a difference. Since I
# > began to initialise it myself, it does, and no amount of training helps.”*
#
# `initialise_text(model, std)` works in place. It draws the weights of every `nn.Linear` and
# `nn.Embedding` in `model` around zero with deviation `std`, and zeroes the linear layers' biases,
# where they have any. Other layers stay as they are. An embedding that has a padding token must
# keep that token, and still add nothing for it.


# %% role="starter"
@torch.no_grad()
def initialise_text(model, std):
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Embedding):
            layer.weight.normal_(std=std)
        if isinstance(layer, nn.Linear) and layer.bias is not None:
            layer.bias.zero_()


# %% role="solution"
@torch.no_grad()
def initialise_text(model, std):
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Embedding):
            layer.weight.normal_(std=std)
        if isinstance(layer, nn.Linear) and layer.bias is not None:
            layer.bias.zero_()
        if isinstance(layer, nn.Embedding) and layer.padding_idx is not None:
            layer.weight[layer.padding_idx] = 0  # it gets no gradient, so nothing else will do this


# %% role="try"
table = nn.Embedding(10, 4, padding_idx=0)
initialise_text(table, std=0.5)
table(torch.tensor([[5, 7, 0, 0]])).sum(1) - table(torch.tensor([[5, 7]])).sum(1)  # should be 0

# %% role="check"
check("padding-counts-after-initialising", initialise_text)

# %% [markdown]
# ## Normalisation
#
# An initialiser sets the size once, and training is free to change it. A **normalisation layer**,
# or norm, such as the batch norm and layer norm of chapter 03, sets it in every forward pass: it
# subtracts a mean, divides by a deviation, and then applies a learnt scale and shift, which start
# at 1 and 0. The kinds differ in which values share one mean: the blue cells are one such group.

# %%
draw_norm_groups()

# %% [markdown]
# Notice that only batch norm looks across samples. That is why it needs running statistics for
# evaluation, and why the others behave the same in both modes. (`nn.RMSNorm` groups as `nn.LayerNorm`
# does, and skips the mean and the shift.)
#
# What happens behind a norm if the weights before it are a hundred times too large?

# %%
normed = nn.Sequential(nn.Linear(784, 64, bias=False), nn.LayerNorm(64)).to(device)
for _ in range(2):
    normed.zero_grad()
    outputs = normed(images[:64])
    F.cross_entropy(outputs[:, :10], labels[:64]).backward()
    matrix = normed[0].weight
    print(
        f"weights {size(matrix):.2f}  outputs {size(outputs):.2f}  gradient {size(matrix.grad):.0e}"
    )
    with torch.no_grad():
        matrix *= 100

# %% [markdown]
# The outputs keep their size. But the gradient is a hundred times smaller, for weights that are
# a hundred times larger, so they will hardly turn. Behind a norm, the size of the weights no longer
# sets the size of the signal. It sets **how fast they learn**.

# %% [markdown] case="layernorm-works-at-one-image-width"
# > *“I put a `LayerNorm(32)` after a convolution with 32 channels. It ran for weeks on 32 × 32
# > pictures. On 28 × 28 it crashes. Why would it care?”*
#
# `norm_pixels(pictures, norm)` takes pictures of shape `(batch, channels, height, width)` and a
# trained `nn.LayerNorm(channels)`. It should apply `norm` to **the channels of each pixel**, and
# return the result in the pictures' own layout, with gradients still flowing through it.


# %% role="starter"
def norm_pixels(pictures, norm):
    return norm(pictures)


# %% role="solution"
def norm_pixels(pictures, norm):
    # LayerNorm works on the last axis, whatever that means to us
    return norm(pictures.movedim(1, -1)).movedim(-1, 1)


# %% role="try"
maps = torch.randn(1, 3, 2, 3)  # (batch, channels, height, width)
norm_pixels(maps, nn.LayerNorm(3)).mean(dim=1).round(decimals=3)  # should be 0 for each pixel

# %% role="check"
check("layernorm-works-at-one-image-width", norm_pixels)

# %% [markdown]
# You saw in chapter 03 that batch norm's running statistics take a while to arrive, and evaluation
# depends on them alone. Here is a new layer that meets values around 5.

# %%
tracker = nn.BatchNorm1d(1).to(device)
for seen in range(1, 51):
    tracker(5 + torch.randn(16, 1, device=device))
    if seen in (5, 20, 50):
        print(f"after {seen:2} batches the running mean is {tracker.running_mean.item():.2f}")

# %% [markdown]
# A long memory is slow to catch up, and a short one is at the mercy of the last batch. Neither shows
# in the training loss, which uses each batch's own statistics.

# %% [markdown] case="ported-batchnorm-scores-jump-about"
# > *“I ported a model from Keras, setting for setting. The training loss is as smooth as it was
# > there, and the validation score leaps about from one epoch to the next.”*
#
# `port_norm(features, momentum, epsilon)` gets the settings of a batch norm in Keras, another
# library for neural networks. It should return a new `nn.BatchNorm1d`, with a scale and a shift, on
# which they have the same effect. Keras adds `epsilon` to the variance, and updates its statistics
# as `running = momentum * running + (1 - momentum) * batch`.


# %% role="starter"
def port_norm(features, momentum, epsilon):
    return nn.BatchNorm1d(features, eps=epsilon, momentum=momentum)


# %% role="solution"
def port_norm(features, momentum, epsilon):
    # PyTorch's momentum is the share of the new batch, and Keras's the share of the past
    return nn.BatchNorm1d(features, eps=epsilon, momentum=1 - momentum)


# %% role="try"
ported = port_norm(1, momentum=0.99, epsilon=0.001)
ported(torch.tensor([[99.0], [101.0]]))
ported.running_mean  # one odd batch with a mean of 100 should move this from 0 to 1

# %% role="check"
check("ported-batchnorm-scores-jump-about", port_norm)

# %% [markdown]
# ## Residual blocks
#
# A **residual block** computes `x + branch(x)`, as each half of chapter 03's Transformer layer
# does. The `x` is the **skip path**, or skip connection, and the sum that runs through the whole
# model is the **residual stream**, or just the stream. Each branch only has to learn a correction,
# and the gradient has a way back that passes through no matrix at all.
#
# So the signal cannot fade. Can it explode? Every branch below has Kaiming weights, and we then
# multiply its last layer by a factor.


# %%
class Residual(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.branch = nn.Sequential(*layers)

    def forward(self, x):
        return x + self.branch(x)


def make_blocks(count):
    blocks = [Residual(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64)) for _ in range(count)]
    return nn.Sequential(*blocks).to(device)


@torch.no_grad()
def sizes_through(blocks):
    x = torch.randn(200, 64, device=device)
    sizes = [size(x)]
    for block in blocks:
        x = block(x)
        sizes.append(size(x))
    return sizes


streams = {}
for factor in [0.1, 1.0, 0.5]:
    fifty = make_blocks(50).apply(kaiming)
    with torch.no_grad():
        for block in fifty:
            block.branch[-1].weight *= factor
    streams[f"last layers × {factor}"] = sizes_through(fifty)
draw_sizes(streams, x="block")

# %% [markdown]
# Notice that halving the branches only delays the explosion. A new branch is all but unrelated to
# the stream, so their variances add: every block multiplies the variance by the same number, above
# 1. The more blocks there are, the quieter each must start. GPT-2, the language model of chapter
# 19, divides by the root of the number of branches. Some models start each branch's last layer at
# zero, so that a new block is the identity; the random layer before it breaks the symmetry.

# %% [markdown] case="skip-path-loses-its-negative-values"
# > *“I zeroed my block's last layer, so it should hand its input straight on. Half of the values
# > come out as 0.”*
#
# `Block(width)` holds two `nn.Linear(width, width)` layers, made in the order in which they are used.
# It should return `x + second(relu(first(relu(x))))`, and leave the caller's `x` as it was.


# %% role="starter"
class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.act = nn.ReLU(inplace=True)
        self.first = nn.Linear(width, width)
        self.second = nn.Linear(width, width)

    def forward(self, x):
        skip = x
        x = self.first(self.act(x))
        x = self.second(self.act(x))
        return skip + x


# %% role="solution"
class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.act = nn.ReLU()  # not in place: the skip path and the caller still need the input
        self.first = nn.Linear(width, width)
        self.second = nn.Linear(width, width)

    def forward(self, x):
        skip = x
        x = self.first(self.act(x))
        x = self.second(self.act(x))
        return skip + x


# %% role="try"
silent = Block(4)
for weights in silent.parameters():
    nn.init.zeros_(weights)
silent(torch.tensor([[-2.0, -1.0, 1.0, 2.0]]))  # should be -2, -1, 1, 2

# %% role="check"
check("skip-path-loses-its-negative-values", Block)

# %% [markdown]
# ## Weight decay and its groups
#
# At each step AdamW multiplies every weight by `1 - lr * weight_decay`. That looks like nothing. What
# is left of a weight after a long run, if no gradient holds it up?

# %%
for steps in [100, 10_000, 50_000]:
    print(f"after {steps:6,} steps at lr=0.001, weight_decay=0.1: {(1 - 0.001 * 0.1) ** steps:.1%}")

# %% [markdown]
# For a matrix that is the point. It keeps the weights from growing without limit, and behind a
# norm, as you saw, large weights learn slowly. But a norm's scale is there to set the size of the
# signal, and zero is no natural resting place for it. So most recipes decay the matrices and spare
# the biases and norms, by giving the optimiser two parameter groups, as in chapter 05. A group's
# own settings win over the optimiser's.

# %%
pair = nn.Linear(3, 3)
groups = [{"params": [pair.weight], "weight_decay": 0.1}, {"params": [pair.bias], "lr": 0.01}]
for group in torch.optim.AdamW(groups, lr=0.001).param_groups:
    print(group["params"][0].shape, "lr:", group["lr"], "decay:", group["weight_decay"])

# %% [markdown] case="spared-norms-still-shrink"
# > *“I copied the usual lines that spare biases and norms from weight decay. In their model it works.
# > In mine, the norms' scales sink towards zero all the same.”*
#
# `decay_groups(model, decay)` returns a list of groups for `torch.optim.AdamW(groups, lr=...)`. The
# weights of linear, convolutional and embedding layers decay by `decay`. Biases, and the parameters
# of norm layers (one value for each feature), do not decay at all. The model has no other
# parameters. Each must be listed once, even if two layers share it.


# %% role="starter"
def decay_groups(model, decay):
    decayed, spared = [], []
    for name, parameter in model.named_parameters():
        (spared if "bias" in name or "norm" in name else decayed).append(parameter)
    return [{"params": decayed, "weight_decay": decay}, {"params": spared}]


# %% role="solution"
def decay_groups(model, decay):
    decayed, spared = [], []
    for parameter in model.parameters():
        # a name is the author's choice, but biases and norms are vectors whatever they are called
        (spared if parameter.ndim < 2 else decayed).append(parameter)
    # a group that states no decay gets AdamW's default, which is not zero
    return [{"params": decayed, "weight_decay": decay}, {"params": spared, "weight_decay": 0.0}]


# %% role="try"
small = nn.Sequential(nn.Linear(3, 2), nn.LayerNorm(2))
decaying = torch.optim.AdamW(decay_groups(small, 0.5), lr=0.1)
(0 * small(torch.ones(1, 3)).sum()).backward()  # zero gradients, so only decay moves anything
for _ in range(50):
    decaying.step()
small[1].weight  # should still be exactly 1

# %% role="check"
check("spared-norms-still-shrink", decay_groups)

# %% [markdown]
# ## Warm-up
#
# You chose the first weights with care. How much of that survives the first step of Adam? It divides
# each gradient by its typical size so far, and so far there has been only one.

# %%
nudged = torch.zeros(3, requires_grad=True)
nudged.grad = torch.tensor([0.001, -1.0, 1000.0])
torch.optim.Adam([nudged], lr=0.01).step()
nudged.detach()

# %% [markdown]
# Every weight moves by the full rate, however faint its evidence. These moves are not random, so
# they do not cancel as the first weights did, and every layer makes them at once. That is the
# reason for chapter 05's warm-up, which starts with a small rate, and raises it while Adam gathers
# its statistics.


# %%
def run_with_warm_up(steps, peak=0.03):
    model = make_deep(2).apply(kaiming)
    optimizer = torch.optim.Adam(model.parameters())
    rates = (peak * min(1, t / steps) for t in range(1, 1000))

    def set_rate():
        optimizer.param_groups[0]["lr"] = next(rates)

    set_rate()
    return train(model, optimizer, steps=50, after_step=set_rate)


warmed = {"40 steps of warm-up": run_with_warm_up(40), "none": run_with_warm_up(1)}
draw_curves({"loss of Adam, lr=0.03": warmed}, x="step")

# %% [markdown]
# Notice the orange run's first few steps. The full rate throws the loss far above where it began,
# and the same rate does no such harm when it is reached slowly. This small model recovers, but do not
# count on that in a deep one.

# %% [markdown] case="warmed-up-model-barely-learns"
# > *“I added a warm-up. The spike at the start has gone, and so has all the learning, even long after
# > the warm-up is over.”*
#
# `warm_up(optimizer, steps)` returns a scheduler, whose `step()` is called after each update.
# Number the updates `t = 0, 1, …`. In update `t`, each parameter group should use the rate that it
# arrived with, times `(t + 1) / steps`, until it reaches that rate and stays there. `steps` is at
# least 1. (`LambdaLR` makes a scheduler from a function of `t`.)


# %% role="starter"
def warm_up(optimizer, steps):
    peak = optimizer.param_groups[0]["lr"]
    return LambdaLR(optimizer, lambda t: peak * min(1, (t + 1) / steps))


# %% role="solution"
def warm_up(optimizer, steps):
    # the function gives a factor, and LambdaLR multiplies each group's own first rate by it
    return LambdaLR(optimizer, lambda t: min(1, (t + 1) / steps))


# %% role="try"
sgd = torch.optim.SGD(nn.Linear(1, 1).parameters(), lr=0.004)
schedule = warm_up(sgd, steps=4)
for _ in range(6):
    print(f"{sgd.param_groups[0]['lr']:g}", end="  ")  # should climb from 0.001 to 0.004, and stay
    sgd.step()
    schedule.step()

# %% role="check"
check("warmed-up-model-barely-learns", warm_up)

# %% [markdown]
# ## Averaged weights
#
# Late in a run, each batch knocks the weights about a good place without ever settling on it. The
# centre of those jumps is often better than any one of them. An **exponential moving average** (EMA)
# finds it: keep a second model, and after each step move its weights a small part of the way
# towards the first's. The average is never trained. It is the one that you evaluate and ship.

# %%
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

jumpy = make_deep(1).apply(kaiming)
smooth = AveragedModel(jumpy, multi_avg_fn=get_ema_multi_avg_fn(0.95))
scores = {"average": [], "trained model": []}


@torch.no_grad()
def average_and_score():
    smooth.update_parameters(jumpy)
    for name, model in zip(scores, [smooth, jumpy], strict=True):
        scores[name].append((model(images[-500:]).argmax(1) == labels[-500:]).float().mean().item())


train(jumpy, torch.optim.SGD(jumpy.parameters(), lr=0.1), steps=200, after_step=average_and_score)
draw_curves({"held-out accuracy": scores}, x="step")

# %% [markdown]
# Notice that the average lags at first, while it still remembers the untrained weights, and then runs
# along the top of the noise. With a **decay** of 0.95 it remembers about `1 / (1 - 0.95)`, or 20,
# steps. The 0.9999 of a long recipe would spend all of a short run remembering the start.

# %% [markdown] case="averaged-model-scores-far-worse"
# > *“My own moving average was a free gain on the MLP. On a convolutional network with batch norm, the
# > averaged model is far worse than the one that it follows, however long I wait.”*
#
# `update_average(average, model, decay)` is called after each step. `average` began as a frozen deep
# copy of `model`, and runs only in evaluation mode. Each of its parameters should become
# `decay * itself + (1 - decay) * the model's`; two layers may share one. Whatever else the model
# learns from data must follow too, either blended in the same way or copied. Leave `model` as it
# is, and record no graph.


# %% role="starter"
@torch.no_grad()
def update_average(average, model, decay):
    for kept, new in zip(average.parameters(), model.parameters(), strict=True):
        kept.lerp_(new, 1 - decay)


# %% role="solution"
@torch.no_grad()
def update_average(average, model, decay):
    for kept, new in zip(average.parameters(), model.parameters(), strict=True):
        kept.lerp_(new, 1 - decay)
    # running statistics are no parameters, and a model in evaluation mode never updates its own
    for kept, new in zip(average.buffers(), model.buffers(), strict=True):
        kept.copy_(new)


# %% role="try"
leader = nn.BatchNorm1d(1)
follower = copy.deepcopy(leader).requires_grad_(False).eval()
readings = torch.tensor([[49.0], [51.0]])
for _ in range(200):
    leader(readings)
    update_average(follower, leader, decay=0.9)
leader.eval()(readings), follower(readings)  # should agree

# %% role="check"
check("averaged-model-scores-far-worse", update_average)

# %% [markdown] case="build-steady-initialiser"
# The factor of 0.1 that tamed our fifty blocks was a guess. Write an initialiser that needs none.
#
# `initialise(blocks, growth)` works in place on an `nn.Sequential` of `n` residual blocks, from 1 to
# 50 or more. Each computes `x + block.branch(x)`. A branch is an `nn.Sequential` of two or more
# **weight layers**, `nn.Linear` or `nn.Conv2d`, with a ReLU between each and the next, and none
# after the last. The model may have been trained before. Its input will have a variance of 1.
#
# 1. **Reset.** Zero every bias; some layers have none. Keep the same parameters, still trainable.
# 2. **Inner layers.** Every weight layer but a branch's last gets random weights centred on zero,
#    such that the layer and its ReLU keep the size of the signal. Draw afresh for each layer.
# 3. **Last layers.** These are random and centred too. Size them so that each block multiplies
#    the stream's variance by `growth ** (1 / n)`, and so all together by `growth`, which is above 1.
# 4. **Convolutions** follow the same rules, with any kernel and any `groups`, the setting that lets
#    each filter read only `in_channels / groups` of the channels. Ignore the borders.
# 5. **Norms.** Some branches open with an `nn.LayerNorm`. Reset its scale to 1 and its shift to 0.
#    Rule 3 holds for these blocks too.
#
# Sizes must be right to within a tenth for an inner layer, and a fifth for a whole branch. The check
# ticks the rules off in order, so run it after each.


# %% role="starter"
def initialise(blocks, growth):
    """Give the blocks new weights, with which the stream's variance grows by `growth` in all."""
    raise NotImplementedError


# %% role="solution"
def fill(layer, gain):
    fan_in = layer.weight[0].numel()  # all that one output reads, for a convolution too
    nn.init.normal_(layer.weight, std=gain / math.sqrt(fan_in))
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def initialise(blocks, growth):
    """Give the blocks new weights, with which the stream's variance grows by `growth` in all."""
    per_block = growth ** (1 / len(blocks))
    for index, block in enumerate(blocks):
        *inner, last = (part for part in block.branch if isinstance(part, nn.Linear | nn.Conv2d))
        for layer in inner:
            fill(layer, math.sqrt(2))

        stream = per_block**index  # the variance that this block receives
        wanted = stream * (per_block - 1)  # variances add, so the branch brings the difference
        arriving = stream
        if isinstance(block.branch[0], nn.LayerNorm):
            block.branch[0].reset_parameters()
            arriving = 1  # the norm hides the stream's size from the branch
        fill(last, math.sqrt(wanted / arriving))


# %% role="try"
class Storey(nn.Module):
    def __init__(self):
        super().__init__()
        self.branch = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64))

    def forward(self, x):
        return x + self.branch(x)


tower = nn.Sequential(*(Storey() for _ in range(50)))
with once_written():
    initialise(tower, growth=2.0)
    print(size(tower(torch.randn(200, 64))) ** 2)  # should be about 2

# %% role="check"
check("build-steady-initialiser", initialise)

# %% [markdown] role="use"
# Now train a model with a hundred layers in its blocks, with plain SGD and no norm anywhere.

# %% role="use"
with once_written():
    for title, start in [
        ("Kaiming", lambda b: b.apply(kaiming)),
        ("yours", lambda b: initialise(b, 2)),
    ]:
        torch.manual_seed(0)
        giant = nn.Sequential(nn.Linear(784, 64), make_blocks(50), nn.Linear(64, 10)).to(device)
        start(giant[1])
        curve = train(giant, torch.optim.SGD(giant.parameters(), lr=0.01), steps=60)
        print(f"{title:8} first loss {curve[0]:<10.3g} last loss {curve[-1]:.3g}")

# %% [markdown] role="use"
# The model, the batches and the rate are the same. Only the first weights differ.

# %% [markdown]
# ## Recap
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | a deep stack's signal fades | each ReLU halves the mean square | weights of variance `2 / fan_in` |
# | Kaiming is wrong for a home-made layer | `nn.init` expects `(outputs, inputs)` | initialise the transpose |
# | a wide layer acts as one unit | its weights started equal | start them at random |
# | padding has a vector | an initialiser filled its row | zero the row again |
# | `LayerNorm` needs one picture width | it works on the last axis | move the channels there, and back |
# | a ported model's score leaps about | momentum means the opposite here | use one minus Keras's |
# | the stream explodes | every branch adds its variance | scale the last layers for the depth |
# | a silent block is not the identity | the branch overwrote the skip path | do not open it in place |
# | spared norms still shrink | sorted by name, or left to the default decay | sort by dimensions, and state 0 |
# | the loss leaps in the first steps | Adam starts at the full rate | warm up |
# | nothing learns after a warm-up | `LambdaLR` was given a rate | give it a factor |
# | the averaged model is far worse | its buffers never changed | copy them too |
#
# </details>
#
# Read more: [`torch.nn.init`](https://docs.pytorch.org/docs/stable/nn.init.html).
#
# **Next:** [17 · Vision](17_vision.ipynb), where pictures come with boxes and masks. The route to
# language models goes on with [19 · Language models](19_language.ipynb).
