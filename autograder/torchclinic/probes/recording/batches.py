"""Observing data loaders: their epochs, and hashes of what they serve."""

import multiprocessing
from collections.abc import Sized
from itertools import count, islice
from typing import Any

from torch.utils import data
from torch.utils.data import DataLoader, dataloader

from torchclinic.probes.recording.desk import ByObject, Desk
from torchclinic.probes.recording.generators import GeneratorWatch
from torchclinic.probes.recording.readings import ROWS, is_plain, row_hashes, tensors_in
from torchclinic.probes.recording.record import Epoch, LoaderFacts
from torchclinic.probes.recording.taps import Observing

MOST_ROWS, MOST_INDICES = 20_000, 200_000
OPENING_BATCHES, COUNTED_BATCHES = 4, 128
_RANDOM = data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler


def _sampler(loader: DataLoader[Any]) -> object:
    """With a batch sampler of the user's, `loader.sampler` is a default that nothing uses."""
    if loader.batch_sampler is None:
        return loader.sampler
    is_torchs = type(loader.batch_sampler) is data.BatchSampler
    return getattr(loader.batch_sampler, "sampler", None) if is_torchs else None


def _selection(loader: DataLoader[Any]) -> tuple[object, list[int] | None]:
    """The dataset under any `Subset`s, and the places in it that the loader draws from."""
    dataset, sampler = loader.dataset, _sampler(loader)
    indices: Any = None
    if isinstance(sampler, data.SubsetRandomSampler):
        indices = sampler.indices
    elif type(sampler) not in (data.RandomSampler, data.SequentialSampler):
        return dataset, None
    elif isinstance(dataset, Sized):
        indices = range(len(dataset))
    if indices is None or len(indices) > MOST_INDICES:
        return dataset, None
    while type(dataset) is data.Subset:
        places: Any = dataset.indices
        places = places.tolist() if hasattr(places, "tolist") else places
        dataset, indices = dataset.dataset, [places[int(index)] for index in indices]
    return dataset, list(map(int, indices))


class LoaderObserver:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.record = desk, desk.record
        self.loaders: ByObject[LoaderFacts] = ByObject()
        self.iterators: ByObject[tuple[LoaderFacts, Epoch]] = ByObject()
        self.sources: ByObject[int] = ByObject()
        self.served: ByObject[LoaderFacts] = ByObject()  # by a batch's first tensor
        self.numbers = count(1)
        self.filling: dict[LoaderFacts, Epoch] = {}  # the epoch whose samples are being hashed
        self.from_workers, self.to_main = multiprocessing.Pipe(duplex=False)
        self.with_workers: dict[int, Epoch] = {}
        desk.taps.stack.enter_context(self.from_workers)
        desk.taps.stack.enter_context(self.to_main)
        desk.taps.tap(DataLoader, "__iter__", self.begin)
        desk.taps.tap(dataloader._BaseDataLoaderIter, "__next__", self.serve)

    def facts(self, loader: DataLoader[Any]) -> LoaderFacts:
        if facts := self.loaders.get(loader):
            return facts
        sampler, is_stream = _sampler(loader), isinstance(loader.dataset, data.IterableDataset)
        is_known = isinstance(sampler, (*_RANDOM, data.SequentialSampler, data.DistributedSampler))
        facts = LoaderFacts(
            length=DataLoader.__len__(loader) if is_known and not is_stream else None,
            batch_size=loader.batch_size,
            workers=loader.num_workers,
            is_stream=is_stream,
            is_sequential=isinstance(sampler, data.SequentialSampler),
            is_random=isinstance(sampler, _RANDOM),
        )
        if isinstance(sampler, data.WeightedRandomSampler) and isinstance(loader.dataset, Sized):
            facts.weighted = len(sampler.weights), len(loader.dataset)
        source, indices = _selection(loader)
        if indices is not None and isinstance(source, data.Dataset):
            facts.source = self.sources.get(source) or self.sources.set(source, next(self.numbers))
            facts.indices = frozenset(indices)
        self.record.loaders.append(facts)
        self.filling = {k: v for k, v in self.filling.items() if k in self.record.loaders}
        return self.loaders.set(loader, facts)

    def begin(self, loader: DataLoader[Any]) -> Observing:
        facts, sampler = self.facts(loader), _sampler(loader)
        epoch = Epoch(self.desk.site(), self.record.steps)
        if type(sampler) is data.DistributedSampler and sampler.shuffle:
            epoch.sampler_epoch = sampler.seed + sampler.epoch
        own = loader.worker_init_fn, loader.collate_fn
        if facts.workers and not facts.is_stream and len(facts.epochs) < 4:
            self.with_workers[number := next(self.numbers)] = epoch
            watch = GeneratorWatch(*own, self.to_main, number)
            loader.worker_init_fn, loader.collate_fn = watch.start, watch.collate
        try:
            iterator = yield
        finally:
            loader.worker_init_fn, loader.collate_fn = own
        facts.epochs.append(epoch)
        self.iterators.set(iterator, (facts, epoch))
        if not facts.has_all_rows and facts.rows_seen < MOST_ROWS:
            facts.rows, facts.rows_seen, self.filling[facts] = set(), 0, epoch

    def serve(self, iterator: Any) -> Observing:
        if not (known := self.iterators.get(iterator)):
            return
        facts, epoch = known
        with self.desk.taps.muted():  # transforms are modules too
            batch = yield
        facts.batches, epoch.batches, self.desk.batch = facts.batches + 1, epoch.batches + 1, known
        epoch.is_complete = epoch.batches == facts.length
        while self.with_workers and self.from_workers.poll():
            number, worker, generators = self.from_workers.recv()
            if sender := self.with_workers.get(number):
                sender.generators[worker] = generators
        self.with_workers = {
            number: each
            for number, each in list(self.with_workers.items())[-8:]
            if each.batches < 64
        }
        self.count_alive(batch, facts)
        is_filling = self.filling.get(facts) is epoch and facts.rows_seen < MOST_ROWS
        if is_filling or epoch.batches <= OPENING_BATCHES:
            self.hash(batch, facts, epoch, is_filling)

    def count_alive(self, batch: Any, facts: LoaderFacts) -> None:
        """A batch of one may be the dataset's own tensor, which lives anyway."""
        if (facts.batch_size or 1) == 1 or facts.batches > COUNTED_BATCHES:
            return
        if is_plain(first := next(tensors_in(batch), None)):
            self.served.set(first, facts)
        if facts.batches % 16 == 0 and facts.trained + facts.evaluated >= facts.batches / 2:
            facts.batches_alive = max(facts.batches_alive, self.served.values().count(facts))

    def hash(self, batch: Any, facts: LoaderFacts, epoch: Epoch, is_filling: bool) -> None:
        tensors = [t for t in islice(tensors_in(batch), 4) if is_plain(t) and t.ndim and t.numel()]
        if not tensors:
            return
        size, device = len(tensors[0]), tensors[0].device
        hashes = row_hashes(tensors[0])
        for tensor in tensors[1:]:
            if len(tensor) == size and tensor.device == device:
                hashes = hashes * 31 + row_hashes(tensor)
        is_opening, is_last = epoch.batches <= OPENING_BATCHES, epoch.is_complete

        def receive(rows: list[int]) -> None:
            if is_opening:
                epoch.opening.append(hash(tuple(rows)))
            if is_filling:
                facts.rows.update(rows)
                facts.rows_seen += len(rows)
                facts.has_all_rows = is_last and (facts.batch_size or size) <= ROWS

        self.desk.readings.later(hashes, receive)
