"""Windows are split by where they start, so training targets reach into the test period."""

import torch

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer, call

ASKS = {
    "training": "At which position does your last training window end, and where may it?",
    "test": "On the day of the cut, which values may a real forecast read?",
}


def check(split_windows: Answer, trial: Trial) -> None:
    for length, past, ahead, cut in [(24, 4, 3, 15), (13, 3, 1, 9), (14, 2, 5, 7), (9, 1, 2, 7)]:
        series = trial.randperm(length).float()
        windows = series.unfold(0, past + ahead, 1)
        expected = windows[: cut - past - ahead + 1], windows[cut - past :]
        result, _ = call(split_windows, series=series, past=past, ahead=ahead, cut=cut)
        train, test = map(trial.expect_tensor, trial.expect_tuple(result, "train", "test"))
        settings = f"With `past={past}`, `ahead={ahead}`, `cut={cut}` and {length} values:"
        counts = Table(
            {"expected": [len(each) for each in expected], "yours": [len(train), len(test)]},
            header=["training windows", "test windows"],
        )
        if torch.isin(train.cpu(), series[cut:].cpu()).any():
            raise Mistake(
                "future-leaks",
                "Some training windows hold values from the test period.",
                settings,
                counts,
                ask="At which position does your last training window end?",
            )
        for (name, ask), yours, due in zip(ASKS.items(), (train, test), expected, strict=True):
            trial.expect_shape(yours, (len(yours), past + ahead), "A set of windows")
            if len(yours) < len(due):
                raise Mistake(
                    "windows-lost",
                    f"You leave out {name} windows that are safe to use.",
                    settings,
                    counts,
                    ask=ask,
                )
        if torch.isin(test[:, past:].cpu(), series[:cut].cpu()).any():
            raise Mistake(
                "tested-on-the-past",
                "Some test windows have targets from before the cut.",
                settings,
                counts,
                ask="Must every window belong to one of the two sets?",
            )
        trial.expect_close(train, expected[0], "`train`")
        trial.expect_close(test, expected[1], "`test`")


CASE = Case(
    title="The back-test beats every live forecast",
    difficulty=2,
    minutes=8,
    check=check,
    hints=(
        "Use `torch.arange` as the series, so that each value is its own position.",
        "Window `i` has targets from `i + past` to `i + past + ahead - 1`. Some fit neither set.",
    ),
    why=(
        "A window is a stretch of time, so a split by its start lets its targets cross the cut. "
        "Those with targets on both sides belong to neither set. A test window may read values "
        "from before the cut, as a live forecast would: what leaks is training on later ones."
    ),
    read_more="docs/stable/generated/torch.Tensor.unfold.html",
    teaches=("future-leaks",),
)
