"""Finding a message's wording in pasted text, through prefixes, colours and line wraps.

A wording is literal text, in which case, white space and quotes do not count. `<a|b>` is a choice,
`…` is a gap, `¶` is the end of the text, and `{name:kind}` reads a value of a kind below.
"""

import re
import unicodedata
from functools import cache, lru_cache

_DTYPE = (
    r"(?:struct)?(?:c10::|torch\.|at::)?(?:bfloat16|float8(?:_e\w{3}(?:fn)?)?"
    r"|complex(?:float|double|64|128|<\w{1,20}>)|double|half"
    r"|float(?:16|32|64)?|long(?:int|long)?|u?int(?:8|16|32|64)?|__int64|short|(?:unsigned)?char"
    r"|byte|bool)(?:tensor|type)?"
)
_KINDS = {  # each has a longest length, or a search would take quadratic time
    "n": r"-?\d{1,40}",
    "size": r"[\d.]{1,40}(?:[kmgt]ib|bytes)",
    "shape": r"(?:torch\.size\()?[\[(][\d,*-]{0,300}[\])](?:(?<=\])\))?",
    "dtype": _DTYPE,
    "device": r"(?:cpu|cuda|mps|xpu|meta|sim|npu|xla)(?::\d+)?",
    "name": r"[\w.]{1,80}?",  # something must follow it
}
_SYNTAX = {"<": "(?:", "|": "|", ">": ")", "…": ".{0,300}?", "¶": "$"}
_DTYPE_NAMES = {
    **{"double": "float64", "float": "float32", "half": "float16", "byte": "uint8"},
    **dict.fromkeys(["long", "longint", "longlong", "__int64"], "int64"),
    **{"unsignedchar": "uint8", "char": "int8", "short": "int16", "int": "int32"},
}
_COLOURS = re.compile(r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|\ufffd)\[[\d;]*[A-Za-z]|\[[\d;]{1,20}m")
_PREFIXES = re.compile(
    r"^(?:[ \t]*(?:\[[\w:,. /-]{1,40}\](?::|<std\w+>:)|\(\w+ pid=[^)\n]{1,40}\)|[\w.-]{0,30}\d: "
    r"|\d{4}-\d\d-\d\dT[\d:.]+Z|[EW]\d{4} [\d:.]+ \d+ \S+\]|E   |[>|#]+))+",
    re.MULTILINE,
)
_ESCAPES = {"\\n": "\n", "&#39;": "", "&#x27;": "", "&quot;": "", "\\'": "", '\\"': ""}
_PIECE = 8
_HEAD, _TAIL = 50_000, 150_000  # characters of a long log that are read


def plain(pasted: str) -> str:
    """The text as the program wrote it."""
    if len(pasted) > _HEAD + _TAIL:
        pasted = f"{pasted[:_HEAD]}\n{pasted[-_TAIL:]}"
    # One character at a time, since sorting a run of combining marks takes quadratic time.
    text = _COLOURS.sub("", "".join(unicodedata.normalize("NFKC", each) for each in pasted))
    for escaped, meant in _ESCAPES.items():
        text = text.replace(escaped, meant)
    return _PREFIXES.sub("", "\n".join(text.splitlines()))


def squeezed(text: str) -> str:
    """A terminal wraps in the middle of words, so no space can be trusted."""
    return re.sub(r"[^!#-&(-_a-~]+", "", text).replace("\\", "/")  # Windows paths


@cache
def compiled(wording: str) -> re.Pattern[str]:
    """It matches squeezed text in lower case."""
    parts = []
    for token in re.split(r"([<|>…¶]|\{\w+:\w+\})", wording):
        if field := re.fullmatch(r"\{(\w+):(\w+)\}", token):
            parts.append(f"(?P<{field[2]}_{field[1]}>{_KINDS[field[2]]})")
        else:
            parts.append(_SYNTAX.get(token) or re.escape(squeezed(token).lower()))
    return re.compile("".join(parts))


@cache
def _longest_literal(wording: str) -> str:
    return squeezed(max(re.split(r"<[^>]*>|…|\{\w+:\w+\}", wording), key=len)).lower()


@cache
def literal(wording: str) -> str:
    """One way of writing it, with its first choices and no values."""
    return squeezed(re.sub(r"<([^|>]*)[^>]*>|\{\w+:\w+\}", lambda m: m[1] or "", wording)).lower()


@lru_cache(maxsize=1)
def _pieces(lower: str) -> set[str]:
    return {lower[at : at + _PIECE] for at in range(len(lower))}


def last_place(wording: str, lower: str) -> re.Match[str] | None:
    """Compiling every wording would take most of a second, so its literal text is sought first."""
    text = _longest_literal(wording)
    if len(lower) > 5000 and len(text) >= _PIECE and text[-_PIECE:] not in _pieces(lower):
        return None  # thousands of scans of a long log would take most of a second too
    if text not in lower:
        return None
    return next(reversed(list(compiled(wording).finditer(lower))), None)


def values(found: re.Match[str], text: str) -> dict[str, str]:
    """What a match read, as people write it. `text` is the squeezed text in its own case."""
    read = {}
    for group, value in found.groupdict().items():
        if value is not None:
            kind, _, name = group.partition("_")
            read[name] = _spelt(kind, text[found.start(group) : found.end(group)])
    return read


def _spelt(kind: str, value: str) -> str:
    if kind == "shape":
        sizes = re.findall(r"-?\d+|\*", value)
        return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"
    if kind == "dtype":
        name = re.sub(r"^(struct)?(c10::|torch\.|at::)?|(tensor|type)$", "", value.lower())
        return _DTYPE_NAMES.get(name, name)
    return re.sub(r"(?<=\d)(?=[A-Za-z])", " ", value) if kind == "size" else value
