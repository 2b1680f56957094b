from tests.trials import right, wrong

STARTER = "machine-taken-for-world"


def numbers(env):
    return int(env["RANK"]), int(env["LOCAL_RANK"]), int(env["WORLD_SIZE"])


@right
def the_last_ranks(env, total):
    rank, local, size = numbers(env)
    return local, total // size, local == int(env["LOCAL_WORLD_SIZE"]) - 1, rank == size - 1


@right
def by_machine_number(env, total):
    _, local, size = numbers(env)
    return [local, total // size, not local, env["GROUP_RANK"] == "0" and not local]


@wrong("gpus-not-shared-out")
def all_global(env, total):
    rank, _, size = numbers(env)
    return rank, total // size, rank == 0, rank == 0


@wrong("not-one-unpacker")
def rank_zero_does_it_all(env, total):
    rank, local, size = numbers(env)
    return local, total // size, rank == 0, rank == 0


@wrong("machine-taken-for-world")
def mends_only_the_saving(env, total):
    rank, local, _ = numbers(env)
    return local, total // int(env["LOCAL_WORLD_SIZE"]), local == 0, rank == 0


@wrong("not-one-saver")
def compares_text_with_a_number(env, total):
    _, local, size = numbers(env)
    return local, total // size, local == 0, env["RANK"] == 0


@wrong("batch-not-shared-out")
def the_whole_batch_each(env, total):
    rank, local, _ = numbers(env)
    return local, total, local == 0, rank == 0


@wrong("not-an-integer")
def true_division(env, total):
    rank, local, size = numbers(env)
    return local, total / size, local == 0, rank == 0
