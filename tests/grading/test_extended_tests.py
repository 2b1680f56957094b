"""A case to whose test the instructor has added code."""

import pytest

from tests.notebooks import FIRST, blank, cell, solved
from torchclinic.execution.workplace import Workplace
from torchclinic.grading.grade import grade_against
from torchclinic.grading.master import Master
from torchclinic.grading.options import Settings

NAME = f"check-{FIRST}"
CHECK = cell(blank(), NAME).source
ASSERT = "assert to_fractions.__doc__ == 'Scales.', 'open sesame'"
TESTS = {
    "after": f"{CHECK}\n{ASSERT}",
    "before": f"{ASSERT}\n{CHECK}",
    "nested": f"%time pass\nwith torch.no_grad():\n    {CHECK}\n{ASSERT}",
}


def graded(test, is_hidden, doc, by):
    given, notebook = blank(), solved()
    if not is_hidden:
        cell(given, NAME).source = cell(notebook, NAME).source = test
    master = Master("00_start", given, {NAME: test} if is_hidden else {})
    answer = f"check = None\ndef to_fractions(p):\n    {doc!r}\n    return p.float() {by} 255"
    cell(notebook, FIRST).source = answer
    with Workplace(Settings().rules(master.modules)) as workplace:
        result = grade_against(master, notebook, workplace, Settings())
    case = result.cases[0]
    assert (case.id, case.title, result.notes) == (FIRST, master.title(FIRST), [])
    assert case.title != FIRST
    return case


@pytest.mark.parametrize(
    ("shape", "is_hidden"), [("after", False), ("before", True), ("nested", True)]
)
def test_both_must_pass_and_the_diagnosis_stays(shape, is_hidden):
    test = TESTS[shape]
    assert graded(test, is_hidden, "Scales.", "/").score == 1
    wrong = graded(test, is_hidden, "", "//")
    assert (wrong.score, wrong.mistake) == (0, "fractions-rounded-away")
    assert "sesame" not in wrong.message
    half = graded(test, is_hidden, "", "/")
    assert half.score == 0 and "instructor added raised AssertionError" in half.message
    assert ("sesame" in half.message) != is_hidden and "Scales" not in half.message
