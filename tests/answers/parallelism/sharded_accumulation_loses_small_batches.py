import torch
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

from tests.trials import right, wrong

STARTER = "gradients-added-in-bf16"
POLICY = MixedPrecisionPolicy(torch.bfloat16, torch.float32)


def shard(mesh, policy, *modules, **options):
    for module in modules:
        fully_shard(module, mesh=mesh, mp_policy=policy, **options)


@right
def the_head_too(model, mesh):
    shard(mesh, POLICY, *model.blocks, model.head, model, reshard_after_forward=False)


@right
def with_float32_outputs(model, mesh):
    policy = MixedPrecisionPolicy(torch.bfloat16, torch.float32, torch.float32)
    shard(mesh, POLICY, *model.blocks)
    shard(mesh, policy, model)
    return model


@wrong("gradients-added-in-bf16")
def only_the_blocks_are_mended(model, mesh):
    shard(mesh, POLICY, *model.blocks)
    shard(mesh, MixedPrecisionPolicy(torch.bfloat16), model)


@wrong("not-gathered-in-bf16")
def gives_up_bfloat16(model, mesh):
    shard(mesh, MixedPrecisionPolicy(), *model.blocks, model)


@wrong("shards-not-float32")
def converts_the_model(model, mesh):
    shard(mesh, POLICY, *model.bfloat16().blocks, model)


@wrong("not-sharded")
def only_the_root(model, mesh):
    shard(mesh, POLICY, model)


@wrong("dtypes-clash")
def float32_outputs_everywhere(model, mesh):
    policy = MixedPrecisionPolicy(torch.bfloat16, output_dtype=torch.float32)
    shard(mesh, policy, *model.blocks, model)
