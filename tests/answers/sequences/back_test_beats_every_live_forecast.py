import torch

from tests.trials import right, wrong

STARTER = "future-leaks"


@right
def by_masks(series, past, ahead, cut):
    where = torch.arange(len(series), device=series.device).unfold(0, past + ahead, 1)
    return series[where[where[:, -1] < cut]], series[where[where[:, past] >= cut]]


@right
def by_slices(series, past, ahead, cut):
    windows = series.unfold(0, past + ahead, 1)
    return [windows[: cut - past - ahead + 1], windows[cut - past :]]


@wrong("future-leaks")
def by_first_target(series, past, ahead, cut):
    windows = series.unfold(0, past + ahead, 1)
    return windows[: cut - past], windows[cut - past :]


@wrong("windows-lost")
def two_series(series, past, ahead, cut):
    return series[:cut].unfold(0, past + ahead, 1), series[cut:].unfold(0, past + ahead, 1)


@wrong("tested-on-the-past")
def tests_on_the_rest(series, past, ahead, cut):
    windows, count = series.unfold(0, past + ahead, 1), cut - past - ahead + 1
    return windows[:count], windows[count:]


@wrong("windows-lost")
def one_short(series, past, ahead, cut):
    windows = series.unfold(0, past + ahead, 1)
    return windows[: cut - past - ahead], windows[cut - past :]
