"""Every program is fair. `pytest tests/drills/test_programs.py -k rents --slow` adds all pairs."""

import ast
from random import Random

import pytest

from tests.programs_tried import PROGRAMS, tries
from torchclinic.checking.catalog import cases_teaching
from torchclinic.checking.cells import run_cell
from torchclinic.checking.views import failure
from torchclinic.drills import proving
from torchclinic.drills.editing import edited, fit_together
from torchclinic.drills.making import make
from torchclinic.drills.planning import Plan, draw_plan, draw_spec, stock_of

every_program = pytest.mark.parametrize("source", PROGRAMS, ids=lambda source: source.name)


def expect_fair(plans):
    problems = [line for seed, plan in enumerate(plans) for line in proving.unfair(plan, seed)]
    assert not problems, "\n\n".join(problems)


@every_program
def test_the_key_passes_under_every_option(source):
    expect_fair(proving.right_plans(source, 0))


@every_program
def test_each_fault_shows_alone(source):
    expect_fair(proving.single_plans(source, 0))


@every_program
def test_faults_show_beside_each_other(source):
    expect_fair(proving.full_plan(source, seed) for seed in range(2 if is_slow(source) else 8))


def is_slow(source):
    return source.program.runs_on == "ranks"


@every_program
def test_each_try_gets_its_verdict(source):
    drill, problems = make(Plan(source, source.as_written, ()), None), []
    for seed, (due, answer) in enumerate(tries(source)):
        code = answer if isinstance(answer, str) else edited(drill.key, answer)
        verdict = proving.verdict_on(drill, code, seed)
        if (verdict.mistake and verdict.mistake.code) != due:
            problems.append(f"{answer} should get {due}:\n{failure(verdict).text}")
    assert not problems, "\n\n".join(problems)


@every_program
def test_the_key_of_another_specification_cannot_be_audited(source):
    """So a friend's solved paper earns nothing."""
    written = source.as_written
    key = make(Plan(source, written, ()), None).key
    for name, values in source.program.settings.items():
        nearest = min(set(values) - {written[name]}, key=lambda value: abs(value - written[name]))
        other = make(Plan(source, {**written, name: nearest}, ()), None)
        mistake = proving.verdict_on(other, key, 0).mistake
        assert mistake and not mistake.faults, name


@every_program
def test_the_example_runs_with_faults(source):
    drill = make(proving.full_plan(source, 0), Random(0))
    namespace = run_cell(drill.set_up, drill.starter, "starter")
    before = set(namespace)
    exec(drill.example, namespace)
    assert set(namespace) > before
    assert len(eval(f"(lambda *given: given)({drill.answer})", namespace)) == 1


@every_program
def test_it_is_a_whole_program_with_many_forms(source):
    program, random = source.program, Random(0)
    specs = [draw_spec(source, random) for _ in range(100)]
    assert len(set(map(str, specs))) > 80
    codes = set(map(source.with_options, specs))
    assert all(any(fit_together(code, each) for code in codes) for each in program.rewordings)
    assert all(
        isinstance(line, ast.Import | ast.ImportFrom) for line in ast.parse(source.set_up).body
    )
    assert all(cases_teaching(fault.mistake) for fault in program.faults)
    for seed in range(20):
        drill = make(draw_plan({source: program.faults}, None, Random(seed)), Random(seed))
        assert 40 <= len(drill.starter.splitlines()) <= 100 and "$" not in drill.story
        assert max(map(len, drill.starter.splitlines())) <= 120


@pytest.mark.slow
@every_program
def test_every_pair_of_faults(source):
    expect_fair(proving.pair_plans(source, 0))


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 500, 50))
def test_500_seeds(first):
    """Each drill's faults are mended one by one, down to its key."""
    for seed in range(first, first + 50):
        plan = draw_plan(stock_of(PROGRAMS), None, Random(seed))
        for mended in range(len(plan.faults) + 1):
            left = Plan(plan.source, plan.spec, plan.faults[mended:])
            assert not list(proving.unfair(left, seed))


def test_a_missing_decorator_is_placed_in_its_own_function():
    [source] = [each for each in PROGRAMS if each.name == "fine-tuning"]
    [fault] = [each for each in source.program.faults if "@torch.no_grad()\n" in each.edits]
    assert make(Plan(source, source.as_written, (fault,)), None).planted[0].where == "`evaluate`"
