"""Observing modules: their passes, their modes and their dropout."""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch._dynamo import OptimizedModule

from torchclinic.probes.recording.desk import ByObject, Desk, GraphTag
from torchclinic.probes.recording.readings import (
    content_hash,
    is_plain,
    row_hashes,
    spread_of,
    tensors_in,
    total,
)
from torchclinic.probes.recording.record import (
    DropoutInEval,
    Forward,
    ModeCall,
    ModelFacts,
    Outsider,
    Spread,
)
from torchclinic.probes.recording.taps import COMPILED, Observing

MOST_NOTES = 200  # for one pass, which may call a cell for each of many time steps
MOST_TOKENS = 4096
_WEIGHTED = nn.Linear, nn.modules.conv._ConvNd
_DROPOUT = nn.modules.dropout._DropoutNd
_BATCH_NORM = nn.modules.batchnorm._BatchNorm


def _has_modes(layer: nn.Module) -> bool:
    if isinstance(layer, _DROPOUT):
        return layer.p > 0
    if isinstance(layer, nn.RNNBase):
        return layer.dropout > 0 and layer.num_layers > 1
    if isinstance(layer, nn.MultiheadAttention):
        return layer.dropout > 0
    return isinstance(layer, _BATCH_NORM) and layer.track_running_stats


def _is_table_of_ids(given: Tensor) -> bool:
    return given.dtype == torch.int64 and given.ndim == 2 and given.numel() <= MOST_TOKENS


@dataclass
class Anatomy:
    """A model's parts, listed again at each close look."""

    facts: ModelFacts
    paths: dict[int, str] = field(default_factory=dict)  # of its modules, by id
    weights: set[int] = field(default_factory=set)
    with_modes: list[weakref.ref[nn.Module]] = field(default_factory=list)
    listed_at: int = -1


@dataclass
class Running:
    """The pass that has begun and not ended."""

    forward: Forward
    anatomy: Anatomy
    is_close: bool
    modules: list[nn.Module]  # the innermost last
    sums: list[tuple[str, Tensor]] = field(default_factory=list)
    outsiders: list[tuple[weakref.ref[nn.Module], Outsider]] = field(default_factory=list)
    summed: Callable[[], Tensor | None] = lambda: None  # the last, which is often the next input
    has_met_weights: bool = False


class ForwardObserver:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.record = desk, desk.record
        self.anatomies: ByObject[Anatomy] = ByObject()
        self.running: Running | None = None
        self.mode_call: ModeCall | None = None
        self.passes_in_a_row = 0  # with no backward pass between
        desk.taps.tap(nn.Module, "__call__", self.call)
        desk.taps.tap(nn.Module, "train", self.train)
        for name in "dropout", "dropout1d", "dropout2d", "dropout3d":
            desk.taps.tap(F, name, partial(self.dropout, name))

    def train(self, module: nn.Module, mode: bool = True) -> Observing:
        self.mode_call = ModeCall(self.desk.site(), self.record.steps, mode)
        with self.desk.taps.muted():
            yield

    def call(self, module: nn.Module, /, *args: Any, **kwargs: Any) -> Observing | None:
        if not (running := self.running):
            return self.outer_call(module, args, kwargs)
        # Between close looks torch's own layers are passed over: few make a NaN from sound numbers.
        if running.is_close or not type(module).__module__.startswith("torch.nn"):
            return self.inner_call(running, module, args)
        return None

    def outer_call(self, model: nn.Module, args: Any, kwargs: Mapping[str, Any]) -> Observing:
        if self.desk.in_backward or not (anatomy := self.anatomy(model)):
            return
        running = self.running = self.begin(model, anatomy, (args, kwargs))
        self.desk.forward = running.forward
        try:
            self.before_layer(running, model, args)
            output = yield
        finally:
            self.running = None
        self.end(running, output)

    def anatomy(self, model: nn.Module) -> Anatomy | None:
        if not (anatomy := self.anatomies.get(model)):
            if next(model.parameters(), None) is None:
                return None
            inner = model
            while isinstance(inner, OptimizedModule | nn.parallel.DistributedDataParallel):
                inner = next(inner.children())
            anatomy = self.anatomies.set(model, Anatomy(ModelFacts(type(inner).__name__)))
        elif not self.desk.looks_closely or anatomy.listed_at == self.record.progress:
            return anatomy
        modules = dict(model.named_modules())
        anatomy.listed_at = self.record.progress
        anatomy.paths = {id(layer): path for path, layer in modules.items()}
        anatomy.with_modes = [weakref.ref(layer) for layer in modules.values() if _has_modes(layer)]
        anatomy.weights = {id(p) for p in model.parameters()}
        for name, parameter in model.named_parameters():
            name = name.removeprefix("module.").replace("_orig_mod.", "")
            self.desk.names.set(parameter, f"`{anatomy.facts.name}.{name}`")
        for path, layer in modules.items():
            weight = layer._parameters.get("weight") if isinstance(layer, _WEIGHTED) else None
            if weight is not None:
                self.desk.layers.set(weight, True)
            elif isinstance(layer, nn.Embedding) and layer.padding_idx is not None:
                anatomy.facts.padding.add(layer.padding_idx)
            elif isinstance(layer, _BATCH_NORM) and layer.track_running_stats:
                anatomy.facts.norm_momenta[path] = layer.momentum or 0
            elif isinstance(layer, OptimizedModule | torch.jit.ScriptModule):
                self.record.unseen.add(COMPILED)
            if layer._compiled_call_impl is not None:
                self.record.unseen.add(COMPILED)
        return anatomy

    def begin(self, model: nn.Module, anatomy: Anatomy, arguments: Any) -> Running:
        desk, record = self.desk, self.record
        is_next = record.forwards and record.forwards[-1].backwards == record.backward_count
        self.passes_in_a_row = self.passes_in_a_row + 1 if is_next else 0
        forward = Forward(
            desk.site(),
            record.steps,
            anatomy.facts,
            training=model.training,
            grad_enabled=torch.is_grad_enabled(),
            mode_call=self.mode_call,
            loader=desk.batch[0] if desk.batch else None,
            backwards=record.backward_count,
        )
        for reference in anatomy.with_modes:
            if (layer := reference()) is not None:
                setattr(forward, "noisy" if layer.training else "calm", type(layer).__name__)
                forward.renews_statistics |= vars(layer).get("momentum", 0) is None
        if desk.batch:
            forward.epoch = desk.batch[1]
            forward.epoch.model = forward.epoch.model or forward.model
        is_evaluation = not (forward.training and forward.grad_enabled)
        if loader := forward.loader:
            loader.evaluated += is_evaluation
            loader.models = {*list(loader.models)[:8], forward.model}
        is_close = desk.measures and self.passes_in_a_row < 4
        is_close &= desk.looks_closely or (is_evaluation and not self.evaluates_in_each_step())
        running = Running(forward, anatomy, is_close, [model])

        given = [t for t in tensors_in(arguments) if is_plain(t) and t.ndim and t.numel()]
        if given:
            forward.size, forward.has_real_inputs = len(given[0]), given[0].is_floating_point()
        if desk.measures and given:
            if desk.is_hashing or (forward.noisy and not forward.grad_enabled):
                desk.readings.later(row_hashes(given[0]), partial(setattr, forward, "rows"))
            if is_close and _is_table_of_ids(given[0]):
                desk.readings.later(given[0].clone(), partial(setattr, forward, "tokens"))
            if forward.grad_enabled:
                running.sums += [("", total(t)) for t in given[:2] if t.is_floating_point()]
        return running

    def evaluates_in_each_step(self) -> bool:
        """As a teacher does. A close look at each of its passes would slow the run."""
        earlier = [self.record.forwards[-n] for n in range(1, min(len(self.record.forwards), 8))]
        return any(
            each.step == self.record.steps - 1 and not (each.training and each.grad_enabled)
            for each in earlier
        )

    def inner_call(self, running: Running, layer: nn.Module, args: Any) -> Observing:
        self.before_layer(running, layer, args)
        kind, path = type(layer).__name__, running.anatomy.paths.get(id(layer))
        name = f"`{path}` ({kind})" if path else f"`{kind}`"
        self.add_sum(running, f"the input of {name}", args)
        running.modules.append(layer)
        try:
            output = yield
        finally:
            running.modules.pop()
        self.add_sum(running, f"the output of {name}", output)

    def add_sum(self, running: Running, label: str, values: Any) -> None:
        if self.desk.measures and running.forward.grad_enabled and len(running.sums) < MOST_NOTES:
            first: Any = next(tensors_in(values), None)
            if is_plain(first) and first.is_floating_point() and running.summed() is not first:
                running.sums.append((label, total(first)))
                running.summed = weakref.ref(first)

    def before_layer(self, running: Running, layer: nn.Module, args: Any) -> None:
        if not running.is_close:
            return
        forward, name = running.forward, type(layer).__name__
        if id(layer) not in running.anatomy.paths and len(running.outsiders) < MOST_NOTES:
            weights = frozenset(id(p) for p in layer.parameters(False) if p.requires_grad)
            is_dropout = isinstance(layer, _DROPOUT) and layer.p > 0
            if weights or is_dropout:
                found = Outsider(name, self.desk.site(), weights, layer.training, is_dropout)
                running.outsiders.append((weakref.ref(layer), found))
                for weight in filter(is_plain, layer.parameters(False)):
                    self.desk.readings.later(content_hash(weight), forward.outsider_hashes.extend)
        if not args or not is_plain(given := args[0]) or not given.is_floating_point():
            running.has_met_weights |= isinstance(layer, nn.Embedding | nn.EmbeddingBag)
            return
        attention = getattr(layer, "self_attn", layer)
        if isinstance(attention, nn.RNNBase | nn.MultiheadAttention) and given.ndim == 3:
            if not attention.batch_first and len(forward.sequences) < 4:
                forward.sequences.append((name, tuple(given.shape), self.desk.site()))
        if isinstance(layer, (*_WEIGHTED, nn.RNNBase)) and not running.has_met_weights:
            running.has_met_weights = True
            if given.grad_fn is None and given.numel() > 1:
                self.desk.readings.later(spread_of(given), partial(_set_spread, forward))

    def end(self, running: Running, output: Any) -> None:
        desk, forward = self.desk, running.forward
        outputs = [each for each in tensors_in(output) if each.is_floating_point()]
        forward.dtype = str(outputs[0].dtype).removeprefix("torch.") if outputs else ""
        forward.outsiders = [replace(o, is_gone=layer() is None) for layer, o in running.outsiders]
        tag = GraphTag(forward)
        for node in {each.grad_fn for each in outputs[:8]} - {None}:
            assert node is not None
            forward.has_graph = True
            node.metadata[id(desk)] = tag  # type: ignore[index]
            node.register_prehook(lambda _: setattr(forward, "went_backward", True))
            desk.tags.add(tag)
        if forward.has_graph and self.passes_in_a_row % 8 == 7 and not forward.training:
            idle = sum(not t.forward.went_backward and not t.forward.training for t in desk.tags)
            self.record.graphs_alive = max(self.record.graphs_alive, idle)

        self.add_sum(running, f"the output of `{forward.model.name}`", output)
        for label, value in running.sums:
            desk.readings.later(value, partial(_add_sum, forward, label))
        self.record.forwards.append(forward)
        self.record.forward_count += 1
        desk.round.append((forward, running.anatomy.weights))
        desk.tell(forward)

    def dropout(
        self,
        name: str,
        input: Tensor,
        p: float = 0.5,
        training: bool | None = None,
        *_: Any,
        **__: Any,
    ) -> None:
        self.drops(name, p > 0, training is not False, is_asked_for=training is not None)

    def drops(self, function: str, has_rate: bool, is_on: bool, is_asked_for: bool) -> None:
        if not (running := self.running) or not has_rate:
            return
        forward, module = running.forward, running.modules[-1]
        if not is_on:
            forward.calm = forward.calm or function
        elif module.training:
            forward.noisy = forward.noisy or function
        elif not forward.training and running.is_close:
            facts = function, type(module).__name__, is_asked_for
            self.record.dropouts.append(DropoutInEval(self.desk.site(), self.record.steps, *facts))


def _add_sum(forward: Forward, label: str, values: list[float]) -> None:
    forward.sums.append((label, values[0]))


def _set_spread(forward: Forward, values: list[float]) -> None:
    forward.spread = Spread(*values)
    if forward.training and forward.grad_enabled:
        forward.model.spreads.append(forward.spread)
