"""From pasted text to the entries that explain it, best first."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from torchclinic.triage import guessing, history, symptoms, wording
from torchclinic.triage.entries import Entry, Variant, entries

MOST = 3
_NEARBY = 400  # characters on each side of a wording in which its variants are sought
_ORDER = {"error": 0, "vague": 1, "area": 2, "warning": 3}
_UNSURE = "area", "near"
_EXCEPTION = re.compile(r"\b\w*(Error|Exception|Warning)\b ?[:(\[]|Traceback \(|\berror[:\[]")
_OTHER_FRAMEWORK = re.compile(
    r"(?i)\b(tensorflow|keras|jax|paddle|mxnet|mindspore|cupy|ggml|dglerror|physx|lua\b)"
    r"|deepspeed\w{1,80}' object|non-zero status code returned"  # the last from ONNX Runtime
)
_NAMESAKE = re.compile(r"(No module named ['\"]?)torch(?!vis|aud)(?=\w)")  # such as torchmetrics
_LUA_TORCH = re.compile(r"\blua(rocks|jit)|\.lua:\d")  # it shares the name, and many messages


@dataclass(frozen=True)
class Match:
    id: str
    chapter: str
    cases: list[str]
    cause: str
    fix: str
    kind: str
    variant: str = ""


def matches(pasted: str) -> list[Match]:
    """Empty if it is not known. Only an error that shows itself to be torch's is guessed at."""
    text = _NAMESAKE.sub(r"\1", wording.plain(pasted))
    if _OTHER_FRAMEWORK.search(text) and not re.search(r"(?i)\b(py)?torch\b", text):
        return []
    if _LUA_TORCH.search(text):
        return []
    fact = history.fact(text)
    found = list(_by_wording(text, fact))
    ending = wording.squeezed(text[-2 * _NEARBY :]).lower()
    if fact and fact.surely_torchs and _leaves_the_error_open(found, text):
        entry = next(entry for entry in entries() if entry.id == fact.entry)
        found = [_match(entry, {}, ending, fact), *(m for m in found if m.kind != "area")]
    if not found and not _EXCEPTION.search(text):
        named, do_fit = symptoms.symptom_entries(text)
        found = [_match(entry, {}) for entry in named]
        found = found if do_fit else [replace(match, kind="near") for match in found]
    if _leaves_the_error_open(found, text) and (guess := guessing.guess(text)):
        others = [match for match in found if match.kind not in _UNSURE and match.id != guess.id]
        found = [replace(_match(guess, {}, ending), kind="guess"), *others]
    return found[:MOST]


def _leaves_the_error_open(found: list[Match], text: str) -> bool:
    if not found or found[0].kind in _UNSURE:
        return True
    kind, message = guessing.last_message(text)
    return found[0].kind == "warning" and kind.endswith("Error") and not any(_by_wording(message))


def _match(
    entry: Entry, values: dict[str, str], nearby: str = "", fact: history.Fact | None = None
) -> Match:
    def fits(variant: Variant) -> bool:
        if fact and fact.state in variant.releases:
            return True
        return any(wording.last_place(each, nearby) for each in variant.wordings)

    variant = next(filter(fits, entry.when), Variant("", entry.cause, entry.fix))
    cause = variant.cause
    if fact and fact.state in variant.releases:
        cause = f"{fact.sentence} {cause}"
    for detail in entry.details:
        with suppress(KeyError):
            cause = f"{detail.format_map(values)} {cause}"
            break
    return Match(
        entry.id, entry.chapter, list(entry.cases), cause, variant.fix, entry.kind, variant.name
    )


def _by_wording(text: str, fact: history.Fact | None = None) -> Iterator[Match]:
    """A traceback ends in its error, so the last one found comes first."""
    squeezed = wording.squeezed(text)
    lower, hits = squeezed.lower(), []
    for entry in entries():
        for each in entry.wordings:
            if found := wording.last_place(each, lower):
                if not entry.needs or wording.last_place(entry.needs, lower):
                    hits.append((entry, found))
                break
    hits.sort(key=lambda hit: (_ORDER[hit[0].kind], -hit[1].end(), hit[1].start()))
    for place, (entry, hit) in enumerate(hits):
        if entry.kind == "area" and place:
            continue
        if not any(b.start() < hit.end() and hit.start() < b.end() for _, b in hits[:place]):
            nearby = lower[max(hit.start() - _NEARBY, 0) : hit.end() + _NEARBY]
            values = wording.values(hit, squeezed)
            match = _match(entry, values, nearby, None if place else fact)
            if any(variant.is_guess for variant in entry.when if variant.name == match.variant):
                yield _match(entry, values)
                match = replace(_match(entry, {}, nearby), kind="guess")
            yield match
