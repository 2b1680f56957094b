"""Real workers started from a kernel, and pretended ones against them."""

import multiprocessing
import random

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info

from tests.trials import answers, chapter_source
from torchclinic.authoring.render import render
from torchclinic.checking.judge import judge
from torchclinic.execution.rules import Rules
from torchclinic.execution.workplace import Workplace
from torchclinic.probes.workers import notebook_context, pretend_epochs

METHODS = multiprocessing.get_all_start_methods()

# A dataset, a batch class, a collate function and a worker_init_fn that share a global.
FROM_CELLS = """
import multiprocessing, random, torch
from dataclasses import dataclass
from torch.utils.data import DataLoader, Dataset, get_worker_info
from torchclinic.probes.workers import notebook_context, pretend_epochs

offset = 0

def start(worker_id):
    global offset
    offset = 100 * (worker_id + 1)

class Draws(Dataset):
    def __init__(self):
        self.values = torch.arange(10)
    def __len__(self):
        return len(self.values)
    def __getitem__(self, index):
        return int(self.values[index]) + offset, torch.rand(()).item(), random.random()

@dataclass
class Batch:
    samples: list

loader = DataLoader(
    Draws(), 3, shuffle=True, num_workers=2, persistent_workers=True, timeout=120,
    collate_fn=lambda samples: Batch(samples), worker_init_fn=start,
    multiprocessing_context=notebook_context(),
)
torch.manual_seed(1)
real = [list(loader), list(loader)]
assert all(type(batch) is Batch for batch in real[0]) and offset == 0
assert [batch.samples[0][0] // 100 for batch in real[0]] == [1, 2, 1, 2]
torch.manual_seed(1)
assert pretend_epochs(loader, 2) == real
del loader
"""
NO_CHILDREN = "assert not multiprocessing.active_children()"


def run_in_kernel(method, cells):
    with Workplace(Rules(300)) as workplace, workplace.kernel() as kernel:
        force = f"import multiprocessing; multiprocessing.set_start_method({method!r}, force=True)"
        for code in [force, *cells, NO_CHILDREN]:
            outcome = kernel.run(code)
            assert outcome.status == "ok", f"{code}\n{outcome.error}"
            assert not [out for out in outcome.outputs if out.get("name") == "stderr"], code


@pytest.mark.parametrize("method", METHODS)
def test_code_from_cells_reaches_real_workers_and_pretending_agrees(method):
    run_in_kernel(method, [FROM_CELLS])


def test_the_solution_runs_where_workers_are_spawned():
    solution = render(chapter_source("data"), solved=True)
    cells = [cell.source for cell in solution.cells if cell.cell_type == "code"]
    run_in_kernel("spawn", [*cells, "assert notebook_context().get_start_method() == 'spawn'"])


def test_an_unknown_start_method_is_refused():
    with pytest.raises(ValueError, match="sideways"):
        notebook_context("sideways")


class Shares(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        for number in range(3 + 4 * info.id):
            yield number + torch.rand(()).item()


class Broken(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        raise KeyError(torch.rand(()), random.random(), np.random.rand())


@pytest.mark.skipif(METHODS[0] == "spawn", reason="forking is unsafe or absent here")
@pytest.mark.parametrize(
    ("dataset", "options"),
    [
        (Shares(), {"batch_size": 2}),
        (Shares(), {"batch_size": 2, "drop_last": True}),
        (torch.arange(5), {"batch_size": None, "shuffle": True}),
    ],
)
def test_pretending_agrees_with_workers_that_restart(dataset, options):
    loader = DataLoader(dataset, num_workers=2, multiprocessing_context="fork", **options)
    torch.manual_seed(3)
    real = [[batch.tolist() for batch in loader] for _ in range(2)]
    torch.manual_seed(3)
    assert [[batch.tolist() for batch in epoch] for epoch in pretend_epochs(loader, 2)] == real


def test_an_error_in_a_pretended_worker_leaves_no_trace():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    with pytest.raises(KeyError):
        pretend_epochs(DataLoader(Broken(), num_workers=2, generator=torch.Generator()))
    assert get_worker_info() is None
    assert states() == before


@pytest.mark.parametrize(
    "case_id", ["every-sample-appears-twice", "augmentations-repeat-across-workers"]
)
def test_checks_about_workers_start_no_process(case_id, monkeypatch):
    def refuse(process):
        pytest.fail("a check started a process")

    monkeypatch.setattr(multiprocessing.process.BaseProcess, "start", refuse)
    starter, solution, *_ = answers(case_id)
    assert judge(case_id, starter.value).mistake.code == starter.diagnosis
    assert judge(case_id, solution.value).passed
