"""One index vector applies the same permutation to every kernel."""

import math
from collections import Counter

import torch

from torchclinic.checking import Case, Grids, Mistake, Table, Trial
from torchclinic.checking.calling import Answer, call
from torchclinic.probes.calls import CallLog

# A fair shuffle of this many kernels misses one of the 24 orders less than once in 10**11 runs.
COUNT, ROWS, COLUMNS = 700, 4, 3
DRAWS = ("randperm", "rand", "randn", "randint", "rand_like", "randn_like", "multinomial")


def check(shuffle_rows: Answer, trial: Trial) -> None:
    kernels = numbered(trial, COUNT, ROWS, COLUMNS)
    for _ in range(8):  # a single order for all is, now and then, the original one
        orders, log = shuffle(shuffle_rows, trial, kernels)
        distinct = {tuple(order) for order in orders}
        if distinct != {tuple(range(ROWS))}:
            break
    else:
        raise Mistake(
            "not-shuffled",
            f"All {COUNT} kernels come back with their rows in the original order.",
            ask="Is anything random in your index, and do you return the tensor that it gives?",
        )
    table = Table({f"order of rows, kernel {n}": str(orders[n]) for n in range(4)})
    if len(distinct) == 1 and all(
        shuffle(shuffle_rows, trial, kernels)[0] == orders for _ in range(8)
    ):
        raise Mistake(
            "one-fixed-order",
            f"All {COUNT} kernels get the same order, and so does every call.",
            table,
            ask="Which step draws fresh random numbers, and how many orders does it give?",
        )
    if len(distinct) == 1:
        raise Mistake(
            "one-order-for-all",
            f"All {COUNT} kernels are shuffled in the same way.",
            table,
            ask="How many permutations does your code draw, and how many does it need?",
            at=log.first_named(*DRAWS),
        )
    if len(distinct) < math.factorial(ROWS):
        raise Mistake(
            "some-orders-never-occur",
            "The kernels differ, but some orders never come up.",
            f"{ROWS} rows have {math.factorial(ROWS)} orders. "
            f"Among {COUNT} kernels, yours show only {len(distinct)}.",
            table,
            ask="Could your method give any order to any kernel?",
            at=log.first_named(*DRAWS),
        )
    if len(log.calls) >= COUNT:
        raise Mistake(
            "loops-over-kernels",
            "The shuffle is right, but it goes through the kernels one at a time.",
            f"For {COUNT} kernels your code made {len(log.calls)} calls to torch. A few will do.",
            ask="Which operation from the lesson gives a whole table of permutations in one call?",
            at=log.calls[len(log.calls) // 2].place,
        )
    if shuffle(shuffle_rows, trial, kernels)[0] == orders:
        raise Mistake(
            "same-at-every-call",
            "Two calls gave exactly the same shuffle.",
            ask="Does your function set the seed, or use numbers that are not drawn afresh?",
        )
    for shape in [(5, 6, 2), (1, 3, 5), (3, 2, 1), (2, 1, 3)]:
        shuffle(shuffle_rows, trial, numbered(trial, *shape))
    check_fairness(shuffle_rows, trial)


def check_fairness(shuffle_rows: Answer, trial: Trial) -> None:
    """A chi-squared test, which a fair shuffle fails less than once in 10**11 runs."""
    each, kinds = 300, math.factorial(ROWS)
    orders, log = shuffle(shuffle_rows, trial, numbered(trial, each * kinds, ROWS, 2))
    counts = Counter(map(str, orders)).most_common()
    if sum(count**2 for _, count in counts) / each - len(orders) > 105:
        raise Mistake(
            "some-orders-favoured",
            "Every order comes up, but some far more often than others.",
            f"Among {len(orders)} kernels, each order should occur about {each} times.",
            Table({f"order {order}": count for order, count in (counts[0], counts[-1])}),
            ask="Does your method treat every row alike? If it sorts numbers, can two be equal?",
            at=log.first_named(*DRAWS),
        )


def numbered(trial: Trial, count: int, rows: int, columns: int) -> torch.Tensor:
    """Kernels whose entries all differ, so that each entry of a result shows where it was."""
    entries = trial.randperm(rows * columns)
    # The largest comes first, so that the rows are not in sorted order by chance.
    entries = entries.roll(-int(entries.argmax())).reshape(rows, columns)
    starts = rows * columns * torch.arange(count, device=trial.device)
    return (starts[:, None, None] + entries).float()


def shuffle(
    shuffle_rows: Answer, trial: Trial, kernels: torch.Tensor
) -> tuple[list[list[int]], CallLog]:
    """The order that the answer gave each kernel, provided that each still has its own rows."""
    yours, log = call(shuffle_rows, kernels=kernels)
    if kernels.shape[2] > 1 and trial.expect_tensor(yours).shape == (*kernels.shape[:2], 1):
        raise Mistake(
            "one-column-left",
            "Only one column of each kernel comes back.",
            Table({"expected": kernels.shape, "yours": yours.shape}),
            ask="`gather` gives the shape of its index. Does your index cover every column?",
            at=log.origin(yours),
        )
    if trial.expect_tensor(yours).shape == (len(kernels), *kernels.shape):
        raise Mistake(
            "every-order-on-every-kernel",
            "Every kernel is shuffled in all of the orders, and not only in its own.",
            Table({"expected": kernels.shape, "yours": yours.shape}),
            ask="A `:` repeats the whole index for each kernel. How did the lesson pair them up?",
            at=log.origin(yours),
        )
    trial.expect_shape(yours, kernels.shape)

    pairs = list(zip(kernels.tolist(), yours.tolist(), strict=True))
    broken = next((n for n, (was, now) in enumerate(pairs) if sorted(was) != sorted(now)), None)
    if broken is None:
        return [[was.index(row) for row in now] for was, now in pairs], log

    was, now = pairs[broken]
    evidence = Grids({f"kernel {broken}": kernels[broken], "yours": yours[broken]}, digits=4)
    if all(row in was for row in now):
        raise Mistake(
            "rows-repeated",
            "Some rows appear twice, and others are lost.",
            evidence,
            ask="Does your index hold every position exactly once?",
            at=log.first_named(*DRAWS),
        )
    entries = set(yours[broken].flatten().tolist())
    if entries <= set(kernels[broken].flatten().tolist()):
        raise Mistake(
            "rows-not-kept-whole",
            "Each number stays in its kernel, but the rows do not come through as they were.",
            evidence,
            ask="Do you reorder along the rows, with the same index for every column?",
            at=log.origin(yours),
        )
    raise Mistake(
        "rows-from-elsewhere",
        "A kernel comes back with numbers that were never in it.",
        evidence,
        ask="Along which dimension does your index pick?",
        at=log.origin(yours),
    )


CASE = Case(
    title="Every kernel is shuffled in the same way",
    difficulty=3,
    minutes=15,
    check=check,
    hints=(
        "`order` has shape `(rows,)`. What shape would hold a separate order for each kernel?",
        "`torch.randperm` draws only one. But `argsort` gives a permutation for every row of a "
        "matrix, and the order that sorts random numbers is a random order.",
        "Apply the orders as the lesson sorted its races. Your index needs a third dimension: "
        "which size lets all the columns of a row share one position?",
    ),
    why=(
        "An index vector does the same to everything along the other dimensions. Sorting a "
        "`(count, rows)` table of random numbers gives an independent permutation for each kernel, "
        "and `take_along_dim` applies them all at once. This is the usual way out of a slow loop: "
        "turn the loop's variable into a dimension."
    ),
    read_more="docs/stable/generated/torch.take_along_dim.html",
)
