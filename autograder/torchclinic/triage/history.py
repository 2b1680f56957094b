"""What the releases say about the attribute, keyword or operator that an error misses."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

from torchclinic.triage import names
from torchclinic.triage.names import Span

State = Literal["newer", "removed", "passing", "always", "never"]


@dataclass(frozen=True)
class Fact:
    entry: str  # the one that answers if no wording does
    state: State
    sentence: str
    surely_torchs: bool = True  # or else it only adds to the answer for a known wording


def fact(text: str) -> Fact | None:
    """About the last such message in the text."""
    text = re.sub(r"""['"`‘’“”]""", "", text[-5000:])
    found = [(hit, read) for pattern, read in _READERS for hit in re.finditer(pattern, text)]
    if not found:
        return None
    hit, read = max(found, key=lambda each: each[0].end())
    return None if re.search(r"\wError ?:", text[hit.end() :]) else read(hit)


def _dated(entry: str, shown: str, span: Span, whole: Span) -> Fact:
    """`whole` is the span of the name's owner, which the error shows to be there."""
    first, last = str(span).split("-")
    came, went, library = span.first > whole.first, span.last < whole.last, span.library
    if came and went:
        between = first if first == last else f"{first} to {last}"
        return Fact(entry, "passing", f"`{shown}` is only in {library} {between}.")
    if came:
        return Fact(entry, "newer", f"`{shown}` came with {library} {first}.")
    if went:
        return Fact(entry, "removed", f"`{shown}` was last in {library} {last}.")
    return Fact(entry, "always", f"{library} {first} has `{shown}`, and so has {last}.")


def _look_up(entry: str, owner: str, name: str, shown: str) -> Fact | None:
    members = names.members(owner)
    if not members:
        return None
    span = members.get(name)
    if span and (whole := names.lifetime(owner, span.library)):
        return _dated(entry, shown, span, whole)
    library = max(members.values()).library
    whole = names.lifetime(owner, library) or max(members.values())
    sentence = f"No {library} from {str(whole).replace('-', ' to ')} has `{shown}`."
    current = {key.lower(): key for key, span in members.items() if span.last == whole.last}
    for close in get_close_matches(name.lower(), current, n=1, cutoff=0.8):
        sentence += f" Did you mean `{current[close]}`?"
    return Fact(entry, "never", sentence)


def _elsewhere(name: str) -> str:
    """The shortest public path at which the newest releases have this name."""
    libraries = names.lifetime("torch", "torch"), names.lifetime("torchvision", "torchvision")
    newest = {span.last for span in libraries if span}
    homes = [
        owner
        for owner, span in names.owners(name).items()
        if re.fullmatch(r"torch(vision)?(\.[a-z]\w*){0,2}", owner) and span.last in newest
    ]
    return f" There is `{min(homes, key=len)}.{name}`." if homes and len(name) > 3 else ""


def _in_module(hit: re.Match[str]) -> Fact | None:
    owner, name = hit["owner"], hit["name"]
    found = _look_up("name-missing", owner, name, f"{owner}.{name}")
    if not found or found.state in ("newer", "always"):
        return found
    if found.state == "never" and "__name__" not in names.members(owner):
        return None  # only this package's modules are indexed
    return replace(found, sentence=found.sentence + _elsewhere(name))


def _on_object(hit: re.Match[str]) -> Fact | None:
    kind, name = "Tensor" if hit["owner"] == "Parameter" else hit["owner"], hit["name"]
    family = names.family(kind)
    if family and family not in _ENTRY_OF_FAMILY:
        return None
    base = {"layer": "Module", "optimizer": "Optimizer"}.get(family, kind)
    if not names.members(kind) and "in __getattr__" in hit.string:
        family, base = "layer", "Module"  # a model of the user's own
    owner = base if name in names.members(base) else kind
    found = _look_up(_ENTRY_OF_FAMILY.get(family, "name-missing"), owner, name, f"{owner}.{name}")
    return found and _with_certainty(found, hit, kind, name)


def _keyword(hit: re.Match[str]) -> Fact | None:
    called, name = re.sub(r"\.?__init__$", "", hit["owner"] or ""), hit["name"]
    if not names.members(f"{called}()"):
        called = _callee(called, name, hit.string[: hit.start()])
    shown = f"{called}({name}=...)"
    found = _look_up("unknown-argument", f"{called}()", name, shown)
    if not found or (found.state == "never" and "*" in names.members(f"{called}()")):
        return None
    return _with_certainty(found, hit, called, name)


def _required(hit: re.Match[str]) -> Fact | None:
    called, name = hit["owner"].removesuffix(".__init__"), hit["name"]
    found = _look_up("missing-argument", f"{called}()", name, f"{called}({name}=...)")
    if not found or found.state == "never":
        return None
    return found if "_" in called + name else _with_certainty(found, hit, called, name)


def _not_a_container(hit: re.Match[str]) -> Fact | None:
    if names.family(kind := hit["owner"]) != "layer":
        return None
    return _with_certainty(Fact("not-a-module", "always", ""), hit, kind, "")


def _callee(method: str, keyword: str, before: str) -> str:
    """Before Python 3.10 the message names a method without its class."""
    if "." in method:
        return ""
    spans = names.owners(keyword)
    takers = [
        owner[:-2]
        for owner, span in spans.items()
        if re.fullmatch(rf"\w+\.{method}\(\)" if method else r"\w+\(\)", owner)
        and span != names.lifetime(owner, span.library)
    ]
    on_the_line = [each for each in takers if re.search(rf"\b{each}\(", before[-300:])]
    if on_the_line:
        return min(on_the_line, key=len)
    telling = "_" in keyword and all(span.library == "torch" for span in spans.values())
    return min(takers, key=len, default="") if telling else ""


def _operator(hit: re.Match[str]) -> Fact | None:
    owner = f"{hit['owner']}::"
    return _look_up("operator-missing", owner, hit["name"], owner + hit["name"])


def _with_certainty(found: Fact, hit: re.Match[str], owner: str, name: str) -> Fact:
    """Other libraries have a `Tensor`, a `Resize` and a `load` too, but no `ReduceLROnPlateau`."""
    rare_owner = re.search(r"[a-z][A-Z]|\dd$|[a-z]_[a-z]+_", owner) and names.members(f"{owner}()")
    rare_name = found.state not in ("always", "never") and "_" in name.strip("_")
    named = re.search(r"\btorch(vision)?\b|\b(nn|F|optim)\.\w", hit.string)
    return replace(found, surely_torchs=bool(rare_owner or rare_name or named))


_ENTRY_OF_FAMILY = {
    "layer": "module-attribute",
    "optimizer": "optimizer-attribute",
    "scheduler": "optimizer-attribute",
}
_MODULE = r"(?P<owner>torch(?:vision)?(?:\.\w+)*)"
_READERS: list[tuple[str, Callable[[re.Match[str]], Fact | None]]] = [
    (rf"module\s+{_MODULE}\s+has\s+no\s+attribute\s+(?P<name>\w+)", _in_module),
    (rf"cannot\s+import\s+name\s+(?P<name>\w+)\s+from\s+{_MODULE}\b(?!\w)", _in_module),
    (rf"from {_MODULE} import .*\s+ImportError: cannot import name (?P<name>\w+)", _in_module),
    (rf"No\s+module\s+named\s+{_MODULE}\.(?P<name>\w+)", _in_module),
    (r"(?<![\w.])(?P<owner>[\w.]+)\s+object\s+has\s+no\s+attribute\s+(?P<name>\w+)", _on_object),
    (
        r"(?:(?<![\w.])(?P<owner>[\w.]+)\(\)\s+got\s+an\s+)?"
        r"unexpected\s+(?:keyword\s+)?argument\s+(?P<name>\w+)",
        _keyword,
    ),
    (r"(?<![\w.])(?P<owner>[\w.]+)\(\) missing \d required \S+ \w+: (?P<name>\w+)", _required),
    (r"\b(?P<owner>\w+) object is not (?:iterable|subscriptable)", _not_a_container),
    (r"(?:builtin op:|such operator|schema for)\s+(?P<owner>\w+)::(?P<name>\w+)", _operator),
    (r"_OpNamespace (?P<owner>\w+) object has no attribute (?P<name>\w+)", _operator),
]
