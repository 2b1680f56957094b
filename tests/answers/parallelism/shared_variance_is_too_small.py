from tests.trials import right, wrong

STARTER = "variances-averaged"


@right
def by_mean_squares(counts, means, variances):
    weights = counts / counts.sum()
    mean = weights @ means
    return mean, weights @ (variances + means**2) - mean**2


@right
def one_rank_at_a_time(counts, means, variances):
    total, mean, squares = 0, 0, 0
    for count, its_mean, variance in zip(counts.tolist(), means, variances, strict=True):
        gap = its_mean - mean
        squares = squares + count * variance + gap**2 * total * count / (total + count)
        total += count
        mean = mean + gap * count / total
    return mean, squares / total


@wrong("counts-ignored")
def equal_shares(counts, means, variances):
    return means.mean(dim=0), variances.mean(dim=0) + means.var(dim=0, correction=0)


@wrong("counts-ignored")
def unweighted_spread(counts, means, variances):
    weights = counts / counts.sum()
    return weights @ means, weights @ variances + means.var(dim=0, correction=0)


@wrong("wrong-type")
def only_the_variance(counts, means, variances):
    return by_mean_squares(counts, means, variances)[1]


@wrong("variances-ignored")
def only_between(counts, means, variances):
    return by_mean_squares(counts, means, 0 * variances)


@wrong("divided-by-one-less")
def corrected(counts, means, variances):
    mean, variance = by_mean_squares(counts, means, variances)
    return mean, variance * counts.sum() / (counts.sum() - 1)
