"""DataLoader workers: starting real ones from a notebook, and acting them out in one process."""

import copy
import io
import itertools
import multiprocessing
import pickle
import random
import sys
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing.context import BaseContext
from multiprocessing.reduction import ForkingPickler
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, default_collate
from torch.utils.data._utils import worker as torch_worker

from torchclinic.probes.places import is_learners
from torchclinic.probes.shipping import CodePickler

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)


def notebook_context(method: str | None = None) -> BaseContext:
    """A `multiprocessing_context` whose workers can use what a notebook's cells define.

    `method` is "fork", "spawn" or "forkserver"; the default is the one that Python would use.
    """
    method = method or multiprocessing.get_start_method(allow_none=True)
    return _NotebookContext(method or multiprocessing.get_all_start_methods()[0])


class _NotebookContext(BaseContext):
    def __init__(self, method: str) -> None:
        self._name = method  # what BaseContext reports as the start method
        self._context: Any = multiprocessing.get_context(method)

    def Process(self, *, target: Callable[..., Any], args: tuple[Any, ...] = ()) -> Any:
        return self._context.Process(target=_WorkerJob(partial(target, *args)))


class _WorkerJob:
    """All that a worker needs, pickled in one piece so that its functions share their globals."""

    def __init__(self, run: Callable[[], Any]) -> None:
        self.run = run

    def __call__(self) -> None:
        self.run()

    def __reduce__(self) -> tuple[Any, ...]:
        buffer = io.BytesIO()
        pickler = _CodePickler(buffer)
        pickler.dump(self.run)
        pickler.dump(list(pickler.classes))
        return _receive, (buffer.getvalue(),)


class _CodePickler(CodePickler):
    """Code travels by value, and queues and tensors as they do between any two processes."""

    def __init__(self, file: io.BytesIO) -> None:
        self.dispatch_table = ChainMap(
            dict(ForkingPickler(io.BytesIO()).dispatch_table), CodePickler.dispatch_table
        )
        self.classes: list[type] = []
        super().__init__(file, protocol=4)

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) and obj.__module__ == "__main__":
            self.classes.append(obj)
        return super().reducer_override(obj)


def _receive(data: bytes) -> Callable[[], Any]:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    run = unpickler.load()
    # Batches go back by plain pickle, which looks a batch's class up by its name.
    for kind in unpickler.load():
        setattr(sys.modules["__main__"], kind.__name__, kind)
    return run


def pretend_epochs(loader: DataLoader[Any], epochs: int = 1, limit: int = 10_000) -> list[Any]:
    """For each epoch, the list of batches that `loader` would give. It starts no process.

    Each worker is acted out in turn, with its own copy of the dataset, its own seeds and its own
    `get_worker_info()`. Torch's and Python's random numbers are those that real workers would
    draw. An endless stream is cut off after `limit` batches from each worker.
    """
    if loader.num_workers == 0:
        return [list(itertools.islice(loader, limit)) for _ in range(epochs)]
    if loader.persistent_workers:
        return _one_team(loader, epochs, limit)
    return [_one_team(loader, 1, limit)[0] for _ in range(epochs)]


def _one_team(loader: DataLoader[Any], epochs: int, limit: int) -> list[Any]:
    """The epochs that are served by one set of workers, from their start to their end."""
    base_seed = int(torch.empty((), dtype=torch.int64).random_(generator=loader.generator))
    is_stream = isinstance(loader.dataset, IterableDataset)
    sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    orders = [[] if is_stream else list(sampler) for _ in range(epochs)]
    shares: list[list[Any]] = [[] for _ in range(epochs)]
    for number in range(loader.num_workers):
        with _as_worker(loader, number, base_seed + number) as (dataset, collate):
            for order, share in zip(orders, shares, strict=True):
                tasks = order[number :: loader.num_workers]
                options: dict[str, Any] = {"batch_sampler": tasks}
                if is_stream:
                    options = {"batch_size": loader.batch_size, "drop_last": loader.drop_last}
                elif loader.batch_sampler is None:
                    options = {"batch_size": None, "sampler": tasks}
                alone = DataLoader(
                    dataset, collate_fn=collate, generator=torch.Generator(), **options
                )
                share.append(list(itertools.islice(alone, limit)))
    return [list(_in_turns(share)) for share in shares]


def _in_turns(shares: list[list[Any]]) -> Iterator[Any]:
    for turn in range(max(map(len, shares))):
        yield from (share[turn] for share in shares if turn < len(share))


@contextmanager
def _as_worker(loader: DataLoader[Any], number: int, seed: int) -> Iterator[tuple[Any, Any]]:
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        parts = loader.dataset, loader.collate_fn, loader.worker_init_fn
        copies: dict[int, Any] = {}
        dataset, collate, start = copy.deepcopy(parts, copies)
        for owner, name, generator in _outside_generators(parts):
            own = copy.deepcopy(generator, copies)
            if isinstance(owner, dict):
                stack.callback(owner.__setitem__, name, generator)
                owner[name] = own
            else:
                stack.enter_context(mock.patch.object(owner, name, own))
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        info = torch_worker.WorkerInfo(
            id=number, num_workers=loader.num_workers, seed=seed, dataset=dataset
        )
        stack.enter_context(mock.patch.object(torch_worker, "_worker_info", info))
        if start is not None:
            start(number)
        yield dataset, _collate_unshared if collate is default_collate else collate


def _collate_unshared(samples: list[Any]) -> Any:
    # In a worker it asks for shared memory, which on macOS starts a process to manage it.
    with mock.patch.object(torch_worker, "_worker_info", None):
        return default_collate(samples)


def _outside_generators(parts: tuple[Any, ...]) -> list[tuple[Any, str, Any]]:
    """Generators kept on the learner's classes or in their globals. Real workers copy these too."""
    classes = [kind for part in parts for kind in type(part).__mro__]
    functions = [*parts, *(member for kind in classes for member in vars(kind).values())]
    homes = {id(kind): (kind, dict(vars(kind))) for kind in classes}
    for function in functions:
        if hasattr(function, "__globals__") and is_learners(function.__code__.co_filename):
            homes[id(function.__globals__)] = function.__globals__, function.__globals__
    return [
        (owner, name, value)
        for owner, names in homes.values()
        for name, value in names.items()
        if isinstance(value, _GENERATORS) and value is not torch.default_generator
    ]
