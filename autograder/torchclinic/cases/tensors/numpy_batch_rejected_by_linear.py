"""A tensor made from a NumPy array keeps NumPy's float64."""

import numpy as np
import torch

from torchclinic.checking import Case, Mistake, Table, Trial, compare, on_error
from torchclinic.checking.calling import Answer, before_and_after, call

HALF_PRECISION = (torch.float16, torch.bfloat16)
DTYPES_DIFFER = "same dtype|expected scalar type"
NO_SUCH_METHOD = "ndarray' object has no attribute '(float|double|to|type)'"


def check(linear: Answer, trial: Trial) -> None:
    floats = (trial.randint(0, 5, 2, 3) + trial.uniform(0.2, 0.8, 2, 3)).double()
    others = (
        trial.randint(1, 9, 5, 2),
        trial.uniform(1, 2, 1, 6),
        trial.randint(0, 256, 3, 1).byte(),
    )
    for data in (floats, *others, -floats, trial.randint(-9, 0, 3, 3).int()):
        weight = trial.uniform(0.2, 0.8, data.shape[1], 4)
        expected = data.float() @ weight
        batch = data.numpy().copy()
        dtypes_differ = Mistake(
            "dtypes-differ",
            "The two sides of the matrix product have different dtypes.",
            Table(
                {"`batch`, as given": f"NumPy {batch.dtype}", "`weight`, as given": weight.dtype}
            ),
            ask="What dtype does each side have when it reaches the product, for this `batch`?",
        )
        still_an_array = Mistake(
            "array-is-no-tensor",
            "Your code calls a tensor's method on a NumPy array.",
            ask="At which step does `batch` become a tensor?",
        )
        with on_error(DTYPES_DIFFER, dtypes_differ), on_error(NO_SUCH_METHOD, still_an_array):
            yours, log = call(linear, batch=batch, weight=weight)
        if not np.array_equal(batch, data.numpy()):
            raise Mistake(
                "array-changed",
                "Your code changes the caller's `batch`.",
                before_and_after(data, torch.tensor(batch)),
                ask="Which step works in place on memory that the array shares?",
            )
        trial.expect_shape(yours, expected.shape)

        if yours.dtype == torch.float64:
            raise Mistake(
                "result-is-float64",
                "The error has gone, but the result is `torch.float64`.",
                "Every later layer would need converting too, and would take twice the memory.",
                ask="Which of the two should give way: the data or the model?",
                at=log.origin(yours),
            )
        truncated = (data.long().float() @ weight, data.float() @ weight.long().float())
        if not trial.close(yours, expected) and any(trial.close(yours, t) for t in truncated):
            raise Mistake(
                "fractions-lost",
                "A conversion to integers has cut the fractions off.",
                compare(expected, yours),
                ask="Which dtype do you convert to, and what can it hold?",
                at=log.first(lambda step: getattr(step.result, "dtype", None) == torch.int64),
            )
        halved = log.first(lambda step: getattr(step.result, "dtype", None) in HALF_PRECISION)
        if halved and not trial.close(yours, expected):
            raise Mistake(
                "digits-lost",
                "A step in a 16-bit dtype has rounded the numbers to about three digits.",
                compare(expected, yours),
                ask="Which dtype does the model work in?",
                at=halved,
            )
        trial.expect_dtype(yours, torch.float32)
        trial.expect_close(yours, expected, batch=data, weight=weight)


CASE = Case(
    title="A layer rejects data from NumPy",
    difficulty=2,
    minutes=4,
    check=check,
    hints=(
        "Print the dtypes of `inputs` and `weight`. Which is the error's “double”?",
        "A tensor keeps the dtype of the array that it was made from, and `@` converts nothing.",
        "Bring the data to the model's dtype as it enters, and keep the result of that conversion.",
    ),
    why=(
        "NumPy's floats are `float64`, a model's are `float32`, and a matrix product will not mix "
        "them. Converting the data once, where it enters, keeps everything after it in `float32`. "
        "Converting the weights silences the error too, but doubles their memory and rules out "
        "`mps`."
    ),
    read_more="docs/stable/generated/torch.as_tensor.html",
    runs_on="cpu",
)
