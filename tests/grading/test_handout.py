"""A notebook is graded on the cases that it was handed out with."""

from dataclasses import replace

import pytest

from tests.notebooks import FIRST, SECOND, THIRD, blank, remove, strip_marks
from torchclinic.grading.handout import as_handed_out
from torchclinic.packs import COURSE


@pytest.fixture(autouse=True)
def third_case_is_new(monkeypatch):
    start, *others = COURSE.chapters
    cases = *start.cases[:2], replace(start.cases[2], edition=2)
    monkeypatch.setitem(vars(COURSE), "chapters", (replace(start, cases=cases), *others))


def without(notebook, case):
    remove(notebook, case, f"story-{case}", f"try-{case}", f"check-{case}")
    return notebook


def cases_of(notebook):
    return [case.id for case in as_handed_out(notebook)[1].cases.values()]


@pytest.mark.parametrize("is_stripped", [False, True])
def test_a_case_added_later_does_not_count_and_a_deleted_one_does(is_stripped):
    old, new = without(without(blank(), THIRD), SECOND), without(blank(), SECOND)
    old.metadata.torchclinic.cases.pop()
    for notebook in (old, new) * is_stripped:
        strip_marks(notebook)
    assert cases_of(old) == [FIRST, SECOND]
    assert cases_of(new) == [FIRST, SECOND, THIRD]


def test_a_new_case_counts_if_it_was_handed_out_and_deleted():
    assert cases_of(without(blank(), THIRD)) == [FIRST, SECOND, THIRD]
