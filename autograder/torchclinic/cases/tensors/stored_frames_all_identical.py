"""Tensors that share memory with an array that is refilled for every frame."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.calls import CallLog


def camera(film: Any, buffer: Any) -> Iterator[Any]:
    for frame in film:
        buffer[...] = frame
        yield buffer


def check(record: Answer, trial: Trial) -> None:
    # Several dtypes, because a conversion copies frames of every dtype but its own.
    for count, dtype in [
        (4, torch.float32),
        (6, torch.uint8),
        (2, torch.float64),
        (40, torch.int64),
    ]:
        film = trial.randperm(count * 6).reshape(count, 2, 3).to(dtype)
        buffer = np.empty_like(film[0].numpy())
        frames = camera(film.numpy(), buffer)
        with CallLog() as log:
            result = record(frames)
        if not isinstance(result, list | tuple):
            raise wrong_type(result, "a list of tensors")
        yours = [trial.expect_tensor(frame, "An item of your list") for frame in result]
        if len(yours) != count:
            raise Mistake(
                "wrong-number-of-frames",
                "Your list does not have one tensor for each frame.",
                Table({"frames sent": count, "tensors returned": len(yours)}),
                ask="How often does your code add to the list?",
            )
        for frame in yours:
            trial.expect_shape(frame, (2, 3), "A stored frame")

        if all(trial.close(frame, film[-1]) for frame in yours):
            first_pixels = Table(
                {
                    "first pixel, as sent": film[:, 0, 0].tolist(),
                    "in your list": [frame[0, 0] for frame in yours],
                },
                header=[f"frame {n}" for n in range(count)],
            )
            if yours[0].data_ptr() == buffer.ctypes.data:
                raise Mistake(
                    "shares-the-buffer",
                    "Every tensor in your list reads the one array that the camera refills.",
                    f"These frames are NumPy {buffer.dtype}.",
                    first_pixels,
                    ask="Does your conversion copy the numbers, whatever their dtype?",
                    at=log.origin(yours[0]),
                )
            raise Mistake(
                "copied-too-late",
                "You do copy the frames, but only after the camera has overwritten them.",
                first_pixels,
                ask="What has happened to the first frame by the time that you copy it?",
                at=log.first_named("clone", "tensor", "stack"),
            )
        for frame, sent in zip(yours, film, strict=True):
            trial.expect_dtype(frame, dtype, "A stored frame")
            trial.expect_close(frame, sent, "A stored frame")


CASE = Case(
    title="Every recorded frame is the last one",
    difficulty=2,
    minutes=5,
    check=check,
    hints=(
        "Look at the example's camera. How many arrays does it ever make?",
        "`torch.from_numpy` copies nothing: the tensor is a view of the array's memory.",
        "Each frame needs memory of its own, and needs it before the camera delivers the next.",
    ),
    why=(
        "The camera refills one array, and the list held several views of it. A copy made inside "
        "the loop keeps each frame as it was; a copy made after the loop is too late. Cameras, "
        "simulators and file readers often reuse a buffer in this way, so copy whatever you mean "
        "to keep."
    ),
    read_more="docs/stable/generated/torch.from_numpy.html",
    runs_on="cpu",
)
