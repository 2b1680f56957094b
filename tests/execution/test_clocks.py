from types import SimpleNamespace

import pytest

from torchclinic.execution import clocks, kernel
from torchclinic.execution.clocks import Budget
from torchclinic.execution.engine import workplace
from torchclinic.execution.rules import Rules


def test_an_hour_of_sleep_in_a_cell_is_no_timeout(monkeypatch):
    monotonic, select, naps = clocks.time.monotonic, kernel.zmq.select, []
    late = SimpleNamespace(monotonic=lambda: monotonic() + sum(naps[:2]))
    monkeypatch.setattr(clocks, "time", late)
    monkeypatch.setattr(kernel.zmq, "select", lambda *a: naps.append(3600) or select(*a))
    statuses = []

    def drive(session):
        session.allowed = 600
        statuses.extend(session.run("import time; time.sleep(0.2)").status for _ in range(2))

    with workplace(Rules(60, is_graded=True)) as execute:
        execute(drive)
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
