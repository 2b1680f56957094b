"""Language models."""

from torchclinic.mistakes.known import KnownMistake, Sighting, detects
from torchclinic.mistakes.shifts import shifted_by
from torchclinic.probes.recording.record import Record

TOKENS_DECODED_APART = KnownMistake(
    "tokens-decoded-apart",
    "Tokens are turned into text one at a time.",
    "A token may end in the middle of a character's bytes. Join the bytes, and decode them once.",
)
END_TOKEN_IGNORED = KnownMistake(
    "end-token-ignored",
    "The loss ignores the end token along with the padding.",
    "The model is never taught to stop. When one token serves as both, find the padding by "
    "each text's length.",
)
PACKED_TEXTS_MIX = KnownMistake(
    "packed-texts-mix",
    "Texts that share a row read each other.",
    "A causal mask knows nothing of where a text starts. Let a query see only the keys of "
    "its own text.",
)
ROTARY_PAIRS_DIFFER = KnownMistake(
    "rotary-pairs-differ",
    "Rotary positions pair other features than the weights were trained with.",
    "Some code pairs neighbours, and some the two halves. Both run, and they agree at "
    "position 0 alone. Follow the checkpoint's convention.",
)
TIE_BROKEN = KnownMistake(
    "tie-broken",
    "Two layers that should share a weight each have their own.",
    "Equal values drift apart at the first update. Assign the one `Parameter` to both "
    "layers, again whenever either is replaced.",
)


@detects(
    "future-seen",
    "A position can read later tokens.",
    "It copies its target from there, so the loss is superb and the text is nonsense. "
    "Change the last token: all earlier outputs must stay as they were.",
)
def future_seen(record: Record) -> Sighting | None:
    for call in record.attentions:
        if call.allows_only_later:
            evidence = "The mask is `True` for later keys alone, and here `True` means look."
            return Sighting(evidence, call.site, call.step)
    return None


@detects(
    "targets-shifted-twice",
    "Each position is asked for the token after next.",
    "Both the data and the loss shift the targets. Find out which convention the loss "
    "follows, and shift in one place.",
)
def targets_shifted_twice(record: Record) -> Sighting | None:
    if (call := record.often(shifted_by(2, record))) and not shifted_by(1, record):
        evidence = "Each target is the model's input two places further on."
        return Sighting(evidence, call.site, call.step, is_proven=False)
    return None
