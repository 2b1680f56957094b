"""With padding on the right, the last column is not a short prompt's end."""

import torch

from torchclinic.cases.generation._watched import SLACK, WatchedGPT, make_prompts
from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer


def check(next_logits: Answer, trial: Trial) -> None:
    model = WatchedGPT(trial)
    for lengths in [(3, 6, 1, 4), (2,)]:
        prompts = make_prompts(trial, *lengths)
        prompts[0][-1] = 0
        expected = torch.stack([model.alone(prompt)[-1] for prompt in prompts])
        model.calls.clear()
        yours = next_logits(model, [prompt.clone() for prompt in prompts])
        trial.expect_shape(yours, expected.shape)
        tokens, _, logits = model.only_call()
        if trial.close(yours, expected, slack=SLACK):
            continue
        is_right = [trial.close(*pair, slack=SLACK) for pair in zip(yours, expected, strict=True)]
        rows: dict[str, list[object]] = {
            "length of the prompt": [*lengths],
            "as it is alone": [*is_right],
        }
        if not all(
            torch.equal(row[: len(prompt)], prompt)
            for row, prompt in zip(tokens, prompts, strict=False)
        ):
            raise Mistake(
                "padding-leaks",
                "Padding now comes before a prompt, and changes what the model makes of it.",
                Table(rows),
                ask=(
                    "What can a token see, under a causal mask? Does padding on its right "
                    "matter to it?"
                ),
            )
        columns = (logits - yours[:, None]).abs().amax(dim=2).min(dim=1)
        if columns.values.max() < 1e-4:
            rows["column that you read"] = columns.indices.tolist()
            if (columns.indices >= torch.tensor(lengths, device=trial.device)).any():
                raise Mistake(
                    "padding-continued",
                    "For a short prompt, you return the logits of what follows its padding.",
                    Table(rows),
                    ask="In which column does each prompt end?",
                )
            raise Mistake(
                "read-too-early",
                "You read a column before the prompt's last token.",
                Table(rows),
                ask="How do you find a prompt's length? Can a real token be 0?",
            )
        trial.expect_close(yours, expected, slack=SLACK)


CASE = Case(
    title="Only the longest prompt makes sense",
    difficulty=2,
    minutes=5,
    check=check,
    hints=(
        "Print the padded batch. Which token stands in the last column of each row?",
        "A causal model's real tokens never see the padding after them. The logits that you "
        "want are there already.",
    ),
    why=(
        "The logits in a column say what follows that column's token, and for a short prompt "
        "the last column is padding. Reading each row at its own end is enough for one step. To "
        "go on, the new tokens would have to go into different columns, which is why generation "
        "pads on the left."
    ),
    read_more="docs/stable/generated/torch.nn.utils.rnn.pad_sequence.html",
    teaches=("padding-continued",),
)
