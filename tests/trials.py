"""The course's chapters and trial answers, read once."""

from functools import cache

from torchclinic.authoring.proving import answers_to, defined_by
from torchclinic.authoring.source import read_source
from torchclinic.packs import COURSE
from torchclinic.trials import right, wrong

__all__ = ["answers", "chapter_source", "from_source", "right", "source_of", "wrong"]


@cache
def chapter_source(chapter):
    [path] = [path for path in COURSE.source_paths() if COURSE.chapter_name(path.stem) == chapter]
    return read_source(path)


def source_of(case_id):
    """Its chapter's source, and its block there."""
    source = chapter_source(COURSE.case_files()[case_id].parent.name)
    [block] = [block for block in source.cases if block.id == case_id]
    return source, block


def from_source(case_id, role):
    source, block = source_of(case_id)
    return defined_by(getattr(block, role), role, source, block)


@cache
def answers(case_id):
    return tuple(answers_to(*source_of(case_id)))
