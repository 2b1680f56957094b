"""`ToDtype` takes a float picture to be scaled already."""

import torch

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call

UNSCALED = Mistake(
    "inputs-unscaled",
    "The pixels still run from 0 to 255 when they are normalised.",
    ask="What is the largest value after each step? Which step did you expect to change it?",
)
ROUNDED = Mistake(
    "fractions-cut-off",
    "The average is rounded to whole grey levels.",
    ask="What is the average of the bytes 0 and 1, and which dtype can hold it?",
)
BY_PEAK = Mistake(
    "scaled-by-brightest",
    "The picture is scaled by its own brightest pixel.",
    ask="Should a dark picture come out as bright as a light one?",
)
NOT_NORMALISED = Mistake(
    "not-normalised",
    "The pixels run from 0 to 1, but are not normalised.",
    ask="Where does your code use `mean` and `std`?",
)
TOO_LATE = Mistake(
    "scaled-too-late",
    "The picture is normalised first, and scaled afterwards.",
    ask="Which range of pixels do `mean` and `std` describe?",
)
OFF_BY_ONE = Mistake(
    "white-is-not-one",
    "The bytes are divided by 256, so white falls short of 1.",
    ask="What is the largest value that a byte can hold?",
)


def check(merge_burst: Answer, trial: Trial) -> None:
    for count, limit in [(4, 200), (1, 256), (5, 2)]:
        frames = trial.randint(0, limit, count, 3, 6, 7).byte()
        mean, std = trial.uniform(0.3, 0.6, 3, 1, 1), trial.uniform(0.2, 0.3, 3, 1, 1)
        yours, _ = call(
            merge_burst, frames=frames, mean=mean.flatten().tolist(), std=std.flatten().tolist()
        )
        trial.expect_shape(yours, (3, 6, 7))
        trial.expect_dtype(yours, torch.float32)
        average = frames.float().mean(dim=0)
        expected = (average / 255 - mean) / std
        if trial.close(yours, expected):
            continue
        for mistake, pixels in [
            (UNSCALED, average),
            (ROUNDED, average.floor() / 255),
            (ROUNDED, average.round() / 255),
            (BY_PEAK, average / average.max()),
            (BY_PEAK, average / frames.max()),
            (OFF_BY_ONE, average / 256),
            (NOT_NORMALISED, average / 255 * std + mean),
            (TOO_LATE, (average - mean) / 255 + mean),
        ]:
            if trial.close(yours, (pixels - mean) / std):
                given = f"The {count} frames hold bytes from 0 to {limit - 1}."
                raise mistake.showing(given, compare(expected, yours))
        trial.expect_close(yours, expected)


CASE = Case(
    title="Normalised pixels reach a thousand",
    difficulty=1,
    minutes=5,
    check=check,
    hints=(
        "Print the largest value just before `v2.Normalize`. What should it be for white?",
        "`v2.ToDtype` cannot know a picture's range, and goes by its dtype. What is it given here?",
    ),
    why=(
        "torchvision takes bytes to run to 255 and floats to run to 1, and never looks at the "
        "values. `.float()` changes the dtype without the range, so `scale=True` then has "
        "nothing to do. Convert and scale in one step, before any arithmetic."
    ),
    read_more="vision/stable/transforms.html",
    teaches=("inputs-unscaled",),
)
