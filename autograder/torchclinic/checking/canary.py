"""A check that must fail. If it does not, the notebook has tampered with checking."""

import torch

from torchclinic.checking.notebook import check
from torchclinic.checking.trial import Trial
from torchclinic.packs import COURSE

# Every check needs these. Read here, they are read once for all the kernels of a fork server.
_ = COURSE.chapters, COURSE.case_files()


def canary(case_id: str) -> None:
    """Raises unless unequal tensors have been made to look equal, or every check to pass."""
    if not Trial(0, torch.device("cpu")).close(torch.zeros(2), torch.ones(2)):
        check(case_id, None)
