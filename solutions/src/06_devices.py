# %% [markdown]
# # 06 · Devices and memory
#
# > *“It worked on my laptop. On the GPU it first said that my tensors were on different devices.
# > Now it trains for ten minutes and then runs out of memory.”*
#
# A GPU is a second computer inside your computer, with a memory of its own. It is fast, but that
# memory is small, and nothing gets there unless you send it. Most GPU trouble comes down to two
# questions: *where is this tensor*, and *who is still holding on to it?*
#
# By the end of this chapter you will be able to
#
# - write code that runs unchanged on any device, and copies no more than it must;
# - read a GPU's memory figures, and find a leak;
# - train with a batch or a model that does not fit.
#
# You need the chapters up to [05 · Training](05_training.ipynb), and **no GPU**. Allow **2½ hours**.

# %% role="setup"
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint, checkpoint_sequential

from torchclinic import check, explain, hint, progress, solution, starter
from torchclinic.lessons import data, models, once_written, show_error
from torchclinic.lessons.devices import draw_memory, make_blocks, report_traffic
from torchclinic.probes import sim

torch.manual_seed(0)
device = sim.device()
MiB = 2**20

# %% [markdown]
# ## What is simulated
#
# This chapter runs on a **simulated accelerator**, a torch device named `sim`. Its arithmetic is
# done by your CPU, but it follows the rules of CUDA, raises the same errors, and keeps count of
# copies and bytes. Its memory limit and its clock are made up. Your code is real: wherever you read
# `sim`, it will run on `cuda`.
#
# If you do have a GPU, this notebook's kernel sets it aside, so that everyone sees the same numbers.
# Your other notebooks still use it.
#
# ## Two memories
#
# The CPU and its memory are called the **host**. A tensor is born there unless you say otherwise,
# and `to` copies it across. Predict both lines: where is `a` after the call?

# %%
a = torch.arange(3.0)
b = a.to(device)
print("a is on", a.device)
print("b is on", b.device)

# %% [markdown]
# A tensor never moves. `to` returns a copy on the other device, or the very same tensor if it is
# there already. PyTorch will not copy behind your back either, because copies are slow: tensors that
# meet in an operation must be on one device. Plain numbers, and CPU tensors of shape `()`, are
# exempt. NumPy knows only the host.

# %%
with show_error():
    a + b
with show_error():
    b.numpy()

print(b * 2, b * torch.tensor(2.0))
print(b.cpu().numpy())

# %% [markdown]
# A module is different. Its `to` works **in place**: it swaps the data inside each parameter and
# buffer, and returns the same module. That is why `model.to(device)` works as a statement of its own,
# and why people expect the same of tensors.

# %%
layer = nn.Linear(3, 2)
weight = layer.weight
layer.to(device)
print("the same parameter:", layer.weight is weight, " now on", weight.device)

# %% [markdown]
# ## Code for any device
#
# Choose the device once, at the top of a script, as in chapter 00. Move the model once. Move each
# batch as it comes out of the loader. Here is our CNN's loop with just those changes. A
# `sim.session()` block records what the device does meanwhile. Inside one, the memory figures count
# only the tensors made since the block began.

# %%
images, labels = data.load_fashion()
cnn = models.make_cnn().to(device)
optimizer = torch.optim.Adam(cnn.parameters(), lr=3e-3)

with sim.session() as activity:
    for x, y in zip(images[:3200].split(64), labels[:3200].split(64), strict=True):
        x, y = x.to(device), y.to(device)
        optimizer.zero_grad()
        loss = F.cross_entropy(cnn(x), y)
        loss.backward()
        optimizer.step()
    print(f"last loss: {loss.item():.2f}")
report_traffic(activity)

# %% [markdown]
# Fifty batches made a hundred copies to the device, and a single number came back. A **kernel**, on
# a GPU, is one operation's worth of work; it has nothing to do with a notebook's kernel, or with a
# convolution's.
#
# Below the top of the script, a function should not know which device was chosen. It takes its cue
# from its input. There are three ways to get a new tensor next to an old one. Which of them copy?

# %%
x = torch.ones(1000, device=device)
ways = {
    "torch.rand(1000).to(x.device)": lambda: torch.rand(1000).to(x.device),
    "torch.rand(1000, device=x.device)": lambda: torch.rand(1000, device=x.device),
    "torch.rand_like(x)": lambda: torch.rand_like(x),
}
for name, make in ways.items():
    with sim.session() as activity:
        make()
    print(f"{name:35} copies {activity.bytes_uploaded} bytes")

# %% [markdown]
# The first builds the tensor on the host and ships it over, at every call. The others build it in
# place.
#
# Each real **backend**, PyTorch's code for one kind of device, has a quirk to know. Apple's `mps`
# has no `float64`. On a machine with several NVIDIA GPUs, `"cuda"` means the first visible one in
# *every* process, so separate runs all crowd onto it; start each with its own, as in
# `CUDA_VISIBLE_DEVICES=1 python train.py`.

# %% [markdown] case="tensor-stays-on-cpu"
# > *“`Expected all tensors to be on the same device`. But I call `.to(device)` on the model and on
# > every single tensor in the batch. I even wrote a function for it.”*
#
# A batch is a dictionary. Its values are tensors, and other things such as lists of file names.
# `move_batch(batch, device)` should return a dictionary with the same keys, in which each tensor is
# on the given device with its dtype and values unchanged, and everything else is as it was. The
# caller keeps its own `batch` for later, so leave that alone.


# %% role="starter"
def move_batch(batch, device):
    for value in batch.values():
        if isinstance(value, torch.Tensor):
            value.to(device)
    return batch


# %% role="solution"
def move_batch(batch, device):
    # to returns the copy, so the copies are what the new dictionary must hold
    return {
        key: value.to(device) if isinstance(value, torch.Tensor) else value
        for key, value in batch.items()
    }


# %% role="try"
batch = {"features": torch.ones(2, 3), "labels": torch.tensor([0, 1]), "files": ["a.png", "b.png"]}
nn.Linear(3, 2).to(device)(move_batch(batch, device)["features"])

# %% role="check"
check("tensor-stays-on-cpu", move_batch)

# %% [markdown]
# ## What `to` leaves behind
#
# A module moves what it has registered, and only that. This small function finds the rest. Point it
# at a model whenever the error names two devices and all your inputs look right.


# %%
def unregistered_tensors(model):
    for path, module in model.named_modules():
        for name, value in vars(module).items():
            if isinstance(value, torch.Tensor):
                yield f"{path}.{name} is on {value.device}"


model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
model[0].mask = torch.eye(3)
model.to(device)
print({name: str(value.device) for name, value in model[1].state_dict().items()})
print(list(unregistered_tensors(model)))

# %% [markdown] case="constant-left-behind-by-to"
# > *“My first layer standardises the features. After `model.to(device)` it raises a device
# > mismatch. A colleague also says that the statistics are missing from my saved model.”*
#
# `Standardise(mean, std)` takes two CPU vectors, and its forward pass computes `(x - mean) / std`.
# The two must follow the module to any device and back, be part of its `state_dict`, and never be
# trained. The forward pass should copy nothing between devices.


# %% role="starter"
class Standardise(nn.Module):
    def __init__(self, mean, std):
        super().__init__()
        self.mean = mean
        self.std = std

    def forward(self, x):
        return (x - self.mean) / self.std


# %% role="solution"
class Standardise(nn.Module):
    def __init__(self, mean, std):
        super().__init__()
        # buffers are moved and saved with the module, and no optimiser sees them
        self.register_buffer("mean", mean.clone())
        self.register_buffer("std", std.clone())

    def forward(self, x):
        return (x - self.mean) / self.std


# %% role="try"
standardise = Standardise(torch.tensor([10.0, 0.0]), torch.tensor([2.0, 4.0])).to(device)
standardise(torch.tensor([[12.0, 8.0]], device=device))  # should be 1, 2

# %% role="check"
check("constant-left-behind-by-to", Standardise)

# %% [markdown]
# An optimiser has tensors too. Adam keeps two running averages for each parameter, and makes them at
# its first step, next to that parameter. They are no part of the model. So is it a mistake to make
# the optimiser before you move the model? Look at its state at three moments.


# %%
def state_devices(optimizer):
    return {name: str(value.device) for s in optimizer.state.values() for name, value in s.items()}


layer = nn.Linear(3, 2)
optimizer = torch.optim.Adam(layer.parameters())
layer.to(device)
print("moved, before any step:", state_devices(optimizer))

layer(torch.ones(3, device=device)).sum().backward()
optimizer.step()
print("after a step:          ", state_devices(optimizer))

layer.cpu()
print("model back on the CPU: ", state_devices(optimizer))

# %% [markdown]
# The order is harmless as long as there is no state yet, since the parameters stay the same
# objects. Once there is, it stays where it was made. (The step count lives on the CPU on purpose.)
# An optimiser has no `to`, though it shares two other methods with a module, `state_dict` and
# `load_state_dict`.

# %% [markdown] case="optimizer-fails-after-model-move"
# > *“I take a few steps on the CPU while I wait for a GPU, then move the model and carry on. Forward
# > and backward are fine. It is `optimizer.step()` that complains about devices.”*
#
# `move_training(model, optimizer, device)` should move the model to the given device, and return the
# optimiser to carry on with. Training must continue exactly as if nothing had moved. The optimiser
# may be Adam or SGD with momentum, with any settings, and may not have taken a step yet.


# %% role="starter"
def move_training(model, optimizer, device):
    model.to(device)
    return optimizer


# %% role="solution"
def move_training(model, optimizer, device):
    model.to(device)
    # loading puts each piece of state beside its parameter, which has to be there first
    optimizer.load_state_dict(optimizer.state_dict())
    return optimizer


# %% role="try"
layer = nn.Linear(3, 2)
optimizer = torch.optim.Adam(layer.parameters())
for where in ["cpu", device]:
    optimizer = move_training(layer, optimizer, where)
    layer(torch.ones(3, device=where)).sum().backward()
    optimizer.step()
    print("took a step on", where)

# %% role="check"
check("optimizer-fails-after-model-move", move_training)

# %% [markdown] case="inputs-and-weights-on-different-devices"
# > *“The model is on the GPU and so is every input; I printed them all. The error says that
# > something is on the CPU, in a function that has no weights at all.”*
#
# `running_mean(x)` takes a float32 tensor of shape `(batch, time)`. At each time step the result
# holds the mean of the steps up to and including that one. It should work wherever `x` is, the CPU
# included, leave the result there too, and copy nothing between devices.


# %% role="starter"
def running_mean(x):
    time = x.shape[1]
    earlier = torch.ones(time, time).triu()  # column t has a 1 for each step up to t
    return x @ earlier / torch.arange(1, time + 1)


# %% role="solution"
def running_mean(x):
    time = x.shape[1]
    # both new tensors are made where x is, whichever device that may be
    earlier = torch.ones(time, time, device=x.device).triu()
    return x @ earlier / torch.arange(1, time + 1, device=x.device)


# %% role="try"
x = torch.tensor([[2.0, 4.0, 9.0]])
print(running_mean(x))  # should be 2, 3, 5
print(running_mean(x.to(device)))

# %% role="check"
check("inputs-and-weights-on-different-devices", running_mean)

# %% [markdown]
# ## Waiting for the device
#
# The host does not wait for a kernel to finish. It puts the kernel in the device's queue and runs
# on, so the two work at the same time. But when Python needs a *value*, the host must stop until
# the queue is empty. That is a **synchronisation**. Which of these lines cause one?

# %%
x = torch.randn(1000, device=device)
lines = {
    "x.sum()": lambda: x.sum(),
    "x.shape": lambda: x.shape,
    "x.sum().item()": lambda: x.sum().item(),
    "x.cpu()": lambda: x.cpu(),
    "if x.sum() > 0": lambda: bool(x.sum() > 0),
    "x[x > 0]": lambda: x[x > 0],
    "torch.where(x > 0, x, 0)": lambda: torch.where(x > 0, x, 0),
}
for name, line in lines.items():
    with sim.session() as activity:
        line()
    print(f"{name:26} {'waits' if activity.syncs else '-'}")

# %% [markdown]
# The mask is the surprise. The host keeps every tensor's shape, and the shape of `x[x > 0]` depends on
# the values. One wait is cheap. A wait in every step leaves the device idle while the host prepares the
# next, and chapter 07 will show you the gaps.
#
# An ordinary copy to the device waits too. It is sure not to only with both pinned memory, from
# chapter 04, and `non_blocking=True`. From ordinary memory CUDA may wait; our device always does.

# %%
batch = torch.ones(1000)
for name, source in [("ordinary", batch), ("pinned", batch.pin_memory())]:
    for non_blocking in (False, True):
        with sim.session() as activity:
            source.to(device, non_blocking=non_blocking)
        print(f"{name:9} non_blocking={non_blocking!s:6} {'waits' if activity.syncs else '-'}")

# %% [markdown] case="gpu-stalls-every-step"
# > *“All my test data is already on the GPU, and still it sits at 30% during evaluation. It seems
# > to pause after every batch.”*
#
# `confident_accuracy(model, batches)` takes a list of `(x, labels)` pairs on the model's device. It
# should return, as a Python float, the share of right predictions among those made with a probability
# above 0.5; there are always some. However many batches there are, it may wait for the device at most
# twice.


# %% role="starter"
@torch.no_grad()
def confident_accuracy(model, batches):
    right = confident = 0
    for x, labels in batches:
        probability, guess = model(x).softmax(dim=1).max(dim=1)
        sure = probability > 0.5
        right += (guess[sure] == labels[sure]).sum().item()
        confident += sure.sum().item()
    return right / confident


# %% role="solution"
@torch.no_grad()
def confident_accuracy(model, batches):
    right = confident = 0
    for x, labels in batches:
        probability, guess = model(x).softmax(dim=1).max(dim=1)
        sure = probability > 0.5
        # the counts stay on the device, and & keeps a shape that the host knows already
        right += ((guess == labels) & sure).sum()
        confident += sure.sum()
    return (right / confident).item()


# %% role="try"
scores = torch.tensor([[9.0, 0, 0], [0, 9.0, 0], [0, 0.1, 0]], device=device)
batches = [(scores, torch.tensor([0, 2, 1], device=device))] * 10
with sim.session() as activity:
    print(confident_accuracy(nn.Identity(), batches))  # should be 0.5
report_traffic(activity)

# %% role="check"
check("gpu-stalls-every-step", confident_accuracy)

# %% [markdown]
# ## Where the memory goes
#
# A tensor takes `numel() * element_size()` bytes, which `nbytes` works out for you. Training keeps
# four kinds of tensor: the weights, their gradients, the optimiser's state, and the
# **activations**, the results of each layer that the backward pass will need. (These are chapter
# 02's saved tensors, not chapter 03's activation functions.) People estimate from the weights. How
# does one small convolution compare with its output?

# %%
convolution = nn.Conv2d(1, 32, 3, padding=1).to(device)
output = convolution(images[:256].to(device))  # (256, 32, 28, 28)
print("weights:", sim.format_bytes(sum(p.nbytes for p in convolution.parameters())))
print("output: ", sim.format_bytes(output.nbytes))
del output

# %% [markdown]
# Twenty thousand times as much. Activations grow with the batch, the channels and the picture's area,
# and the weights tell you nothing about them. Here is the memory of our CNN over three training steps.


# %%
def train_steps(count, keep=lambda output: None):
    for x, y in zip(images.split(128)[:count], labels.split(128), strict=False):
        output = cnn(x.to(device))
        cnn.zero_grad()
        F.cross_entropy(output, y.to(device)).backward()
        keep(x)


with sim.session() as activity:
    train_steps(3)
draw_memory({"three training steps": activity})

# %% [markdown]
# Each tooth is one step. Memory climbs through the forward pass as activations are saved, stays
# high while the backward pass makes gradients of the same sizes, and falls as both are freed.
# Notice that every tooth ends where it began. It is the **peak** that has to fit.
#
# ## The caching allocator
#
# Asking the driver for memory is slow, so PyTorch does not give it back. Its **caching allocator**
# keeps freed blocks for the next tensor. That makes two figures: **allocated** is what your tensors
# use, and **reserved** is what PyTorch holds. What will each be after the `del`?


# %%
def show_memory(moment):
    allocated = torch.accelerator.memory_allocated() / MiB
    reserved = torch.accelerator.memory_reserved() / MiB
    print(f"{moment:20} allocated {allocated:3.0f} MiB   reserved {reserved:3.0f} MiB")


def block(mebibytes):
    return torch.empty(mebibytes * MiB, dtype=torch.uint8, device=device)


with sim.session():
    big = block(40)
    show_memory("a 40 MiB tensor")
    del big
    show_memory("deleted")
    small = block(10)
    show_memory("a 10 MiB tensor")
    del small
    torch.accelerator.empty_cache()
    show_memory("cache emptied")

# %% [markdown]
# `nvidia-smi` sees only what is reserved, so memory that it still shows after a `del` is no leak.
# `empty_cache` hands unused blocks back, which helps *another* process. It cannot free a tensor that
# you still hold, and PyTorch already tries it by itself before it gives up. On CUDA these functions are
# also in `torch.cuda`.
#
# A large block can be split among small tensors, but goes back only whole. Give the device 64 MiB, and
# leave one small tensor in the middle of a large block. Will 40 MiB fit?

# %%
with sim.session(memory=64 * MiB):
    block(60)  # made and freed at once
    left, middle = block(28), block(4)
    del left
    show_memory("one small tensor")
    with show_error():
        block(40)

# %% [markdown]
# There are 60 MiB to spare, in pieces that are each too small. That is **fragmentation**, and its sign
# is a large figure for *reserved but unallocated*. Tensors whose sizes keep changing cause it, so pad
# batches to a few fixed sizes. On CUDA, starting Python with
# `PYTORCH_ALLOC_CONF=expandable_segments:True` helps too. When that figure is small, your tensors
# really do not fit.
#
# On a shared GPU, memory that you have not claimed yet can go to another process, hours into your run.
# `torch.cuda.set_per_process_memory_fraction` caps what a process may take, so it protects you only if
# the others use it too.
#
# ## Leaks
#
# A tensor is freed when the last reference to it goes. The trap is the one from chapter 02: a small
# result with a `grad_fn` refers to its graph, and so to every activation that no backward pass has
# used up. After each step, let us note how the model rates the batch upside down. It is a single
# number. What can it cost?

# %%
notes = []
with sim.session() as leaking:
    train_steps(8, keep=lambda x: notes.append(cnn(x.flip(2).to(device)).mean()))
print(notes[0])

notes.clear()
with sim.session() as healthy:
    train_steps(8, keep=lambda x: notes.append(cnn(x.flip(2).to(device)).mean().detach()))
draw_memory({"the number, with its graph": leaking, "the number alone": healthy}, broken=1)

# %% [markdown]
# A leak is a staircase: each step ends higher than it began, until the job dies. So to find one, print
# `memory_allocated()` at the same point of every step, and if it rises, look at everything that outlives
# the step: lists, running totals, attributes, hooks. Summing the training loss itself leaks more slowly,
# and on the host: its backward pass has freed the activations, but the graph's nodes pile up.

# %% [markdown]
# The thing that holds a tensor need not be in sight. A hook from chapter 03 belongs to its module, and
# keeps alive whatever it refers to, long after the function that registered it has returned. The next
# case has more than one such grip.

# %% [markdown] case="memory-held-after-feature-extraction"
# > *“I looked at one layer's features, once, before training. Ever since, each forward pass eats more
# > memory, and only restarting the notebook cures it.”*
#
# `features_of(model, layer, x)` should run `model(x)` and return what `layer`, one of its modules, put
# out. The result carries no graph. Afterwards the model is as it was, in the same modes and with just
# the hooks that it had before, even if the forward pass raised an error. Let such an error
# through.


# %% role="starter"
def features_of(model, layer, x):
    seen = []
    layer.register_forward_hook(lambda module, inputs, output: seen.append(output))
    model(x)
    return seen[0]


# %% role="solution"
def features_of(model, layer, x):
    seen = []
    # the with block removes our hook, and only ours, however the block ends
    with layer.register_forward_hook(lambda module, inputs, output: seen.append(output)):
        with torch.no_grad():
            model(x)
    return seen[0]


# %% role="try"
mlp, x = models.make_mlp().to(device), torch.ones(512, 1, 28, 28, device=device)
with sim.session():
    features_of(mlp, mlp[2], x)
    for _ in range(4):
        mlp(x)
        print(sim.format_bytes(torch.accelerator.memory_allocated()))  # should stay at 0

# %% role="check"
check("memory-held-after-feature-extraction", features_of)

# %% [markdown]
# ## When the batch does not fit
#
# If the very first step fails, there is no leak: the peak is too high. How does it depend on the batch?

# %%
for size in (32, 64, 128, 256):
    with sim.session() as activity:
        F.cross_entropy(cnn(images[:size].to(device)), labels[:size].to(device)).backward()
    print(f"batch of {size:3}: peak {activity.peak_bytes / MiB:4.1f} MiB")

# %% [markdown]
# In proportion. A smaller batch is the first cure, but it changes the training. **Gradient
# accumulation** does not: send the batch through in pieces, let `backward()` add up their
# gradients, and make one update at the end. The care is in the arithmetic, for chapter 05's warning
# applies: a mean of means is not the mean.

# %%
losses = torch.tensor([1.0, 1.0, 1.0, 1.0, 6.0])
pieces = losses.split(4)
print("the mean:         ", losses.mean())
print("the mean of means:", torch.stack([piece.mean() for piece in pieces]).mean())

# %% [markdown]
# The short last piece counts as much as the full one. One more caveat: batch norm sees only a piece at a
# time, so for models that use it the result is close to that of the whole batch, but not equal.

# %% [markdown] case="large-batch-runs-out-of-memory"
# > *“The paper uses a batch of 200, and my GPU holds 32. I split each batch into pieces of 32, as
# > everyone advises, and I get the same `CUDA out of memory` as before.”*
#
# `big_step(model, optimizer, x, labels, piece)` should make exactly the one update that the mean
# cross-entropy of the whole batch would give, whatever gradients were left over from before. The data is
# on the device, which has room for the activations of `piece` samples and little more. The batch need not
# divide evenly. The model has no batch norm.


# %% role="starter"
def big_step(model, optimizer, x, labels, piece):
    optimizer.zero_grad()
    pieces = zip(x.split(piece), labels.split(piece), strict=True)
    losses = [F.cross_entropy(model(inputs), targets) for inputs, targets in pieces]
    torch.stack(losses).mean().backward()
    optimizer.step()


# %% role="solution"
def big_step(model, optimizer, x, labels, piece):
    optimizer.zero_grad()
    for inputs, targets in zip(x.split(piece), labels.split(piece), strict=True):
        # backward frees this piece's activations, and each piece counts by its share of the samples
        loss = F.cross_entropy(model(inputs), targets) * len(inputs) / len(x)
        loss.backward()
    optimizer.step()


# %% role="try"
wide = nn.Sequential(nn.Linear(8, 4096), nn.Tanh(), nn.Linear(4096, 3)).to(device)
x, y = torch.randn(200, 8, device=device), torch.randint(3, (200,), device=device)
with sim.session(memory=3 * MiB):
    big_step(wide, torch.optim.SGD(wide.parameters(), lr=0.1), x, y, piece=32)
print("it fits")

# %% role="check"
check("large-batch-runs-out-of-memory", big_step)

# %% [markdown] case="memory-climbs-with-running-loss"
# > *“I added a second metric to my training loop, and now it runs out of memory near the end of the
# > epoch. The metric is one number. A smaller batch only makes it die a little later.”*
#
# `train_epoch(model, optimizer, batches)` should make one update for each `(x, target)` pair, on the
# mean squared error. It returns, as a Python float, the average over the batches of the mean absolute
# error before that batch's update. The batches are of one size, and arrive one at a time, on the
# device. Beyond a number or two per step, memory must not grow.


# %% role="starter"
def train_epoch(model, optimizer, batches):
    total, steps = 0, 0
    for x, target in batches:
        optimizer.zero_grad()
        prediction = model(x)
        F.mse_loss(prediction, target).backward()
        optimizer.step()
        total += (prediction - target).abs().mean()
        steps += 1
    return (total / steps).item()


# %% role="solution"
def train_epoch(model, optimizer, batches):
    total, steps = 0, 0
    for x, target in batches:
        optimizer.zero_grad()
        prediction = model(x)
        F.mse_loss(prediction, target).backward()
        optimizer.step()
        # no backward pass goes through the metric, so nothing else would free its graph
        total += (prediction.detach() - target).abs().mean()
        steps += 1
    return (total / steps).item()


# %% role="try"
layer = nn.Linear(64, 64).to(device)
batches = ((x, x) for x in (torch.randn(1024, 64, device=device) for _ in range(20)))
with sim.session() as activity:
    train_epoch(layer, torch.optim.SGD(layer.parameters(), lr=0.1), batches)
draw_memory({"your epoch": activity})  # the teeth should all be level

# %% role="check"
check("memory-climbs-with-running-loss", train_epoch)

# %% [markdown]
# ## When the model does not fit
#
# A deep model can be too much even for one sample, because every layer's activations wait for the
# backward pass. **Activation checkpointing** trades time for that memory. `checkpoint(f, x)` runs `f` and
# keeps only its input; when the backward pass gets there, it runs `f` again to remake the rest. Watch
# the message.


# %%
def wave(x):
    print("  wave runs")
    return x.sin().cos().sin()


x = torch.ones(3, device=device, requires_grad=True)
print("forward")
y = checkpoint(wave, x, use_reentrant=False)
print("backward")
y.sum().backward()

# %% [markdown]
# Always pass `use_reentrant=False`. The older variant, which PyTorch no longer recommends, loses the
# weights' gradients when no input requires one. Dropout is safe, as the second run replays the same
# random numbers. Here are twelve blocks, plain and then checkpointed in four stretches by
# `checkpoint_sequential`, a shortcut for an `nn.Sequential`.

# %%
deep = nn.Sequential(*make_blocks(12)).to(device)
x = torch.randn(1024, 32, device=device)
with sim.session() as plain:
    deep(x).sum().backward()
deep.zero_grad()
with sim.session() as checkpointed:
    checkpoint_sequential(deep, 4, x, use_reentrant=False).sum().backward()
draw_memory({"everything kept": plain, "four checkpointed stretches": checkpointed}, broken=1)

# %% [markdown]
# One mountain has become a row of hills, and the step takes longer. Each hill is one stretch with
# its activations in memory.
#
# Chapter 08 adds a third cure, activations of half the size, and chapter 10 a fourth: a model that
# is spread over several devices.

# %% [markdown] case="deep-model-memory-grows-with-depth"
# > *“I turned on activation checkpointing. The step got slower, as promised, and the peak memory is
# > exactly what it was.”*
#
# `run_blocks(blocks, x)` should apply a list of one or more modules to `x` in order. The output, and the
# gradients of every block, must be those of a plain loop; the blocks use dropout, and `x` requires
# no gradient. With twelve blocks, the peak memory of a forward and backward pass should be
# under half that of the plain loop. Copy nothing to the host.


# %% role="starter"
def run_blocks(blocks, x):
    return checkpoint(nn.Sequential(*blocks), x, use_reentrant=False)


# %% role="solution"
def run_blocks(blocks, x):
    # the backward pass remakes one whole stretch at a time, so keep the stretches short
    for stretch in blocks:
        x = checkpoint(stretch, x, use_reentrant=False)
    return x


# %% role="try"
blocks = [module.to(device) for module in make_blocks(12)]
x = torch.randn(1024, 32, device=device)
with sim.session() as plain:
    nn.Sequential(*blocks)(x).sum().backward()
with sim.session() as yours:
    run_blocks(blocks, x).sum().backward()
draw_memory({"a plain loop": plain, "yours": yours}, broken=1)

# %% role="check"
check("deep-model-memory-grows-with-depth", run_blocks)

# %% [markdown] case="build-step-that-fits"
# The right size of piece depends on the model, the GPU and whoever else is using it. Write a step
# that finds the size by itself. When memory runs out, torch raises `torch.OutOfMemoryError`, and you
# can catch that like any other error. All of torch is allowed here.
#
# `fitting_step(model, loss_fn, optimizer, x, y, piece)` gets a batch that is already on the device.
# `loss_fn(model(x), y)` is the mean loss of the samples that it is given. The model has no batch norm.
#
# 1. Make exactly the one update that the whole batch would give, whatever gradients were left from
#    before. Send the samples through in pieces of `piece`, or of `len(x)` if that is less. The last
#    piece may be short.
# 2. Return two numbers: the whole batch's mean loss before the update, and the size of piece that you
#    ended with, so that the next call can start from it.
# 3. If memory runs out, halve the size, rounding down, and try again, as often as it takes. That may
#    happen in any piece: in the model, in `loss_fn` or halfway through the backward pass. The update
#    and the loss must still be those of the whole batch.
# 4. When a piece begins, nothing that an earlier piece saved for its backward pass may still be in
#    memory, even if the model or `loss_fn` failed on that piece. Beware: an output keeps its graph
#    alive, and an error refers to the variables of every function that it came through.
# 5. If even one sample does not fit, let the `torch.OutOfMemoryError` through. Let any other error
#    through at once. Either way, make no update.


# %% role="starter"
def fitting_step(model, loss_fn, optimizer, x, y, piece):
    """Make the whole batch's update in pieces that fit. Return its loss, and their size."""
    raise NotImplementedError


# %% role="solution"
def accumulate(model, loss_fn, x, y, piece):
    """One attempt. Its tensors are local, so they go when it does."""
    total = 0
    for inputs, targets in zip(x.split(piece), y.split(piece), strict=True):
        share = loss_fn(model(inputs), targets) * len(inputs) / len(x)
        share.backward()
        total += share.detach()
    return total.item()


def fitting_step(model, loss_fn, optimizer, x, y, piece):
    """Make the whole batch's update in pieces that fit. Return its loss, and their size."""
    piece = min(piece, len(x))
    while True:
        optimizer.zero_grad()  # a failed attempt may have left part of a gradient
        try:
            mean_loss = accumulate(model, loss_fn, x, y, piece)
        except torch.OutOfMemoryError:
            if piece == 1:
                raise
            piece //= 2  # and no retry in here, where the error still holds the activations
        else:
            optimizer.step()
            return mean_loss, piece


# %% role="try"
wide = nn.Sequential(nn.Linear(8, 4096), nn.Tanh(), nn.Linear(4096, 3)).to(device)
x, y = torch.randn(200, 8, device=device), torch.randint(3, (200,), device=device)
print("the loss should be", F.cross_entropy(wide(x), y).item())
sgd = torch.optim.SGD(wide.parameters(), lr=0.1)
with once_written(), sim.session(memory=3 * MiB):
    print(fitting_step(wide, F.cross_entropy, sgd, x, y, piece=200))  # 200 at once do not fit

# %% role="check"
check("build-step-that-fits", fitting_step)

# %% [markdown] role="use"
# Train a wide MLP with your step, on a device that you have to share. After five steps, and again
# after ten, a neighbour takes more of the memory. Then repeat the run with room to spare.

# %% role="use"
from torchclinic.lessons.results import draw_curves


def train_within(limits):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Flatten(), nn.Linear(49, 1024), nn.ReLU(), nn.Linear(1024, 10)).to(
        device
    )
    descent = torch.optim.SGD(net.parameters(), lr=0.05)
    thumbnails, size, log = F.avg_pool2d(images, 4), 384, []
    for x, y, limit in zip(thumbnails.split(384), labels.split(384), limits, strict=False):
        x, y = x.to(device), y.to(device)
        with sim.session(memory=limit * MiB):
            value, size = fitting_step(net, F.cross_entropy, descent, x, y, size)
        log.append((float(value), size))
    return zip(*log, strict=True)


with once_written():
    roomy_losses, roomy_sizes = train_within([256] * 15)
    shared_losses, shared_sizes = train_within([256] * 5 + [4] * 5 + [2] * 5)
    panels = {
        "samples in a piece": {"alone": roomy_sizes, "shared": shared_sizes},
        "loss": {"alone": roomy_losses, "shared": shared_losses},
    }
    draw_curves(panels, x="step")

# %% [markdown] role="use"
# The pieces shrink each time that the memory does, and the run goes on. On the right you can see only
# one line, because the two lie on top of each other: the model learns just as it would have.

# %% [markdown]
# ## Recap
#
# You can run a script of your own on the simulated device, before you rent a GPU:
# `python run.py sim train.py`.
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | a mismatch although you called `to` | a tensor's `to` returns a copy | keep the result |
# | a mismatch inside `forward` | a tensor made on the CPU, or not registered | `device=x.device`; a buffer |
# | a mismatch in `optimizer.step()` | its state stayed behind | move first, or reload the state |
# | the GPU idles in every step | `item`, `cpu`, `if` or a mask waits for it | count on the device, and read once |
# | `nvidia-smi` shows freed memory | the allocator's cache | nothing; trust `memory_allocated` |
# | memory is a staircase | a total, list or hook holds graphs | detach what you keep; remove hooks |
# | out of memory, with much reserved | fragmentation | fewer different sizes |
# | out of memory at the first step | too many activations | accumulate gradients, or checkpoint |
#
# </details>
#
# Read more: [CUDA semantics](https://docs.pytorch.org/docs/stable/notes/cuda.html) and
# [`torch.utils.checkpoint`](https://docs.pytorch.org/docs/stable/checkpoint.html).
#
# **Next:** [07 · Profiling](07_profiling.ipynb), which asks where the time goes.
