"""How a loss's targets line up with the tokens that the model was given."""

from torchclinic.probes.recording.record import LossCall, Record

FEWEST_PAIRS = 16  # so that chance cannot explain it


def shifted_by(places: int, record: Record) -> list[LossCall]:
    """The calls in which every target that counts is the token so many places further on."""
    return [call for call in record.losses if _is_shifted_by(places, call)]


def _is_shifted_by(places: int, call: LossCall) -> bool:
    if not (call.forward and call.forward.tokens and call.targets):
        return False
    count = call.forward.size
    if len(call.targets) % count:
        return False
    rows = zip(_rows(call.forward.tokens, count), _rows(call.targets, count), strict=True)
    pairs = [
        (token, target)
        for tokens, targets in rows
        for token, target in zip(tokens[places:], targets, strict=False)
        if target >= 0
    ]
    is_varied = len(pairs) >= FEWEST_PAIRS and len(set(pairs)) > 2
    return is_varied and all(token == target for token, target in pairs)


def _rows(values: list[int], count: int) -> list[list[int]]:
    width = len(values) // count
    return [values[start : start + width] for start in range(0, len(values), width)]
