"""A symptom in words. Direction and negation count, since a wrong answer is worse than none."""

import re

from torchclinic.triage.entries import Entry, entries

_LONGEST = 5000
_CLAUSE = re.compile(
    r"[,;:!?]|\.\s|\b(?:but|while|yet|whereas|(?:al)?though|however|despite|even as)\b"
    r"|\b(?:and|as|when)\b(?= (?:the |my )?(?:val|test|train|loss|acc))"
)
_DENIED = re.compile(r"\b(?:not|no|never|without|nor|neither|stop\w*)\b(?: \w+){0,3} $")
_HELD_OUT = r"\b(?:val(?:id\w*)?|test\w*|dev|held.out|unseen)\b"
_METRIC = re.compile(r"\b(?:(loss\w*|error)|(acc(?:uracy)?|score|f1|metric))\b")
_MOVES = {
    "flat": r"stuck|flat|constant|plateau\w*|stagna\w+"
    r"|(?:stays|remains|sits) (?:at|the same|around)|barely \w+|hardly \w+",
    "up": r"increas\w+|ris(?:es|ing|e)|go\w* up|grow\w*|climb\w*",
    "down": r"decreas\w+|fall\w*|drop(?:s|ping|ped)?|go\w* down|declin\w+|reduc\w+",
    "better": r"improv\w+|converg\w+",
    "worse": r"get\w* worse|worsen\w*",
    "moves": r"chang\w+|mov\w+|budg\w+",
    "high": r"high",
    "low": r"low",
    "good": r"good|fine|great|perfect|9\d ?%|100 ?%",
    "poor": r"poor|bad|terrible|chance",
}
_COMPARED = re.compile(
    r"\b(?:(lower|less|smaller|below)|(higher|greater|larger|bigger|above)|(better)|(worse))\b"
)


def symptom_entries(said: str) -> tuple[list[Entry], bool]:
    """The best first, and whether they fit. If not, they are only the nearest."""
    text = re.sub(r"n['’]t\b|\bcannot\b", " not", said[:_LONGEST].lower().replace("_loss", " loss"))
    text = " ".join(re.sub(r"\b(does|is|do|wo|ca|did)nt\b", "not", text).split())
    fits: dict[str, int] = {}
    near: dict[str, int] = {}
    for entry in entries():
        for parts in (symptom.split(" & ") for symptom in entry.symptoms):
            count = sum(_affirms(part, text) for part in parts)
            if count == len(parts):
                fits[entry.id] = max(count, fits.get(entry.id, 0))
            elif count >= 2 and _affirms(parts[-1], text):
                near[entry.id] = count
    by_curves = _by_curves(text)
    if len(by_curves) == 1:
        fits = {by_curves[0]: 2, **fits}
    ranked = sorted(fits or near, key=lambda name: -(fits or near)[name])
    known = {entry.id: entry for entry in entries()}
    return [known[name] for name in (ranked if fits else by_curves or ranked)], bool(fits)


def _affirms(part: str, text: str) -> bool:
    """These words are there, with no denial just before them."""
    places = (found.start() for found in re.finditer(rf"\b(?:{part})\b", text))
    return any(not _is_denied(text, at) for at in places)


def _is_denied(text: str, at: int) -> bool:
    return bool(_DENIED.search(_CLAUSE.split(text[max(0, at - 60) : at])[-1]))


def _by_curves(text: str) -> list[str]:
    """What the way of a loss or an accuracy points to. Several, if it does not tell them apart."""
    trends: dict[tuple[str, str], str] = {}  # by the set and the measure
    part, measure = "train", ""
    for clause in _CLAUSE.split(text):
        held_out, trained = re.search(_HELD_OUT, clause), re.search(r"\btrain", clause)
        if named := _METRIC.search(clause):
            measure = "loss" if named[1] else "accuracy"
        if held_out and trained and (compared := _COMPARED.search(clause)):
            if _is_denied(clause, compared.start()) or not (
                measure or compared.lastindex in (3, 4)
            ):
                return []
            first_is_better = compared[3] or compared[1 if measure == "loss" else 2]
            is_better = bool(first_is_better) == (held_out.start() < trained.start())
            return ["validation-better" if is_better else "overfitting"]
        part = "held out" if held_out and not trained else "train" if trained else part
        if measure and (trend := _trend(clause, measure)):
            trends[part, measure] = trend

    def of(part: str) -> set[str]:
        return {trend for (each, _), trend in trends.items() if each == part}

    for part in ("train", "held out"):
        loss, accuracy = trends.get((part, "loss")), trends.get((part, "accuracy"))
        if loss == "good" and accuracy in ("flat", "worse", "poor"):
            return ["accuracy-lags"]
    if of("held out") - {"good"} and of("train") == {"good"}:
        return ["overfitting"]
    if trends.get(("train", "loss")) == "worse":
        return ["loss-explodes"]
    if "flat" in of("train") and "good" not in of("train") | of("held out"):
        return ["not-learning"]
    if trends.get(("held out", "loss")) == "worse":
        return ["overfitting"]
    if of("held out") - {"good"}:
        return ["overfitting", "not-learning", "eval-differs"]
    return ["not-learning", "accuracy-lags"] if of("train") - {"good"} else []


def _trend(clause: str, measure: str) -> str:
    """good, flat, worse or poor; or nothing, as for "does not rise"."""
    up, down = ("worse", "good") if measure == "loss" else ("good", "worse")
    high, low = ("poor", "good") if measure == "loss" else ("good", "poor")
    meanings = {"up": up, "down": down, "high": high, "low": low, "better": "good"}
    for move, words in _MOVES.items():
        if found := re.search(rf"\b(?:{words})(?!\w)", clause):
            trend = meanings.get(move, move)
            if not _is_denied(clause, found.start()):
                return "" if trend == "moves" else trend
            if move in ("high", "low", "good"):
                return "poor" if trend == "good" else ""
            return "flat" if trend in ("good", "moves") else ""
    return ""
