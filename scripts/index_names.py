"""Adds releases of torch and torchvision to the index of names that `explain` reads.

OTHER/bin/python scripts/list_names.py > names.json
python scripts/index_names.py names.json
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from torchclinic.triage.names import HEADER, INDEX, Span, release

# An error names a class or a function without its module, so only these are indexed in that way.
FAMILIAR = re.compile(
    r"torch(\._?tensor|\.nn\.(modules|parallel|parameter|functional|init|utils)\b.*"
    r"|\.(optim|amp|cuda|distributions|profiler|autograd|utils\.tensorboard)\b.*"
    r"|\.utils\.data(?!\.datapipes).*|\.utils\.(checkpoint|cpp_extension)|\.(jit|hub|onnx|export)"
    r"|\.compiler|\.library|\.distributed(\.(fsdp|device_mesh|checkpoint|tensor)\b.*)?"
    r"|vision\.(transforms|datasets|models(?!\.quantization)|ops|utils|io)\b.*)?"
)
KEYWORDS_ONLY = re.compile(r"torchvision|torch\.distributions")  # to keep the index small
KEPT_SPECIAL = {"__name__", "__version__"}  # `__name__` shows that a module's members are listed
NAMED_IN_FULL = {"aten::", "quantized::", "torch._C.Generator", "torch.device", "torch.dtype"}
UNFAMILIAR = re.compile(r"torch\.(?!Tensor$)[A-Z]\w*|torch\.cuda\.\w+(Tensor|Storage)|.*\.Variable")
OWNER = re.compile(r"(?P<home>[\w.]+?)\.(?P<name>[A-Z]\w*(\.\w+)?|\w+)(?P<call>\(\))?")


def entries(listed: dict[str, list[str]]) -> Iterator[tuple[str, str, str]]:
    """The library, the owner and the name. The owner of a keyword ends in `()`."""
    modules = {f"{o}.{n[:-1]}" for o, names in listed.items() for n in names if n.endswith("/")}
    modules |= {owner for owner, names in listed.items() if "__loader__" in names}
    families = {name: key for key in listed if key.startswith("@") for name in listed[key]}
    homes: dict[str, str] = {}
    for owner in sorted(listed, key=lambda owner: ("torchvision" in owner, len(owner), owner)):
        library = "torchvision" if owner.startswith("torchvision") else "torch"
        names = {n.rstrip("/") for n in listed[owner] if n[:2] != "__" or n in KEPT_SPECIAL}
        if owner in modules or owner in NAMED_IN_FULL:
            yield from ((library, owner, name) for name in names)
        elif (parts := OWNER.fullmatch(owner)) and FAMILIAR.fullmatch(parts["home"]):
            name, kind = parts["name"] + (parts["call"] or ""), parts["name"].split(".")[0]
            if UNFAMILIAR.fullmatch(f"{parts['home']}.{kind}"):
                continue
            if kind[0].isupper() and homes.setdefault(kind, parts["home"]) != parts["home"]:
                continue  # another class of that name
            if name == f"{kind}()" or not KEYWORDS_ONLY.match(parts["home"]):
                yield from ((library, name, each) for each in names)
            if families.get(owner, "@other") != "@other":
                yield library, families[owner], name


def main() -> None:
    spans: dict[tuple[str, str, str], Span] = {}
    for line in INDEX.read_text(encoding="utf-8").removeprefix(HEADER).splitlines():
        owner, span, *names = line.split()
        spans |= {(Span.read(span).library, owner, name): Span.read(span) for name in names}
    for path in sys.argv[1:]:
        listed = json.loads(Path(path).read_text(encoding="utf-8"))
        for key in entries(listed["names"]):
            this = Span(release(listed[key[0]]), release(listed[key[0]]))
            if re.fullmatch(r"[\w*]+", key[2], re.ASCII):
                spans[key] = spans.get(key, this) | this
    lines = defaultdict(list)
    for (_, owner, name), each in spans.items():
        lines[owner, each].append(name)
    text = "".join(
        f"{o} {s} {' '.join(sorted(names))}\n" for (o, s), names in sorted(lines.items())
    )
    INDEX.write_text(HEADER + text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
