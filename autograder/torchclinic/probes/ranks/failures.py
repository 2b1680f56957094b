"""Telling from the ranks' records that a launch has failed, and how."""

from collections import Counter
from collections.abc import Sequence

from torchclinic.errors import ClinicError
from torchclinic.probes.places import Place
from torchclinic.probes.ranks.collectives import Collective
from torchclinic.probes.ranks.journal import Rank


class RankError(ClinicError):
    """One rank raised an error or died."""

    def __init__(self, rank: Rank) -> None:
        where = f" at {rank.place}:\n    {rank.place.code}\n" if rank.place else ": "
        super().__init__(f"Rank {rank.number} failed{where}{rank.error}")
        self.rank = rank


class Hang(ClinicError):
    """The ranks would wait for ever. `matched` counts each rank's collectives before they part."""

    def __init__(self, ranks: Sequence[Rank]) -> None:
        self.ranks, self.matched = ranks, _matched_counts(ranks)
        self.has_subgroups = any(len(group) < len(ranks) for group in _by_group(ranks))
        lines = ["The ranks would hang."]
        if not self.has_subgroups:
            lines[0] += f" They agree on {self.matched[0]} collectives, and then:"
        for rank in ranks:
            lines.append(f"  rank {rank.number} {self.doing(rank)}")
            if place := self.place(rank):
                lines.append(f"      {place}: {place.code}")
        super().__init__("\n".join(lines))

    def _unmatched(self, rank: Rank) -> Collective | None:
        return next(iter(rank.collectives[self.matched[rank.number] :]), None)

    def is_waiting(self, rank: Rank) -> bool:
        return self._unmatched(rank) is not None or not rank.has_ended

    def doing(self, rank: Rank) -> str:
        if collective := self._unmatched(rank):
            among = f" among ranks {list(collective.group)}" if self.has_subgroups else ""
            return f"waits in {collective}{among}"
        if rank.has_ended:
            return "has returned"
        return f"waits in {rank.waiting_in}" if rank.waiting_in else "runs on and on"

    def place(self, rank: Rank) -> Place | None:
        if collective := self._unmatched(rank):
            return collective.place
        return None if rank.has_ended else rank.waiting_at


class Interrupted(KeyboardInterrupt):
    """Says where each rank was. It holds what they `printed`, which a check would keep back."""

    def __init__(self, ranks: Sequence[Rank], printed: Sequence[str]) -> None:
        lines = [*printed, "The ranks were interrupted."]
        for rank in ranks:
            doing = f"was waiting in {rank.waiting_in}" if rank.waiting_in else "was running"
            if rank.has_ended:
                doing = f"had failed: {rank.error}" if rank.error else "had returned"
            lines.append(f"  rank {rank.number} {doing}")
            if place := rank.place if rank.has_ended else rank.waiting_at:
                lines.append(f"      {place}: {place.code}")
        super().__init__("\n".join(lines))

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through our own code."""
        return [str(self)]


Sequences = dict[int, list[Collective]]  # of one group, by rank


def _by_group(ranks: Sequence[Rank]) -> dict[tuple[int, ...], Sequences]:
    groups: dict[tuple[int, ...], Sequences] = {}
    for rank in ranks:
        for collective in rank.collectives:
            if collective.group not in groups:
                groups[collective.group] = {number: [] for number in collective.group}
            groups[collective.group].setdefault(rank.number, []).append(collective)
    return groups


def _agreed_count(sequences: Sequences) -> int:
    rows = list(zip(*sequences.values(), strict=False))
    return next((n for n, row in enumerate(rows) if len(set(row)) > 1), len(rows))


def _matched_counts(ranks: Sequence[Rank]) -> list[int]:
    """For each rank, how many collectives come before its first that lacks a partner."""
    agreed = {group: _agreed_count(sequences) for group, sequences in _by_group(ranks).items()}
    counts = []
    for rank in ranks:
        seen: Counter[tuple[int, ...]] = Counter()
        for collective in rank.collectives:
            if seen[collective.group] == agreed[collective.group]:
                break
            seen[collective.group] += 1
        counts.append(seen.total())
    return counts


def _cannot_go_on(sequences: Sequences, ranks: Sequence[Rank]) -> bool:
    agreed = _agreed_count(sequences)
    behind = [ranks[number] for number, own in sequences.items() if len(own) == agreed]
    return len(behind) < len(sequences) and all(rank.has_ended for rank in behind)


def failure(ranks: Sequence[Rank]) -> RankError | Hang | None:
    """No clock is needed: once each rank has ended or gone past the last match, all is decided."""
    counts = _matched_counts(ranks)
    behind = [rank for rank in ranks if len(rank.collectives) == counts[rank.number]]
    if not all(rank.has_ended for rank in behind):
        return None
    is_stuck = any(_cannot_go_on(sequences, ranks) for sequences in _by_group(ranks).values())
    return first_error(behind) or (Hang(ranks) if is_stuck else None)


def first_error(ranks: Sequence[Rank]) -> RankError | None:
    failed = [rank for rank in ranks if rank.state in ("raised", "died")]
    # A broken connection is the echo of another rank's failure.
    failed.sort(key=lambda rank: "Connection" in rank.error)
    return RankError(failed[0]) if failed else None
