import torch

from tests.trials import right, wrong

STARTER = "arithmetic-only"


def flops(a, b):
    return 2 * a.numel() * b.shape[1]


def entries(a, b):
    return a.numel() + b.numel() + len(a) * b.shape[1]


@right
def by_the_roofline(a, b, rate, bandwidth):
    intensity = flops(a, b) / (entries(a, b) * a.itemsize)
    return flops(a, b) / min(rate, intensity * bandwidth)


@right
def runs_the_product(a, b, rate, bandwidth):
    size = sum(tensor.nbytes for tensor in (a, b, a @ b))
    return torch.tensor([flops(a, b) / rate, size / bandwidth]).max()


@wrong("traffic-only")
def swaps_one_limit_for_the_other(a, b, rate, bandwidth):
    return entries(a, b) * a.itemsize / bandwidth


@wrong("limits-added")
def adds(a, b, rate, bandwidth):
    return flops(a, b) / rate + entries(a, b) * a.itemsize / bandwidth


@wrong("wrong-entry-size")
def always_four_bytes(a, b, rate, bandwidth):
    return max(flops(a, b) / rate, entries(a, b) * 4 / bandwidth)


@wrong("wrong-entry-size")
def entries_for_bytes(a, b, rate, bandwidth):
    return max(flops(a, b) / rate, entries(a, b) / bandwidth)


@wrong("tensor-left-out")
def forgets_the_result(a, b, rate, bandwidth):
    return max(flops(a, b) / rate, (a.nbytes + b.nbytes) / bandwidth)


@wrong("wrong-estimate")
def multiplies_by_twenty(a, b, rate, bandwidth):
    return 20 * flops(a, b) / rate


@wrong("quicker-limit")
def takes_the_shorter_time(a, b, rate, bandwidth):
    return sorted([flops(a, b) / rate, entries(a, b) * a.itemsize / bandwidth])[0]


@wrong("tensor-left-out")
def forgets_the_weights(a, b, rate, bandwidth):
    return max(flops(a, b) / rate, (a.nbytes + (a @ b).nbytes) / bandwidth)
