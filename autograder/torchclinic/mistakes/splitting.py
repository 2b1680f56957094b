"""Models that are split over ranks."""

from torchclinic.mistakes.known import KnownMistake

BUFFERS_NEVER_FILLED = KnownMistake(
    "buffers-never-filled",
    "A model from the meta device has buffers that nothing has filled.",
    "`to_empty` gives memory without values, and a buffer that is not persistent is in no "
    "checkpoint. Initialise the model after `to_empty`, and only then load the weights.",
)
PARTNERS_GET_OTHER_DATA = KnownMistake(
    "partners-get-other-data",
    "Ranks that share one copy of the model are given different samples.",
    "Their partial results are added up all the same. Divide the data along the mesh's "
    "data-parallel dimension only, and not by the global rank.",
)
SHARDS_START_EQUAL = KnownMistake(
    "shards-start-equal",
    "The pieces of a split layer start as copies of each other.",
    "One seed draws the same piece on every rank, so the layer has fewer distinct units than it "
    "seems to. Draw the whole layer and cut it, or give each piece random numbers of its own.",
)
FUSED_LAYER_CUT_ACROSS = KnownMistake(
    "fused-layer-cut-across",
    "A fused layer is split as if it were one layer.",
    "One rank then holds queries and another keys, and each cuts its piece up again. Give every "
    "rank its share of each part, or keep the parts as separate layers.",
)
GRADIENTS_ADDED_IN_BF16 = KnownMistake(
    "gradients-added-in-bf16",
    "Gradients are added up in bfloat16.",
    "A term a few hundred times smaller than the sum is rounded away. With `fully_shard`, set "
    "the policy's `reduce_dtype` to float32.",
)
STAGES_CLIPPED_APART = KnownMistake(
    "stages-clipped-apart",
    "Each stage of a pipeline is clipped by its own norm.",
    "The stages are scaled by different factors, which turns the gradient. Add up the squared "
    "norms over the stages, and scale all of them by one factor.",
)
EARLIER_BATCHES_FADE = KnownMistake(
    "earlier-batches-fade",
    "A pipeline's schedule shrinks the gradients of earlier batches.",
    "With `scale_grads`, each step divides all that is in `.grad` by the number of micro-batches. "
    "To accumulate over steps, turn it off and scale the loss.",
)
VARIANCES_AVERAGED = KnownMistake(
    "variances-averaged",
    "The variance of a whole is taken to be the mean of its parts' variances.",
    "That leaves out how far the parts' means lie from each other, so it is too small. Add each "
    "part's squared distance from the common mean.",
)
MACHINE_TAKEN_FOR_WORLD = KnownMistake(
    "machine-taken-for-world",
    "A job on several machines uses local numbers for what concerns all ranks.",
    "Every machine has a `LOCAL_RANK` of 0. Use it for the GPU and the machine's own disk, and "
    "use `RANK` and `WORLD_SIZE` for data, logs and shared files.",
)
