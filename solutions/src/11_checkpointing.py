# %% [markdown]
# # 11 · Checkpointing
#
# > *“My job was stopped after nine hours. I loaded the last checkpoint and carried on, and now
# > there is a bump in the loss curve. Is this still the same run?”*
#
# Long jobs get interrupted. A **checkpoint** is a file from which one can carry on, and it has a
# test with no grey area: *the resumed run equals an unbroken one, bit for bit.* (The activation
# checkpointing of chapter 06 shares only the name.)
#
# By the end of this chapter you will be able to
#
# - save weights that load anywhere, and open a stranger's file without running its code;
# - resume a run exactly, even in mid-epoch or after a crash during the save;
# - read, in one process, a checkpoint that several ranks wrote.
#
# You need the chapters up to [10 · Distributed training](10_ddp.ipynb), and **no GPU**. Every file
# goes into a temporary folder that is removed when the notebook's kernel shuts down. Allow
# **2½ hours**.

# %% role="setup"
import copy
import io
import os
import random
import re
import shutil
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np
import torch
import torch.distributed.checkpoint as dcp
import torch.nn.functional as F
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.utils.data import DataLoader

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import data, models, once_written, show_error, show_warnings
from torchclinic.lessons.checkpointing import (
    draw_forgetting,
    draw_histories,
    draw_lives,
    draw_orders,
)
from torchclinic.lessons.files import scratch_folder, watch_file
from torchclinic.lessons.runs import NoisyRun, Run, seed_all
from torchclinic.lessons.sharded import make_pair, train_and_save
from torchclinic.probes.ranks import run_ranks

torch.manual_seed(0)
device = get_device()
folder = scratch_folder()

# %% [markdown]
# ## Weights in a file
#
# `torch.save` writes a Python value to a file, and `torch.load` reads it back. For a model, save
# its state dict, from chapter 03. The code is not in the file (for that, see chapter 13), so to
# load you build the model again and copy the values in. A file holds the values of the moment when
# it was written. Here is one from before training and one from after. Will either complain?

# %%
images, labels = (tensor.to(device) for tensor in data.load_fashion())
cnn = models.make_cnn(dropout=0.3).to(device)
torch.save(cnn.state_dict(), folder / "early.pt")

adam = torch.optim.Adam(cnn.parameters(), lr=0.003)
for x, y in zip(images[:2560].split(64), labels[:2560].split(64), strict=True):
    adam.zero_grad()
    F.cross_entropy(cnn(x), y).backward()
    adam.step()
torch.save(cnn.state_dict(), folder / "trained.pt")

x, y = (tensor[:200].to(device) for tensor in data.load_fashion("test"))
for name in ["early.pt", "trained.pt"]:
    twin = models.make_cnn(dropout=0.3).to(device)
    report = twin.load_state_dict(torch.load(folder / name))
    print(f"{name:11} {report}  accuracy {(twin.eval()(x).argmax(1) == y).float().mean():.0%}")

# %% [markdown]
# “All keys matched” says that the names fit, and nothing about the values. So test a saved model by
# its outputs: the reloaded one must reproduce the original's. That also catches something which no
# state dict records, the **mode**. A new module is in training mode, with dropout on.

# %%
twin = models.make_cnn(dropout=0.3).to(device)
twin.load_state_dict(torch.load(folder / "trained.pt"))
print("as loaded, agrees with itself:   ", torch.equal(twin(x), twin(x)))

twin.load_state_dict(torch.load(folder / "trained.pt"))  # those calls moved batch norm's statistics
print("in eval mode, with the original: ", torch.equal(twin.eval()(x), cnn.eval()(x)))

# %% [markdown]
# The file does record each tensor's device, and `torch.load` puts it back there. A file from
# `cuda:0` therefore fails on a laptop, and in a distributed job it sends every rank's copy to the
# first GPU. **`map_location`** overrides the device. `"cpu"` works everywhere, and `load_state_dict`
# then copies to wherever the model is. `"meta"`, a device with shapes but no values, suits a quick look.

# %%
for place in [None, "cpu", "meta"]:
    weight = torch.load(folder / "trained.pt", map_location=place)["0.weight"]
    print(f"map_location={place!s:5} gives {tuple(weight.shape)} on {weight.device}")

# %% [markdown] case="running-stats-missing-from-file"
# > *“I fine-tune a big model with most of it frozen, so I save only what changes. Loaded on top of
# > the original, it predicts differently from the model that I saved.”*
#
# `save_changes(model, path)` should `torch.save` a dictionary, with the state dict's names and exact
# values, of everything that training can change: the trainable parameters and all buffers. It must
# leave out the frozen parameters, whichever they are.


# %% role="starter"
def save_changes(model, path):
    changes = {name: p.detach() for name, p in model.named_parameters() if p.requires_grad}
    torch.save(changes, path)


# %% role="solution"
def save_changes(model, path):
    # start from everything, buffers included, and remove only what is known to be frozen
    frozen = {name for name, p in model.named_parameters() if not p.requires_grad}
    torch.save({k: v for k, v in model.state_dict().items() if k not in frozen}, path)


# %% role="try"
original = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))
tuned = copy.deepcopy(original)
tuned[0].requires_grad_(False)
tuned(5 + torch.randn(16, 3))  # one forward pass of fine-tuning

save_changes(tuned, folder / "changes.pt")
original.load_state_dict(torch.load(folder / "changes.pt"), strict=False)  # skips absent names
print(tuned.eval()(torch.ones(1, 3)).item(), original.eval()(torch.ones(1, 3)).item())  # equal?

# %% role="check"
check("running-stats-missing-from-file", save_changes)

# %% [markdown]
# ## Names that do not match
#
# A key is the path of attributes that leads to a tensor. The wrapper of `torch.compile` (chapter
# 09) keeps your model in its attribute `_orig_mod`, and that of DDP (chapter 10) keeps it in
# `module`. So a wrapper's state dict has a **prefix** on every key, and a plain model recognises
# none of them.

# %%
layer = nn.Linear(3, 2)
compiled = torch.compile(layer, backend="eager")
print(list(compiled.state_dict()))

with show_error():
    nn.Linear(3, 2).load_state_dict(compiled.state_dict())

# %% [markdown]
# The best cure comes before the save: keep a name for the unwrapped model and save that, since it
# shares its tensors with the wrapper. The popular cure is `strict=False`, which makes the error go
# away. Predict what it loads.

# %%
other = nn.Linear(3, 2)
print(other.load_state_dict(compiled.state_dict(), strict=False))
print("loaded:", torch.equal(other.weight, layer.weight))

# %% [markdown] case="load-succeeds-but-changes-nothing"
# > *“Our cluster's checkpoints gave me a wall of missing keys, until I found a flag that fixed it.
# > They load fine now. But the accuracy is that of guessing.”*
#
# `load_weights(model, path)` loads a saved state dict into a plain model. The keys may start with
# `module.`, with `_orig_mod.`, with both in either order, or with neither. Layers can have any other
# name, such as `text_module`. If the file lacks a weight or has one too many, raise an error. Leave
# `torch.load`'s safety setting, the subject of the next section, as it is.


# %% role="starter"
def load_weights(model, path):
    state = torch.load(path, map_location="cpu")
    model.load_state_dict(state, strict=False)


# %% role="solution"
def load_weights(model, path):
    state = {}
    for key, tensor in torch.load(path, map_location="cpu").items():
        while key.startswith(("module.", "_orig_mod.")):  # only at the front, however they stack
            key = key.split(".", 1)[1]
        state[key] = tensor
    model.load_state_dict(state)  # strict, so that a real misfit still raises


# %% role="try"
saved = {"_orig_mod.module.weight": torch.ones(1, 3), "_orig_mod.module.bias": torch.ones(1)}
torch.save(saved, folder / "cluster.pt")
plain = nn.Linear(3, 1)
load_weights(plain, folder / "cluster.pt")
print(plain.weight.detach())  # should be all ones

# %% role="check"
check("load-succeeds-but-changes-nothing", load_weights)

# %% [markdown]
# ## A file can run code
#
# `torch.save` uses pickle, which carried datasets to their workers in chapter 04. A pickle is a
# list of instructions, and one of them is “import this function and call it”. An object chooses
# that function in its method `__reduce__`. Ours chooses `print`; a stranger's could choose
# anything. Since torch 2.6, `torch.load` defaults to **`weights_only=True`**, which refuses all but
# tensors and plain values.


# %%
class Greeting:
    def __reduce__(self):
        return print, ("Hello! This line was run by the file.",)


torch.save({"weights": Greeting()}, folder / "download.pt")
with show_error(lines=1):
    torch.load(folder / "download.pt")

print("\nWith the safety off:")
loaded = torch.load(folder / "download.pt", weights_only=False)

# %% [markdown]
# The error offers `weights_only=False` as a way out, and that amounts to running a program from
# whoever made the file. Objects are a poor thing to store even in your own files, because the file
# holds only the *name* of their class. You can list such names without loading. Watch what happens
# once the class is gone, as after a library's upgrade.


# %%
class Meter:
    best = 0.9


torch.save({"meter": Meter()}, folder / "old.pt")
print(torch.serialization.get_unsafe_globals_in_checkpoint(folder / "old.pt"))

del Meter
with show_error():
    torch.load(folder / "old.pt", weights_only=False)

# %% [markdown]
# The same goes for `torch.save(model)`. To rescue such a file, if you trust it, open it once with the
# old library and save it again as plain values: tensors, Python's numbers, strings and `None`, in
# lists, tuples and dictionaries. Beware of values that only look plain. Which of these will load?

# %%
for value in [0.5, np.mean([0, 1]), (1, "a"), torch.__version__, str(torch.__version__)]:
    torch.save(value, folder / "value.pt")
    refused = torch.serialization.get_unsafe_globals_in_checkpoint(folder / "value.pt")
    print(f"{value!s:14} {type(value).__name__:13}", "refused" if refused else "loads")

# %% [markdown] case="own-checkpoint-refused"
# > *“`Weights only load failed`, on a file that I saved myself a minute ago. I have to send it to a
# > colleague, who won't turn the safety off.”*
#
# `save_result(path, model, scores, args)` gets a NumPy array of scores, and a `Namespace` (argparse's
# holder of settings) whose values are numbers, strings or `Path`s. A plain `torch.load` must accept
# the file, and `load_result(path)` must keep the safety on. It returns a dictionary of `"model"`, the
# state dict; `"best"`, the highest score; and `"args"`, a dictionary of the settings with paths as
# strings. Leave the caller's `args` unchanged.


# %% role="starter"
def save_result(path, model, scores, args):
    torch.save({"model": model.state_dict(), "best": scores.max(), "args": args}, path)


def load_result(path):
    return torch.load(path, map_location="cpu")


# %% role="solution"
def save_result(path, model, scores, args):
    # plain values name no class, so the reader has nothing to trust or to import
    settings = {k: str(v) if isinstance(v, Path) else v for k, v in vars(args).items()}
    torch.save({"model": model.state_dict(), "best": float(scores.max()), "args": settings}, path)


def load_result(path):
    return torch.load(path, map_location="cpu")


# %% role="try"
args = Namespace(lr=0.1, data=Path("fashion"))
save_result(folder / "result.pt", nn.Linear(2, 1), np.array([0.6, 0.8, 0.7]), args)
load_result(folder / "result.pt")

# %% role="check"
check("own-checkpoint-refused", (save_result, load_result))

# %% [markdown]
# ## safetensors
#
# For publishing weights there is a format with no instructions in it at all. A **safetensors** file
# is a table of contents in JSON, followed by the tensors' bytes. It holds one flat dictionary of
# tensors, so it suits weights better than whole training runs. The first eight bytes give the
# table's length, and you can read the table yourself.

# %%
import safetensors.torch

safetensors.torch.save_file(nn.Linear(3, 2).state_dict(), folder / "layer.safetensors")
raw = (folder / "layer.safetensors").read_bytes()
print(raw[8 : 8 + int.from_bytes(raw[:8], "little")].decode())
print(safetensors.torch.load_file(folder / "layer.safetensors")["bias"])

# %% [markdown]
# Each name gets bytes of its own, and that matters for **tied weights**: one parameter used by two
# layers. Language models often use their embedding table as their output layer too. The state dict
# then lists one tensor under two names. If we load only one of them, what happens to the other?

# %%
pair = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
pair[1].weight = pair[0].weight
print("state dict:", list(pair.state_dict()), " parameters:", list(dict(pair.named_parameters())))

pair.load_state_dict({"0.weight": torch.eye(2)}, strict=False)
print(pair[1].weight.detach())

# %% [markdown] case="tied-weights-will-not-save"
# > *“`torch.save` takes my language model without a murmur. safetensors says that
# > `Some tensors share memory`. They are supposed to!”*
#
# `export_weights(model, path)` writes a safetensors file that stores each shared tensor once.
# `import_weights(model, path)` loads it into a newly built model, keeps that model's ties, and raises
# an error if a weight is really missing. Both must work on any model, tied or not; `path` is a
# string. `help(safetensors.torch)` lists what the library offers.


# %% role="starter"
def export_weights(model, path):
    import safetensors.torch

    safetensors.torch.save_file(model.state_dict(), path)


def import_weights(model, path):
    import safetensors.torch

    model.load_state_dict(safetensors.torch.load_file(path))


# %% role="solution"
def export_weights(model, path):
    import safetensors.torch

    safetensors.torch.save_model(model, path)  # keeps one name for each shared tensor


def import_weights(model, path):
    import safetensors.torch

    safetensors.torch.load_model(model, path)  # excuses the dropped names, and no others


# %% role="try"
writer = nn.ModuleDict({"embed": nn.Embedding(9, 4), "head": nn.Linear(4, 9)})
writer["head"].weight = writer["embed"].weight
export_weights(writer, str(folder / "tied.safetensors"))
import_weights(writer, str(folder / "tied.safetensors"))
print("still tied:", writer["head"].weight is writer["embed"].weight)

# %% role="check"
check("tied-weights-will-not-save", (export_weights, import_weights))

# %% [markdown]
# ## All that a run remembers
#
# Weights are enough to predict, but not to carry on training. `Run` bundles the loop of chapter 08
# for small Fashion-MNIST pictures: a model, Adam, a scheduler, a gradient scaler and a count of steps.
# It stays on the CPU, where arithmetic repeats exactly; a GPU needs deterministic algorithms for
# that. Here is what twenty steps change, besides the model.

# %%
run = Run()
for moment in ["new", "after 20 steps"]:
    print(moment)
    print("  Adam keeps:   ", list(run.optimizer.state.get(run.model[0].weight, {})))
    print("  learning rate:", run.optimizer.param_groups[0]["lr"])
    print("  scheduler at: ", run.scheduler.last_epoch)
    print("  loss scale:   ", run.scaler.get_scale())
    run.train(20)

# %% [markdown]
# The scheduler is short of 20 because the scaler skipped some updates while it looked for a scale
# that does not overflow. Now let us add dropout and augmentation, interrupt the run, and resume it
# with exactly one piece missing. Which piece do you expect to be missed the least?

# %%
draw_forgetting()

# %% [markdown]
# Notice how believable every orange curve is. A new Adam takes full-sized steps with no memory of
# earlier gradients. A new scheduler counts from zero, so nothing shows until the rate fails to drop
# on time. A new scaler skips updates all over again. You cannot judge a resume by eye: only a gap of
# exactly 0 tells you that nothing was lost.
#
# Optimisers, schedulers and scalers offer the same two methods as a model. Build *all* the objects
# first, and load afterwards, because making a scheduler can overwrite the optimiser's rate:

# %%
sgd = torch.optim.SGD(nn.Linear(1, 1).parameters(), lr=0.1)
sgd.load_state_dict(torch.optim.SGD(nn.Linear(1, 1).parameters(), lr=0.03).state_dict())
print("loaded:                 ", sgd.param_groups[0]["lr"])
warm_up = torch.optim.lr_scheduler.LinearLR(sgd, start_factor=0.1)
print("after making a schedule:", sgd.param_groups[0]["lr"])

# %% [markdown] case="loss-jumps-after-resume"
# > *“I save the weights, the step and even the learning rate. The first loss after a restart is
# > spot on, and then the curve goes its own way.”*
#
# A `Run` has the attributes `model`, `optimizer`, `scheduler`, `scaler` and `steps`, and its training
# draws no random numbers. `save_run(run, path)` writes a checkpoint without disturbing the run.
# `restore_run(run, path)` loads it, with the safety on, into a new `Run`, which must then continue
# bit for bit like the old one.


# %% role="starter"
def save_run(run, path):
    lr = run.optimizer.param_groups[0]["lr"]
    torch.save({"model": run.model.state_dict(), "lr": lr, "steps": run.steps}, path)


def restore_run(run, path):
    saved = torch.load(path, map_location="cpu")
    run.model.load_state_dict(saved["model"])
    run.optimizer.param_groups[0]["lr"] = saved["lr"]
    run.steps = saved["steps"]


# %% role="solution"
def save_run(run, path):
    # every object that a step changes gives its whole state; the rate is part of the optimiser's
    parts = ["model", "optimizer", "scheduler", "scaler"]
    saved = {part: getattr(run, part).state_dict() for part in parts}
    torch.save({"parts": saved, "steps": run.steps}, path)


def restore_run(run, path):
    saved = torch.load(path, map_location="cpu")
    for part, state in saved["parts"].items():
        getattr(run, part).load_state_dict(state)
    run.steps = saved["steps"]


# %% role="try"
first, second = Run(), Run()
first.train(12)
save_run(first, folder / "run.pt")
restore_run(second, folder / "run.pt")
print("unbroken:", first.train(4))
print("resumed: ", second.train(4))

# %% role="check"
check("loss-jumps-after-resume", (save_run, restore_run))

# %% [markdown]
# ## Where the random numbers were
#
# A seed says where a generator's sequence *begins*. A resume needs the place that it had *reached*,
# which is the generator's **state**. Seeding again would replay the dropout masks of the first
# steps. Which of the last two lines will match the unbroken one?

# %%
dice = torch.Generator().manual_seed(7)
print("before the break:", torch.randint(1, 7, (8,), generator=dice))
bookmark = dice.get_state()
print("unbroken:        ", torch.randint(1, 7, (8,), generator=dice))
print("seeded again:    ", torch.randint(1, 7, (8,), generator=dice.manual_seed(7)))
print("state restored:  ", torch.randint(1, 7, (8,), generator=dice.set_state(bookmark)))

# %% [markdown]
# A program has several global generators, and restoring one does nothing for the others.
#
# | generator | read its state | set it |
# |---|---|---|
# | torch, on the CPU | `torch.get_rng_state()` | `torch.set_rng_state(state)` |
# | torch, on a CUDA GPU | `torch.cuda.get_rng_state()` | `torch.cuda.set_rng_state(state)` |
# | NumPy | `np.random.get_state()` | `np.random.set_state(state)` |
# | Python | `random.getstate()` | `random.setstate(state)` |
#
# Torch's states are tensors that must stay on the CPU, one more reason for `map_location="cpu"`.
# Look at what the other two are made of, with the safe loader in mind.

# %%
print("Python:", [type(part).__name__ for part in random.getstate()])
print("NumPy: ", [type(part).__name__ for part in np.random.get_state()])

# %% [markdown] case="resume-is-close-but-not-exact"
# > *“Everything is in my checkpoint now, even the random state. The resumed losses are close to the
# > old ones. Why are they not the same?”*
#
# A `NoisyRun` is a `Run` with dropout, and with augmentation that draws from NumPy's and Python's
# global generators. Its own `state_dict` covers all but the generators. `save_noisy(run, path)` must
# not disturb the run. `resume_noisy(path)` returns a new `NoisyRun` that continues bit for bit, on
# the CPU. Keep the loader's safety on.


# %% role="starter"
def save_noisy(run, path):
    torch.save({"run": run.state_dict(), "torch": torch.get_rng_state()}, path)


def resume_noisy(path):
    saved = torch.load(path, map_location="cpu")
    torch.set_rng_state(saved["torch"])
    run = NoisyRun()
    run.load_state_dict(saved["run"])
    return run


# %% role="solution"
def save_noisy(run, path):
    kind, keys, *rest = np.random.get_state()
    saved = {
        "run": run.state_dict(),
        "torch": torch.get_rng_state(),
        "numpy": (kind, keys.tolist(), *rest),  # the safe loader refuses an array
        "python": random.getstate(),
    }
    torch.save(saved, path)


def resume_noisy(path):
    saved = torch.load(path, map_location="cpu")
    run = NoisyRun()
    run.load_state_dict(saved["run"])
    # last of all, because building the model drew random numbers
    torch.set_rng_state(saved["torch"])
    np.random.set_state(saved["numpy"])
    random.setstate(saved["python"])
    return run


# %% role="try"
seed_all(0)
first = NoisyRun()
first.train(12)
save_noisy(first, folder / "noisy.pt")
print("unbroken:", first.train(4))
print("resumed: ", resume_noisy(folder / "noisy.pt").train(4))

# %% role="check"
check("resume-is-close-but-not-exact", (save_noisy, resume_noisy))

# %% [markdown]
# ## The middle of an epoch
#
# When an epoch takes hours, you save in the middle of one. A `DataLoader` has no state dict, so its
# position is yours to keep, and it has two parts: *which shuffle*, and *how far into it*. Give the
# loader a generator of its own, so that it and dropout cannot disturb each other. Here are sixteen
# samples, interrupted after six.

# %%
shuffler = torch.Generator().manual_seed(0)
loader = DataLoader(range(16), shuffle=True, generator=shuffler)
this_epoch, next_epoch = ([int(sample) for sample in loader] for _ in range(2))
orders = {
    "unbroken": this_epoch,
    "same shuffle, from its start": this_epoch[:6] + this_epoch[:10],
    "another shuffle, six skipped": this_epoch[:6] + next_epoch[6:],
}
draw_orders(orders, stop=6)

# %% [markdown]
# Notice that either half alone repeats samples, and each repeat pushes out a sample that is then not
# seen. To get the shuffle back, you need to know when the loader draws it. Has the generator moved
# after just one batch? Does it move for the next?

# %%
before = shuffler.get_state()
batches = iter(loader)
for number in [1, 2, 3]:
    next(batches)
    print(f"batch {number} moved the generator:", not torch.equal(before, shuffler.get_state()))
    before = shuffler.get_state()

# %% [markdown] case="resume-replays-seen-batches"
# > *“I restore my loader's generator and skip the batches that were done. Still, in the epoch of the
# > restart, some samples come twice and others not at all.”*
#
# `Feed(dataset, batch_size, seed).next_batch()` serves batches for ever. Each epoch has every sample
# once, in a new order, and torch's global generator is left alone. A new `Feed` with the same
# arguments, given the old one's `state_dict()`, must serve exactly what the old one would have: from
# any point, and however often it is resumed. The state must suit the safe loader, and stay as it is
# while the old feed goes on.


# %% role="starter"
class Feed:
    def __init__(self, dataset, batch_size, seed):
        self.generator = torch.Generator().manual_seed(seed)
        self.loader = DataLoader(dataset, batch_size, shuffle=True, generator=self.generator)
        self.start_epoch()

    def start_epoch(self):
        self.batches, self.taken = iter(self.loader), 0

    def next_batch(self):
        if self.taken == len(self.loader):
            self.start_epoch()
        self.taken += 1
        return next(self.batches)

    def state_dict(self):
        return {"generator": self.generator.get_state(), "taken": self.taken}

    def load_state_dict(self, state):
        self.generator.set_state(state["generator"])
        self.start_epoch()
        for _ in range(state["taken"]):
            self.next_batch()


# %% role="solution"
class Feed:
    def __init__(self, dataset, batch_size, seed):
        self.generator = torch.Generator().manual_seed(seed)
        self.loader = DataLoader(dataset, batch_size, shuffle=True, generator=self.generator)
        self.start_epoch()

    def start_epoch(self):
        # only the state from before the shuffle can make the same shuffle again
        self.before_shuffle = self.generator.get_state()
        self.batches, self.taken = iter(self.loader), 0

    def next_batch(self):
        if self.taken == len(self.loader):
            self.start_epoch()
        self.taken += 1
        return next(self.batches)

    def state_dict(self):
        return {"generator": self.before_shuffle, "taken": self.taken}

    def load_state_dict(self, state):
        self.generator.set_state(state["generator"])
        self.start_epoch()
        for _ in range(state["taken"]):
            self.next_batch()


# %% role="try"
old, new = Feed(torch.arange(12), 3, seed=0), Feed(torch.arange(12), 3, seed=0)
print("before the break:", [old.next_batch().tolist() for _ in range(2)])
new.load_state_dict(old.state_dict())
print("unbroken:        ", [old.next_batch().tolist() for _ in range(2)])
print("resumed:         ", [new.next_batch().tolist() for _ in range(2)])

# %% role="check"
check("resume-replays-seen-batches", Feed)

# %% [markdown]
# ## A crash during the save
#
# A job can be killed at any moment, and a large save offers plenty of them. `watch_file` looks at a
# file around every call that some code makes, and so records what a crash could have left behind.
# We compare saving over an old checkpoint with **renaming** a finished file to its name, which is
# what `os.replace` does.

# %%
last, finished = scratch_folder() / "last.pt", folder / "finished.pt"
torch.save(torch.zeros(1_000), last)
overwritten = watch_file(last, lambda: torch.save(torch.ones(5_000), last))

torch.save(torch.zeros(1_000), last)
torch.save(torch.ones(5_000), finished)
renamed = watch_file(last, lambda: os.replace(finished, last))
draw_histories({"saved over": overwritten, "renamed": renamed})

# %% [markdown]
# Notice that the old checkpoint is destroyed *first*: opening a file for writing empties it. A
# rename is **atomic**, which means that it has either happened or not, with no state between. That
# holds within one file system only, and the system's temporary folder is often on another disk than
# your checkpoints.

# %% [markdown]
# ## Written by two ranks, read by one
#
# Under DDP every rank has the whole model, so rank 0 alone saves it. After `fully_shard` no rank has
# it, and it may be too large to gather. With **`torch.distributed.checkpoint`**, here `dcp`, every
# rank calls `save` and writes its own shards into one folder. `get_state_dict` prepares the model's
# and the optimiser's state, both under the parameters' plain names. Starting the ranks takes a moment.


# %%
def write_shards(where):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    model = nn.Linear(3, 4, bias=False)
    nn.init.constant_(model.weight, torch.distributed.get_rank())  # to see who wrote what
    fully_shard(model, mesh=init_device_mesh("cpu", (2,)))
    model_state, _ = get_state_dict(model, [])  # no optimiser here
    dcp.save({"model": model_state}, checkpoint_id=where)
    return tuple(model.weight.to_local().shape)


print("each rank holds:", run_ranks(write_shards, folder / "shards"))
print("files:", sorted(path.name for path in (folder / "shards").iterdir()))

# %% [markdown]
# There is a file for each rank, and `.metadata` says which rows of which tensor lie where. (It is a
# pickle, so read only folders that you trust.) Any number of ranks can load the result, including
# this notebook alone. Unlike `torch.load`, `dcp.load` works in place: you give it a **template**, a
# dictionary with tensors of the right shapes, and it fills them.

# %%
template = {"model": {"weight": torch.full((4, 3), torch.nan)}}
with show_warnings():
    dcp.load(template, checkpoint_id=folder / "shards")
print(template["model"]["weight"])

# %% [markdown]
# Two rows came from each rank, and the warning only confirms that one process did the reading. The
# template decides what is read. A name that the checkpoint lacks is an error, but whatever the
# template does not mention is passed over in silence. `set_state_dict`, the partner of
# `get_state_dict`, hands filled dictionaries back to a model and its optimiser.

# %% [markdown] case="sharded-resume-forgets-momentum"
# > *“We trained on two ranks, and I am continuing on one. The weights load perfectly and there is no
# > error, but the first steps behave as if Adam had never run.”*
#
# Two ranks saved the two results of `get_state_dict(model, optimizer)` under `"model"` and
# `"optimizer"`. `load_whole(model, optimizer, folder)` runs in one process, on a new, unsharded model
# and its new Adam. It should restore both exactly, the learning rate included.


# %% role="starter"
def load_whole(model, optimizer, folder):
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    dcp.load(state, checkpoint_id=folder)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])


# %% role="solution"
def load_whole(model, optimizer, folder):
    # a new optimiser has no state to fill; get_state_dict creates it, under the saved names
    model_state, optimizer_state = get_state_dict(model, optimizer)
    state = {"model": model_state, "optimizer": optimizer_state}
    dcp.load(state, checkpoint_id=folder)
    set_state_dict(
        model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"]
    )


# %% role="try"
shards = scratch_folder()
run_ranks(train_and_save, shards, 3)  # three steps on two ranks
whole, its_optimizer = make_pair()
with show_warnings():
    load_whole(whole, its_optimizer, shards)
print("Adam's steps:", [int(s["step"]) for s in its_optimizer.state.values()])  # four times 3

# %% role="check"
check("sharded-resume-forgets-momentum", load_whole)

# %% [markdown]
# ## Ready to be stopped
#
# Two exercises remain, and both are about a job that can be killed between any two of its lines. For
# each line that touches a file, ask what the next start would find if this one were the last.

# %% [markdown] case="only-checkpoint-is-corrupt"
# > *“I am careful: I write a draft first, and touch the real checkpoint only when the draft is
# > complete. The job hit its time limit while saving, and now `last.pt` will not load.”*
#
# `save_safely(state, path)` saves `state` at `path`, a `Path` that may already exist. At every moment
# `path` must hold what it held before, or the whole new checkpoint. Write only inside its folder, and
# leave nothing else there when you return.


# %% role="starter"
def save_safely(state, path):
    draft = path.with_name(path.name + ".draft")
    torch.save(state, draft)
    shutil.copyfile(draft, path)
    draft.unlink()


# %% role="solution"
def save_safely(state, path):
    draft = path.with_name(path.name + ".draft")
    torch.save(state, draft)
    os.replace(draft, path)  # a copy fills the file gradually; a rename is one step


# %% role="try"
target = scratch_folder() / "last.pt"
torch.save({"step": 1}, target)
for moment in watch_file(target, lambda: save_safely({"step": 2}, target)).moments:
    print(moment)  # every one should be complete

# %% role="check"
check("only-checkpoint-is-corrupt", save_safely)

# %% [markdown] case="build-checkpointer"
# Put the chapter together, as a class that you can take to any training loop. In
# `Checkpointer(folder, parts, keep=3)`, `folder` is a `Path` that may not exist yet. `parts` maps names,
# whatever they are, to objects with `state_dict` and `load_state_dict`: a model, an optimiser, a feed.
#
# - `save(step)` writes one file into the folder, such as `step-0.pt` or `step-120.pt`. Steps never go
#   down, but one may be saved twice. Saving does not disturb the run.
# - `restore()` loads the checkpoint with the highest step into the parts, with the loader's safety on,
#   and returns that step. If there is none, it changes nothing and returns 0.
# - When it returns, the global generators of torch (on the CPU), NumPy and Python are where they were
#   at the save. A part may draw from them while it loads.
# - After a save, only the `keep` highest checkpoints remain, whichever process wrote them, and no
#   draft of that save. `keep` is at least 1. Leave the user's other files alone, such as `step-best.pt`.
# - The job may be killed at any moment of a save. A new `Checkpointer` must then restore the step before
#   or the new one, and be able to go on saving. Write only inside the folder.
#
# `torch.save` and `torch.load` do the writing and the reading, and the rest is yours. To pick out names,
# `re.fullmatch(r"step-(\d+)\.pt", name)` gives `None`, or a match whose entry `[1]` is the digits.


# %% role="starter"
class Checkpointer:
    """Saves and restores `parts` and the global generators, keeping the last `keep` files."""

    def __init__(self, folder, parts, keep=3):
        raise NotImplementedError

    def save(self, step):
        raise NotImplementedError

    def restore(self):
        """Load the latest checkpoint and return its step, or 0 if there is none."""
        raise NotImplementedError


# %% role="solution"
class Checkpointer:
    """Saves and restores `parts` and the global generators, keeping the last `keep` files."""

    def __init__(self, folder, parts, keep=3):
        self.folder, self.parts, self.keep = folder, parts, keep
        folder.mkdir(parents=True, exist_ok=True)

    def path_of(self, step):
        return self.folder / f"step-{step}.pt"

    def saved_steps(self):
        # the folder is the only memory that outlives the process; as text, 9 would sort after 10
        matches = [re.fullmatch(r"step-(\d+)\.pt", path.name) for path in self.folder.iterdir()]
        return sorted(int(match[1]) for match in matches if match)

    def save(self, step):
        kind, keys, *rest = np.random.get_state()
        state = {
            "parts": {name: part.state_dict() for name, part in self.parts.items()},
            "torch": torch.get_rng_state(),
            "numpy": (kind, keys.tolist(), *rest),
            "python": random.getstate(),
        }
        draft = self.folder / "checkpoint.draft"  # a name that restore never picks up
        torch.save(state, draft)
        os.replace(draft, self.path_of(step))
        for old in self.saved_steps()[: -self.keep]:  # only now that the new one is safe
            self.path_of(old).unlink()

    def restore(self):
        """Load the latest checkpoint and return its step, or 0 if there is none."""
        steps = self.saved_steps()
        if not steps:
            return 0
        state = torch.load(self.path_of(steps[-1]), map_location="cpu")
        for name, part in self.parts.items():
            part.load_state_dict(state["parts"][name])
        torch.set_rng_state(state["torch"])
        np.random.set_state(state["numpy"])
        random.setstate(state["python"])
        return steps[-1]


# %% role="try"
with once_written():
    store = scratch_folder() / "run"
    for done in 8, 9, 10:
        Checkpointer(store, {"model": nn.Linear(2, 1)}, keep=2).save(done)
    print(sorted(os.listdir(store)))  # should be steps 10 and 9
    print(Checkpointer(store, {"model": nn.Linear(2, 1)}).restore())  # should be 10

# %% role="check"
check("build-checkpointer", Checkpointer)

# %% [markdown] role="use"
# Here is a job on a machine that keeps being taken away. It has dropout and augmentation, and an epoch
# of six batches. It saves after every fifth step, and is killed three times. Each life starts from
# nothing but your folder.


# %% role="use"
def one_life(where, killed_at):
    seed_all(0)
    job = NoisyRun()
    keeper = Checkpointer(where, {"job": job}, keep=2)
    losses = {}
    for step in range(keeper.restore() + 1, killed_at + 1):
        [losses[step]] = job.train(1)
        if step % 5 == 0:
            keeper.save(step)
    return losses


with once_written():
    home = scratch_folder()
    lives = [one_life(home, killed_at) for killed_at in (13, 24, 37, 48)]
    draw_lives(lives, unbroken=one_life(scratch_folder(), 48))
    print("left in the folder:", sorted(os.listdir(home)))

# %% [markdown] role="use"
# Each life goes back to the last checkpoint, in the middle of an epoch, and repeats the few steps that
# were lost. All four lie on the unbroken run, and the gap is not small but exactly 0.

# %% [markdown]
# ## Recap
#
# Before any long job, run the test of this chapter on it: ten steps in one go, against five, a
# restart and five more. It takes a minute, and the numbers should be equal.
#
# <details><summary>Every symptom of this chapter, with its cause and its fix</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | a loaded model guesses | saved before training, or `strict=False` skipped every key | load strictly; compare outputs |
# | its outputs vary, or are a little off | training mode, or buffers left out | `eval()`; start from the state dict |
# | every key is missing | a `module.` or `_orig_mod.` prefix | save the unwrapped model, or rename |
# | a GPU's file fails on a laptop | tensors return to their device | `map_location="cpu"` |
# | `Weights only load failed` | objects in the file | save plain values; keep the safety on |
# | `Some tensors share memory` | tied weights | `save_model` and `load_model` |
# | the curve bends at a resume | optimiser, scheduler or scaler lost | build them all, then load each state |
# | a resume is close, not exact | generators lost | save each one, and restore them last |
# | samples come twice | the shuffle or the position lost | the epoch's first generator state, and a count |
# | the only checkpoint is corrupt | it was written in place | write beside it, then `os.replace` |
# | Adam is new after `dcp.load` | an empty template | `get_state_dict` and `set_state_dict` |
#
# </details>
#
# Read more: [serialisation](https://docs.pytorch.org/docs/stable/notes/serialization.html) and
# [`torch.distributed.checkpoint`](https://docs.pytorch.org/docs/stable/distributed.checkpoint.html).
#
# **Next:** [12 · Debugging](12_debugging.ipynb), a method for the bugs that no chapter names. The route
# to training at scale goes on with [22 · Parallelism](22_parallelism.ipynb).
