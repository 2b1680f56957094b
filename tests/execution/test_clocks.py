from types import SimpleNamespace

import pytest

from torchclinic.execution import clocks, kernel
from torchclinic.execution.clocks import Budget
from torchclinic.execution.rules import Rules
from torchclinic.execution.workplace import Workplace


def test_an_hour_of_sleep_in_a_cell_is_no_timeout(monkeypatch):
    monotonic, receive, naps = clocks.time.monotonic, kernel._receive, []
    late = SimpleNamespace(monotonic=lambda: monotonic() + sum(naps[:2]))
    monkeypatch.setattr(clocks, "time", late)
    monkeypatch.setattr(kernel, "_receive", lambda *a: naps.append(3600) or receive(*a))
    with Workplace(Rules(60, is_graded=True)) as workplace, workplace.kernel() as running:
        running.allowed = 600
        running.start()
        naps.clear()
        statuses = [running.run("import time; time.sleep(0.2)").status for _ in range(2)]
    assert statuses == ["ok", "ok"] and len(naps) > 2


@pytest.mark.parametrize("tests", [1, 3, 11, 30])
def test_endless_answers_leave_time_for_the_others(tests, monkeypatch):
    spent = []
    monkeypatch.setattr(clocks, "time", SimpleNamespace(monotonic=lambda: sum(spent)))
    budget = Budget(540, tests)
    for _ in range(2 * tests + 1):
        spent.append(min(60, budget.for_a_cell()))
        budget.is_rationed = True
    assert spent[0] == 60 and sum(spent) < 400 and budget.for_a_cell() > 2
