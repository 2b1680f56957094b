"""Sums and means."""

from torchclinic.mistakes.known import KnownMistake

BATCHES_COUNT_EQUALLY = KnownMistake(
    "batches-count-equally",
    "Batches of different sizes count the same.",
    "A mean of means gives the samples of a short batch more weight than the others. Weight each "
    "batch by its number of samples, or of tokens where the mean is over those.",
)
LOSS_SUMMED = KnownMistake(
    "loss-summed",
    "The loss is a sum where a mean is wanted.",
    "It grows with the batch, and so does each update. Divide by the number of terms.",
)
GRADIENTS_SUMMED = KnownMistake(
    "gradients-summed",
    "The gradients of several batches or ranks are added up, and not averaged.",
    "The update is then larger than one large batch would give. Divide by their number.",
)
INTEGERS_WRAP_AROUND = KnownMistake(
    "integers-wrap-around",
    "Small integers wrap around.",
    "In `uint8`, 255 + 1 is 0, and no error says so. Convert to a wider type before the "
    "arithmetic, and clamp before converting back.",
)
