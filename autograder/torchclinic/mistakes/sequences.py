"""Recurrent layers and time series."""

from torchclinic.mistakes.known import KnownMistake, Sighting, detects
from torchclinic.mistakes.shifts import shifted_by
from torchclinic.probes.recording.record import Record

BOTTOM_LAYER_READ = KnownMistake(
    "bottom-layer-read",
    "The final state is taken from the bottom layer of a stack.",
    "States are listed from the bottom up, so the layers above cost time and never train. Take "
    "the last entry, or the last two if there are two directions.",
)
REVERSE_READ_AT_START = KnownMistake(
    "reverse-read-at-start",
    "The reverse direction is read after it has seen one step.",
    "It starts at a sequence's last step and finishes at the first. Take its final state.",
)
STATE_NOT_CARRIED = KnownMistake(
    "state-not-carried",
    "A recurrent state is dropped between the chunks of one stream.",
    "The model then remembers nothing from before a chunk. Hand the state on, detached.",
)
FUTURE_LEAKS = KnownMistake(
    "future-leaks",
    "A forecast is made or trained with values from its own future.",
    "It scores well on history and fails in use. Pad on the left only, and keep every training "
    "target before the test period. To test it, edit the future and see what changes.",
)


@detects(
    "target-in-input",
    "A decoder is fed the very token that it should predict.",
    "It learns to copy, which is of no use once there is no target. Feed it the previous one.",
)
def target_in_input(record: Record) -> Sighting | None:
    if (call := record.often(shifted_by(0, record))) and not shifted_by(1, record):
        evidence = "Each target is the model's input at the same place."
        return Sighting(evidence, call.site, call.step, is_proven=False)  # as in an autoencoder
    return None
