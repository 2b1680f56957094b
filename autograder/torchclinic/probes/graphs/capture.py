"""The record of a block: its graphs, breaks and recompiles."""

from dataclasses import dataclass, field

from torch.fx import GraphModule

from torchclinic.probes.places import Place


@dataclass(frozen=True)
class BreakOrRecompile:
    """A graph break or a recompile, with Dynamo's reason for it."""

    reason: str
    place: Place | None

    def __str__(self) -> str:
        return self.reason + (f"\n    {self.place}: {self.place.code}" if self.place else "")


@dataclass
class Capture:
    graphs: list[GraphModule] = field(default_factory=list)
    breaks: list[BreakOrRecompile] = field(default_factory=list)
    recompiles: list[BreakOrRecompile] = field(default_factory=list)
    runs: list[int] = field(default_factory=list)  # each run of a graph, as an index into `graphs`
    backends: set[str] = field(default_factory=set)  # the names of those that were asked for
    gave_up: bool = False  # a function reached the recompile limit

    def __str__(self) -> str:
        lines = [f"graphs compiled: {len(self.graphs)}, runs of a graph: {len(self.runs)}"]
        for kind, events in ("break", self.breaks), ("recompile", self.recompiles):
            lines += [f"{kind}: {event}" for event in events[:3]]
            if len(events) > 3:
                lines.append(f"… and {len(events) - 3} more")
        if self.gave_up:
            lines.append("Dynamo reached its recompile limit and gave up.")
        return "\n".join(lines)


def operations(graph: GraphModule) -> list[str]:
    """The names of a graph's operations, in order."""
    calls = (node.target for node in graph.graph.nodes if node.op.startswith("call"))
    return [getattr(target, "__name__", str(target)) for target in calls]
