"""Attaching all the observers, and taking them off again."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from torchclinic.probes.recording.attention import AttentionObserver
from torchclinic.probes.recording.backwards import BackwardObserver
from torchclinic.probes.recording.batches import LoaderObserver
from torchclinic.probes.recording.desk import Desk
from torchclinic.probes.recording.forwards import ForwardObserver
from torchclinic.probes.recording.loading import LoadingObserver
from torchclinic.probes.recording.losses import LossObserver
from torchclinic.probes.recording.optimizers import OptimizerObserver
from torchclinic.probes.recording.record import (
    Backward,
    OptimizerStep,
    Point,
    Record,
    RunEvent,
    Site,
)
from torchclinic.probes.recording.replicas import ReplicaObserver
from torchclinic.probes.recording.schedules import ScheduleObserver

MOST_POINTS = 1000


class Recorder:
    """Without `measures` it serves a check: it never waits for a device, and allows no slip."""

    def __init__(self, stack: ExitStack, measures: bool) -> None:
        self.record = Record(patience=3 if measures else 1)
        self.desk = desk = Desk(self.record, stack, measures)
        self._due: deque[OptimizerStep | Backward] = deque()  # their numbers may not have come
        self._plotted: Site | None = None
        self._count, self._stride = 0, 1
        AttentionObserver(desk, ForwardObserver(desk))
        LossObserver(desk)
        optimizers = OptimizerObserver(desk)
        BackwardObserver(desk, optimizers)
        ScheduleObserver(desk, optimizers)
        self.replicas: ReplicaObserver | None = None
        if measures:
            LoaderObserver(desk)
            LoadingObserver(desk)
            self.replicas = ReplicaObserver(desk, optimizers)
            self.listen(self._plot)

    def listen(self, listener: Callable[[RunEvent], None]) -> None:
        self.desk.listeners.append(listener)

    def _plot(self, event: RunEvent) -> None:
        """The curve follows one line's steps, and thins out as it grows."""
        if isinstance(event, OptimizerStep):
            if self._plotted is None:
                self._plotted, self._count, self._stride = event.site, 0, 1
                self._due.clear()
                self.record.curve.clear()
            if event.site.place != self._plotted.place:
                return
        elif self._plotted or not isinstance(event, Backward):
            return
        if self._count % self._stride == 0:
            self._due.append(event)
        self._count += 1

    def fetch(self) -> None:
        """Bring the record up to date. On an accelerator this waits for the device."""
        self.desk.taps.safely(self.desk.readings.fetch)
        curve = self.record.curve
        while self._due:
            if isinstance(event := self._due.popleft(), OptimizerStep):
                loss = event.backward.loss if event.backward else None
                curve.append(Point(event.step, loss, event.rate, event.norm))
            else:
                curve.append(Point(len(curve) * self._stride, event.loss, None, None))
        if len(curve) > MOST_POINTS:
            curve[:], self._stride = curve[::2], self._stride * 2
        if self.replicas:
            self.desk.taps.safely(self.replicas.exchange)


@contextmanager
def recording() -> Iterator[Recorder]:
    """For a check."""
    with ExitStack() as stack:
        recorder = Recorder(stack, measures=False)
        try:
            yield recorder
            recorder.record.has_finished = True
        finally:
            stack.close()
            recorder.record.has_ended = True
            recorder.fetch()
