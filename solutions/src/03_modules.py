# %% [markdown]
# # 03 · Modules
#
# > *“Half of my layers never train. And the same sentence gets a different prediction depending on
# > what else is in the batch. There is no error anywhere.”*
#
# So far you have kept track of every weight yourself. A real model has hundreds of tensors, and
# PyTorch keeps the books for you with one class, `nn.Module`. Most trouble with it comes from two
# questions: *what does the module know that it owns?* and *what does each layer take your
# dimensions to mean?*
#
# By the end of this chapter you will be able to
#
# - write a module whose weights are all trained, saved and moved, and watch it with hooks;
# - follow a shape through linear layers, convolutions and attention;
# - build three models, two that recognise pictures and a Transformer that reads text, and write
#   multi-head attention yourself.
#
# You need the chapters up to [02 · Autograd](02_autograd.ipynb), and Python's classes. Allow
# **3¾ hours**, with a break before “Embeddings”.

# %% role="setup"
import copy
import math
from collections import OrderedDict

import torch
import torch.nn.functional as F
from torch import nn

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written, show_error, show_warnings

torch.manual_seed(0)
device = get_device()

# %% [markdown]
# ## A first module
#
# A **module** is an object that holds weights and computes with them. A small one is often called a
# **layer**. The commonest is `nn.Linear`: it multiplies each sample's features by a matrix, its
# `weight`, and adds a vector, its `bias`. Both start out random. You call a module as you would a
# function. (`torch.allclose` asks whether two tensors are equal but for rounding.)

# %%
linear = nn.Linear(3, 2).to(device)  # 3 features in, 2 out
x = torch.randn(4, 3, device=device)  # (batch, features)

print("weight:", linear.weight.shape, " bias:", linear.bias.shape)
print("output:", linear(x).shape)
print("same by hand:", torch.allclose(linear(x), x @ linear.weight.T + linear.bias, atol=1e-5))

# %% [markdown]
# To write your own, subclass `nn.Module`. In `__init__`, call `super().__init__()` first and then
# make the parts; in `forward`, say what to compute. An `nn.Parameter` is a tensor that says “I am a
# weight”, and it requires a gradient from the start. This module has three attributes. Which will
# it list as its parameters?


# %%
class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 2)
        self.gain = nn.Parameter(torch.ones(2))
        self.shift = torch.zeros(2, requires_grad=True)

    def forward(self, x):
        return self.linear(x) * self.gain + self.shift


scaled = Scaled()
for name, parameter in scaled.named_parameters():
    print(name, tuple(parameter.shape))

# %% [markdown]
# ## Registration
#
# `shift` is missing. A module looks at each value that you assign to `self`, and **registers** it,
# which means enters it in its records, if it is a parameter or another module. Everything that works
# on a whole model walks those records: `parameters()`, which feeds the optimiser, saving, and `to`,
# which for a module works in place. Whatever is not registered is left behind.

# %%
scaled.to(torch.float16)
print("gain: ", scaled.gain.dtype)
print("shift:", scaled.shift.dtype)

# %% [markdown]
# A name that is registered as a parameter is guarded. Arithmetic on a parameter gives an ordinary
# tensor, and the module refuses to put that in its place. If you need the value only for this
# forward pass, keep it in a local variable. To change the weight for good, write into it, so that it
# stays the tensor that the optimiser knows.

# %%
scaled = Scaled()
with show_error():
    scaled.gain = scaled.gain / 2

with torch.no_grad():
    scaled.gain.copy_(scaled.gain / 2)
print(scaled.gain)

# %% [markdown]
# The module looks at the value that you assign, but not inside it. Here are two models with one
# output layer per task. How many numbers will each one offer to the optimiser?

# %%
plain, proper = nn.Module(), nn.Module()
plain.tasks = {"colour": nn.Linear(3, 2), "size": nn.Linear(3, 1)}
proper.tasks = nn.ModuleDict({"colour": nn.Linear(3, 2), "size": nn.Linear(3, 1)})

for owner in (plain, proper):
    print(sum(p.numel() for p in owner.parameters()), "numbers in", owner)

# %% [markdown]
# Printing a model shows just what it has registered, which makes it the quickest test there is.
# PyTorch's **containers** are modules themselves, so their contents count.
#
# | container | holds | can you call it? |
# |---|---|---|
# | `nn.Sequential(a, b, c)` | layers in order | yes: each layer's output goes to the next |
# | `nn.ModuleList`, `nn.ModuleDict` | layers by position or by name | no: your `forward` uses them |
# | `nn.ParameterList`, `nn.ParameterDict` | bare parameters | no |

# %% [markdown]
# ## Model one: an MLP
#
# Time for real data: small grey pictures of clothes from Fashion-MNIST, each labelled with one of
# ten classes. We train on one set of pictures, and measure on a **test set** that the model never
# learns from.
#
# Two linear layers in a row can do no more than one, so an **activation** goes between them: a simple
# function with a bend, such as **ReLU**, which turns negative numbers into 0. That sandwich is a
# **multi-layer perceptron**, or MLP. It returns one raw score per class, and these are called **logits**.

# %%
from torchclinic.lessons.data import load_fashion

images, labels = (tensor.to(device) for tensor in load_fashion("train"))
test_images, test_labels = (tensor.to(device) for tensor in load_fashion("test"))

mlp = nn.Sequential(
    nn.Flatten(),  # (batch, 1, 28, 28) becomes (batch, 784)
    nn.Linear(28 * 28, 128),
    nn.ReLU(),
    nn.Dropout(0.1),  # explained under “Training mode and eval mode”
    nn.Linear(128, 10),  # (batch, classes)
).to(device)

print("pictures:", tuple(images.shape), " logits:", tuple(mlp(images).shape))

# %% [markdown]
# The loop is the one from chapter 02, with `model.parameters()` in place of a list of weights. `F`
# is `torch.nn.functional`, which holds layers and losses as plain functions. Take three things on
# trust for now. `F.cross_entropy` is a loss that is small when the right class has the highest
# logit, and Adam is an optimiser that needs little tuning; both return in chapter 05. `train()` and
# `eval()` are explained below. **Accuracy** is the share of samples whose highest logit is right.


# %%
def fit(model, inputs, targets, test_inputs, test_targets, epochs, lr):
    optimizer = torch.optim.Adam(model.parameters(), lr=lr)
    losses, accuracies = [], []
    for _ in range(epochs):
        model.train()
        for rows in torch.randperm(len(inputs)).to(inputs.device).split(64):
            loss = F.cross_entropy(model(inputs[rows]), targets[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        model.eval()
        with torch.no_grad():
            right = model(test_inputs).argmax(dim=1) == test_targets
        accuracies.append(right.float().mean().item())
    return losses, accuracies


# %%
from torchclinic.lessons import modules as pictures
from torchclinic.lessons.results import draw_clothes

losses, accuracies = fit(mlp, images, labels, test_images, test_labels, epochs=5, lr=0.002)
pictures.draw_training(losses, accuracies, classes=10)
draw_clothes(test_images[:16], test_labels[:16], mlp(test_images[:16]).argmax(dim=1))

# %% [markdown]
# Guessing would get one picture in ten, and a single epoch leaves that far behind. The loss is jagged
# because each step sees a different batch. Look at the mistakes, in orange: they tend to be between
# things with similar outlines.

# %% [markdown] case="hidden-layers-never-train"
# > *“I made the depth of my network a setting. The loss goes down a little, but more layers never
# > help, and the saved file is always the same size.”*
#
# `Tower(width, depth)` passes `x` of shape `(batch, width)` through `depth` separate `nn.Linear`
# layers, with a `tanh` after each, and then through a last one, the `head`, that gives
# `(batch, 1)`. Every layer should be registered, so that it is trained, saved and moved with the
# model.


# %% role="starter"
class Tower(nn.Module):
    def __init__(self, width, depth):
        super().__init__()
        self.layers = [nn.Linear(width, width) for _ in range(depth)]
        self.head = nn.Linear(width, 1)

    def forward(self, x):
        for layer in self.layers:
            x = torch.tanh(layer(x))
        return self.head(x)


# %% role="solution"
class Tower(nn.Module):
    def __init__(self, width, depth):
        super().__init__()
        # a ModuleList is a module, so it is registered, and its layers with it
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.head = nn.Linear(width, 1)

    def forward(self, x):
        for layer in self.layers:
            x = torch.tanh(layer(x))
        return self.head(x)


# %% role="try"
for depth in (1, 2, 3):
    print(depth, sum(p.numel() for p in Tower(4, depth).parameters()))  # should be 25, 45, 65

# %% role="check"
check("hidden-layers-never-train", Tower)

# %% [markdown]
# ## Calling a module, and hooks
#
# Why write `mlp(x)` when the method is named `forward`? The brackets run the module's `__call__`, which
# does three things: it runs any **pre-hooks**, then `forward`, then any **forward hooks**. A hook is a
# function of yours that is handed the module, its inputs and, afterwards, its output. It lets you look
# inside a model without editing it.


# %%
def print_shapes(model, x):
    def report(layer, inputs, output):
        print(f"{type(layer).__name__:12} {tuple(inputs[0].shape)!s:17} -> {tuple(output.shape)}")

    handles = [layer.register_forward_hook(report) for layer in model.children()]
    try:
        model(x)
    finally:
        for handle in handles:
            handle.remove()  # or the hook would run on every call from now on


print_shapes(mlp, images[:5])

# %% [markdown]
# A hook that returns something replaces the output. This one silences the hidden layer. Will the two
# lines below print the same numbers?

# %%
hidden_layer, pixels = mlp[1], images[0].flatten()
with hidden_layer.register_forward_hook(lambda layer, inputs, output: torch.zeros_like(output)):
    print(hidden_layer(pixels)[:3].tolist())
    print(hidden_layer.forward(pixels)[:3].tolist())

# %% [markdown]
# ## State and buffers
#
# Some tensors belong to a model but must not be trained, such as the average brightness of its
# data. A **buffer** is registered like a parameter, so it is saved and moved, but the optimiser
# never sees it. `state_dict()` gathers parameters and buffers into one dictionary, under their
# dotted names. That is what you will save to a file in chapter 05.


# %%
class Centre(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("brightness", torch.zeros(()))

    def forward(self, x):
        return x - self.brightness


centred = nn.Sequential(Centre(), nn.Linear(3, 2))
print("parameters:", [name for name, _ in centred.named_parameters()])
print("state_dict:", list(centred.state_dict()))

# %% [markdown]
# `load_state_dict` copies such a dictionary **into** a model's existing tensors, and complains if the
# names or shapes differ. Below we keep the state in two ways, and then change the model. Which of the
# two can undo the change?

# %%
kept = centred.state_dict()
copied = copy.deepcopy(centred.state_dict())
centred[0].brightness += 0.25

print("kept:", kept["0.brightness"], " copied:", copied["0.brightness"])
print(centred.load_state_dict(copied), centred[0].brightness)
with show_error():
    centred[1].load_state_dict(copied)

# %% [markdown]
# Only the copy. The tensors in a state dict share their memory with the model, like the views of
# chapter 01. Modules seldom copy anything unless you ask.

# %% [markdown] case="buffer-shared-between-modules"
# > *“I have two modules that weight the classes, one for each of two experiments. When I boost a class in
# > the first, the second changes too. Are buffers shared by all instances of a class?”*
#
# `ClassWeights(weights)` multiplies scores by its buffer `weights`, and `boost(index, factor)` multiplies
# one of those weights. Neither boosting a module nor loading a state into it should change another
# module, or the tensor that it was built from.


# %% role="starter"
class ClassWeights(nn.Module):
    def __init__(self, weights):
        super().__init__()
        self.register_buffer("weights", weights)

    def forward(self, scores):
        return scores * self.weights

    def boost(self, index, factor):
        self.weights[index] *= factor


# %% role="solution"
class ClassWeights(nn.Module):
    def __init__(self, weights):
        super().__init__()
        # register_buffer keeps the very tensor that it is given, so give it one of our own
        self.register_buffer("weights", weights.clone())

    def forward(self, scores):
        return scores * self.weights

    def boost(self, index, factor):
        self.weights[index] *= factor


# %% role="try"
equal = torch.ones(3, device=device)
first, second = ClassWeights(equal), ClassWeights(equal)
first.boost(0, 5.0)
print(first.weights, second.weights, equal)  # only the first should hold a 5

# %% role="check"
check("buffer-shared-between-modules", ClassWeights)

# %% [markdown]
# ## Freezing and fine-tuning
#
# A trained model is a good start for a related task. Its last layer, the **head**, is tied to the old
# classes, but the **body** before it has learnt features of wider use. Training on from there is called
# **fine-tuning**, and often the body is frozen for it. Here are three attempts to freeze a layer. Which
# of them work?

# %%
attempts = {name: nn.Linear(3, 2) for name in ("attribute", "eval", "method")}
attempts["attribute"].requires_grad = False
attempts["eval"].eval()
attempts["method"].requires_grad_(False)

for name, layer in attempts.items():
    print(f"{name:10} frozen: {not layer.weight.requires_grad}")

# %% [markdown]
# Only the method, with its underscore, reaches the parameters. The first attempt merely makes a new
# attribute that nothing reads. To replace a part of a model, assign a new module to its name. Let us
# teach a copy of the MLP a new task: is this footwear?

# %%
shoe_spotter = copy.deepcopy(mlp).requires_grad_(False)
shoe_spotter[4] = nn.Linear(128, 2).to(device)  # a new layer is never frozen

footwear = torch.tensor([0, 0, 0, 0, 0, 1, 0, 1, 0, 1], device=device)  # for each old class
_, accuracies = fit(
    shoe_spotter, images, footwear[labels], test_images, footwear[test_labels], epochs=1, lr=0.01
)
print(f"accuracy: {accuracies[-1]:.1%}")
print("body unchanged:", torch.equal(shoe_spotter[1].weight, mlp[1].weight))

# %% [markdown]
# Usually the body is one that somebody else trained. The package `torchvision` has many, and lists the
# trained weights for each in an enumeration. Ask for a *member* of it, as in
# `weights=ResNet18_Weights.DEFAULT` or `weights="DEFAULT"`, and the file is downloaded. The name of the
# enumeration itself is a common slip, with a puzzling error. (This cell downloads nothing.)

# %%
from torchvision.models import ResNet18_Weights, resnet18

print("members:", list(ResNet18_Weights.__members__))
with show_error():
    resnet18(weights="ResNet18_Weights")

# %% [markdown] case="new-head-stays-random"
# > *“I froze the body and put on a new head for my three classes. The head gets gradients, I checked, but
# > the loss is the same at every step.”*
#
# `prepare(model, classes)` gets a trained model with a `body` and a linear `head`, and changes it in place.
# It should freeze the body, give the model a fresh `nn.Linear` head with `classes` outputs on the same
# device, and return an optimiser that trains that head.


# %% role="starter"
def prepare(model, classes):
    model.requires_grad_(False)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    old = model.head
    model.head = nn.Linear(old.in_features, classes, device=old.weight.device)
    return optimiser


# %% role="solution"
def prepare(model, classes):
    model.requires_grad_(False)
    old = model.head
    model.head = nn.Linear(old.in_features, classes, device=old.weight.device)
    # an optimiser lists its tensors once, so build it when the model is finished
    return torch.optim.SGD(model.head.parameters(), lr=0.1)


# %% role="try"
trained = nn.Sequential(OrderedDict(body=nn.Linear(4, 6), head=nn.Linear(6, 10))).to(device)
optimiser = prepare(trained, 3)
x = torch.randn(8, 4, device=device)
for _ in range(3):
    loss = trained(x).pow(2).mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    print(f"{loss.item():.4f}")  # should fall

# %% role="check"
check("new-head-stays-random", prepare)

# %% [markdown]
# ## Convolutions
#
# The MLP flattens a picture, and so forgets which pixels are neighbours. A **convolution** slides a small
# grid of weights, a **kernel** or **filter**, across the picture, and takes a weighted sum at each place.
# Each filter makes one output channel, a **feature map**. `nn.Conv2d` reads `(batch, channels, height,
# width)`. Kernels are normally learnt; here we write two by hand.

# %%
conv = nn.Conv2d(in_channels=1, out_channels=2, kernel_size=3, bias=False).to(device)
edge = torch.tensor([[-1.0, 0.0, 1.0]] * 3, device=device)
with torch.no_grad():
    conv.weight.copy_(torch.stack([edge, edge.T])[:, None])  # (out, in, 3, 3)

maps = conv(images[1:2])
print(tuple(images[1:2].shape), "->", tuple(maps.shape))
pictures.draw_feature_maps(images[1], conv.weight, maps[0], ["upright edges", "level edges"])

# %% [markdown]
# Blue is positive and red negative. Notice that nine weights find an edge wherever it is. Notice
# too that 28 became 26, because the kernel has to fit inside the picture. **Padding** adds a border
# of zeros, and a convolution's **stride** is how far the kernel moves at a time. (It shares only
# its name with the stride of chapter 01.) Along each side,
#
# `out = (size + 2 * padding - kernel) // stride + 1`
#
# **Max pooling** keeps the largest number in each window; `nn.MaxPool2d(2)` has a kernel and a stride of 2.
# Predict the three shapes.

# %%
shrink = nn.Sequential(
    nn.Conv2d(1, 3, kernel_size=3, padding=1),
    nn.Conv2d(3, 7, kernel_size=4, stride=3),
    nn.MaxPool2d(2),
).to(device)
print_shapes(shrink, images[:5])

# %% [markdown]
# A convolution takes pictures of any size, but the linear layer that follows needs to know exactly how
# many features it will get: channels × height × width. In its error, `mat1` is what arrived, as batch ×
# features, and `mat2` is what the layer was built for, as in × out.

# %%
features = shrink(images[:5]).flatten(start_dim=1)
with show_error():
    nn.Linear(100, 10).to(device)(features)

# %% [markdown] case="first-linear-rejects-features"
# > *“The pooling halves the picture and the stride halves it again, so I divide each side by 4. Why do I get
# > `mat1 and mat2 shapes cannot be multiplied`?”*
#
# `make_reader(height, width)` should return a model that turns pictures of shape `(batch, 1, height, width)`
# into logits of shape `(batch, 10)`, for any height and width from 14 up. Leave the two convolutions, their
# ReLUs and the pooling as they are.


# %% role="starter"
def make_reader(height, width):
    body = nn.Sequential(
        nn.Conv2d(1, 4, kernel_size=5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(4, 6, kernel_size=3, stride=2),
        nn.ReLU(),
    )
    features = 6 * (height // 4) * (width // 4)
    return nn.Sequential(body, nn.Flatten(), nn.Linear(features, 10))


# %% role="solution"
def make_reader(height, width):
    body = nn.Sequential(
        nn.Conv2d(1, 4, kernel_size=5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(4, 6, kernel_size=3, stride=2),
        nn.ReLU(),
    )
    # unpadded kernels trim the edges too; measuring stays right whatever the layers are
    with torch.no_grad():
        features = body(torch.zeros(1, 1, height, width)).numel()
    return nn.Sequential(body, nn.Flatten(), nn.Linear(features, 10))


# %% role="try"
reader = make_reader(28, 28).to(device)
reader(torch.rand(2, 1, 28, 28, device=device)).shape  # should be (2, 10)

# %% role="check"
check("first-linear-rejects-features", make_reader)

# %% [markdown]
# ### What a layer takes your dimensions to mean
#
# Dimensions have no names, so each layer goes by position.
#
# | layer | reads | is built for a number of |
# |---|---|---|
# | `nn.Linear` | `(..., features)`: the last dimension, whatever stands before it | features |
# | `nn.Conv1d`, for sound and other signals | `(batch, channels, length)` | channels |
# | `nn.Conv2d` | `(batch, channels, height, width)` | channels |
#
# Convolutions also accept a single sample with no batch dimension. So what will a layer for colour pictures
# make of three grey ones that have lost their channel dimension?

# %%
for_colour = nn.Conv2d(3, 6, kernel_size=3).to(device)
grey = images[:4, 0]  # (batch, 28, 28)

print("three pictures:", tuple(for_colour(grey[:3]).shape))
with show_error():
    for_colour(grey)

# %% [markdown]
# It took them for the red, green and blue of one picture, and blended them. Four pictures give an error,
# which is the luckier outcome.

# %% [markdown] case="conv1d-runs-at-one-batch-size"
# > *“My heartbeat classifier runs with a batch size of 8, though it learns badly. With any other it says
# > `expected input to have 8 channels`. Must I throw away the last, smaller batch?”*
#
# `PulseNet(length)` takes `signals` of shape `(batch, length)`, one recording per row, for any batch size.
# One `nn.Conv1d` should run 8 filters of width 5 along each recording, padded to keep its length. After a
# ReLU, one `nn.Linear` turns all of a recording's results into 3 logits: `(batch, 3)`.


# %% role="starter"
class PulseNet(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.conv = nn.Conv1d(8, 8, kernel_size=5, padding=2)
        self.head = nn.Linear(length, 3)

    def forward(self, signals):
        return self.head(self.conv(signals).relu())


# %% role="solution"
class PulseNet(nn.Module):
    def __init__(self, length):
        super().__init__()
        # a recording has one channel, however many recordings there are
        self.conv = nn.Conv1d(1, 8, kernel_size=5, padding=2)
        self.head = nn.Linear(8 * length, 3)

    def forward(self, signals):
        maps = self.conv(signals.unsqueeze(1)).relu()  # (batch, 8, length)
        return self.head(maps.flatten(start_dim=1))


# %% role="try"
pulse_net = PulseNet(20).to(device)
for batch in (8, 5):
    print(pulse_net(torch.randn(batch, 20, device=device)).shape)  # should be (8, 3), then (5, 3)

# %% role="check"
check("conv1d-runs-at-one-batch-size", PulseNet)

# %% [markdown]
# Layers for sequences have a habit of their own. Most read `(time, batch, features)`, with the batch *second*,
# unless they are built with `batch_first=True`. `nn.GRU` is one: it reads each sequence step by step, and keeps
# one summary of it. We pass it 2 sequences of 5 steps. How many summaries will come back?

# %%
sequences = torch.randn(2, 5, 3, device=device)  # (batch, time, features)
for batch_first in (False, True):
    _, summaries = nn.GRU(3, 4, batch_first=batch_first).to(device)(sequences)
    print(f"batch_first={batch_first}: {summaries.shape[1]} summaries")

# %% [markdown]
# ## Training mode and eval mode
#
# Every module has a flag, `training`, which starts as `True`. `train()` and `eval()` put a model
# and all its registered parts into **training mode** or **eval mode** (evaluation mode, in full),
# and a few layers read the flag. **Dropout** is one: in training it zeroes entries at random and
# scales up the rest, so that the model cannot lean on any single feature. Which of these lines will
# switch it off?

# %%
dropout, ones = nn.Dropout(0.5), torch.ones(8, device=device)
print("training:", dropout(ones))
with torch.no_grad():
    print("no_grad: ", dropout(ones))
print("eval:    ", dropout.eval()(ones))

# %% [markdown]
# The mode decides what layers compute, and `no_grad` decides what autograd records. To evaluate a model you
# want both.
#
# **Batch norm** is the other common one. It keeps each feature on a steady scale: it subtracts the
# batch's mean, divides by its **standard deviation**, and then applies a learnt scale and shift.
# (The standard deviation is the square root of the **variance**, the mean squared distance from the
# mean.) A prediction should not depend on its batch, so the layer also keeps **running statistics**
# in buffers, and uses those in eval mode.

# %%
norm = nn.BatchNorm2d(1, momentum=0.1).to(device)  # each batch gets a tenth of the say
batch_means, running_means = [], []
with torch.no_grad():
    for batch in images[:960].split(16):
        norm(batch)
        batch_means.append(batch.mean().item())
        running_means.append(norm.running_mean.item())

pictures.draw_running_mean(batch_means, running_means)

# %% [markdown]
# Notice that the running mean needs dozens of batches to arrive, and that it moved with no optimiser, inside
# `no_grad`. Every forward pass in training mode changes it, and freezing does not stop that. Only `eval()`
# does.
#
# One more detail. A batch sits closer to its own mean than to that of all the data, so its variance comes out
# a little small. Dividing by n − 1 in place of n makes up for that, and is called the **unbiased** estimate.
# PyTorch has both.

# %%
values = torch.tensor([1.0, 2.0, 6.0], device=device)  # squared distances: 4, 1 and 9
print("divided by n:    ", values.var(correction=0))
print("divided by n - 1:", values.var(correction=1))

# %% [markdown] case="custom-batchnorm-differs-in-eval"
# > *“I wrote my own batch norm to understand it. In training mode it matches `nn.BatchNorm1d` to the last
# > digit. After `eval()` it is always slightly off, and more so with small batches.”*
#
# `MyNorm(features, momentum)` takes `x` of shape `(batch, features)`. It should match
# `nn.BatchNorm1d(features, momentum=momentum, affine=False)`, which has no learnt scale or shift: the same
# outputs in both modes, the same gradients, and the same buffers `running_mean` and `running_var`, which
# stay out of the graph. (`a.lerp_(b, 0.1)` moves `a` a tenth of the way to `b`, and the `1e-5` guards against
# dividing by zero.)


# %% role="starter"
class MyNorm(nn.Module):
    def __init__(self, features, momentum=0.1):
        super().__init__()
        self.momentum = momentum
        self.register_buffer("running_mean", torch.zeros(features))
        self.register_buffer("running_var", torch.ones(features))

    def forward(self, x):
        if self.training:
            mean, var = x.mean(dim=0), x.var(dim=0, correction=0)
            with torch.no_grad():
                self.running_mean.lerp_(mean, self.momentum)
                self.running_var.lerp_(var, self.momentum)
        else:
            mean, var = self.running_mean, self.running_var
        return (x - mean) / (var + 1e-5).sqrt()


# %% role="solution"
class MyNorm(nn.Module):
    def __init__(self, features, momentum=0.1):
        super().__init__()
        self.momentum = momentum
        self.register_buffer("running_mean", torch.zeros(features))
        self.register_buffer("running_var", torch.ones(features))

    def forward(self, x):
        if self.training:
            mean, var = x.mean(dim=0), x.var(dim=0, correction=0)
            with torch.no_grad():
                self.running_mean.lerp_(mean, self.momentum)
                # the buffer estimates the variance of all the data, so it takes the unbiased one
                self.running_var.lerp_(x.var(dim=0, correction=1), self.momentum)
        else:
            mean, var = self.running_mean, self.running_var
        return (x - mean) / (var + 1e-5).sqrt()


# %% role="try"
mine, built_in = MyNorm(1).to(device), nn.BatchNorm1d(1, affine=False).to(device)
x = torch.tensor([[1.0], [2.0], [4.0], [9.0]], device=device)
print("training:", mine(x).flatten(), built_in(x).flatten())
print("eval:    ", mine.eval()(x).flatten(), built_in.eval()(x).flatten())  # each pair should agree

# %% role="check"
check("custom-batchnorm-differs-in-eval", MyNorm)

# %% [markdown]
# Batch norm has relatives that use each sample's own statistics, and so need no batch: `nn.LayerNorm` works
# across a sample's features, and `nn.InstanceNorm2d` across each of its feature maps. By default the second
# owns no tensors at all, so it gets away with a wrong number of channels, until the day that you turn on its
# learnt scale and shift with `affine=True`. Give it the true number.

# %%
three_channels = torch.randn(2, 3, 4, 4, device=device)
with show_warnings():
    nn.InstanceNorm2d(99)(three_channels)
with show_error():
    nn.InstanceNorm2d(99, affine=True).to(device)(three_channels)

# %% [markdown]
# ## Model two: a CNN
#
# You now know every part of a **convolutional neural network**, or CNN. Each block finds patterns,
# steadies them, bends them and halves the picture, so that the next block's kernels cover more of
# it. Later chapters train this model. Follow the shapes down, and then compare its size with the
# MLP's.

# %%
cnn = nn.Sequential(
    nn.Conv2d(1, 8, 3, padding=1),
    nn.BatchNorm2d(8),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(8, 16, 3, padding=1),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Dropout(0.1),
    nn.Linear(16 * 7 * 7, 10),
).to(device)

print_shapes(cnn.eval(), images[:5])
for name, network in [("MLP", mlp), ("CNN", cnn)]:
    print(f"{name}: {sum(p.numel() for p in network.parameters()):,} numbers to learn")

# %% [markdown]
# That table of shapes came from hooks, and it is complete only if every layer's hooks run.

# %% [markdown] case="hooks-never-fire"
# > *“My monitoring tool puts a hook on the model and on each layer. One layer never reports, and in
# > production, where we use `predict`, the model's own hook goes quiet too. The predictions are fine.”*
#
# `Sorter()` turns `x` of shape `(batch, 4)` into logits, and its `predict(x)` returns each sample's best
# class. In one `model(x)` or one `model.predict(x)`, the hooks on the model, on `hidden` and on `head`
# should each run exactly once, and an output that a hook replaces should be used.


# %% role="starter"
class Sorter(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(4, 6)
        self.head = nn.Linear(6, 3)

    def forward(self, x):
        x = F.linear(x, self.hidden.weight, self.hidden.bias)
        return self.head(x.relu())

    @torch.no_grad()
    def predict(self, x):
        return self.forward(x).argmax(dim=1)


# %% role="solution"
class Sorter(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(4, 6)
        self.head = nn.Linear(6, 3)

    def forward(self, x):
        x = self.hidden(x)  # borrowing a layer's weights goes round its hooks
        return self.head(x.relu())

    @torch.no_grad()
    def predict(self, x):
        return self(x).argmax(dim=1)  # and so does calling forward


# %% role="try"
sorter = Sorter().to(device)
for name, part in sorter.named_modules():
    part.register_forward_hook(lambda *_, name=name: print("hook on", name or "the model"))
sorter.predict(torch.randn(2, 4, device=device))  # should report hidden, head and the model

# %% role="check"
check("hooks-never-fire", Sorter)

# %% [markdown]
# ## Embeddings
#
# Our last model reads a short phrase and names its language. Text first becomes **tokens**: whole numbers,
# here one for each letter. Phrases differ in length and a batch must be a rectangle, so the short ones are
# filled up with a special token, `PAD`, which is 0. This too is called **padding**. We call the dimension
# along a phrase **time**, and each place in it a **step**.

# %%
from torchclinic.lessons.data import LANGUAGES, MAX_LENGTH, PAD, VOCABULARY, encode_batch

tokens = encode_batch(["banana", "kiwi"]).to(device)  # (batch, time)
print(tokens)

# %% [markdown]
# A token is a name, not an amount: `b` is not one more than `a`. An **embedding** is a learnt table with one
# row for each token of the **vocabulary**, and calling it looks the rows up. The length of a row is the
# model's **width**. With `padding_idx`, the row for padding starts as zeros and gets no gradient.

# %%
embedding = nn.Embedding(VOCABULARY, 8, padding_idx=PAD).to(device)
vectors = embedding(tokens).detach()  # (batch, time, width)

print(tuple(tokens.shape), "->", tuple(vectors.shape))
print("just a look-up:", torch.equal(vectors, embedding.weight[tokens]))
print("padding:", vectors[1, -1])

# %% [markdown]
# ## Attention
#
# Each letter now has a vector, but knows nothing of the others. **Attention** lets every step gather from
# them. A step's **query** is compared with every step's **key** by a matrix product. **Softmax** turns each
# row of those scores into positive weights that sum to 1, by taking `exp` and dividing by the total. The
# result is a weighted mean of the steps' **values**. Wider vectors give larger scores, so these are first
# divided by the square root of the width. Here one tensor plays all three parts.

# %%
queries = keys = values = vectors
scores = queries @ keys.transpose(1, 2) / math.sqrt(8)  # (batch, query, key)
weights = scores.softmax(dim=-1)
gathered = weights @ values  # (batch, time, width)

from_torch = F.scaled_dot_product_attention(queries, keys, values)
print("same as PyTorch's:", torch.allclose(gathered, from_torch, atol=1e-4))
pictures.draw_attention({"banana": weights[0]}, "banana")

# %% [markdown]
# Read a row to see where one letter looks: mostly at its own kind, since equal vectors score highly. To learn
# something more useful, `nn.MultiheadAttention` makes the queries, keys and values with linear layers, and
# splits the width into several **attention heads** that each look in their own way. It returns the result
# and the weights. Here it reads a single phrase, with no batch dimension.

# %%
attention = nn.MultiheadAttention(embed_dim=8, num_heads=2).to(device)
banana = vectors[0]  # (time, width)
result, looked_at = attention(banana, banana, banana)
print("result:", tuple(result.shape), " weights:", tuple(looked_at.shape))

# %% [markdown]
# A layer that mixes along one dimension will mix along the wrong one just as happily, and the shapes will not
# tell you. This test will: change one sample, and see whose outputs move. In eval mode, only its own may. Which
# of these two softmaxes will fail it?

# %%
before = torch.randn(3, 4, device=device)  # (batch, classes)
after = before.clone()
after[0, 0] += 5

for dim in (1, 0):
    moved = (after.softmax(dim) - before.softmax(dim)).abs().amax(dim=1) > 1e-6
    print(f"dim={dim}, samples that moved:", moved.tolist())

# %% [markdown] case="samples-leak-into-each-other"
# > *“My model's accuracy changes when I shuffle the test set. I narrowed it down to this block: if I edit one
# > sentence, the outputs for the others change. All the shapes are right.”*
#
# `Mixer(width, heads)` takes `x` of shape `(batch, time, width)`. With its one `nn.MultiheadAttention`, every
# step should gather from all the steps of its own sample, and from no other. It returns `x` plus what was
# gathered, in the shape of `x`.


# %% role="starter"
class Mixer(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads)

    def forward(self, x):
        gathered, _ = self.attention(x, x, x)
        return x + gathered


# %% role="solution"
class Mixer(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        # unless told otherwise, the layer reads (time, batch, width)
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)

    def forward(self, x):
        gathered, _ = self.attention(x, x, x)
        return x + gathered


# %% role="try"
mixer = Mixer(8, 2).to(device).eval()
x = torch.randn(3, 5, 8, device=device)
edited = x.clone()
edited[0] += 1
(mixer(edited) - mixer(x)).abs().amax(dim=(1, 2)) > 1e-4  # should be True, False, False

# %% role="check"
check("samples-leak-into-each-other", Mixer)

# %% [markdown]
# ## Masks
#
# Some keys must not be looked at. A model that predicts the next letter may not peek ahead, which
# calls for a **causal mask**, and no model should read padding, which calls for a **padding mask**.
# To hide a key, set its score to minus infinity before the softmax, and `exp` makes that exactly 0.
# `masked_fill` puts a value wherever a mask is `True`, and `~` inverts a mask. The padding of
# “kiwi” is all zeros already. Does it get any attention without a mask?

# %%
kiwi = scores[1]  # (query, key)
steps = torch.arange(6, device=device)
future = steps[None, :] > steps[:, None]  # (query, key)
is_padding = tokens[1] == PAD  # (key,)

panels = {
    "no mask": kiwi.softmax(dim=-1),
    "padding mask": kiwi.masked_fill(is_padding, -math.inf).softmax(dim=-1),
    "causal mask": kiwi.masked_fill(future, -math.inf).softmax(dim=-1),
}
pictures.draw_attention(panels, "kiwi··")
print(f"without a mask, the letters give {panels['no mask'][:4, 4:].sum() / 4:.0%} to the padding")

# %% [markdown]
# It does. Grey marks a weight of exactly 0, and the first panel has none. Notice that a padding mask hides
# *columns*: the padded steps still look, and still get an output. PyTorch's own functions take masks too, but
# they disagree about what `True` means.
#
# | where | argument | shape | `True` means |
# |---|---|---|---|
# | `nn.MultiheadAttention` | `key_padding_mask` | `(batch, key)` | hide |
# | `nn.MultiheadAttention` | `attn_mask` | `(query, key)` | hide |
# | `nn.TransformerEncoderLayer` | `src_key_padding_mask` | `(batch, key)` | hide |
# | `F.scaled_dot_product_attention` | `attn_mask` | broadcasts to the scores | **look** |
#
# Give them masks of `bool`. A mask of floats is meant to be *added* to the scores, and then one of zeros and ones
# hides nothing. When in doubt, test against the sum by hand.

# %%
by_hand = panels["causal mask"] @ vectors[1]
for name, mask in {"future": future, "~future": ~future, "floats": (~future).float()}.items():
    result = F.scaled_dot_product_attention(vectors, vectors, vectors, attn_mask=mask)
    print(f"{name:8} is the causal mask: {torch.allclose(result[1], by_hand, atol=1e-4)}")

# %% [markdown] case="prediction-depends-on-padding"
# > *“A sentence scores differently when there is a longer one in its batch. It can't be the padding: I set all
# > of that to zero before the attention.”*
#
# `self_attend(x, lengths)` takes `x` of shape `(batch, time, width)`, which serves as queries, keys and values.
# The first `lengths[i]` steps of sample `i` are real, at least one, and the rest are padding. Return a tensor of
# the same shape, in which the real steps get what they would get with no padding at all. The padded steps may
# hold any finite numbers, in `x` and in the result. Leave the inputs unchanged.


# %% role="starter"
def self_attend(x, lengths):
    x = x.clone()
    for sample, length in zip(x, lengths.tolist(), strict=True):
        sample[length:] = 0
    return F.scaled_dot_product_attention(x, x, x)


# %% role="solution"
def self_attend(x, lengths):
    real = torch.arange(x.shape[1], device=x.device) < lengths[:, None]  # (batch, key)
    # a zero vector would still get a share; here True means "look", for every query alike
    return F.scaled_dot_product_attention(x, x, x, attn_mask=real[:, None, :])


# %% role="try"
x = torch.rand(2, 6, 3, device=device)
lengths = torch.tensor([2, 6], device=device)
print("alone:     ", self_attend(x[:1, :2], lengths[:1])[0, 0])
print("in a batch:", self_attend(x, lengths)[0, 0])  # should be the same

# %% role="check"
check("prediction-depends-on-padding", self_attend)

# %% [markdown]
# ## From steps to one answer
#
# A **Transformer layer** is attention followed by a small MLP at each step. Each of the two adds its result to
# its input, and a layer norm follows. Its third argument is the width of that MLP. A stack of such layers is an
# **encoder**, and gives one vector per step. We give it a padding mask. What comes out at the padded steps?

# %%
layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).to(device).eval()
encoded = layer(vectors, src_key_padding_mask=tokens == PAD).detach()  # (batch, time, width)
alone = layer(vectors[1:, :4]).detach()[0]  # "kiwi" with no padding

print("real steps as if alone:", torch.allclose(encoded[1, :4], alone, atol=1e-4))
print("a padded step:", encoded[1, -1])

# %% [markdown]
# Numbers that mean nothing, and are not zero. That matters, because to classify a phrase we must reduce its
# steps to one vector, which is again called **pooling**. Say that we take the largest value of each feature.
# Then the padding has to be given a value that can never win.

# %%
padded = (tokens == PAD)[..., None]  # (batch, time, 1)
print("alone:   ", alone.amax(dim=0))
print("careless:", encoded.amax(dim=1)[1])
print("masked:  ", encoded.masked_fill(padded, -math.inf).amax(dim=1)[1])

# %% [markdown] case="masked-encoder-still-feels-padding"
# > *“I pass the padding mask to every layer, and I have checked that the real steps come out right. A text's
# > final vector still changes with the amount of padding after it.”*
#
# `summarise(x, padding)` takes an encoder's output of shape `(batch, time, width)`, and a mask of shape
# `(batch, time)` that is `True` at the padding. It should return the mean of each sample's real steps, of shape
# `(batch, width)`, and zeros for an empty text that has none. Leave the inputs unchanged.


# %% role="starter"
def summarise(x, padding):
    return x.mean(dim=1)


# %% role="solution"
def summarise(x, padding):
    # keep the padding out of the total and out of the count; an empty text gives 0 / 1
    total = x.masked_fill(padding[..., None], 0).sum(dim=1)
    return total / (~padding).sum(dim=1, keepdim=True).clamp(min=1)


# %% role="try"
x = torch.tensor([[[1.0, 10.0], [3.0, 30.0], [8.0, 8.0]]], device=device)
summarise(x, torch.tensor([[False, False, True]], device=device))  # should be 2, 20

# %% role="check"
check("masked-encoder-still-feels-padding", summarise)

# %% [markdown]
# This layer has one more reason to want a mask of `bool`. In eval mode and under `no_grad` it may take a faster
# path, which reads every float that is not 0 as “hide”. So a mask of zeros and ones can do nothing while you
# train, and start to work when you evaluate.

# %%
for recording in (True, False):
    with torch.set_grad_enabled(recording):
        result = layer(vectors, src_key_padding_mask=(tokens == PAD).float())
    hides = torch.allclose(result[1, :4], alone, atol=1e-4)
    print(f"autograd on: {recording!s:5}  the float mask hides the padding: {hides}")

# %% [markdown]
# ## Positions
#
# One thing is still missing. “Listen” and “silent” have the same letters. Can our layer, followed by pooling,
# tell them apart?

# %%
anagrams = embedding(encode_batch(["listen", "silent"]).to(device))
positions = nn.Embedding(MAX_LENGTH, 8).to(device)
places = torch.arange(6, device=device)

for name, x in {"letters alone": anagrams, "with positions": anagrams + positions(places)}.items():
    listen, silent = layer(x).mean(dim=1)
    print(f"{name:15} largest difference: {(listen - silent).abs().max():.4f}")

# %% [markdown]
# Not from the letters alone. Attention compares vectors wherever they stand, and a mean ignores order, so the
# model sees a bag of letters. No Transformer layer in PyTorch adds the order for you. The cure is a second
# embedding, looked up by **position** and added to the first.
#
# ## Stacking layers
#
# `nn.TransformerEncoder(layer, n)` builds a stack from one layer, and hides two surprises. This encoder should
# have two layers. How many does it own, and how do they start out?

# %%
encoder = nn.Module()
encoder.template = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
encoder.stack = nn.TransformerEncoder(encoder.template, num_layers=2)
encoder.to(device).stack(vectors).pow(2).mean().backward()

for name, weight in encoder.named_parameters():
    if name.endswith("linear1.weight"):
        print(
            f"{name:30} starts with {weight[0, 0]:.4f}  has a gradient: {weight.grad is not None}"
        )

# %% [markdown]
# The stack is made of *copies*. So a template kept as an attribute is registered and saved but never runs: keep
# it in a local variable. And all the copies start with the same weights, where you probably wanted each to be
# drawn afresh. Building the layers yourself, in an `nn.ModuleList`, avoids both.
#
# ## Model three: a Transformer
#
# Here is everything together: letters plus positions, layers that read the batch first, and one padding mask
# that is used twice, for attention and for pooling.


# %%
class PhraseClassifier(nn.Module):
    def __init__(self, width=32, heads=4, layers=1, dropout=0.0):
        super().__init__()
        self.letters = nn.Embedding(VOCABULARY, width, padding_idx=PAD)
        self.positions = nn.Embedding(MAX_LENGTH, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 2 * width, dropout, batch_first=True)
            for _ in range(layers)
        )
        self.head = nn.Linear(width, len(LANGUAGES))

    def forward(self, tokens):
        padding = tokens == PAD  # (batch, time)
        places = torch.arange(tokens.shape[1], device=tokens.device)
        x = self.letters(tokens) + self.positions(places)  # (batch, time, width)
        for layer in self.layers:
            x = layer(x, src_key_padding_mask=padding)
        total = x.masked_fill(padding[..., None], 0).sum(dim=1)  # (batch, width)
        return self.head(total / (~padding).sum(dim=1, keepdim=True).clamp(min=1))


# %% [markdown]
# The phrases are in English, German, French, Spanish and Italian. `fit` works unchanged, because all that it
# asks of a model is to be a module. This takes some seconds on a CPU.

# %%
from torchclinic.lessons.data import load_phrases

phrases, languages = load_phrases("train")
test_phrases, test_languages = load_phrases("test")
train_set = encode_batch(phrases).to(device), languages.to(device)
test_set = encode_batch(test_phrases).to(device), test_languages.to(device)

torch.manual_seed(0)
transformer = PhraseClassifier().to(device)
losses, accuracies = fit(transformer, *train_set, *test_set, epochs=3, lr=0.005)
pictures.draw_training(losses, accuracies, classes=len(LANGUAGES))

# %% [markdown]
# That is far above the one in five of guessing, from one small layer and a few letters per phrase. Softmax turns
# the logits into probabilities, so we can see how sure the model is.

# %%
with torch.no_grad():
    probabilities = transformer(test_set[0][:12]).softmax(dim=1)
pictures.draw_languages(test_phrases[:12], test_languages[:12], probabilities)

# %% [markdown]
# Orange phrases are mistakes. Notice where the doubt goes: a short word gives little to go on, and French, Spanish
# and Italian share many spellings. Last comes the test from the top of this chapter. Does a phrase get the same logits
# alone as beside a long one?

# %%
with torch.no_grad():
    by_itself = transformer(encode_batch(["la luna"]).to(device))
    in_company = transformer(encode_batch(["la luna", "a much, much longer phrase"]).to(device))
print("the same:", torch.allclose(by_itself[0], in_company[0], atol=1e-3))

# %% [markdown]
# Later chapters import these three models from `torchclinic.lessons.models`, as `make_mlp`, `make_cnn` and
# `PhraseClassifier`.

# %% [markdown] case="build-multi-head-attention"
# You have used attention; now write it, from an empty body. This is the layer at the heart of a
# GPT, the kind of model that writes text in chapter 19.
#
# `SelfAttention(width, heads)` owns four `nn.Linear(width, width)` layers, named `query`, `key`, `value` and
# `out`, and no other parameters. It raises a `ValueError` if `heads` does not divide `width`.
#
# `forward(x, padding=None, causal=False)` takes `x` of shape `(batch, time, width)`.
#
# 1. The first three layers turn `x` into queries, keys and values. Each head gets an equal share of their
#    features: head 0 the first `width // heads`, head 1 the next, and so on.
# 2. In each head, the scores are the products of queries and keys, divided by the square root of the share's
#    size. A softmax over the keys turns them into weights, which gather the values. Scores may be in the
#    hundreds, of either sign.
# 3. The heads' results are joined side by side, in order, and go through `out`.
#
# It returns `(output, weights)`, of shapes `(batch, time, width)` and `(batch, heads, query, key)`.
#
# A hidden key gets a weight of exactly 0, and the others still sum to 1. With `causal=True`, the
# steps after a query are hidden from it. `padding` is a `bool` mask of shape `(batch, time)`: the
# keys where it is `True`, wherever they stand, are hidden from every query. Both may be given at
# once. A query that is left with no key at all gets weights of 0. No **NaN** may reach the output
# or the gradients: that is “not a number”, which arithmetic with no answer gives, such as 0 / 0 on
# tensors. Leave the inputs unchanged.
#
# The check compares you with `nn.MultiheadAttention`. Neither that, nor `F.multi_head_attention_forward`, nor
# `F.scaled_dot_product_attention` may do the work. Start with one head and no mask, and run the check as you go.


# %% role="starter"
class SelfAttention(nn.Module):
    """Multi-head attention of a sequence to itself."""

    def __init__(self, width, heads):
        raise NotImplementedError

    def forward(self, x, padding=None, causal=False):
        """Return the output (batch, time, width) and the weights (batch, heads, query, key)."""
        raise NotImplementedError


# %% role="solution"
class SelfAttention(nn.Module):
    """Multi-head attention of a sequence to itself."""

    def __init__(self, width, heads):
        super().__init__()
        if width % heads:
            raise ValueError(f"{heads} heads cannot share a width of {width}.")
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.out = nn.Linear(width, width)

    def split_heads(self, x):
        batch, time, _ = x.shape
        return x.reshape(batch, time, self.heads, -1).transpose(1, 2)  # (batch, heads, time, share)

    def forward(self, x, padding=None, causal=False):
        """Return the output (batch, time, width) and the weights (batch, heads, query, key)."""
        queries = self.split_heads(self.query(x))
        keys = self.split_heads(self.key(x))
        values = self.split_heads(self.value(x))
        scores = queries @ keys.transpose(2, 3) / math.sqrt(keys.shape[3])

        steps = torch.arange(x.shape[1], device=x.device)
        hidden = (steps[None, :] > steps[:, None]) & causal  # (query, key)
        if padding is not None:
            hidden = hidden | padding[:, None, None, :]  # (batch, 1, query, key)
        # a row of nothing but -inf would give NaN, so such a row is cleared after the softmax
        blind = hidden.all(dim=-1, keepdim=True)
        weights = scores.masked_fill(hidden & ~blind, -math.inf).softmax(dim=-1)
        weights = weights.masked_fill(blind, 0)

        gathered = (weights @ values).transpose(1, 2).flatten(2)  # (batch, time, width)
        return self.out(gathered), weights


# %% role="try"
with once_written():
    output, shares = SelfAttention(8, 2).to(device)(torch.randn(1, 3, 8, device=device), None, True)
    print(output.shape, shares.shape)  # should be (1, 3, 8) and (1, 2, 3, 3)
    print(shares[0, 0])  # each row should sum to 1, with zeros above the diagonal

# %% role="check"
check("build-multi-head-attention", SelfAttention)

# %% [markdown] role="use"
# Now let your layer learn what a GPT learns: to guess, at every step of a phrase, the letter that comes next. We
# train one small model with your causal mask and one without. Which will reach the lower loss, and how?

# %% role="use"
with once_written():
    looks = {}
    for causal in (True, False):
        torch.manual_seed(0)
        parts = nn.ModuleList([nn.Embedding(VOCABULARY, 32), nn.Embedding(MAX_LENGTH, 32)])
        parts.extend([SelfAttention(32, 2), nn.Linear(32, VOCABULARY)]).to(device)
        letter_table, place_table, yours, guess = parts
        adam = torch.optim.Adam(parts.parameters(), lr=0.01)
        for _ in range(250):
            text = train_set[0][torch.randint(len(phrases), (32,)), :13]
            seen, following = text[:, :-1], text[:, 1:]  # (batch, time)
            stream = letter_table(seen) + place_table.weight[:12]
            context, _ = yours(stream, seen == PAD, causal)
            real = following != PAD
            surprise = F.cross_entropy(guess(stream + context)[real], following[real])
            adam.zero_grad()
            surprise.backward()
            adam.step()
        stream = letter_table(encode_batch(["green apple"]).to(device)) + place_table.weight[:11]
        _, shares = yours(stream, None, causal)
        looks[f"causal={causal}: loss {surprise.item():.2f}"] = shares[0].mean(dim=0)
    pictures.draw_attention(looks, "green apple")

# %% [markdown] role="use"
# Each panel is the mean of your two heads. Without the mask the loss is far lower, and the stripe just above the
# diagonal shows why: every letter has learnt to look at the next one, and to copy the answer. That model is of no
# use for writing, when the next letter does not exist yet. The masked one has to guess from what came before.

# %% [markdown]
# ## Recap
#
# Give every new model four quick tests: print it, run it at two batch sizes, change one sample and watch the
# others, and add some padding.
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | layers are not trained, saved or moved | they sit in a plain list or dictionary | `nn.ModuleList`, `nn.ModuleDict`, `nn.Parameter` |
# | `cannot assign ... as parameter` | arithmetic gave an ordinary tensor | a local variable, or `copy_` under `no_grad` |
# | hooks stay silent | the module was not called | `module(x)`, never `module.forward(x)` |
# | two modules change together | they registered one tensor | register a clone |
# | a new head never learns | the optimiser lists the old one | build the optimiser last |
# | `KeyError` for pretrained weights | the enumeration's name was passed | pass a member, such as `"DEFAULT"` |
# | `mat1 and mat2 shapes cannot be multiplied` | `in_features` is not what arrives | measure it with a blank input |
# | only one batch size runs | the batch is read as channels | add the channel dimension |
# | predictions are random, or depend on the batch | dropout or batch norm is in training mode | `eval()` |
# | a home-made batch norm is off in eval mode | one variance serves two purposes | keep the unbiased one in the buffer |
# | instance norm warns about `num_features` | the number is wrong, and so far unused | pass the true number of channels |
# | samples affect each other | attention reads time first | `batch_first=True` |
# | results depend on the padding | attention or pooling counts it | mask both, and look up what `True` means |
# | order makes no difference | attention is blind to it | add position embeddings |
# | a layer has no gradients, or all start alike | `nn.TransformerEncoder` copies its template | build the layers in an `nn.ModuleList` |
#
# </details>
#
# Read more: [Modules](https://docs.pytorch.org/docs/stable/notes/modules.html) and
# [`torch.nn`](https://docs.pytorch.org/docs/stable/nn.html).
#
# **Next:** [04 · Data](04_data.ipynb), which is about what you feed these models.
