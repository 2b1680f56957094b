"""From a plan to the texts of a drill."""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff
from random import Random
from string import Template
from typing import Any

from torchclinic.checking.audit import Spec
from torchclinic.drills.declaring import Edits, Fault
from torchclinic.drills.editing import edited, fit_together
from torchclinic.drills.naming import draw_names, free_names, renamed, renamed_prose
from torchclinic.drills.planning import Plan
from torchclinic.drills.sources import constant

VERSION = 1  # of the generator, and of what a drill stores


@dataclass(frozen=True)
class Planted:
    mistake: str
    symptom: str
    difficulty: int
    why: str
    where: str  # the function or class that holds it
    change: str  # the lines that mend it, marked as in a diff


@dataclass(frozen=True)
class Drill:
    """Plain data, so that it can be stored, and outlives any change of the generator."""

    program: str
    audit: str
    runs_on: str
    after: str
    spec: Spec
    title: str
    story: str
    set_up: str
    starter: str
    key: str
    example: str
    answer: str
    planted: list[Planted]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Drill":
        return cls(**{**stored, "planted": [Planted(**each) for each in stored["planted"]]})


def make(plan: Plan, random: Random | None, taken: Collection[str] = ()) -> Drill:
    """With no `random`, it keeps the source's names and wording."""
    source, program = plan.source, plan.source.program
    code, faults = source.with_options(plan.spec), [fault.edits for fault in plan.faults]
    rewordings, names, inlined = list[Edits](), dict[str, str](), list[str]()
    if random:
        for rewording in program.rewordings:
            if random.random() < 0.5 and fit_together(code, rewording, *rewordings, *faults):
                rewordings.append(rewording)
        versions = (edited(code, *rewordings, *planted) for planted in ([], faults))
        everything = "\n".join([source.set_up, *versions, source.example])
        names = draw_names(everything, program.names, taken, random)
        plain = sorted(free_names(everything) & program.settings.keys())
        inlined = [name for name in plain if random.random() < 0.4]
        names |= {name: repr(plan.spec[name]) for name in inlined}

    def text(*planted: Edits) -> str:
        made = edited(code, *rewordings, *planted)
        for name in program.settings:
            line = "" if name in inlined else f"{name} = {plan.spec[name]!r}\n"
            made = constant(name).sub(line, made)
        return renamed(made, names).strip()

    key = text()
    said = {name: options[plan.spec[name]].says for name, options in program.choices.items()}
    story = Template(source.story).safe_substitute({**plan.spec, **said})
    return Drill(
        program=source.name,
        audit=source.audit,
        runs_on=program.runs_on,
        after=program.after,
        spec=plan.spec,
        title=source.title,
        story=renamed_prose(Template(story).safe_substitute(plan.spec), names),
        set_up=source.set_up,
        starter=text(*faults),
        key=key,
        example=renamed(source.example, names),
        answer=ast.unparse(ast.parse(renamed(program.answer, names))),  # a tuple gets its brackets
        planted=[_planted(fault, text(fault.edits), key) for fault in plan.faults],
    )


def _planted(fault: Fault, wrong: str, right: str) -> Planted:
    before, after = wrong.splitlines(), right.splitlines()
    opcodes = SequenceMatcher(None, before, after).get_opcodes()
    number = next(new_start for verb, _, _, new_start, _ in opcodes if verb != "equal") + 1
    diff = list(unified_diff(before, after, n=1, lineterm=""))[3:]  # without its header
    lines = ["..." if line.startswith("@@") else line for line in diff]
    parts = (n for n in ast.parse(right).body if isinstance(n, ast.FunctionDef | ast.ClassDef))
    holders = [part.name for part in parts if [*part.decorator_list, part][0].lineno <= number]
    where = f"`{holders[-1]}`" if holders else "the lines at the top"
    change = "\n".join(lines)
    return Planted(fault.mistake, fault.symptom, fault.difficulty, fault.why, where, change)
