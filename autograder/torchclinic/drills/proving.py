"""Proving a program fair: the key passes, and each fault shows, alone and beside others."""

from collections.abc import Iterator
from itertools import combinations
from random import Random

from torchclinic.checking.cells import run_cell
from torchclinic.checking.judge import Verdict, judge_case
from torchclinic.checking.views import failure
from torchclinic.drills.declaring import Fault
from torchclinic.drills.judging import drill_case
from torchclinic.drills.making import VERSION, Drill, make
from torchclinic.drills.planning import MOST_FAULTS, Plan, can_join, draw_plan, draw_spec
from torchclinic.drills.sources import ProgramSource
from torchclinic.errors import ClinicError, blaming
from torchclinic.mistakes import registry


def verdict_on(drill: Drill, code: str, seed: int) -> Verdict:
    """As an exam's paper would give it, which does not know what was planted."""
    case = drill_case({**vars(drill), "version": VERSION, "planted": []})
    namespace = run_cell(drill.set_up, code, f"drill {hash(code):x}")
    return judge_case(drill.program, case, eval(drill.answer, namespace), seed)


def unfair(plan: Plan, seed: int) -> Iterator[str]:
    """Nothing, if the program with these faults shows just their symptoms."""
    with blaming(plan.source.path, f"The drill of seed {seed}"):
        drill = make(plan, Random(seed))
        verdict = verdict_on(drill, drill.starter, seed)
    due = "+".join(sorted(fault.symptom for fault in plan.faults))
    if (found := verdict.mistake.code if verdict.mistake else "") != due:
        planted = " and ".join(fault.mistake for fault in plan.faults) or "no fault"
        yield (
            f"{plan.source.path}: with {planted}, {plan.spec} and seed {seed}, the audit finds "
            f"{found or 'nothing'}, and should find {due or 'nothing'}."
            + (f"\n{failure(verdict).text}" if found else "")
        )


def plan_with(source: ProgramSource, faults: tuple[Fault, ...], seed: int) -> Plan | None:
    """Under some specification that lets them stand together, if there is one."""
    random = Random(seed)
    for spec in (draw_spec(source, random) for _ in range(100)):
        code = source.with_options(spec)
        if all(can_join(code, fault, faults[:at]) for at, fault in enumerate(faults)):
            return Plan(source, spec, faults)
    return None


def right_plans(source: ProgramSource, seed: int) -> Iterator[Plan]:
    """As few as cover every option, and the lowest and highest value of every setting."""
    program, random = source.program, Random(seed)
    ranges = {name: [min(values), max(values)] for name, values in program.settings.items()}
    ranges |= {name: list(options) for name, options in program.choices.items()}
    ranges = {name: random.sample(values, len(values)) for name, values in ranges.items()}
    for turn in range(max(map(len, ranges.values()), default=1)):
        yield Plan(source, {name: each[turn % len(each)] for name, each in ranges.items()}, ())


def single_plans(source: ProgramSource, seed: int) -> Iterator[Plan]:
    for number, fault in enumerate(source.program.faults):
        if fault.mistake not in registry() and not fault.why:
            raise ClinicError(f"{source.path}: {fault.mistake} is not known. Give it a `why`.")
        if (plan := plan_with(source, (fault,), seed + number)) is None:
            raise ClinicError(
                f"{source.path}: the text that {fault.mistake} edits must occur once."
            )
        yield plan


def pair_plans(source: ProgramSource, seed: int) -> Iterator[Plan]:
    pairs = enumerate(combinations(source.program.faults, 2))
    return filter(None, (plan_with(source, pair, seed + number) for number, pair in pairs))


def full_plan(source: ProgramSource, seed: int) -> Plan:
    """With as many faults as one of a few draws has room for."""
    stock, random = {source: list(source.program.faults)}, Random(seed)
    plans = [draw_plan(stock, None, random) for _ in range(5 * MOST_FAULTS)]
    return max(plans, key=lambda plan: len(plan.faults))


def problems(source: ProgramSource, seeds: int) -> Iterator[str]:
    """For `pack check`."""
    plans = [*pair_plans(source, 0)]
    for seed in range(seeds):
        plans += [*right_plans(source, seed), *single_plans(source, seed), full_plan(source, seed)]
    for seed, plan in enumerate(plans):
        yield from unfair(plan, seed)
