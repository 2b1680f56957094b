"""The mean of the ranks' variances leaves out the spread of their means."""

import torch

from torchclinic.checking import Case, Mistake, Trial, compare
from torchclinic.checking.calling import Answer, call


def check(merge: Answer, trial: Trial) -> None:
    for sizes in ([4, 4], [7, 1, 3], [5]):
        shares = [trial.randn(size, 5) + 3 * rank for rank, size in enumerate(sizes)]
        counts = torch.tensor(sizes, device=trial.device)
        means = torch.stack([share.mean(dim=0) for share in shares])
        variances = torch.stack([share.var(dim=0, correction=0) for share in shares])
        yours, _ = call(merge, counts=counts, means=means, variances=variances)
        mean, variance = trial.expect_tuple(yours, "mean", "variance")
        trial.expect_shape(mean, (5,), "Your mean")
        trial.expect_shape(variance, (5,), "Your variance")
        true_variance, true_mean = torch.var_mean(torch.cat(shares), dim=0, correction=0)
        setting = f"The ranks have {sizes} samples."
        if not trial.close(mean, true_mean) and trial.close(mean, means.mean(dim=0)):
            raise Mistake(
                "counts-ignored",
                "In your mean, a rank with few samples counts as much as one with many.",
                setting,
                compare(true_mean, mean),
                ask="How much of the whole batch does each rank hold?",
            )
        trial.expect_close(mean, true_mean, "Your mean")
        within = (counts[:, None] * variances).sum(dim=0) / counts.sum()
        if trial.close(variance, true_variance):
            continue
        if trial.close(variance, within):
            raise Mistake(
                "variances-averaged",
                "Your variance holds only the spread within each rank.",
                setting,
                compare(true_variance, variance, means=means),
                ask="One rank has only zeros, and another only tens. What is the variance of all?",
            )
        evidence = setting, compare(true_variance, variance)
        if trial.close(variance, true_variance - within):
            raise Mistake(
                "variances-ignored",
                "Your variance holds only the spread between the ranks' means.",
                *evidence,
                ask="If all the ranks have the same mean, is the variance of all zero?",
            )
        if trial.close(variance, torch.cat(shares).var(dim=0)):
            raise Mistake(
                "divided-by-one-less",
                "Your variance divides by one less than the number of samples.",
                *evidence,
                ask="By what does the story say that a variance divides?",
            )
        spreads = [(means - centre).square().mean(dim=0) for centre in (mean, means.mean(dim=0))]
        unweighted = [within + spread for spread in spreads]
        unweighted += [
            variances.mean(dim=0) + spread for spread in (*spreads, true_variance - within)
        ]
        if any(trial.close(variance, each) for each in unweighted):
            raise Mistake(
                "counts-ignored",
                "In your variance, a rank with few samples counts as much as one with many.",
                *evidence,
                ask="Is each part of your variance weighted as your mean is?",
            )
        trial.expect_close(variance, true_variance, "Your variance")


CASE = Case(
    title="The shared variance is too small",
    difficulty=2,
    minutes=6,
    check=check,
    hints=(
        "Each rank measured distances from its own mean. From which mean should they be measured?",
        "Moving the centre by `d` adds `d ** 2` to a mean of squared distances.",
    ),
    why=(
        "The variance of a whole is the spread within its parts plus the spread between them. The "
        "smaller the shares, the more of it lies between: with one sample on each rank, all of it. "
        "The same rule merges a dataset's statistics from batches."
    ),
    read_more="docs/stable/generated/torch.nn.SyncBatchNorm.html",
    teaches=("variances-averaged",),
)
