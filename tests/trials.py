"""Trial answers: the marks that tests/answers uses, and the loading of a case's answers."""

import importlib.util
import linecache
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cloudpickle

from torchclinic.authoring.source import read_source
from torchclinic.checking.catalog import case_files
from torchclinic.packs import COURSE

ANSWERS = Path(__file__).parent / "answers"
_marked = []


@dataclass(frozen=True)
class Answer:
    name: str
    value: object
    diagnosis: str | None  # None for a right answer


def wrong(diagnosis):
    """Mark a function or a class. For an answer of several parts: `wrong("x")((save, load))`."""

    def mark(value):
        parts = value if isinstance(value, tuple) else (value,)
        name = "+".join(getattr(part, "__name__", type(part).__name__) for part in parts)
        _marked.append(Answer(name, value, diagnosis))
        return value

    return mark


right = wrong(None)


def answers_path(case_id):
    path = case_files()[case_id]
    return ANSWERS / path.parent.name / path.name


@cache
def chapter_source(chapter):
    [path] = [path for path in COURSE.source_paths() if COURSE.chapter_name(path.stem) == chapter]
    return read_source(path)


def from_source(case_id, role):
    """The starter or the solution, defined after the chapter's set-up cell and nothing else."""
    source = chapter_source(case_files()[case_id].parent.name)
    [block] = [block for block in source.cases if block.id == case_id]
    code, filename = getattr(block, role), f"<{role} of {case_id}>"
    linecache.cache[filename] = (len(code), None, code.splitlines(keepends=True), filename)
    namespace = {"__name__": "__main__"}
    exec(source.setup, namespace)
    exec(compile(code, filename, "exec"), namespace)
    return eval(block.answer, namespace)


@cache
def answers(case_id):
    """The starter, the solution, then the answers in the case's file."""
    path = answers_path(case_id)
    name = f"tests.answers.{path.parent.name}.{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    cloudpickle.register_pickle_by_value(module)  # as a notebook's code travels to a rank
    _marked.clear()
    spec.loader.exec_module(module)
    return (
        Answer("starter", from_source(case_id, "starter"), module.STARTER),
        Answer("solution", from_source(case_id, "solution"), None),
        *_marked,
    )
