"""Generating text."""

from torchclinic.mistakes.known import KnownMistake, Sighting, detects
from torchclinic.probes.recording.record import Record

TEMPERATURE_HAS_NO_EFFECT = KnownMistake(
    "temperature-has-no-effect",
    "The temperature does not change what is drawn.",
    "`multinomial` normalises its weights, so dividing probabilities does nothing. Divide "
    "the logits, before the softmax.",
)
RANK_TAKEN_FOR_TOKEN = KnownMistake(
    "rank-taken-for-token",
    "A place in a sorted list is used as a token.",
    "After `topk` or `sort`, an index means first, second or third. Look it up in the "
    "indices that came with the values.",
)
TOP_P_FALLS_SHORT = KnownMistake(
    "top-p-falls-short",
    "Top-p drops the token that reaches the threshold.",
    "Too little is kept, and nothing at all when the model is sure. Keep a token if those "
    "before it add up to less than `p`.",
)
PENALTY_REWARDS = KnownMistake(
    "penalty-rewards",
    "A repetition penalty makes some repeats more likely.",
    "Dividing a negative logit raises it. Divide the positive ones, and multiply the "
    "negative ones.",
)
ENDING_FORGOTTEN = KnownMistake(
    "ending-forgotten",
    "A row of a batch goes on after its end token.",
    "Rows end at different steps. Remember which have ended, and stop when all have.",
)
PADDING_CONTINUED = KnownMistake(
    "padding-continued",
    "The next token is read from a padded place.",
    "With padding on the right, only the longest prompt ends in the last column. Pad on the "
    "left, or read each row at its own end.",
)
POSITIONS_COUNT_PADDING = KnownMistake(
    "positions-count-padding",
    "Positions count the padding on the left.",
    "A short prompt then seems to start late, even under a right mask. Number only the real "
    "tokens.",
)
POSITIONS_RESTART = KnownMistake(
    "positions-restart",
    "With a cache, a new token's position does not follow on.",
    "The model sees only the new token, and counts from 0. Tell it how many real tokens "
    "came before.",
)
CACHE_OUTLIVES_REQUEST = KnownMistake(
    "cache-outlives-request",
    "One request's keys and values are still there for the next.",
    "Answers then depend on earlier prompts, perhaps somebody else's. Give each request its "
    "own cache.",
)


@detects(
    "causal-mask-misaligned",
    "With a cache, the newest queries are masked as if they were the first.",
    "`is_causal` starts its triangle at the top left. With more keys than queries, make a "
    "mask that ends at the bottom right.",
)
def causal_mask_misaligned(record: Record) -> Sighting | None:
    for call in record.attentions:
        if call.is_causal:
            evidence = f"Under `is_causal`, the last query sees {call.queries} of {call.keys} keys."
            # Several queries may be meant to start where the keys do.
            return Sighting(evidence, call.site, call.step, is_proven=call.queries == 1)
    return None
