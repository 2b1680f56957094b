import pytest

from torchclinic.execution import kernel, watchdog
from torchclinic.execution.rules import Rules
from torchclinic.execution.workplace import Workplace


def test_an_error_keeps_its_type_and_its_message_apart():
    with Workplace(Rules(60, is_graded=True)) as workplace, workplace.kernel() as running:
        outcome = running.run("raise ValueError('wrote: \\x1b[31mred')")
    assert (outcome.error.type, outcome.error.message) == ("ValueError", "wrote: red")
    assert outcome.excess is None and outcome.problem == "ValueError: wrote: red"


def test_a_full_folder_is_cleared_for_the_next_cell(monkeypatch):
    monkeypatch.setattr(watchdog, "MAX_DISK", 10**7)
    rules = Rules(60, memory=2**33, is_graded=True)
    with Workplace(rules) as workplace, workplace.kernel() as running:
        full = running.run("import time; open('big', 'wb').truncate(2 * 10**7); time.sleep(60)")
        after = running.run("import os; os.path.exists('big')")
    assert (full.status, full.excess.resource, after.value) == ("crashed", "disk", "False")


@pytest.mark.parametrize(("size", "is_read"), [(1000, True), (100_000, False)])
def test_a_message_over_the_cap_is_not_read(size, is_read, monkeypatch):
    monkeypatch.setattr(kernel, "_MAX_MESSAGE", 50_000)
    with Workplace(Rules(60, is_graded=True)) as workplace, workplace.kernel() as running:
        outcome = running.run(f"import os, time; display('x' * {size}); time.sleep(1); os._exit(0)")
    assert bool(outcome.outputs) == is_read
