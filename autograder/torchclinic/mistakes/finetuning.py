"""Fine-tuning and adapters."""

from torchclinic.mistakes.known import KnownMistake

PRETRAINED_WEIGHTS_OVERWRITTEN = KnownMistake(
    "pretrained-weights-overwritten",
    "Weights that were loaded are initialised again.",
    "`apply` visits every module inside, the pretrained ones too. Initialise the new part alone.",
)
GROUP_RATES_ERASED = KnownMistake(
    "group-rates-erased",
    "A schedule gives every parameter group the same rate.",
    "The small rate that protected the pretrained layers is gone. Multiply each group's own "
    "starting rate by a factor, as torch's schedulers do.",
)
PROMPT_MASK_OFF_BY_ONE = KnownMistake(
    "prompt-mask-off-by-one",
    "The mask over the prompt also hides the answer's first token.",
    "The model never learns how to begin an answer. Mask the tokens first, and shift afterwards.",
)
BOTH_FACTORS_ZERO = KnownMistake(
    "both-factors-zero",
    "Both factors of a low-rank adapter start at zero.",
    "Each one's gradient is a multiple of the other, so neither moves. Start one at random.",
)
ADAPTER_BYPASSED = KnownMistake(
    "adapter-bypassed",
    "An adapter wraps a layer whose parent reads its weight and never calls it.",
    "`nn.MultiheadAttention` does so with `out_proj`. Adapt the weight itself, with a property "
    "or a parametrisation.",
)
TRAINED_PART_NOT_SAVED = KnownMistake(
    "trained-part-not-saved",
    "A partial checkpoint leaves out something that was trained.",
    "It has to be loaded without `strict`, so nothing complains. Choose by `requires_grad` and "
    "not by name, and add the statistics of batch norms that trained.",
)
UNMERGING_ROUNDS = KnownMistake(
    "unmerging-rounds",
    "A merged adapter is taken out again by subtraction.",
    "Both the sum and the difference are rounded, so the base weights drift, most in half "
    "precision. Keep a copy and put it back.",
)
