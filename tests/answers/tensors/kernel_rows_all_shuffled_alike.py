import torch

from tests.trials import right, wrong

STARTER = "one-order-for-all"


@right
def gathers(kernels):
    order = torch.rand_like(kernels[:, :, :1]).argsort(dim=1)
    return kernels.gather(1, order.expand_as(kernels))


@right
def pairs_two_indices(kernels):
    count, rows, _ = kernels.shape
    order = torch.multinomial(kernels.new_ones(count, rows), rows)
    return kernels[torch.arange(count, device=kernels.device)[:, None], order]


@right
def scatters(kernels):
    order = torch.rand_like(kernels[:, :, :1]).argsort(dim=1)
    return torch.empty_like(kernels).scatter_(1, order.expand_as(kernels), kernels)


@right
def ranks_one_long_permutation(kernels):
    count, rows, _ = kernels.shape
    order = torch.randperm(count * rows, device=kernels.device).view(count, rows, 1).argsort(1)
    return kernels.take_along_dim(order, dim=1)


@wrong("not-shuffled")
def drops_the_result(kernels):
    order = torch.rand_like(kernels[:, :, :1]).argsort(dim=1)
    kernels.take_along_dim(order, dim=1)
    return kernels


@wrong("one-order-for-all")
def repeats_one_order(kernels):
    count, rows, _ = kernels.shape
    order = torch.randperm(rows, device=kernels.device).repeat(count, 1)[:, :, None]
    return kernels.take_along_dim(order, dim=1)


@wrong("some-orders-never-occur")
def rotates(kernels):
    count, rows, _ = kernels.shape
    shifts = torch.randint(rows, (count, 1, 1), device=kernels.device)
    order = (torch.arange(rows, device=kernels.device)[:, None] + shifts) % rows
    return kernels.take_along_dim(order, dim=1)


@wrong("loops-over-kernels")
def loops(kernels):
    return torch.stack([kernel[torch.randperm(len(kernel))] for kernel in kernels])


@wrong("same-at-every-call")
def seeds_itself(kernels):
    torch.manual_seed(0)
    order = torch.rand_like(kernels[:, :, :1]).argsort(dim=1)
    return kernels.take_along_dim(order, dim=1)


@wrong("one-column-left")
def gathers_without_expanding(kernels):
    order = torch.rand_like(kernels[:, :, :1]).argsort(dim=1)
    return kernels.gather(1, order)


@wrong("rows-repeated")
def draws_with_repeats(kernels):
    count, rows, _ = kernels.shape
    order = torch.randint(rows, (count, rows, 1), device=kernels.device)
    return kernels.take_along_dim(order, dim=1)


@wrong("rows-not-kept-whole")
def an_order_for_every_column(kernels):
    order = torch.rand_like(kernels).argsort(dim=1)
    return kernels.take_along_dim(order, dim=1)


@wrong("rows-from-elsewhere")
def shuffles_all_rows_together(kernels):
    rows = kernels.flatten(0, 1)
    return rows[torch.randperm(len(rows))].view_as(kernels)


@wrong("input-changed")
def writes_the_result_back(kernels):
    order = torch.rand_like(kernels[:, :, :1]).argsort(dim=1)
    kernels[:] = kernels.take_along_dim(order, dim=1)
    return kernels


@right
def multiplies_by_permutation_matrices(kernels):
    order = torch.rand_like(kernels[:, :, 0]).argsort(dim=1)
    return torch.nn.functional.one_hot(order, kernels.shape[1]).float() @ kernels


@wrong("one-fixed-order")
def sorts_the_rows(kernels):
    return kernels.take_along_dim(kernels[:, :, :1].argsort(dim=1), dim=1)


@wrong("every-order-on-every-kernel")
def indexes_with_the_whole_table(kernels):
    return kernels[:, torch.rand_like(kernels[:, :, 0]).argsort(dim=1)]


@wrong("some-orders-favoured")
def sorts_numbers_that_tie(kernels):
    keys = torch.randint(8, (*kernels.shape[:2], 1), device=kernels.device)
    return kernels.take_along_dim(keys.argsort(dim=1, stable=True), dim=1)
