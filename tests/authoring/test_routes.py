"""What the README and the first chapter say about the others."""

import re

import pytest

from torchclinic import course
from torchclinic.packs import COURSE

README = (course.ROOT / "README.md").read_text(encoding="utf-8")
TEXTS = {path.stem[:2]: path.read_text(encoding="utf-8") for path in COURSE.source_paths()}
ROUTES = re.findall(r"^\| (\*\*.*?) \| (.*?) \| (\d+) \|$", README, re.MULTILINE)
FRACTIONS = {"": 0, "¼": 0.25, "½": 0.5, "¾": 0.75}


def opening(number):
    return " ".join(TEXTS[number].partition('role="setup"')[0].replace("#", " ").split())


def hours_of(number):
    """One figure for each part that can be done alone."""
    said = re.findall(r"\*\*(\d+)([¼½¾]?) (hours|minutes)\*\*", opening(number))
    return [(int(n) + FRACTIONS[part]) / (60 if unit == "minutes" else 1) for n, part, unit in said]


def chapters_of(route):
    for piece in route.split(", "):
        first, *last = re.findall(r"\d\d", piece)
        for number in range(int(first), int(*last or [first]) + 1):
            yield f"{number:02}", "first half" in piece


@pytest.mark.parametrize(("name", "route", "hours"), ROUTES)
def test_a_route_takes_the_hours_of_its_chapters_and_lacks_none_that_they_need(name, route, hours):
    assert f"| {name} | {route} | {hours} |" in TEXTS["00"]
    total, done = 0, set()
    for number, is_half in chapters_of(route):
        total += hours_of(number)[0] if is_half else sum(hours_of(number))
        needs = re.search(r"(You|Both) need.*?\.\s", opening(number))[0]
        assert set(re.findall(r"\((\d\d)_\w+\.ipynb\)", needs)) <= done
        done.add(number)
    assert round(total) == int(hours)


def test_every_chapter_is_on_the_map_and_in_the_readme_with_its_cases():
    assert len(ROUTES) == 5
    for chapter in COURSE.chapters:
        cases = [case for case in chapter.cases if not case.id.startswith("build-")]
        assert f"(notebooks/{chapter.notebook.name}) | {len(cases)} |" in README
        assert chapter.stem == "00_start" or f"({chapter.notebook.name}) |" in TEXTS["00"]
