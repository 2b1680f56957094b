"""Each chapter's lesson and cases beside a real GPU.

A chapter has a process of its own, as in a notebook. `-k modules -rP` shows one chapter's output.
"""

import re

import pytest

from torchclinic import course
from torchclinic.packs import COURSE

pytestmark = pytest.mark.gpu
every_chapter = pytest.mark.parametrize("chapter", COURSE.chapters, ids=lambda each: each.stem)


@every_chapter
def test_the_solution_runs(chapter, program):
    said = program(f"from tests.gpu.cells import run_all; run_all({chapter.name!r})")
    # A check that fails on the GPU alone passes, with one of these notes.
    assert not re.search("but not on your|has stopped working", " ".join(said.split()))


@every_chapter
@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_each_answer_gets_its_verdict(chapter, device, program, request):
    arguments = [
        f"{course.ROOT}/tests/cases/test_answers.py::test_each_answer_gets_its_verdict",
        f"-k={chapter.name}/",
        f"--seeds={request.config.getoption('--seeds')}",
        "--show-capture=no",
        "--tb=short",
    ]
    said = program(f"import pytest; pytest.main({arguments})", TORCHCLINIC_DEVICE=device)
    assert f"= {len(chapter.cases)} passed" in said
