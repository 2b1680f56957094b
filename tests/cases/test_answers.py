"""Every case against its starter, its solution and its trial answers.

`pytest tests/cases -k tensors/ --seeds 50` tries one chapter harder.
`pytest tests/cases -k rows-do-not -s --seeds 1` prints each diagnosis of a case.
"""

import pytest

from tests.trials import answers, source_of
from torchclinic.authoring.proving import gaps, wrong_verdicts
from torchclinic.checking import views
from torchclinic.checking.catalog import case_files, load_case
from torchclinic.checking.judge import judge
from torchclinic.packs import COURSE

every_case = pytest.mark.parametrize(
    "case_id", case_files(), ids=[f"{p.parent.name}/{name}" for name, p in case_files().items()]
)


@every_case
def test_each_answer_gets_its_verdict(case_id, request):
    seeds, source = request.config.getoption("--seeds"), source_of(case_id)[0]
    for answer in answers(case_id) if request.config.getoption("capture") == "no" else []:
        if not (verdict := judge(case_id, answer.value, 0)).passed:
            print(f"\n--- {answer.name}\n{views.failure(verdict).text}")
    errors = list(wrong_verdicts(source, case_id, answers(case_id), seeds))
    assert not errors, "\n\n".join(errors)


@every_case
def test_case_is_complete(case_id):
    assert list(gaps(COURSE, case_id, answers(case_id))) == []
    assert load_case(case_id).read_more
