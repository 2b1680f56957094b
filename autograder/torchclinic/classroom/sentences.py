"""Sentences on changed and held marks, made from their JSON, which needs no nbgrader."""

from typing import Any


def describe_change(change: dict[str, Any]) -> str:
    absent = "no such case" if change["case"] else "held"
    before, after = (absent if change[k] is None else f"{change[k]:g}" for k in ("before", "after"))
    where = ", ".join(filter(None, [change["assignment"], change["student"], change["case"]]))
    return f"Mark changed: {where}: {before} -> {after}, because {change['why']}."


def describe_holds(marks: list[dict[str, Any]]) -> list[str]:
    """A sentence for each reason for which marks, given as JSON, are held."""
    groups: dict[tuple[str, str], list[str]] = {}
    for mark in marks:
        if mark["held"]:
            who = f"{mark['student']} ({mark['name']})" if mark["name"] else mark["student"]
            groups.setdefault((mark["assignment"], mark["held"]), []).append(who)
    return [f"{name}: held for {', '.join(who)}: {why}." for (name, why), who in groups.items()]
