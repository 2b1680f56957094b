"""Proving a case: its starter fails, its solution passes and each trial answer gets its verdict."""

import importlib.util
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import cloudpickle

from torchclinic import trials
from torchclinic.authoring.source import CaseBlock, Source
from torchclinic.checking import views
from torchclinic.checking.catalog import load_case
from torchclinic.checking.cells import run_cell
from torchclinic.checking.judge import judge
from torchclinic.errors import ClinicError, blaming
from torchclinic.notebookio.names import without_magics
from torchclinic.packs import Pack
from torchclinic.trials import TrialAnswer

_UNSPECIFIC = None, "raised", "wrong-values"


def answers_path(pack: Pack, case_id: str) -> Path:
    path = pack.case_files()[case_id]
    return pack.answers / path.parent.name / path.name


def defined_by(code: str, label: str, source: Source, block: CaseBlock) -> object:
    """The answer that a cell gives after the chapter's set-up cell and nothing else."""
    with blaming(source.path, f"The set-up cell and the {label} of {block.id}"):
        namespace = run_cell(without_magics(source.setup), code, f"{label} of {block.id}")
        return eval(block.answer, namespace)


def answers_to(source: Source, block: CaseBlock) -> list[TrialAnswer]:
    """The starter, the solution, then the answers in the case's file."""
    path = answers_path(source.pack, block.id)
    if not path.exists():
        raise ClinicError(f"{path} is missing. Write the trial answers of {block.id} in it.")
    name = f"tests.answers.{path.parent.name}.{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.modules.setdefault("tests.trials", trials)  # its name in the course's own answers
    cloudpickle.register_pickle_by_value(module)  # as a notebook's code travels to a rank
    trials.marked.clear()
    with blaming(path):
        spec.loader.exec_module(module)
    if not isinstance(starters := getattr(module, "STARTER", None), str):
        raise ClinicError(f'{path}: add `STARTER = "code"`, the diagnosis that the starter gets.')
    return [
        TrialAnswer("starter", defined_by(block.starter, "starter", source, block), starters),
        TrialAnswer("solution", defined_by(block.solution, "solution", source, block), None),
        *trials.marked,
    ]


def wrong_verdicts(
    source: Source, case_id: str, answers: Sequence[TrialAnswer], seeds: int
) -> Iterator[str]:
    check, listed = source.pack.case_files()[case_id], answers_path(source.pack, case_id)
    for answer in answers:
        for seed in range(seeds):
            verdict = judge(case_id, answer.value, seed)
            if (found := verdict.mistake and verdict.mistake.code) != answer.diagnosis:
                home = source.path if answer.name in ("starter", "solution") else listed
                got = f"gets the diagnosis {found!r}" if found else "passes"
                due = f"get {answer.diagnosis!r}" if answer.diagnosis else "pass"
                shown = f"\n{views.failure(verdict).text}" if found else ""
                yield (
                    f"{home}: on seed {seed}, `{answer.name}` {got}, and should {due}. "
                    f"Mend that answer, or the check in {check}.{shown}"
                )
                break


def gaps(pack: Pack, case_id: str, answers: Sequence[TrialAnswer]) -> Iterator[str]:
    """What a case or its trial answers lack."""
    case, path = load_case(case_id), pack.case_files()[case_id]
    if not 2 <= len(case.hints) <= 3:
        yield f"{path}: give `hints` a tuple of two or three sentences."
    if not (case.why and case.title and case.points > 0):
        yield f"{path}: give the case a `title`, a `why`, and `points` above 0."
    if not re.fullmatch(r"((docs|vision|tutorials|ao)/[\w./#-]+)?", case.read_more):
        yield f'{path}: make `read_more` a page such as "docs/stable/torch.html", or leave it out.'

    starter, _, *others = answers
    path, diagnoses = answers_path(pack, case_id), [answer.diagnosis for answer in others]
    if diagnoses.count(None) < 2:
        yield f"{path}: mark at least two answers `@right`, written otherwise than the solution."
    if len(set(diagnoses) - {None}) < 3:
        yield f'{path}: mark answers `@wrong("code")` for at least three different diagnoses.'
    if starter.diagnosis in _UNSPECIFIC:
        yield f"{path}: have the check name the starter's mistake, and set STARTER to that code."
    text = pack.case_files()[case_id].read_text(encoding="utf-8")
    named = set(re.findall(r"""Mistake\(\s*["']([\w-]+)["']""", text))
    for code in sorted(named - {starter.diagnosis, *diagnoses}):
        yield f'{path}: no answer gets the diagnosis {code!r}. Add one, marked `@wrong("{code}")`.'
