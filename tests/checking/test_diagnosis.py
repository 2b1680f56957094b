import json
from dataclasses import asdict

import pytest

from torchclinic.checking.diagnosis import Diagnosis, Exhibit
from torchclinic.probes.places import Place

WHOLE = Diagnosis(
    "off",
    "It is off.",
    [Exhibit("By one."), Exhibit("expected  1\nyours     2", is_listing=True)],
    Place("Cell In[3]", "f", 2, "return x + 1"),
    "ValueError: no",
    "Why?",
    {"leak": "The sets overlap."},
)
SENT = json.loads(json.dumps(asdict(WHOLE)))
TEXT = """\
It is off.
1. The sets overlap.
By one.
    expected  1
    yours     2
Cell In[3], line 2, in f:
    return x + 1
    ValueError: no
Why?"""


def test_it_comes_through_json_whole():
    assert Diagnosis.from_json(SENT) == WHOLE and WHOLE.text == TEXT


@pytest.mark.parametrize("field", SENT)
def test_whatever_a_notebook_sends_comes_out_small_and_well_formed(field):
    long = "x" * 100_000
    for value in [
        *(None, 7, long, [None, [long]], {long: [long]}, dict.fromkeys(map(str, range(5000)), "x")),
        [{"text": long, "is_listing": True}] * 100,
        [{"text": 7, "is_listing": long}],
        {"where": long, "function": None, "number": 1, "code": [long]},
        {"where": "", "function": "", "number": 10**5000, "code": ""},
    ]:
        found = Diagnosis.from_json({**SENT, field: value})
        if field in ("mistake", "headline") and not isinstance(value, str):
            assert found is None
        else:
            stored = json.dumps(asdict(found))
            assert len(stored) < 40_000 and found.text.strip()
            assert Diagnosis.from_json(json.loads(stored)) == found
