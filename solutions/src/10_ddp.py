# %% [markdown]
# # 10 · Distributed training
#
# > *“I went from one GPU to two. An epoch takes just as long as before, and at the first line of
# > logging the whole job freezes. No error, both GPUs at 100%, for half an hour.”*
#
# Training on several GPUs means running the *same program* several times at once, and having the
# copies talk. Each copy is ordinary PyTorch. The new mistakes are all about agreement: who takes
# which data, and whether everyone turns up to each conversation.
#
# By the end of this chapter you will be able to
#
# - train one model on several processes, and launch it with `torchrun`;
# - look at code and say whether it will hang, and why;
# - spread a model that is too large for one device over several.
#
# You need the chapters up to [06 · Devices and memory](06_devices.ipynb), and **no GPU**. Allow
# **3 hours**, with a break before “Parameters that get no gradient”.

# %% role="setup"
import os
from contextlib import contextmanager, nullcontext

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, DistributedSampler, Subset, TensorDataset

from torchclinic import check, explain, hint, progress, solution, starter
from torchclinic.lessons import data, models, once_written, show_error
from torchclinic.lessons import ddp as pictures
from torchclinic.lessons.launch import torchrun
from torchclinic.probes.ranks import launch, rank_device, run_ranks

_ = torch.manual_seed(0)

# %% [markdown]
# ## Ranks
#
# Each copy of the program is a process called a **rank**, numbered from 0. Together they form a
# **process group**, whose size is the **world size**. In this notebook, `run_ranks(f)` starts two real
# processes, joins them in a group, calls `f` in both and returns the two results. The first launch
# takes some seconds, and on Windows and macOS every launch does.
#
# Nothing is simulated. CPU tensors travel by a library called **gloo**. If you have two NVIDIA GPUs,
# `rank_device()` gives each rank its own, and tensors there travel by **NCCL**.


# %%
def introduce():
    print(f"I am one of {dist.get_world_size()}, on {rank_device()}")
    return 10 * dist.get_rank()


run_ranks(introduce)

# %% [markdown]
# Ranks share no variables. Each gets a *copy* of your function and of whatever it refers to, so a
# result must be returned, not appended to a list in the notebook.
#
# ## Collectives
#
# Ranks talk through **collectives**: calls that every rank makes together. `all_reduce` adds up a
# tensor over the ranks and leaves the sum with everyone. `broadcast` copies one rank's tensor to the
# rest, `all_gather` gives everyone every rank's tensor, and `barrier` only waits until all have
# arrived. They work **in place**. Predict each line for both ranks.


# %%
def talk():
    mine = torch.tensor([1.0, 2.0], device=rank_device()) * 10 ** dist.get_rank()
    total, first, both = mine.clone(), mine.clone(), [torch.empty_like(mine) for _ in range(2)]
    dist.all_reduce(total)
    dist.broadcast(first, src=0)
    dist.all_gather(both, mine)
    print("mine      ", mine.tolist())
    print("all_reduce", total.tolist())
    print("broadcast ", first.tolist())
    print("all_gather", [tensor.tolist() for tensor in both])


_ = run_ranks(talk)

# %% [markdown]
# ## One model, two replicas
#
# In **data-parallel** training every rank holds a whole copy of the model, a **replica**, and works on
# different data. `DistributedDataParallel`, DDP for short, is a wrapper that keeps the replicas equal.
# When it is made, it broadcasts rank 0's weights. In every backward pass, it averages the gradients
# over the ranks. Equal weights and equal gradients make equal updates. Here each rank trains on its
# own half of the clothes, with the wrapper and without.


# %%
def train_replica(wrap):
    images, labels = (half[dist.get_rank() :: 2].to(rank_device()) for half in data.load_fashion())
    torch.manual_seed(0)
    mlp = models.make_mlp().to(rank_device())
    model = DDP(mlp) if wrap else mlp
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    one_weight = []
    for x, y in zip(images.split(50), labels.split(50), strict=True):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
        one_weight.append(mlp[-1].bias[0].item())
    return one_weight


pictures.draw_replicas(
    alone=run_ranks(train_replica, False), wrapped=run_ranks(train_replica, True)
)

# %% [markdown]
# Left alone, the replicas become two different models. With DDP their lines lie exactly on each other.
# Note that two ranks with batches of 50 make one batch of 100, so a learning rate may need tuning
# again. The wrapped model is `model.module`.
#
# **Why not `nn.DataParallel`?** It is one line and one process, which is its appeal. But in every step
# it copies the model to each GPU and gathers the outputs on the first, and Python's threads take turns
# to drive them. It is slower, and the first GPU fills up first, for the memory of several GPUs is never
# pooled. It also goes on splitting batches after `eval()`. PyTorch's docs recommend DDP even on one
# machine.
#
# ## Dividing the data
#
# DDP keeps the replicas' weights and buffers in step, but it does not divide your data. That is the
# job of the loader's sampler, from chapter 04. `DistributedSampler` has every rank make the *same*
# shuffle, and then deals the indices out like cards. It learns its rank from the group; here we tell
# it, to see both hands at once.

# %%
hands = {}
for seed in range(3):
    samplers = [DistributedSampler(range(11), 2, rank, seed=seed) for rank in range(2)]
    hands[f"seed {seed}"] = [list(sampler) for sampler in samplers]
pictures.draw_hands(hands)

# %% [markdown]
# Each deal covers all eleven samples, in another order. Notice the outlined ones: eleven does not divide
# by two, so the sampler repeats a sample to give the ranks equal shares. You will see later why they
# must be equal, and when the repeat does harm.

# %% [markdown] case="every-rank-sees-the-same-batches"
# > *“I wrapped my model in DDP and launched two processes. An epoch has as many steps as it had on
# > one GPU, and takes as long. I am paying for two.”*
#
# `make_loader(dataset, batch_size)` is called on each rank of a group of any size, and should return a
# `DataLoader` with that batch size. In one epoch the ranks together see every sample once, in equal
# shares and in a shuffled order. The dataset's length divides by the world size.


# %% role="starter"
def make_loader(dataset, batch_size):
    return DataLoader(dataset, batch_size, shuffle=True)


# %% role="solution"
def make_loader(dataset, batch_size):
    # the sampler does the shuffling, the same on every rank, and keeps this rank's share
    return DataLoader(dataset, batch_size, sampler=DistributedSampler(dataset))


# %% role="try"
run_ranks(lambda: [batch.tolist() for batch in make_loader(range(8), 2)])  # two batches each

# %% role="check"
check("every-rank-sees-the-same-batches", make_loader)

# %% [markdown] case="same-order-every-epoch"
# > *“Since I moved to DDP, my loss curve has the same wiggles in every epoch. The sampler has
# > `shuffle=True`, and I even reseed torch each time.”*
#
# `batches_of(loader, epochs)` takes a loader with a `DistributedSampler`, and yields its batches for
# that many epochs. Each epoch should have an order of its own, and in each the ranks together still
# see every sample once. `help(DistributedSampler)` says how it shuffles.


# %% role="starter"
def batches_of(loader, epochs):
    for epoch in range(epochs):
        torch.manual_seed(epoch)
        yield from loader


# %% role="solution"
def batches_of(loader, epochs):
    for epoch in range(epochs):
        # the sampler has a generator of its own, seeded by this number, which all ranks must share
        loader.sampler.set_epoch(epoch)
        yield from loader


# %% role="try"
def three_epochs():
    loader = DataLoader(range(8), batch_size=4, sampler=DistributedSampler(range(8)))
    print([batch.tolist() for batch in batches_of(loader, 3)])


_ = run_ranks(three_epochs)

# %% role="check"
check("same-order-every-epoch", batches_of)

# %% [markdown]
# ## Why jobs hang
#
# A collective has no name tag. A rank's third collective is simply paired with every other rank's
# third, and waits until they get there. So there is one rule: **every rank makes the same collectives,
# in the same order, with the same shapes.** Below, a rank skips a batch whose loss is not finite, which
# is sound advice on one GPU. Only rank 1 meets such a batch. What happens?


# %%
def skip_bad_batches():
    model = DDP(nn.Linear(3, 1).to(rank_device()))
    for step in range(3):
        is_bad = step == 1 and dist.get_rank() == 1
        loss = model(torch.ones(3, device=rank_device())).sum() * (torch.nan if is_bad else 1)
        if loss.isfinite():
            loss.backward()
    dist.barrier()


with pictures.show_hang():
    run_ranks(skip_bad_batches)

# %% [markdown]
# You wrote one collective, and the picture shows more: DDP makes some when it is built and in its first
# steps, and **every `backward()` is one**. Rank 1 is a backward pass short, so the two end up in different
# calls. In a real job you would see only silence until a timeout, by default ten minutes with NCCL and
# thirty with gloo. `run_ranks` records each rank's collectives, and stops as soon as they cannot match.
#
# The same befalls a rank with fewer batches than the others, which is why the sampler evens out the
# shares. If yours cannot be equal, put the loop in a `with model.join():` block, in which a rank that has
# finished keeps answering the others.


# %%
def uneven_shares():
    model = DDP(nn.Linear(3, 1).to(rank_device()))
    with model.join():
        for _ in range(3 + dist.get_rank()):
            model(torch.ones(3, device=rank_device())).sum().backward()
    return "finished"


run_ranks(uneven_shares)

# %% [markdown] case="job-hangs-at-logging"
# > *“Training runs for a hundred steps and freezes, exactly where it should print its first line. I only
# > log from rank 0, as all the tutorials say.”*
#
# Every rank calls `log_loss(loss, log)` with its own loss, a tensor of shape `()`. Rank 0, and no other,
# should call `log` once with the mean of the ranks' losses. Leave `loss` as it was. The world may have
# any size.


# %% role="starter"
def log_loss(loss, log):
    if dist.get_rank() == 0:
        total = loss.detach().clone()
        dist.all_reduce(total)
        log(total.item() / dist.get_world_size())


# %% role="solution"
def log_loss(loss, log):
    # every rank takes part in the sum; only the printing is rank 0's
    total = loss.detach().clone()
    dist.all_reduce(total)
    if dist.get_rank() == 0:
        log(total.item() / dist.get_world_size())


# %% role="try"
with pictures.show_hang():  # the losses are 1 and 2, so it should print 1.5
    run_ranks(lambda: log_loss(torch.tensor(1.0 + dist.get_rank(), device=rank_device()), print))

# %% role="check"
check("job-hangs-at-logging", log_loss)

# %% [markdown]
# A hang is the lucky outcome. When the wrong two collectives happen to have the same shape, they pair up
# without complaint.

# %% [markdown] case="metrics-swap-places"
# > *“On two ranks my dashboard shows an accuracy of 160% and a loss that is too good to be true. Each
# > rank's own numbers look fine. They fill their dictionaries as results come in.”*
#
# `average_metrics(metrics)` takes a dictionary from names to tensors of shape `()`. All ranks have the same
# names, but not in the same order. On every rank it should return a dictionary with each name's mean over
# the ranks, and leave `metrics` as it was. The world may have any size.


# %% role="starter"
def average_metrics(metrics):
    means = {}
    for name, value in metrics.items():
        total = value.clone()
        dist.all_reduce(total)
        means[name] = total / dist.get_world_size()
    return means


# %% role="solution"
def average_metrics(metrics):
    means = {}
    # collectives pair up by position, so the order must not depend on the rank
    for name in sorted(metrics):
        total = metrics[name].clone()
        dist.all_reduce(total)
        means[name] = total / dist.get_world_size()
    return means


# %% role="try"
def report_metrics():
    mine = [{"loss": 2.0, "accuracy": 0.8}, {"accuracy": 0.9, "loss": 2.4}][dist.get_rank()]
    print(average_metrics({name: torch.tensor(value) for name, value in mine.items()}))


_ = run_ranks(report_metrics)  # should be a loss of 2.2 and an accuracy of 0.85

# %% role="check"
check("metrics-swap-places", average_metrics)

# %% [markdown]
# ## Deciding together
#
# Any `if` or `break` that leads to a collective must go the same way on every rank. So it may depend only
# on things that the ranks *agree* on: a step number, or a value that has been through a collective. A
# rank's own loss is not one of them. Here is the cure for our bad batch. `all_reduce` can take a minimum
# or a maximum in place of the sum, which turns a flag into a vote.


# %%
def skip_together():
    model = DDP(nn.Linear(3, 1).to(rank_device()))
    for step in range(3):
        is_bad = step == 1 and dist.get_rank() == 1
        loss = model(torch.ones(3, device=rank_device())).sum() * (torch.nan if is_bad else 1)
        all_finite = loss.isfinite().float()
        dist.all_reduce(all_finite, op=dist.ReduceOp.MIN)
        if all_finite:
            loss.backward()
        else:
            print("skipped step", step)


_ = run_ranks(skip_together)

# %% [markdown] case="one-rank-stops-early"
# > *“I stop when the validation loss is good enough. Now and then one process exits cleanly, and the other
# > dies or hangs in `backward()`.”*
#
# `train_until(train_epoch, validate, target, epochs)` calls `train_epoch()`, which holds collectives, and
# then `validate()`, which returns this rank's loss on its share as a Python float. All ranks should stop
# after the first epoch in which the *mean* of those losses is below `target`, or else after `epochs`. It
# returns the number of epochs trained. The world may have any size.


# %% role="starter"
def train_until(train_epoch, validate, target, epochs):
    for epoch in range(1, epochs + 1):
        train_epoch()
        if validate() < target:
            return epoch
    return epochs


# %% role="solution"
def train_until(train_epoch, validate, target, epochs):
    for epoch in range(1, epochs + 1):
        train_epoch()
        # after the sum every rank holds the same number, and so takes the same branch
        total = torch.tensor(validate(), device=rank_device())
        dist.all_reduce(total)
        if total / dist.get_world_size() < target:
            return epoch
    return epochs


# %% role="try"
def lucky_share():
    losses = iter([[0.9, 0.4, 0.3, 0.2], [1.1, 0.8, 0.6, 0.4]][dist.get_rank()])
    return train_until(dist.barrier, lambda: next(losses), target=0.5, epochs=4)


with pictures.show_hang():
    print(run_ranks(lucky_share))  # should be 3 on both

# %% role="check"
check("one-rank-stops-early", train_until)

# %% [markdown]
# ## Metrics across ranks
#
# A score should not depend on how many GPUs measured it. But remember the sampler's repeats, and
# chapter 05's warning about a mean of means. Take five samples, of which the model gets only the
# first right. The true accuracy is 20%. What do these ways of sharing them out report?

# %%
is_right = torch.tensor([1.0, 0, 0, 0, 0])
for size in (1, 2, 3, 4):
    padded = [list(DistributedSampler(is_right, size, rank, shuffle=False)) for rank in range(size)]
    exact = is_right.tensor_split(size)
    print(
        f"{size} ranks:  the sampler's shares {is_right[torch.tensor(padded)].mean():.0%}"
        f"   a mean of the means of exact shares {sum(share.mean() for share in exact) / size:.0%}"
    )

# %% [markdown]
# Both drift. Evaluation has no backward pass, so its shares need not be equal, as long as you evaluate
# `model.module`: the wrapper's forward pass broadcasts buffers, which is a collective too.

# %% [markdown] case="accuracy-depends-on-world-size"
# > *“The same saved model scores 81.0% on one GPU and 81.4% on eight. I know about averaging across
# > ranks, and I do it. Which number goes in the paper?”*
#
# `accuracy(model, dataset)` takes a plain, unwrapped model and a dataset of `(x, label)` pairs on the model's
# device. On every rank it should return the exact share of right predictions, for any world size. The ranks
# divide the work, so that each sample goes through a model once. There are more samples than ranks.


# %% role="starter"
@torch.no_grad()
def accuracy(model, dataset):
    loader = DataLoader(dataset, batch_size=4, sampler=DistributedSampler(dataset, shuffle=False))
    score = torch.cat([model(x).argmax(dim=1) == labels for x, labels in loader]).float().mean()
    dist.all_reduce(score)
    return score.item() / dist.get_world_size()


# %% role="solution"
@torch.no_grad()
def accuracy(model, dataset):
    # shares without repeats, and counts rather than means: counts can be added up exactly
    share = Subset(dataset, range(dist.get_rank(), len(dataset), dist.get_world_size()))
    right = torch.tensor(0, device=rank_device())
    for x, labels in DataLoader(share, batch_size=4):
        right += (model(x).argmax(dim=1) == labels).sum()
    dist.all_reduce(right)
    return right.item() / len(dataset)


# %% role="try"
def five_samples():
    scores, labels = torch.tensor([[1.0, 0.0]] * 5), torch.tensor([0, 1, 1, 1, 1])
    return accuracy(
        nn.Identity(), TensorDataset(scores.to(rank_device()), labels.to(rank_device()))
    )


run_ranks(five_samples)  # should be 0.2 on both

# %% role="check"
check("accuracy-depends-on-world-size", accuracy)

# %% [markdown]
# ## Parameters that get no gradient
#
# When it is made, DDP lists the parameters that require a gradient, and groups them into **buckets**. It
# sends a bucket off as soon as all its gradients are ready, while the backward pass goes on. So a listed
# parameter that gets no gradient holds up its bucket for ever. This model has a layer that it never calls.
# In which step do you expect the error?


# %%
def with_a_spare_layer(**options):
    net = nn.Linear(3, 1)
    net.spare = nn.Linear(3, 1)
    model = DDP(net.to(rank_device()), **options)
    for step in range(2):
        model(torch.ones(3, device=rank_device())).sum().backward()
        if dist.get_rank() == 0:
            print("finished step", step)


with show_error():
    run_ranks(with_a_spare_layer)
_ = run_ranks(lambda: with_a_spare_layer(find_unused_parameters=True))

# %% [markdown]
# In the second: the first step ends quietly, with that bucket never averaged. `find_unused_parameters=True`
# makes DDP search the graph in every step, at some cost. It is for models whose layers take turns. A layer
# that is never used is better deleted.

# %% [markdown] case="reduction-error-after-freezing"
# > *“I am fine-tuning only the head. Every layer is used in the forward pass, and still the second step
# > raises `Expected to have finished reduction in the prior iteration`.”*
#
# `for_fine_tuning(model)` takes a model with the parts `body` and `head`, and should return it wrapped in
# DDP, with the body frozen and the head trainable. Every trainable parameter is used in every step, so do not
# pay for a search for unused ones.


# %% role="starter"
def for_fine_tuning(model):
    wrapped = DDP(model)
    wrapped.module.body.requires_grad_(False)
    return wrapped


# %% role="solution"
def for_fine_tuning(model):
    # DDP makes its list of trainable parameters once, so they must be settled by then
    model.body.requires_grad_(False)
    return DDP(model)


# %% role="try"
def two_steps():
    model = for_fine_tuning(models.body_and_head().to(rank_device()))
    for _ in range(2):
        model(torch.ones(3, device=rank_device())).sum().backward()
    return "two steps done"


run_ranks(two_steps)

# %% role="check"
check("reduction-error-after-freezing", for_fine_tuning)

# %% [markdown]
# ## Talking less
#
# With gradient accumulation, from chapter 06, only the total matters, so there is no need to average after
# every piece. Inside a `with model.no_sync():` block, gradients pile up on their own rank; the next ordinary
# pass averages all that has gathered. `launch` is `run_ranks` with the full record, so we can count.


# %%
def add_gradient(model):
    model(torch.tensor([1.0 + dist.get_rank()], device=rank_device())).backward()


def one_pass(quietly):
    model = DDP(nn.Linear(1, 1, bias=False).to(rank_device()))
    with model.no_sync() if quietly else nullcontext():
        add_gradient(model)
    return model.module.weight.grad.item()


for quietly in (False, True):
    ranks = launch(one_pass, quietly)
    count = sum(collective.name == "all_reduce" for collective in ranks[0].collectives)
    print(
        f"no_sync {quietly!s:5}  all_reduces {count}  gradients {[rank.result for rank in ranks]}"
    )

# %% [markdown] case="accumulation-communicates-every-batch"
# > *“I accumulate over four pieces, and use `no_sync` for the first three. The profile shows just as many
# > all-reduces as before.”*
#
# `accumulated_step(model, optimizer, pieces)` takes a DDP model and a list of `(x, target)` pairs of equal
# size. It should make one update, on the mean squared error over all the pieces of all the ranks, and average
# the gradients between the ranks only once. There is memory for the activations of one piece at a time.


# %% role="starter"
def accumulated_step(model, optimizer, pieces):
    optimizer.zero_grad()
    for number, (x, target) in enumerate(pieces, 1):
        loss = F.mse_loss(model(x), target) / len(pieces)
        with model.no_sync() if number < len(pieces) else nullcontext():
            loss.backward()
    optimizer.step()


# %% role="solution"
def accumulated_step(model, optimizer, pieces):
    optimizer.zero_grad()
    for number, (x, target) in enumerate(pieces, 1):
        # DDP decides in the forward pass whether the backward pass will communicate
        with model.no_sync() if number < len(pieces) else nullcontext():
            loss = F.mse_loss(model(x), target) / len(pieces)
            loss.backward()
    optimizer.step()


# %% role="try"
def four_pieces():
    model, x = DDP(nn.Linear(1, 1).to(rank_device())), torch.ones(2, 1, device=rank_device())
    accumulated_step(model, torch.optim.SGD(model.parameters(), lr=0.1), [(x, x)] * 4)


sum(
    collective.name == "all_reduce" for collective in launch(four_pieces)[0].collectives
)  # should be 1

# %% role="check"
check("accumulation-communicates-every-batch", accumulated_step)

# %% [markdown]
# ## One writer
#
# The replicas are equal, so one copy on disk is enough, and two processes that write one file can ruin it.
# Leave files, like logs, to one rank. But remember that ranks wait for each other *only* in collectives.
# While one is busy writing, the others run on.

# %% [markdown] case="saved-file-is-not-there-yet"
# > *“Rank 0 saves the model, and then all ranks load it for testing. About one run in three, another rank
# > says that the file does not exist, or that it is damaged. I have a barrier!”*
#
# Every rank calls `save_once(model, save)` with its DDP model. Exactly one should call `save` with the
# `state_dict` of the model inside the wrapper. No rank may return before that call has finished, however long
# it takes.


# %% role="starter"
def save_once(model, save):
    dist.barrier()
    if dist.get_rank() == 0:
        save(model.module.state_dict())


# %% role="solution"
def save_once(model, save):
    if dist.get_rank() == 0:
        save(model.module.state_dict())
    # rank 0 gets here only once the file is whole, and nobody passes until it does
    dist.barrier()


# %% role="try"
import tempfile
import time


def save_and_look(path):
    def slow_save(state):
        time.sleep(1)
        torch.save(state, path)

    save_once(DDP(nn.Linear(1, 1).to(rank_device())), slow_save)
    return os.path.exists(path)


with tempfile.TemporaryDirectory() as folder:
    print(run_ranks(save_and_look, os.path.join(folder, "model.pt")))  # should be True on both

# %% role="check"
check("saved-file-is-not-there-yet", save_once)

# %% [markdown]
# ## A real launch
#
# Outside a notebook, **`torchrun`** starts the processes. It tells each who it is through
# environment variables: `RANK`, `WORLD_SIZE`, and `LOCAL_RANK`, its number on its own machine. The
# rest is up to the script, which must pick its GPU, join the group with `init_process_group`, and
# leave it at the end. Here is a whole one, with everything that you have learnt so far.

# %%
SCRIPT = """
import os
import torch
import torch.distributed as dist
import torch.distributed.nn  # imported after the group is made, it would keep the group alive
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from torchclinic.lessons import data, models

if torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"]) and dist.is_nccl_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
else:
    device = torch.device("cpu")
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")

dataset = TensorDataset(*data.load_fashion())
loader = DataLoader(dataset, batch_size=50, sampler=DistributedSampler(dataset))
torch.manual_seed(0)
model = DistributedDataParallel(models.make_mlp().to(device))
optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)

for epoch in range(2):
    loader.sampler.set_epoch(epoch)
    right = torch.tensor(0, device=device)
    for x, y in loader:
        x, y = x.to(device), y.to(device)
        optimizer.zero_grad()
        logits = model(x)
        F.cross_entropy(logits, y).backward()
        optimizer.step()
        right += (logits.argmax(dim=1) == y).sum()
    dist.all_reduce(right)
    if dist.get_rank() == 0:
        print(f"epoch {epoch}: {len(loader)} steps, training accuracy {right / len(dataset):.0%}")

del model  # this would keep the group alive too
dist.destroy_process_group()
"""
torchrun(SCRIPT, "--standalone", "--nproc-per-node=2")

# %% [markdown]
# Sixty steps an epoch, where one process would need 120. Leave out `--nproc-per-node` and you get a single
# process. Leave out `set_device` and every rank piles onto the first GPU. On Windows, `--standalone` needs a
# library that torch is built without, so there the cell shows other options.
#
# The two lines with comments let the group's threads end before Python does. Without them, on a busy machine, a rank
# now and then dies after its last line, with `terminate called without an active exception`.
#
# If a job hangs in its very *first* collective, or stops with an NCCL error, suspect the machine before your
# code. `NCCL_DEBUG=INFO` shows the call that failed. If `NCCL_P2P_DISABLE=1` cures a hang, the machine is
# blocking direct traffic between its GPUs, and NCCL's troubleshooting guide says what to change.
#
# A script that fails takes its group with it. A notebook, or a search that runs many jobs in one process, lives
# on, and a process can have only one default group.

# %% [markdown] case="retry-cannot-start-process-group"
# > *“One trial of my search ran out of memory, which I catch. Every trial after it fails with `trying to
# > initialize the default process group twice!`”*
#
# `run_job(job, address)` should join a gloo group at that address, call `job()`, and return its result. If the
# job raises an error, so does `run_job`. Either way no group is left afterwards. A job that fails does so on
# every rank.


# %% role="starter"
def run_job(job, address):
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", init_method=address, rank=rank, world_size=size)
    result = job()
    dist.destroy_process_group()
    return result


# %% role="solution"
def run_job(job, address):
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", init_method=address, rank=rank, world_size=size)
    try:
        return job()
    finally:  # reached on a return and on an error alike
        dist.destroy_process_group()


# %% role="try"
import pathlib
import tempfile


def trial(divisor):
    dist.barrier()  # no rank leaves while another is still connecting
    return dist.get_rank() // divisor


def two_trials(folder):
    try:
        run_job(lambda: trial(0), pathlib.Path(folder, "first").as_uri())
    except ZeroDivisionError:
        print("the first trial failed")
    return run_job(lambda: trial(1), pathlib.Path(folder, "second").as_uri())


with tempfile.TemporaryDirectory() as folder:
    print(run_ranks(two_trials, folder, join=False))  # should be 0 and 1

# %% role="check"
check("retry-cannot-start-process-group", run_job)

# %% [markdown]
# ## When a replica does not fit
#
# DDP needs room on every device for the whole model, its gradients and its optimiser's state. **Fully sharded
# data parallelism**, in its current form FSDP2, gives each rank only a slice of each, a **shard**.
# `fully_shard(module)` replaces the module's parameters with **DTensors**: tensors that have the shape of the
# whole, but hold one shard. A **mesh** says which ranks they are spread over.


# %%
def look_at_shards():
    mesh = dist.init_device_mesh(rank_device().type, (2,))
    torch.manual_seed(0)  # unlike DDP, fully_shard does not make the ranks' weights equal for you
    layer = nn.Linear(6, 4).to(rank_device())
    before = layer.weight
    fully_shard(layer, mesh=mesh)
    weight = layer.weight
    print(
        type(weight).__name__,
        tuple(weight.shape),
        weight.placements,
        "same object:",
        weight is before,
    )
    return weight.to_local().detach().cpu(), weight.full_tensor().detach().cpu()


(first, whole), (second, _) = run_ranks(look_at_shards)
pictures.draw_shards(whole, [first, second])

# %% [markdown]
# Each rank keeps half the rows. Just before a sharded module runs, the ranks gather its whole weights, and
# afterwards they drop them again. So call `fully_shard` on each block and then on the whole model, which takes
# what is left over. Shard only the whole, and everything is gathered at once, which gives up much of the saving.
# The older `FullyShardedDataParallel` wrapper has the same trap when it gets no wrapping policy.
#
# `full_tensor()` is a collective, so all ranks must call it. And a sharded model's `state_dict()` holds DTensors:
# saved by rank 0 alone, it is half a model. `get_model_state_dict` gathers it, and chapter 11 has a better way.


# %%
def gather_the_state():
    from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict

    mesh = dist.init_device_mesh(rank_device().type, (2,))
    layer = fully_shard(nn.Linear(6, 4).to(rank_device()), mesh=mesh)
    gathered = get_model_state_dict(layer, options=StateDictOptions(full_state_dict=True))
    return layer.state_dict()["weight"].to_local().shape, gathered["weight"].shape


print("rank 0 holds {}, and gathers {}".format(*run_ranks(gather_the_state)[0]))

# %% [markdown] case="sharded-model-never-learns"
# > *“I switched from DDP to `fully_shard`. Memory went down and the loop runs, but the loss is perfectly flat.”*
#
# `shard_for_training(model, mesh, lr)` takes a model with a list of `blocks` and a `head`. It should shard each
# block as a unit of its own and the rest with the whole model, and return a plain SGD optimiser that trains all
# of it.


# %% role="starter"
def shard_for_training(model, mesh, lr):
    optimizer = torch.optim.SGD(model.parameters(), lr=lr)
    for block in model.blocks:
        fully_shard(block, mesh=mesh)
    fully_shard(model, mesh=mesh)
    return optimizer


# %% role="solution"
def shard_for_training(model, mesh, lr):
    for block in model.blocks:
        fully_shard(block, mesh=mesh)
    fully_shard(model, mesh=mesh)
    # sharding makes new parameters, and the optimiser has to hold those
    return torch.optim.SGD(model.parameters(), lr=lr)


# %% role="try"
def three_losses():
    torch.manual_seed(0)
    model, losses = models.blocks_and_head().to(rank_device()), []
    optimizer = shard_for_training(model, dist.init_device_mesh(rank_device().type, (2,)), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        loss = (model(torch.ones(1, 4, device=rank_device())) - 1).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(round(loss.item(), 3))
    return losses


run_ranks(three_losses)[0]  # should fall

# %% role="check"
check("sharded-model-never-learns", shard_for_training)

# %% [markdown] case="build-data-parallel"
# You have used DDP all through this chapter. Now write your own, `Replica(module)`, which every rank
# of a group of any size makes from its own copy of a model.
#
# - It is a module that keeps the model in its attribute `module`. A call passes all its arguments on,
#   named ones too, and returns the model's output.
# - Once it is made, every rank's model has the values of rank 0's parameters and buffers.
# - When `backward()` returns, each trainable parameter's `.grad` is the mean over the ranks, with no
#   further call from the user. Frozen parameters get none. As ever, gradients add up until cleared.
# - Inside `with replica.no_sync():` there are no collectives, and gradients pile up on their own rank.
#   The next pass outside it averages all that has gathered. The block may also end in an error.
#
# Every trainable parameter is used in every pass, perhaps twice, and all ranks use them in the same
# order. A forward pass and its backward pass are both inside a block, or both outside. Buffers need no
# care after the start. Use collectives, and not `DistributedDataParallel`.
#
# Two tools are new. `parameter.register_post_accumulate_grad_hook(f)` has autograd call `f(parameter)`
# each time that it has added to that `.grad`. And `@contextmanager` makes a `with` block of a function
# that has one `yield`: the block runs there, and its error, if any, is raised there.


# %% role="starter"
class Replica(nn.Module):
    """Keeps `module` equal on all ranks, by averaging its gradients."""

    def __init__(self, module):
        super().__init__()
        raise NotImplementedError

    def forward(self, *args, **kwargs):
        raise NotImplementedError

    @contextmanager
    def no_sync(self):
        """A block in which gradients stay on their own rank."""
        raise NotImplementedError


# %% role="solution"
class Replica(nn.Module):
    """Keeps `module` equal on all ranks, by averaging its gradients."""

    def __init__(self, module):
        super().__init__()
        self.module = module
        self.syncing = True
        for tensor in [*module.parameters(), *module.buffers()]:
            dist.broadcast(tensor.detach(), src=0)  # the same memory, outside autograd
        for parameter in module.parameters():
            if parameter.requires_grad:
                parameter.register_post_accumulate_grad_hook(self.average)

    def forward(self, *args, **kwargs):
        return self.module(*args, **kwargs)

    def average(self, parameter):
        # all of .grad: a part that was averaged before is equal on all ranks, and stays as it is
        if self.syncing:
            dist.all_reduce(parameter.grad)
            parameter.grad /= dist.get_world_size()

    @contextmanager
    def no_sync(self):
        """A block in which gradients stay on their own rank."""
        before, self.syncing = self.syncing, False
        try:
            yield
        finally:
            self.syncing = before


# %% role="try"
def one_weight():
    replica = Replica(nn.Linear(1, 1, bias=False).to(rank_device()))
    replica(torch.tensor([1.0 + dist.get_rank()], device=rank_device())).backward()
    print("weight", replica.module.weight.item(), " gradient", replica.module.weight.grad.item())


with once_written():
    run_ranks(one_weight)  # should be one weight on both ranks, and a gradient of 1.5

# %% role="check"
check("build-data-parallel", Replica)

# %% [markdown] role="use"
# Now train on the clothes. Two ranks, which start from different weights, each take two pieces of 25
# pictures for every step. Beside them, one process takes all 100 at once, with no wrapper.


# %% role="use"
def train_in_pieces(shared):
    images, labels = (tensor.to(rank_device()) for tensor in data.load_fashion())
    torch.manual_seed(dist.get_rank())
    mlp = models.make_mlp().to(rank_device())
    model, count = (Replica(mlp), 2) if shared else (mlp, 1)
    optimizer, losses = torch.optim.SGD(mlp.parameters(), lr=0.1), []
    for batch in torch.arange(4000).split(100):
        pieces = batch.chunk(dist.get_world_size())[dist.get_rank()].chunk(count)
        optimizer.zero_grad()
        for number, piece in enumerate(pieces, 1):
            with model.no_sync() if number < count else nullcontext():
                (F.cross_entropy(model(images[piece]), labels[piece]) / count).backward()
        optimizer.step()
        losses.append(F.cross_entropy(mlp(images[-500:]), labels[-500:]).item())
    return losses


with once_written():
    pictures.draw_against_one_batch(
        ranks=run_ranks(train_in_pieces, True), alone=run_ranks(train_in_pieces, False, size=1)[0]
    )

# %% [markdown] role="use"
# Three curves, and you see one: your two ranks make the same updates as one large batch, up to
# rounding. What the real DDP adds is mostly speed. It sends a bucket of gradients in one collective,
# and goes on with the backward pass while that travels.

# %% [markdown]
# ## Recap
#
# <details><summary>Every symptom of this chapter, with its cause and its fix</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | two GPUs are no faster than one | every rank reads all the data | `DistributedSampler` |
# | the same order in every epoch | the sampler's epoch stays 0 | `set_epoch`, alike on all ranks |
# | a hang at logging | a collective that one rank alone makes | guard the printing, not the collective |
# | metrics are mixed up | collectives in another order | an order that all ranks share |
# | one rank leaves, and the rest hang | a decision from local data, or unequal shares | reduce first; `join` |
# | a score depends on the world size | repeated samples; a mean of means | exact shares, and add up counts |
# | `Expected to have finished reduction` | a listed parameter got no gradient | freeze or remove it before wrapping |
# | `no_sync` saves nothing | the forward pass was outside it | put both passes inside |
# | a saved file is missing or damaged | several writers, or nobody waited | one writer, then a barrier |
# | a group cannot start again | an error skipped the clean-up | destroy it in `finally` |
# | a sharded model does not learn | the optimiser holds the old parameters | shard first |
#
# </details>
#
# Read more: [`torch.distributed`](https://docs.pytorch.org/docs/stable/distributed.html) and
# [`fully_shard`](https://docs.pytorch.org/docs/stable/distributed.fsdp.fully_shard.html).
#
# **Next:** [11 · Checkpointing](11_checkpointing.ipynb), so that a long job can survive being
# stopped.
