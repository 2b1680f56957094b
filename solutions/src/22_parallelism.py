# %% [markdown]
# # 22 · Parallelism
#
# > *“The model no longer fits on one GPU, so I split it over eight. There is no error, and the loss goes
# > down. It just never gets as low as it did for the small model.”*
#
# In chapter 10 every rank ran the whole model. Here a rank runs half a layer, or a few layers out of
# many, and no process ever sees all of a gradient. Few mistakes raise an error, for half a sum has the
# same shape as a whole one. So there is one habit to learn: **make it tiny, and compare it with the
# unsplit model, forwards and backwards.**
#
# By the end of this chapter you will be able to
#
# - work out what a model needs on each GPU, before you rent any;
# - split a model by its tensors or by its layers, and show that it is still the same model;
# - launch it on several machines, and say what will differ on real GPUs.
#
# You need [10 · Distributed training](10_ddp.ipynb) and the chapters that it needs, bfloat16 from
# [08](08_amp.ipynb), and **no GPU**. Allow **3 hours**, with a break before “Pipelines”.

# %% role="setup"
import copy
import math

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B, ScheduleGPipe
from torch.distributed.tensor import DTensor, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.utils.data import DistributedSampler

from torchclinic import check, explain, hint, progress, solution, starter
from torchclinic.lessons import data, models, once_written, show_error
from torchclinic.lessons import parallelism as pictures
from torchclinic.probes.ranks import launch, rank_device, run_ranks

_ = torch.manual_seed(0)

# %% [markdown]
# ## Count first
#
# Every way of splitting a model costs time and trouble, so find out whether you must. Take one step with
# AdamW, and weigh what it leaves behind. How many bytes do you expect for each float32 parameter?

# %%
layer = nn.Linear(1000, 1000, bias=False)
optimizer = torch.optim.AdamW(layer.parameters())
layer(torch.ones(1000)).sum().backward()
optimizer.step()

moments = optimizer.state[layer.weight]
costs = {
    "weights": layer.weight.nbytes / 1e6,
    "gradients": layer.weight.grad.nbytes / 1e6,
    "AdamW's moments": (moments["exp_avg"].nbytes + moments["exp_avg_sq"].nbytes) / 1e6,
}
costs

# %% [markdown]
# Sixteen, of which the weight itself is four. AdamW's two running averages are called its
# **moments**. To count a large model you need not own the memory. Tensors on the **meta device**,
# which you glimpsed in chapter 11, have a shape and a dtype but no values, so this Transformer is
# built in a moment.

# %%
with torch.device("meta"):
    giant = nn.Sequential(*(nn.TransformerEncoderLayer(4096, 32, 16384) for _ in range(32)))
billions = sum(p.numel() for p in giant.parameters()) / 1e9
print(f"{billions:.1f} billion parameters")

plans = {"DDP, any number of ranks": 1, "sharded over 2": 2, "sharded over 8": 8}
pictures.draw_memory(
    {
        plan: {kind: cost * billions / shards for kind, cost in costs.items()}
        for plan, shards in plans.items()
    },
    limit=80,
)

# %% [markdown]
# No number of GPUs makes it fit under DDP, while `fully_shard` divides all three parts. These bars are a
# floor. On top come the block that is gathered at the moment, and the activations, which grow with each rank's
# batch and which sharding the weights does not shrink.

# %% [markdown] case="estimate-says-it-cannot-fit"
# > *“My planner said that fine-tuning the last layers would take eight GPUs. A colleague ran it on two.”*
#
# `bytes_per_rank(model, ranks)` takes a model on the meta device. It should return the bytes that
# the fullest rank holds in weights, gradients, AdamW's two moments and buffers, under
# `fully_shard`. That cuts each parameter by rows, as `torch.chunk` does, and leaves buffers whole.
# Gradients and moments have their parameter's dtype. Models may have frozen layers, several dtypes,
# and tied weights: one parameter that two layers use.


# %% role="starter"
def bytes_per_rank(model, ranks):
    total = 0
    for tensor in model.state_dict().values():
        rows = math.ceil(len(tensor) / ranks)
        total += 4 * rows * tensor[0].nbytes
    return total


# %% role="solution"
def bytes_per_rank(model, ranks):
    total = sum(buffer.nbytes for buffer in model.buffers())
    for parameter in model.parameters():  # a tied weight comes once
        rows = math.ceil(len(parameter) / ranks)
        copies = 4 if parameter.requires_grad else 1  # a frozen one has no gradient or moments
        total += copies * rows * parameter[0].nbytes
    return total


# %% role="try"
with torch.device("meta"):
    tuned = nn.Sequential(nn.Embedding(1000, 10).requires_grad_(False), nn.Linear(10, 2))
bytes_per_rank(tuned, 2)  # should be 20176

# %% role="check"
check("estimate-says-it-cannot-fit", bytes_per_rank)

# %% [markdown]
# Large models really are born on the meta device: built there, sharded there, and only then given memory, so
# that no rank ever holds the whole. `to("cpu")` cannot do that last step, since there is nothing to copy.
# `to_empty` allocates without copying, and the values are whatever that memory held before.

# %%
unborn = nn.Linear(3, 2, device="meta")
with show_error():
    unborn.to("cpu")
unborn.to_empty(device="cpu").weight.device

# %% [markdown] case="all-keys-match-and-outputs-are-wrong"
# > *“Loading says `All keys matched successfully`. The outputs are nonsense, and not even the same nonsense
# > twice. Built the slow way, the same checkpoint is fine.”*
#
# `materialise(model, state)` takes a model on the meta device and a trained model's state dict. It should return
# the model on the CPU, equal to one that was built normally and then loaded. As in torch's own layers, each module
# with tensors of its own has a method `reset_parameters`, which its constructor uses to fill them. No weights are tied.


# %% role="starter"
def materialise(model, state):
    model.to_empty(device="cpu")
    model.load_state_dict(state, strict=True)
    return model


# %% role="solution"
def materialise(model, state):
    model.to_empty(device="cpu")
    # some buffers are in no checkpoint; this comes first, since it also redraws the weights
    for module in model.modules():
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()
    model.load_state_dict(state, strict=True)
    return model


# %% role="try"
class AddPositions(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.empty(4), persistent=False)
        self.reset_parameters()

    def reset_parameters(self):
        self.table.copy_(torch.arange(4))

    def forward(self, x):
        return x + self.table


with torch.device("meta"):
    hollow = nn.Sequential(nn.Linear(4, 4, bias=False), AddPositions())
materialise(hollow, {"0.weight": torch.eye(4)})(torch.ones(4))  # should be 1, 2, 3, 4

# %% role="check"
check("all-keys-match-and-outputs-are-wrong", materialise)

# %% [markdown]
# ## Meshes
#
# Large jobs split in several ways at once. Say that two ranks share each copy of the model, and
# that there are two copies. Chapter 10's mesh had one dimension. With two, it lays the ranks out as
# a grid, and makes a process group for each row and each column. Its dimensions can have names. A
# collective that is given a `group` involves only those ranks. Who are rank 2's partners?


# %%
def find_partners():
    mesh = dist.init_device_mesh(rank_device().type, (2, 2), mesh_dim_names=("data", "model"))
    partners = {
        name: dist.get_process_group_ranks(mesh.get_group(name)) for name in ("data", "model")
    }
    print(partners)
    return mesh.mesh


run_ranks(find_partners, size=4)[0]

# %% [markdown]
# Rank 2 shares a model with rank 3, in its row, and averages gradients with rank 0, which holds the same piece of
# the other copy. Neighbouring ranks lie along the *last* dimension. They are usually in one machine, where the
# links are fastest, so that is the place for the split that talks most.

# %% [markdown] case="loss-stalls-on-a-two-dimensional-mesh"
# > *“Each layer is split over two GPUs, and there are two copies. I tested the split layers on a fixed batch, and
# > they are exact. With my data loader, the model hardly learns.”*
#
# `make_sampler(dataset, grid, rank)` should return that rank's `DistributedSampler`. `grid` is a mesh's tensor of
# ranks, which may be in any order. The ranks of a row compute one forward pass together, each with its piece of
# the model. In an epoch, the copies between them see each sample once. The dataset divides evenly among them.


# %% role="starter"
def make_sampler(dataset, grid, rank):
    return DistributedSampler(dataset, num_replicas=grid.numel(), rank=rank)


# %% role="solution"
def make_sampler(dataset, grid, rank):
    # a whole row is one replica, so all its ranks ask for the same share
    row, _ = (grid == rank).nonzero()[0].tolist()
    return DistributedSampler(dataset, num_replicas=len(grid), rank=row)


# %% role="try"
for member in range(4):  # which of these should be equal?
    print(member, list(make_sampler(range(8), torch.tensor([[0, 1], [2, 3]]), member)))

# %% role="check"
check("loss-stalls-on-a-two-dimensional-mesh", make_sampler)

# %% [markdown]
# ## DTensor
#
# In chapter 10, `fully_shard` made DTensors for you. Each is a local tensor with a note on how it
# relates to the whole. For each dimension of the mesh, the note has one **placement**:
#
# | placement | each rank holds | to get the whole |
# |---|---|---|
# | `Shard(d)` | a slice along dimension `d` | `all_gather` |
# | `Replicate()` | all of it | nothing |
# | `Partial()` | the full shape, but only one term of a sum | `all_reduce` |
#
# Operators work out their result's placement, and communicate when they must. Below, each rank has half the
# columns of one matrix, and the matching rows of another. What kind of thing is their product?


# %%
def multiply_shards():
    mesh = dist.init_device_mesh(rank_device().type, (2,))
    left = distribute_tensor(torch.tensor([[1.0, 2, 3, 4]]), mesh, [Shard(1)])
    right = distribute_tensor(torch.ones(4, 1), mesh, [Shard(0)])
    product = left @ right
    print("left", left.to_local().tolist(), " product", product.placements, end=" ")
    print("local", product.to_local().item(), " whole", product.full_tensor().item())


_ = run_ranks(multiply_shards)

# %% [markdown]
# A partial sum: 3 on one rank and 7 on the other, and nobody has 10 until somebody asks. So be wary of
# `to_local()`, which drops the note and leaves a plausible number. `distribute_tensor` starts from the whole.
# When that is too large for any rank, `DTensor.from_local` goes the other way, and attaches a note to a piece.

# %% [markdown] case="ranks-disagree-about-the-shape"
# > *“Each rank reads its own rows of the embedding table. It all worked until I added one token. Now my vocabulary
# > has a different size on each rank, and I cannot gather it.”*
#
# Every rank calls `as_dtensor(piece, mesh)` with its rows of a matrix, which was cut as `torch.chunk` does. No piece
# is empty. The mesh has one dimension, with all the ranks. It should return a DTensor that is sharded by rows and
# stands for the whole matrix.


# %% role="starter"
def as_dtensor(piece, mesh):
    return DTensor.from_local(piece, mesh, [Shard(0)])


# %% role="solution"
def as_dtensor(piece, mesh):
    # left to itself, from_local takes every piece to be as long as this one
    rows, width = torch.tensor(len(piece), device=piece.device), piece.shape[1]
    dist.all_reduce(rows, group=mesh.get_group())
    shape = torch.Size([rows.item(), width])
    return DTensor.from_local(piece, mesh, [Shard(0)], shape=shape, stride=(width, 1))


# %% role="try"
def seven_tokens():
    mine = torch.ones(7, 3, device=rank_device()).chunk(2)[dist.get_rank()]
    return as_dtensor(mine, dist.init_device_mesh(rank_device().type, (2,))).shape


run_ranks(seven_tokens)  # should be (7, 3) on both

# %% role="check"
check("ranks-disagree-about-the-shape", as_dtensor)

# %% [markdown]
# ## Tensor parallelism
#
# FSDP stores a layer in pieces, but gathers it to compute. **Tensor parallelism** computes with the
# pieces. Take an MLP, which goes *up* to many hidden features, or **units**, and *down* again, and
# give each rank half of those units. Its activation here is GELU, a ReLU with a rounded corner. No
# ranks are needed to try the algebra.

# %%
x, up, down = torch.randn(2, 4), torch.randn(6, 4), torch.randn(4, 6)
partials = [
    F.gelu(x @ my_up.T) @ my_down.T  # (batch, 4) -> (batch, 3) -> (batch, 4)
    for my_up, my_down in zip(up.chunk(2, dim=0), down.chunk(2, dim=1), strict=True)
]
print("equal:", torch.allclose(sum(partials), F.gelu(x @ up.T) @ down.T, atol=1e-5))
pictures.draw_split_mlp()

# %% [markdown]
# The first layer is **column-parallel** and the second **row-parallel**. The names describe the picture, which shows the
# transposes: `nn.Linear` stores `(outputs, inputs)`. The activation treats each unit alone, so the hidden tensor is
# never gathered. Attention splits in the same way, by heads. `parallelize_module` does it from a plan, and `launch`
# shows the price. How many collectives do you expect?


# %%
def split_by_plan(backward):
    torch.manual_seed(0)
    whole = nn.Sequential(nn.Linear(4, 600), nn.GELU(), nn.Linear(600, 4)).to(rank_device())
    mesh = dist.init_device_mesh(rank_device().type, (2,))
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    # the ranks have equal weights already, so none need be sent
    split = parallelize_module(copy.deepcopy(whole), mesh, plan, src_data_rank=None)
    x = torch.randn(2, 4, device=rank_device(), requires_grad=True)
    output = split(x)
    if backward:
        output.sum().backward()
    return torch.allclose(output, whole(x), atol=1e-5)


for backward in (False, True):
    first, _ = launch(split_by_plan, backward)
    print(f"backward {backward!s:5} | equal {first.result}", *first.collectives, sep=" | ")

# %% [markdown]
# One each way, of the size of the output and of the input, however many hidden units there are. But that is in every
# block, and the next block has to wait for it. So tensor parallelism usually stays inside one machine. The next two
# cases cut layers by hand, and need no ranks.

# %% [markdown] case="split-layer-has-twin-units"
# > *“To save memory, each rank builds only its own part of the layer. I am careful with seeds. Yet the more GPUs I
# > split it over, the worse the model gets, as if it were narrower.”*
#
# `make_piece(inputs, outputs, seed, rank, size)` should return a trainable `nn.Linear` with that rank's consecutive share of
# the outputs, which divide evenly. For any `size`, the pieces together start as the layer that
# `nn.Linear(inputs, outputs)` gives after `torch.manual_seed(seed)`. A piece keeps only its own share in memory.


# %% role="starter"
def make_piece(inputs, outputs, seed, rank, size):
    torch.manual_seed(seed)
    return nn.Linear(inputs, outputs // size)


# %% role="solution"
def make_piece(inputs, outputs, seed, rank, size):
    torch.manual_seed(seed)
    # every rank draws the same whole layer, and keeps another part of it
    whole, piece = nn.Linear(inputs, outputs), nn.Linear(inputs, outputs // size)
    with torch.no_grad():
        piece.weight.copy_(whole.weight.chunk(size)[rank])
        piece.bias.copy_(whole.bias.chunk(size)[rank])
    return piece


# %% role="try"
torch.cat([make_piece(3, 4, 0, n, 2).weight.detach() for n in range(2)])  # four different rows?

# %% role="check"
check("split-layer-has-twin-units", make_piece)

# %% [markdown] case="fused-projection-breaks-when-split"
# > *“Splitting works for a plain MLP. My gated MLP computes its gates and its values with one fused layer. Split, it
# > runs without an error, and the outputs have nothing to do with the original's.”*
#
# The rows of `fused`, a weight or a bias, are `parts` equal parts, one after another: gates and values, say, or queries,
# keys and values. `share_of(fused, parts, rank, size)` should return that rank's rows. The rank runs the model's code
# unchanged, so it cuts its output with `chunk(parts, dim=-1)`. In the next layer it holds its consecutive share of the
# units. All sizes divide evenly. Leave `fused` as it was.


# %% role="starter"
def share_of(fused, parts, rank, size):
    return fused.chunk(size)[rank]


# %% role="solution"
def share_of(fused, parts, rank, size):
    # the same units of every part, so that the piece is a small fused layer itself
    return torch.cat([part.chunk(size)[rank] for part in fused.chunk(parts)])


# %% role="try"
def gated(hidden):
    gates, values = hidden.chunk(2, dim=-1)
    return gates * values


numbers = torch.tensor([1.0, 2, 3, 4, 10, 20, 30, 40])
print("unsplit", gated(numbers))
print("split  ", torch.cat([gated(share_of(numbers, 2, n, 2)) for n in range(2)]))

# %% role="check"
check("fused-projection-breaks-when-split", share_of)

# %% [markdown]
# ## FSDP2's policies
#
# Try `fully_shard` before any of this, for it needs no change to the model's arithmetic. Its options trade memory against
# traffic. After its forward pass a block normally drops its gathered weights, and gathers them again for the backward
# pass; `reshard_after_forward=False` keeps them. And an `mp_policy` casts the weights before they travel. Here is one step
# of a model with two blocks and a head.


# %%
def sharded_step(options):
    mesh = dist.init_device_mesh(rank_device().type, (2,))
    model = models.blocks_and_head().to(rank_device())
    for unit in [*model.blocks, model]:
        fully_shard(unit, mesh=mesh, **options)
    model(torch.ones(1, 4, device=rank_device())).sum().backward()
    return model.head.weight.dtype


for name, options in {
    "the defaults": {},
    "weights kept": {"reshard_after_forward": False},
    "bfloat16": {"mp_policy": MixedPrecisionPolicy(param_dtype=torch.bfloat16)},
}.items():
    first, _ = launch(sharded_step, options)
    gathers = [each.dtype for each in first.collectives if each.name == "all_gather"]
    print(f"{name:13} {len(gathers)} gathers in {gathers[0]:9} shards in {first.result}")

# %% [markdown]
# Five gathers, since the outermost module keeps its weights anyway, or three at the price of
# holding every block at once. With the policy, half the bytes travel, while the optimiser still
# updates float32 shards, as chapter 08 demands.
#
# Two more choices are worth knowing. `offload_policy=CPUOffloadPolicy()` parks the shards, their gradients and the optimiser's
# state in the CPU's memory. And on a mesh of two dimensions, `fully_shard` replicates along the first and shards along the
# second, so that the gathers can stay inside a machine.

# %% [markdown] case="sharded-accumulation-loses-small-batches"
# > *“I accumulate over many pieces, with `set_requires_gradient_sync(False)`, which is FSDP's `no_sync`. In bfloat16 the
# > result is not the large batch's: after one hard piece, the easy ones seem not to count. Every `.grad` is float32.”*
#
# `shard_in_bf16(model, mesh)` should shard each of `model.blocks` as a unit, and the rest with the whole model. All weights
# are gathered and used in bfloat16, and their shards stay in float32. Gradients must add up with float32's precision.


# %% role="starter"
def shard_in_bf16(model, mesh):
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16)
    for unit in [*model.blocks, model]:
        fully_shard(unit, mesh=mesh, mp_policy=policy)


# %% role="solution"
def shard_in_bf16(model, mesh):
    # unless it is told otherwise, FSDP also adds up gradients in param_dtype
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    for unit in [*model.blocks, model]:
        fully_shard(unit, mesh=mesh, mp_policy=policy)


# %% role="try"
def one_hard_piece():
    model = nn.Sequential()
    model.blocks = nn.Sequential(nn.Linear(1, 2))
    shard_in_bf16(model.to(rank_device()), dist.init_device_mesh(rank_device().type, (2,)))
    for number, value in enumerate([1024.0, 1.0, 1.0, 1.0], 1):
        model.set_requires_gradient_sync(number == 4)
        model(torch.tensor([[value]], device=rank_device())).sum().backward()
    return model.blocks[0].weight.grad.full_tensor()[0].item()


run_ranks(one_hard_piece)  # should be 1027

# %% role="check"
check("sharded-accumulation-loses-small-batches", shard_in_bf16)

# %% [markdown]
# ## Pipelines
#
# **Pipeline parallelism** cuts the other way: each rank gets some consecutive layers, a **stage**.
# Only activations and their gradients travel, between neighbours, so it suits slow links. But a
# stage must wait for the one before it. So a **schedule**, here of work and not of rates, cuts each
# batch into **micro-batches**, and keeps several under way. Its `step` runs all their forward and
# backward passes; the optimiser is still your job. Hooks tell us what three stages really do with
# six micro-batches.


# %%
def order_of_work(schedule_class):
    layer, work = nn.Linear(4, 4).to(rank_device()), []
    layer.register_forward_hook(lambda *_: work.append("forward"))
    layer.weight.register_hook(lambda _: work.append("backward"))
    stage = PipelineStage(layer, dist.get_rank(), num_stages=3, device=rank_device())
    schedule = schedule_class(stage, n_microbatches=6, loss_fn=F.mse_loss)
    batch = torch.ones(12, 4, device=rank_device())
    for _ in range(2):  # the first step makes extra passes, to learn the shapes
        work.clear()
        if stage.is_first:
            schedule.step(batch)
        elif stage.is_last:
            schedule.step(target=batch)
        else:
            schedule.step()
    return work


pictures.draw_schedules(
    {
        "GPipe": run_ranks(order_of_work, ScheduleGPipe, size=3),
        "1F1B": run_ranks(order_of_work, Schedule1F1B, size=3),
    }
)

# %% [markdown]
# The white gaps are the **bubble**. With `s` stages and `m` micro-batches it takes `(s - 1) / (m + s - 1)` of the time, so
# use many more micro-batches than stages. Both schedules have the same bubble, and differ in memory. Under GPipe, stage 0 holds
# the activations of all six before it frees any. With “one forward, one backward” it never holds more than three.

# %% [markdown] case="pipeline-drifts-once-clipping-acts"
# > *“My pipeline matches the run on one GPU digit for digit, until the first step in which the gradient is clipped.”*
#
# Each rank holds one stage, a plain module, and calls `clip_stage(stage, max_norm)` after the backward pass. The gradients
# should end up as `clip_grad_norm_` would leave them in the unsplit model, and every rank returns the norm that it would return.
# There may be any number of stages. Some layers may be frozen, or even a whole stage.


# %% role="starter"
def clip_stage(stage, max_norm):
    return nn.utils.clip_grad_norm_(stage.parameters(), max_norm)


# %% role="solution"
def clip_stage(stage, max_norm):
    grads = [p.grad for p in stage.parameters() if p.grad is not None]
    # squares add up; a stage without gradients still takes part, with 0
    squared = nn.utils.get_total_norm(grads).to(rank_device()) ** 2
    dist.all_reduce(squared)
    nn.utils.clip_grads_with_norm_(stage.parameters(), max_norm, squared.sqrt())
    return squared.sqrt()


# %% role="try"
def three_and_four():
    part = nn.Linear(1, 1, bias=False).to(rank_device())
    part.weight.grad = torch.full_like(part.weight, 3 + dist.get_rank())
    norm = clip_stage(part, max_norm=1.0)
    print(f"norm {float(norm):.1f}, gradient {part.weight.grad.item():.1f}")


_ = run_ranks(three_and_four)  # should be a norm of 5, and gradients of 0.6 and 0.8

# %% role="check"
check("pipeline-drifts-once-clipping-acts", clip_stage)

# %% [markdown] case="pipeline-forgets-earlier-batches"
# > *“With one batch for each update, my pipeline's gradients are exact. When I accumulate over several, they come out
# > too small, and look just like the last batch's.”*
#
# Both ranks of a pipeline of two stages call `accumulate(stage, batches, count)` with their `PipelineStage`, which has no
# gradients yet, and the same list of `(x, target)` pairs of equal size. It should leave in `.grad` the gradient of the mean squared
# error over all the batches. There is room for micro-batches of one `count`-th of a batch, and no larger.


# %% role="starter"
def accumulate(stage, batches, count):
    def loss_fn(output, target):
        return F.mse_loss(output, target) / len(batches)

    schedule = ScheduleGPipe(stage, count, loss_fn=loss_fn)
    for x, target in batches:
        if stage.is_first:
            schedule.step(x)
        else:
            schedule.step(target=target)


# %% role="solution"
def accumulate(stage, batches, count):
    def loss_fn(output, target):
        return F.mse_loss(output, target) / (len(batches) * count)

    # the schedule would divide all of .grad in each step, earlier batches included
    schedule = ScheduleGPipe(stage, count, loss_fn=loss_fn, scale_grads=False)
    for x, target in batches:
        if stage.is_first:
            schedule.step(x)
        else:
            schedule.step(target=target)


# %% role="try"
def the_same_batch_twice():
    part, ones = nn.Linear(1, 1, bias=False).to(rank_device()), torch.ones(4, 1).to(rank_device())
    nn.init.ones_(part.weight)
    accumulate(PipelineStage(part, dist.get_rank(), 2, rank_device()), [(ones, 0 * ones)] * 2, 4)
    return part.weight.grad.item()


run_ranks(the_same_batch_twice)  # should be 2 on both, as for one batch

# %% role="check"
check("pipeline-forgets-earlier-batches", accumulate)

# %% [markdown]
# ## Batch norm across ranks
#
# Splitting a batch is exact only if its samples do not affect each other. Under batch norm they do: each rank, and each
# micro-batch, is normalised by its own statistics. Here are four samples, together and as two shares. Is 2 above the mean, or below?

# %%
samples, norm = torch.tensor([[1.0], [2.0], [8.0], [9.0]]), nn.BatchNorm1d(1, affine=False)
print("one batch ", norm(samples).flatten())
print("two shares", torch.cat([norm(share) for share in samples.chunk(2)]).flatten())

# %% [markdown]
# With dozens of samples on each rank this hardly matters. With two large pictures on each, it does. `nn.SyncBatchNorm` takes its
# statistics from all the ranks, at the cost of collectives in every such layer. Convert the model before you wrap it in DDP. It
# talks only in training mode, and it is one of the few things here that CPU ranks refuse.

# %%
synced = nn.SyncBatchNorm.convert_sync_batchnorm(models.make_cnn())
print(type(synced[1]).__name__)
with show_error():
    run_ranks(lambda: synced(torch.ones(2, 1, 28, 28)))

# %% [markdown] case="shared-variance-is-too-small"
# > *“I wrote my own synchronised batch norm, to test on CPUs. The mean is exact. But the outputs are too large, and more so
# > the more ranks I use.”*
#
# The ranks have gathered each other's statistics: `counts` of shape `(ranks,)`, each at least 1, and `means` and `variances` of shape
# `(ranks, channels)`. `merge(counts, means, variances)` should return the mean and the variance of all the samples together, for each
# channel, and change none of its arguments. As in batch norm, a variance divides by the count, and not by one less.


# %% role="starter"
def merge(counts, means, variances):
    weights = counts / counts.sum()
    return weights @ means, weights @ variances


# %% role="solution"
def merge(counts, means, variances):
    weights = counts / counts.sum()
    mean = weights @ means
    # the spread within each rank, plus that rank's distance from the common mean
    return mean, weights @ (variances + (means - mean) ** 2)


# %% role="try"
# the samples are 1, 2 and 8, 9, so it should be 5 and 12.5
merge(torch.tensor([2, 2]), torch.tensor([[1.5], [8.5]]), torch.tensor([[0.25], [0.25]]))

# %% role="check"
check("shared-variance-is-too-small", merge)

# %% [markdown]
# ## Several machines
#
# `torchrun` starts processes on its own machine only. For two machines, or **nodes**, you or your cluster's scheduler run the same
# command on both. They meet at a **rendezvous**: a port on one of them, here `node-a`, which the other can reach.
#
# ```sh
# torchrun --nnodes=2 --nproc-per-node=3 --rdzv-backend=c10d \
#          --rdzv-endpoint=node-a:29400 --rdzv-id=my-job --max-restarts=3 train.py
# ```
#
# Nothing starts until both have arrived. Then each process finds `WORLD_SIZE` 6 and `LOCAL_WORLD_SIZE` 3 in its environment, and these:

# %%
pictures.draw_machines(machines=2, each=3)

# %% [markdown]
# If one process fails, all are stopped and your script starts again from its first line, so it should look for a checkpoint. A machine
# may get other ranks than it had before. If the first collective hangs only across machines, see whether they use the right network
# interface: `NCCL_SOCKET_IFNAME` and `GLOO_SOCKET_IFNAME` choose it. These connections have no authentication, so keep them on a network
# that you trust.

# %% [markdown] case="second-machine-spoils-the-run"
# > *“It was all fine on one machine. On two, an epoch has half the steps that I planned, and now and then the checkpoint is damaged.”*
#
# `duties(env, total)` takes a dictionary with the five variables above, as strings, and the number of samples in one step of the whole
# job, which divides evenly. It should return `(gpu, batch_size, unpacks, saves)` for this process: the number of its GPU, its share of the
# samples, whether it unpacks the data, and whether it saves the checkpoint. Each machine has a GPU for each of its processes, and needs
# the data unpacked once on its own disk. The checkpoint is one file on a disk that all machines share.


# %% role="starter"
def duties(env, total):
    rank, size = int(env["LOCAL_RANK"]), int(env["LOCAL_WORLD_SIZE"])
    return rank, total // size, rank == 0, rank == 0


# %% role="solution"
def duties(env, total):
    # GPUs and the local disk belong to a machine; the batch and the shared disk to the job
    rank, local_rank = int(env["RANK"]), int(env["LOCAL_RANK"])
    return local_rank, total // int(env["WORLD_SIZE"]), local_rank == 0, rank == 0


# %% role="try"
for n in range(4):  # two machines, with two GPUs each
    given = {"RANK": n, "LOCAL_RANK": n % 2, "GROUP_RANK": n // 2}
    given |= {"WORLD_SIZE": 4, "LOCAL_WORLD_SIZE": 2}
    print(f"rank {n}:", duties({key: str(value) for key, value in given.items()}, 64))

# %% role="check"
check("second-machine-spoils-the-run", duties)

# %% [markdown]
# ## What differs on GPUs
#
# The shapes, the placements and the mistakes are the same. What follows comes from PyTorch's docs, since CPU ranks cannot show it.
#
# - **Each rank needs a GPU of its own**, and tensors travel by NCCL.
# - **A collective returns once it is queued**, like any CUDA call. A hang or an error may surface
#   lines later, and a timing needs `torch.accelerator.synchronize()`, as in chapter 07.
# - **float32 may not be float32.** From Ampere on, NVIDIA's GPUs can multiply in **TF32**, which keeps float32's range but reads only
#   10 of its 23 bits of fraction. It is on by default for convolutions, and off for matrix products until somebody calls
#   `torch.set_float32_matmul_precision("high")`, as many training scripts do. The dtype still says float32.
#
# We can imitate TF32 by clearing those 13 bits. How does its error compare with that of splitting a sum in two?

# %%
a, b = torch.randn(64, 1024), torch.randn(1024, 64)
coarse_a, coarse_b = ((t.view(torch.int32) >> 13 << 13).view(torch.float32) for t in (a, b))
for name, product in {
    "split in two": a[:, :500] @ b[:500] + a[:, 500:] @ b[500:],
    "10 bits of fraction": coarse_a @ coarse_b,
}.items():
    print(f"{name:20} relative error {(product - a @ b).norm() / (a @ b).norm():.0e}")

# %% [markdown]
# A split changes the order of a sum, so never expect equal bits. But TF32's error is about a thousand times larger. Training seldom minds;
# your comparison with the unsplit model does, since a tolerance that is wide enough for TF32 can hide a real mistake. Make that comparison in
# float64, or with TF32 off: `"highest"` for products, and `torch.backends.cudnn.allow_tf32 = False` for convolutions.

# %% [markdown] case="build-parallel-mlp"
# Now write tensor parallelism yourself. Every rank of a process group makes `ParallelMLP(up, down, group)` from equal copies of two
# `nn.Linear` layers, which have biases. Together the ranks compute `down(F.gelu(up(x)))`. The hidden units divide evenly, and each rank takes
# the consecutive share that goes with its place in the group.
#
# - The module has four parameters, plain tensors in `nn.Linear`'s layout: `up_weight`, `up_bias` and `down_weight` hold this rank's share, and
#   `down_bias` is whole. They are copies, so that the two layers can be freed.
# - All ranks of the group pass the same `x`, of shape `(..., width)`, and each gets the unsplit model's output.
# - They all compute the same loss from it. After `backward()`, each parameter has its share of the
#   unsplit model's gradient, and `x` has all of its own, so that earlier layers learn too. `x` may
#   also be used elsewhere, as in `x + mlp(x)`, or need no gradient at all.
# - There is one collective in the forward pass, and one in the backward pass. The group may have any size, and need not be the whole world.
#
# `dist.get_rank(group)` and `dist.get_world_size(group)` count within a group. Autograd knows nothing of what other ranks did with a tensor, but a
# `torch.autograd.Function`, from chapter 02, lets you say what happens in each direction. Define any that you need in the same cell.


# %% role="starter"
class ParallelMLP(nn.Module):
    """`down(F.gelu(up(x)))`, with the hidden units divided among the ranks of `group`."""

    def __init__(self, up, down, group):
        super().__init__()
        raise NotImplementedError

    def forward(self, x):
        raise NotImplementedError


# %% role="solution"
def group_sum(tensor, group):
    total = tensor.clone(memory_format=torch.contiguous_format)  # all_reduce works in place
    dist.all_reduce(total, group=group)
    return total


class UsedByAll(torch.autograd.Function):
    """Every rank uses the tensor, so its gradient is the sum of theirs."""

    @staticmethod
    def forward(ctx, x, group):
        ctx.group = group
        return x.view_as(x)

    @staticmethod
    def backward(ctx, grad):
        return group_sum(grad, ctx.group), None


class SummedOverAll(torch.autograd.Function):
    """Each term of a sum gets the sum's gradient, which every rank has already."""

    @staticmethod
    def forward(ctx, partial, group):
        return group_sum(partial, group)

    @staticmethod
    def backward(ctx, grad):
        return grad, None


class ParallelMLP(nn.Module):
    """`down(F.gelu(up(x)))`, with the hidden units divided among the ranks of `group`."""

    def __init__(self, up, down, group):
        super().__init__()
        self.group = group
        rank, size = dist.get_rank(group), dist.get_world_size(group)

        def keep(tensor):  # a view would keep the whole layer alive
            return nn.Parameter(tensor.detach().clone())

        self.up_weight = keep(up.weight.chunk(size, dim=0)[rank])
        self.up_bias = keep(up.bias.chunk(size)[rank])
        self.down_weight = keep(down.weight.chunk(size, dim=1)[rank])
        self.down_bias = keep(down.bias)

    def forward(self, x):
        x = UsedByAll.apply(x, self.group)
        hidden = F.gelu(F.linear(x, self.up_weight, self.up_bias))  # (..., hidden / size)
        partial = F.linear(hidden, self.down_weight)
        # the bias comes after the sum, or it would count once for each rank
        return SummedOverAll.apply(partial, self.group) + self.down_bias


# %% role="try"
def beside_the_unsplit():
    torch.manual_seed(0)
    whole = nn.Sequential(nn.Linear(2, 6), nn.GELU(), nn.Linear(6, 1)).to(rank_device())
    split = ParallelMLP(whole[0], whole[2], dist.group.WORLD)
    for name, model in [("unsplit", whole), ("yours  ", split)]:
        x = torch.ones(2, device=rank_device(), requires_grad=True)
        output = model(x)
        output.backward()
        print(name, f"output {output.item():.4f}  gradient of x", x.grad)


with once_written():
    run_ranks(beside_the_unsplit)  # should be four equal lines

# %% role="check"
check("build-parallel-mlp", ParallelMLP)

# %% [markdown] role="use"
# Now put it in the middle of a model, and train on the clothes. Both ranks take the same batches. The first layer is whole on each, and nothing
# keeps its two copies equal but the gradient that you hand back.


# %% role="use"
def train_classifier(split):
    images, labels = (tensor.to(rank_device()) for tensor in data.load_fashion())
    torch.manual_seed(0)
    stem, up, down = nn.Linear(28 * 28, 32), nn.Linear(32, 128), nn.Linear(128, 10)
    mlp = ParallelMLP(up, down, dist.group.WORLD) if split else nn.Sequential(up, nn.GELU(), down)
    model = nn.Sequential(nn.Flatten(), stem, mlp).to(rank_device())
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.2), []
    for batch in torch.arange(6000).split(100):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


with once_written():
    pictures.draw_against_unsplit(
        run_ranks(train_classifier, True), run_ranks(train_classifier, False, size=1)[0]
    )

# %% [markdown] role="use"
# One curve again, though neither rank has ever held the other's hidden units. Take out your collective of the backward pass and run this
# again. The loss still falls, and only the unsplit model beside it tells you that something is wrong.

# %% [markdown]
# ## Recap
#
# Split no more than you must.
#
# | what does not fit | reach for | what travels |
# |---|---|---|
# | nothing; it is only slow | DDP | gradients, once a step |
# | weights, gradients and moments | `fully_shard` | each block's weights and gradients |
# | one block, or its hidden activations | tensor parallelism, inside a machine | activations, in every block |
# | FSDP's traffic, on the links between machines | a pipeline | activations, between stages |
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | an estimate of memory is far too high | every name counts as a trained weight | `parameters()`, `requires_grad`, `buffers()` |
# | all keys match, and the outputs are nonsense | `to_empty` fills nothing | initialise, then load |
# | exact layers, and no learning | partners get different samples | divide the data by the mesh's rows |
# | a DTensor has another shape on each rank | `from_local` assumes equal pieces | give it `shape` and `stride` |
# | a split layer acts like a narrow one | one seed draws equal pieces | draw the whole, and cut it |
# | a fused layer breaks when it is split | ranks get whole parts | a share of each part |
# | small gradients are lost | they are added in bfloat16 | `reduce_dtype` |
# | a pipeline drifts when it is clipped | each stage has its own norm | add up the squares |
# | earlier batches fade | the schedule divides all of `.grad` | `scale_grads=False`, and scale the loss |
# | a shared variance is too small | the spread between ranks is left out | add the means' squared distances |
# | two machines, two writers | local numbers for the whole job | `RANK` and `WORLD_SIZE` |
# | exact outputs, and worse training | the input's gradient is partial | sum it on the way back |
#
# </details>
#
# Read more: [DTensor](https://docs.pytorch.org/docs/stable/distributed.tensor.html),
# [tensor parallelism](https://docs.pytorch.org/docs/stable/distributed.tensor.parallel.html),
# [pipelines](https://docs.pytorch.org/docs/stable/distributed.pipelining.html),
# [`torchrun`](https://docs.pytorch.org/docs/stable/elastic/run.html) and
# [TF32](https://docs.pytorch.org/docs/stable/notes/cuda.html).
#
# This is the last chapter. If you came by the route to training at scale,
# [12 · Debugging](12_debugging.ipynb) and then [14 · Capstone](14_capstone.ipynb) are open to you.
# `progress()` shows the cases that are still open, and `torchclinic drill` plants mistakes in a
# whole program for you to find. Then point `torchclinic examine` at a training script of your own.
