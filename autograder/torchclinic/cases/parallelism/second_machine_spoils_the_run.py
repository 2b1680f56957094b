"""A script that takes its own machine for the whole job."""

from torchclinic.checking import Case, Mistake, Table, Trial
from torchclinic.checking.calling import Answer


def environment(machine: int, local: int, machines: int, each: int) -> dict[str, str]:
    numbers = {
        "RANK": machine * each + local,
        "WORLD_SIZE": machines * each,
        "LOCAL_RANK": local,
        "LOCAL_WORLD_SIZE": each,
        "GROUP_RANK": machine,
    }
    return {name: str(number) for name, number in numbers.items()}


def check(duties: Answer, trial: Trial) -> None:
    total = 24 * int(trial.randint(1, 9))
    for machines, each in [(1, 4), (2, 3), (3, 2), (4, 1)]:
        places = [(machine, local) for machine in range(machines) for local in range(each)]
        results = [duties(environment(*place, machines, each), total) for place in places]
        names = "gpu", "batch_size", "unpacks", "saves"
        rows = [trial.expect_tuple(result, *names) for result in results]
        gpus, sizes, unpacks, saves = map(list, zip(*rows, strict=True))
        columns = dict(zip(names, [gpus, sizes, unpacks, saves], strict=True))
        evidence = (
            f"Machines: {machines}. GPUs on each: {each}. Samples in a step: {total}.",
            Table(
                {"machine": [machine for machine, _ in places]} | columns,
                header=[f"rank {rank}" for rank in range(len(places))],
            ),
        )
        if strange := [value for value in gpus + sizes if not isinstance(value, int)]:
            raise Mistake(
                "not-an-integer",
                f"`gpu` and `batch_size` should be integers, and you give `{strange[0]!r}`.",
                ask="What type have the environment's values, and what type has a quotient?",
            )
        own = [slice(machine * each, (machine + 1) * each) for machine in range(machines)]
        if any(sorted(gpus[ranks]) != list(range(each)) for ranks in own):
            raise Mistake(
                "gpus-not-shared-out",
                "On some machine, the ranks do not each get one of its GPUs.",
                *evidence,
                ask="How are the GPUs numbered on each machine?",
            )
        savers = sum(map(bool, saves))
        if machines > 1 and (savers == machines or sum(sizes) == machines * total):
            raise Mistake(
                "machine-taken-for-world",
                "Each machine acts as if it were the whole job.",
                *evidence,
                f"Ranks that save: {savers}. Samples that they all take in a step: {sum(sizes)}.",
                ask="Which duties belong to a machine, and which to the job?",
            )
        if sizes != [total // len(places)] * len(places):
            raise Mistake(
                "batch-not-shared-out",
                f"The ranks do not take equal shares of {total} samples.",
                *evidence,
                ask="Among how many ranks is a step divided?",
            )
        if savers != 1:
            raise Mistake(
                "not-one-saver",
                f"{savers} ranks save the checkpoint.",
                *evidence,
                ask="Which test is true on just one rank of the job? Mind the values' type.",
            )
        if any(sum(map(bool, unpacks[ranks])) != 1 for ranks in own):
            raise Mistake(
                "not-one-unpacker",
                "On some machine, the data is not unpacked by exactly one rank.",
                *evidence,
                ask="Can one machine read another's own disk?",
            )


CASE = Case(
    title="A second machine spoils the run",
    difficulty=1,
    minutes=5,
    check=check,
    hints=(
        "Run the example. How many ranks save, and how many samples make a step?",
        "Two of the four answers concern this machine, and two concern the whole job.",
    ),
    why=(
        "On one machine the local and the global numbers are equal, so either works and no test "
        "tells them apart. Ask of each resource who shares it. GPUs and the local disk belong to "
        "a machine, and the batch and the shared disk to the job."
    ),
    read_more="docs/stable/elastic/run.html",
    teaches=("machine-taken-for-world",),
    runs_on="cpu",
)
