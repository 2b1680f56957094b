"""Rows end at different steps, so the loop has to remember which have."""

import torch

from torchclinic.checking import Case, Mistake, Table, Trial, compare
from torchclinic.checking.calling import Answer, call


def check(write: Answer, trial: Trial) -> None:
    for ends_at, end, limit in [((1, 3, 0), 0, 7), ((2, 9), 12, 4), ((0,), 5, 3)]:
        script = 20 + trial.randint(0, 9, len(ends_at), 20)
        tokens = torch.tensor([[row, end] for row in range(len(ends_at))], device=trial.device)
        expected = script.clone()
        for row, step in enumerate(ends_at):
            script[row, step] = expected[row, step:] = end
        expected = expected[:, : min(max(ends_at) + 1, limit)]
        calls: list[int] = []

        def choose(
            so_far: torch.Tensor, script: torch.Tensor = script, calls: list[int] = calls
        ) -> torch.Tensor:
            calls.append(so_far.shape[1])
            return script[so_far[:, 0], so_far.shape[1] - 2]

        yours, _ = call(write, choose=choose, tokens=tokens, end=end, limit=limit)
        trial.expect_dtype(yours, torch.int64)
        evidence = (f"The end token is {end}, and the limit is {limit}.", compare(expected, yours))
        if yours.ndim == 2 and len(yours) == len(expected):
            if any(
                (row[step + 1 :] != end).any() and row[step] == end
                for row, step in zip(yours, ends_at, strict=True)
            ):
                raise Mistake(
                    "ending-forgotten",
                    "A row has other tokens after its end token.",
                    *evidence,
                    ask="At a later step, what tells your loop that this row has ended?",
                )
            if yours.shape[1] < expected.shape[1]:
                raise Mistake(
                    "stops-too-early",
                    "The loop stops while a row is still writing.",
                    *evidence,
                    ask="Should one row's end stop the others? Should an end token in a prompt?",
                )
        if len(calls) > expected.shape[1]:
            raise Mistake(
                "runs-on",
                "The loop goes on when there is nothing left to write.",
                Table({"steps needed": expected.shape[1], "calls of `choose`": len(calls)}),
                ask="When is your condition for stopping true?",
            )
        trial.expect_close(yours, expected)


CASE = Case(
    title="Finished answers keep talking",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "One row ends at step 1, and another at step 3. What does the first row hold at step 3?",
        "Keep a flag for each row, which can only go from false to true. It has two jobs.",
    ),
    why=(
        "A model does not stop at its end token: it starts the next text. In a batch the other "
        "rows still need the loop, so somebody has to remember who is done. One vector of flags "
        "both overwrites what those rows say and tells when all have finished."
    ),
    read_more="docs/stable/generated/torch.Tensor.masked_fill.html",
    teaches=("ending-forgotten",),
)
