"""Running a check on two ranks, with a hang or an error on either turned into a diagnosis."""

from collections.abc import Callable
from typing import Any

from torchclinic.checking.evidence import Picture
from torchclinic.checking.mistake import Mistake
from torchclinic.probes.ranks import Hang, Rank, RankError, launch


def on_ranks(function: Callable[..., Any], *args: Any, **options: Any) -> list[Any]:
    """Each rank's result. The options are those of `rank_records`.

    A rank that finds a `Mistake` returns it, and it is raised here.
    """
    results = [rank.result for rank in rank_records(function, *args, **options)]
    for result in results:
        if isinstance(result, Mistake):
            raise result
    return results


def rank_records(
    function: Callable[..., Any],
    *args: Any,
    size: int = 2,
    join: bool = True,
    ask: str = "Does every rank reach the same collectives, in the same order?",
    errors: dict[str, Mistake] | None = None,
) -> list[Rank]:
    """`ask` goes with a hang. `errors` gives the diagnosis for an error that contains a text."""
    try:
        return launch(function, *args, size=size, join=join)
    except Hang as hang:
        from torchclinic.probes.ranks.picture import draw_hang  # the ranks import this module too

        waiting = [rank for rank in hang.ranks if hang.is_waiting(rank)]
        headline = "The job would hang: the ranks are waiting in different calls."
        if len(waiting) < len(hang.ranks):
            headline = f"The job would hang: rank {waiting[0].number} waits for one that has left."
        picture = Picture(draw_hang(hang), str(hang))
        raise Mistake("hangs", headline, picture, ask=ask, at=hang.place(waiting[0])) from None
    except RankError as failed:
        rank = failed.rank
        ask = "What does that line get on this rank? What you print shows under the verdict."
        if rank.place is None:
            ask = "The check used what your code gave back. Is that what the story describes?"
        unforeseen = Mistake("raised", f"Your code failed on rank {rank.number}.", ask=ask)
        known = (mistake for text, mistake in (errors or {}).items() if text in rank.error)
        mistake = next(known, unforeseen)
        mistake.at = rank.place
        mistake.evidence.append(f"On rank {rank.number}: `{rank.error.splitlines()[0][:240]}`")
        raise mistake from None
