"""Rare classes, metrics and thresholds."""

from torchclinic.mistakes.known import KnownMistake, Sighting, detects
from torchclinic.probes.recording.record import Record

CLASS_WEIGHTS_CANCEL = KnownMistake(
    "class-weights-cancel",
    "Each small batch is divided by its own class weights, which cancels them.",
    "Add up the weighted costs, and divide by the total weight of all the batches of an update.",
)
REDUCED_TOO_EARLY = KnownMistake(
    "reduced-too-early",
    "A loss is averaged before each sample has had its own factor.",
    'All samples then share one factor. Ask for `reduction="none"`, and take the mean last.',
)
SMOOTHING_REACHES_MASKED = KnownMistake(
    "smoothing-reaches-masked",
    "Label smoothing gives a share of the target to classes that are masked.",
    "Their probability is 0, so the loss is huge or infinite. Smooth over the allowed ones alone.",
)
THRESHOLD_ON_LOGITS = KnownMistake(
    "threshold-on-logits",
    "Logits are compared with a threshold that is meant for probabilities.",
    "A logit of 0.5 is a probability of 0.62. Take the sigmoid first.",
)
THRESHOLD_SPLITS_TIE = KnownMistake(
    "threshold-splits-tie",
    "A threshold is judged on only some of the samples that share its score.",
    "In use it lets all of them through. Count equal scores together.",
)
RATIOS_AVERAGED = KnownMistake(
    "ratios-averaged",
    "A metric such as F1 is averaged over batches.",
    "A mean of ratios is not the ratio of the totals. Add up the counts, and divide once.",
)
COMPARED_BY_STEP = KnownMistake(
    "compared-by-step",
    "Runs with different batch sizes are compared at the same step.",
    "The larger batch has seen more data by then. Compare at equal samples, or at equal cost.",
)


@detects(
    "tags-compete",
    "Labels that can be true together go through one softmax.",
    "They then share a probability of 1. Give each its own binary cross-entropy.",
)
def tags_compete(record: Record) -> Sighting | None:
    for call in record.losses:
        if call.target_sums and len(call.shape) == 2 and call.target_range == (0, 1):
            if (most := call.target_sums[1]) >= 2 and most.is_integer():
                evidence = f"A sample has {most:.0f} true classes among `cross_entropy`'s targets."
                # Contrastive losses have several positives on purpose.
                return Sighting(evidence, call.site, call.step, is_proven=False)
    return None


@detects(
    "classes-on-wrong-axis",
    "The loss takes another axis for the classes.",
    "Cross-entropy reads them from dimension 1. Move them there, or flatten the axes before them.",
)
def classes_on_wrong_axis(record: Record) -> Sighting | None:
    def are_one(sums: list[float]) -> bool:
        return all(abs(each - 1) < 0.01 for each in sums)

    for call in record.losses:
        if (sums := call.target_sums) and are_one(sums[2:]) and not are_one(sums[:2]):
            evidence = (
                f"Targets of shape {call.target_shape} add up to 1 over their last dimension, "
                "and not over dimension 1."
            )
            return Sighting(evidence, call.site, call.step)
    return None


@detects(
    "sampler-weights-per-class",
    "A weighted sampler has a weight for each class, and not for each sample.",
    "It draws positions in its list of weights, so only the first few samples are ever served. "
    "Index the classes' weights with the labels.",
)
def sampler_weights_per_class(record: Record) -> Sighting | None:
    for loader in record.loaders:
        weights, samples = loader.weighted or (0, 0)
        if weights < samples and loader.epochs:
            evidence = f"The sampler has {weights} weights, and the dataset {samples} samples."
            # With many weights, the first part of the dataset may be meant.
            return Sighting(evidence, loader.epochs[0].site, is_proven=weights * 10 <= samples)
    return None
