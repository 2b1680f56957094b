"""The diagnoses of breaks and recompiles that this chapter's checks share."""

from collections.abc import Iterator
from contextlib import contextmanager

from torchclinic.checking import Mistake, Table
from torchclinic.probes import graphs
from torchclinic.probes.graphs import BreakOrRecompile, Capture
from torchclinic.probes.places import Place


def listing(kind: str, events: list[BreakOrRecompile]) -> list[str]:
    """One line for each line of the learner's, with Dynamo's first reason for it."""
    by_place: dict[Place | None, list[BreakOrRecompile]] = {}
    for event in events:
        by_place.setdefault(event.place, []).append(event)
    lines = []
    for place, group in by_place.items():
        times = f" ({len(group)} times)" * (len(group) > 1)
        where = f" at line {place.number}, `{place.code}`" if place else ""
        lines.append(f"{kind}{times}{where}: `{group[0].reason.replace('`', '')}`")
    return lines


def first_place(events: list[BreakOrRecompile]) -> Place | None:
    return next((event.place for event in events if event.place), None)


@contextmanager
def watch() -> Iterator[Capture]:
    """`graphs.watch`, with an error in tracing shown at the learner's line."""
    try:
        with graphs.watch() as seen:
            yield seen
    except graphs.TracingError as error:
        summary = [line.strip() for line in str(error).splitlines() if line.strip()][:2]
        raise Mistake(
            "cannot-be-traced",
            "Dynamo raised an error while it traced your code.",
            *(line[:400] for line in summary),
            ask="Does the code run without compiling? If so, what does that line need to know?",
            at=graphs.place_in(str(error)),
        ) from None


def expect_no_breaks(seen: Capture, ask: str) -> None:
    if seen.breaks:
        raise Mistake(
            "graph-breaks",
            "Dynamo cannot capture your code without a graph break.",
            Table({"graphs compiled": len(seen.graphs), "lines that break": len(seen.breaks)}),
            *listing("Break", seen.breaks),
            ask=ask,
            at=first_place(seen.breaks),
        )
    if not seen.graphs:
        raise Mistake(
            "nothing-compiled",
            "Dynamo captured no graph at all.",
            ask="Does the result come from tensor operations, and is compiling left switched on?",
        )


def expect_few_graphs(seen: Capture, allowed: int, during: str, ask: str) -> None:
    if len(seen.graphs) > allowed:
        raise Mistake(
            "recompiles",
            f"Your code is compiled {len(seen.graphs)} times {during}.",
            Table({"graphs allowed": allowed, "graphs compiled": len(seen.graphs)}),
            *listing("Recompile", seen.recompiles),
            "Dynamo then reached its limit, and compiled no more." * seen.gave_up,
            ask=ask,
            at=first_place(seen.recompiles[::-1]),
        )
