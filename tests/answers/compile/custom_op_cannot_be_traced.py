import numpy as np
import torch

from tests.trials import right, wrong

STARTER = "no-fake"


def with_fake(fake):
    @torch.library.custom_op("trial::nearest", mutates_args=())
    def nearest(x: torch.Tensor, k: int) -> torch.Tensor:
        return torch.from_numpy(np.argsort(x.numpy(), axis=1)[:, :k].copy())

    nearest.register_fake(fake)
    return nearest


@right
def zeros():
    return with_fake(lambda x, k: torch.zeros(len(x), k, dtype=torch.long, device=x.device))


@right
def torch_equivalent():
    return with_fake(lambda x, k: x.topk(k, largest=False).indices)


@wrong("fake-shape")
def like_the_input():
    return with_fake(lambda x, k: torch.empty_like(x))


@wrong("fake-dtype")
def floats():
    return with_fake(lambda x, k: x.new_empty(len(x), k))


@wrong("fake-strides")
def a_slice():
    return with_fake(lambda x, k: x.argsort(dim=1)[:, :k])


@wrong("fake-reads-values")
def repeats_the_body():
    return with_fake(lambda x, k: torch.from_numpy(np.argsort(x.numpy(), axis=1)[:, :k].copy()))


@right
def copies_only_if_needed():
    @torch.library.custom_op("trial::nearest", mutates_args=())
    def nearest(x: torch.Tensor, k: int) -> torch.Tensor:
        return torch.from_numpy(np.argsort(x.numpy(), axis=1))[:, :k].contiguous()

    nearest.register_fake(lambda x, k: x.new_empty(x.shape[0], k, dtype=torch.long))
    return nearest


@wrong("fake-shape")
def squeezes():
    return with_fake(lambda x, k: x.new_empty(x.shape[0], k, dtype=torch.long).squeeze())


@wrong("fake-shape")
def never_takes_every_column():
    return with_fake(lambda x, k: x.new_empty(len(x), min(k, x.shape[1] - 1), dtype=torch.long))
