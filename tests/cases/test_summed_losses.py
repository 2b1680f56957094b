"""A sum in place of the mean is named as that, though a loss scale or clipping may disguise it."""

import pytest

from tests.faults import Variants
from tests.trials import source_of
from torchclinic.checking.catalog import case_files
from torchclinic.checking.judge import judge

LOSS = "F.mse_loss(model(x), y)"
AMP = [case_id for case_id, path in case_files().items() if path.parent.name == "amp"]


@pytest.mark.parametrize("case_id", [each for each in AMP if LOSS in source_of(each)[1].solution])
def test_a_summed_loss_is_named_in_every_mixed_precision_loop(case_id):
    summed = {LOSS: 'F.mse_loss(model(x), y, reduction="sum")'}
    answer = Variants(case_id, {}).edited("summed", summed)
    for seed in range(3):
        assert judge(case_id, answer, seed).mistake.code == "loss-summed"
