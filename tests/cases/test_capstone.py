"""A capstone check reports exactly the faults that a program has, in every combination."""

import sys

import pytest

from tests.trials import answers
from torchclinic.checking.catalog import case_files, load_case
from torchclinic.checking.judge import judge

CASES = [name for name, path in case_files().items() if path.parent.name == "capstone"]


@pytest.mark.parametrize("case_id", CASES)
def test_every_subset_of_faults_is_counted(case_id, request):
    if load_case(case_id).runs_on == "ranks" and request.config.getoption("--seeds") < 10:
        pytest.skip("launches ranks 32 times; runs with --seeds 10 or more")
    answers(case_id)
    variants = sys.modules[f"tests.answers.capstone.{case_files()[case_id].stem}"].VARIANTS
    for seed, answer in enumerate(variants.subsets(range(len(variants.faults) + 1))):
        mistake = judge(case_id, answer.value, seed).mistake
        assert (mistake and mistake.code) == answer.diagnosis
        if mistake:
            assert mistake.headline.startswith(f"{answer.diagnosis.count('+') + 1} fault")
            assert "+".join(sorted(mistake.faults)) == answer.diagnosis and mistake.at is None
