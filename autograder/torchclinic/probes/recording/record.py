"""What a training run did, in summaries. No tensor is kept here, and torch is not imported.

A field that is `None` was not measured: most numbers are taken only in the first steps, and now
and then afterwards. Numbers on an accelerator arrive at the next review.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, TypeVar

from torchclinic.probes.places import Place

WINDOW = 200  # how many events of one kind are kept
T = TypeVar("T")


def latest(count: int = WINDOW) -> Any:
    return field(default_factory=lambda: deque(maxlen=count))


@dataclass(frozen=True, eq=False)
class Site:
    """One way through the program to a call. A helper that two lines call has two sites."""

    file: str
    place: Place | None  # the user's innermost line


@dataclass(eq=False)
class RunEvent:
    site: Site
    step: int  # how many steps came before it


@dataclass(eq=False)
class Epoch(RunEvent):
    """One iteration over a loader."""

    sampler_epoch: int | None = None  # of a `DistributedSampler` that shuffles
    optimizer: "OptimizerFacts | None" = None  # that its gradients reached, which tells runs apart
    model: "ModelFacts | None" = None  # the first that it served, which does too
    batches: int = 0
    trained: int = 0  # batches that led to a backward pass
    opening: list[int] = field(default_factory=list)  # hashes of the first batches
    is_complete: bool = False
    # By worker and name, a hash of each generator that the worker's first batch drew from.
    generators: dict[int, dict[str, int]] = field(default_factory=dict)

    def is_in_run_of(self, other: "Epoch") -> bool:
        return self.optimizer is other.optimizer and self.model is other.model


@dataclass(eq=False)
class LoaderFacts:
    length: int | None  # in batches
    batch_size: int | None
    workers: int
    is_stream: bool
    is_sequential: bool
    is_random: bool
    weighted: tuple[int, int] | None = None  # its sampler's weights, and its dataset's samples
    source: int = 0  # the same for loaders that pick from one dataset
    indices: frozenset[int] | None = None  # which samples of it
    epochs: deque[Epoch] = latest(8)
    batches: int = 0
    trained: int = 0
    evaluated: int = 0  # batches that a model saw without a graph, or in eval mode
    models: set["ModelFacts"] = field(default_factory=set)  # the last few that it served
    rows: set[int] = field(default_factory=set)  # hashes of the samples of one epoch
    rows_seen: int = 0
    has_all_rows: bool = False
    batches_alive: int = 0  # the most that were in memory at once, while they were being used

    @property
    def trains(self) -> bool:
        return self.trained >= max(2, self.batches / 4)

    @property
    def validates(self) -> bool:
        return self.evaluated > 0 and self.trained == 0


@dataclass(eq=False)
class ModeCall(RunEvent):
    """A call of `train` or `eval`."""

    training: bool


@dataclass(eq=False)
class ModelFacts:
    name: str
    first_update: int | None = None  # the step that first changed it
    has_trained_in_training_mode: bool = False
    padding: set[int] = field(default_factory=set)  # its embeddings' `padding_idx`
    norm_momenta: dict[str, float] = field(default_factory=dict)  # of its batch norms, by path
    spreads: deque["Spread"] = latest(16)  # of its inputs in training


@dataclass(frozen=True)
class Outsider:
    """A layer that ran inside a model without being one of its modules."""

    name: str
    site: Site
    weights: frozenset[int]  # the ids of its trainable parameters
    is_training: bool
    is_dropout: bool
    is_gone: bool = False  # by the end of the pass


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float
    largest: float


@dataclass(eq=False)
class Forward(RunEvent):
    """A call of a module with parameters, from outside any other."""

    model: ModelFacts
    training: bool
    grad_enabled: bool
    mode_call: ModeCall | None  # the last before it
    loader: LoaderFacts | None  # that served the batch
    backwards: int  # how many backward passes came before it
    epoch: Epoch | None = None  # of that loader
    size: int = 0  # the first dimension of its input
    has_real_inputs: bool = False  # and not tokens
    noisy: str = ""  # a layer that drops units or uses the batch's statistics
    calm: str = ""  # one that would, in training mode
    renews_statistics: bool = False  # a batch norm averages all batches alike, as in `update_bn`
    dtype: str = ""  # of its output
    has_graph: bool = False
    went_backward: bool = False
    trains: bool = False  # the next step used its gradient, on this model
    is_scored: bool = False  # a loss function was called next, and not on another model's graph
    labels: int = 0  # how many targets that function got
    rows: list[int] | None = None  # hashes of its input's samples
    tokens: list[int] | None = None  # its input, row after row, if that is a table of ids
    spread: Spread | None = None  # of what reaches its first layer with weights
    sums: list[tuple[str, float]] = field(default_factory=list)  # of its input and outputs
    outsiders: list[Outsider] = field(default_factory=list)
    outsider_hashes: list[int] = field(default_factory=list)  # of their weights
    sequences: list[tuple[str, tuple[int, ...], Site]] = field(default_factory=list)  # time first


@dataclass(eq=False)
class DropoutInEval(RunEvent):
    """Units were dropped inside a module that is in eval mode."""

    function: str
    module: str
    is_asked_for: bool  # `training=True` was passed


@dataclass(eq=False)
class FusedAttention(RunEvent):
    """A call of `scaled_dot_product_attention` with a square mask, or causal with few queries."""

    queries: int
    keys: int
    is_causal: bool
    allows_only_later: bool | None = None  # its mask is `True` just above the diagonal


@dataclass(eq=False)
class Loading(RunEvent):
    """A call of `load_state_dict`."""

    model: int  # its id
    keys: int
    loaded: int
    examples: tuple[str, str]  # a key that was given, and one that the model has
    own_since: int | None  # if the tensors are the model's own: the step at which they were taken
    missing: int  # how many of the model's keys it did not have
    forwards: int  # how many passes came before it


@dataclass(eq=False)
class LossCall(RunEvent):
    name: str  # of the function in `torch.nn.functional`
    forward: Forward | None  # the last before it
    shape: tuple[int, ...]
    target_shape: tuple[int, ...]
    has_classes: bool  # its target holds indices
    made_by: str  # the operator that made its input, views apart: "Softmax", "Addmm"
    softmax_dim: int | None  # if that is a softmax whose result was not rearranged
    counts_all: bool  # it is reduced, with no class weights
    is_objective: bool = False  # a backward pass began at it, or at a multiple of it
    largest: float | None = None  # of its input
    target_range: tuple[float, float] | None = None
    # Of soft targets: the least and the greatest sum over dimension 1, and then over the last.
    target_sums: list[float] | None = None
    targets: list[int] | None = None  # the first of them; an ignored one is -1


@dataclass(eq=False)
class Stray:
    """A tensor that a backward pass reached, and that no optimiser has updated."""

    key: int
    name: str
    is_parameter: bool
    has_optimizer: bool
    content: int | None = None  # a hash
    leftover: float | None = None  # the norm of its gradient before the pass


@dataclass(eq=False)
class Backward(RunEvent):
    number: int  # how many came before it
    is_scaled: bool
    loss: float | None = None
    graphs_alive: int = 0  # of earlier steps
    operators: set[str] | None = None
    strays: list[Stray] | None = None
    pairs: tuple[tuple[int, ...], tuple[int, ...]] | None = None  # a difference that broadcast
    linear_widths: list[int] = field(default_factory=list)  # if the model is only such layers
    spread: Spread | None = None  # of the data, in a run without modules
    divides_by_zero: bool = False  # looked into when the loss stops being finite


@dataclass(eq=False)
class OptimizerFacts:
    name: str
    site: Site  # where it was made, or first seen
    steps: int = 0
    steps_with_gradient: int = 0
    skipped: int = 0  # by a scaler
    stale_skips: list[bool] = field(default_factory=list)  # whether the first few had leftovers
    backwards: int = 0  # that reached it
    discards: int = 0  # how often its gradients were cleared unused
    has_state: bool = False
    needs_no_gradient: bool = False  # a step without one moved its weights
    version: int = 0  # of its first weight, after its last step
    predecessors: int = 0  # made on the same line for the same weights
    predecessors_steps: int = 0
    successor: "OptimizerFacts | None" = None  # that now updates its weights
    unreached: set[str] | None = None  # trainable, and never had a gradient
    reached: set[str] = field(default_factory=set)  # those that had one
    only_zero: set[str] | None = None  # never had one that was not zero
    size: int = 0  # how many tensors it has
    highest_rate: float = 0
    steps_at_zero_rate: int = 0  # in a row
    decay: float = 0  # the highest `weight_decay` of its groups
    weight_norms: tuple[float, float] | None = None  # if it has one: the first and the latest


@dataclass(eq=False)
class OptimizerStep(RunEvent):
    optimizer: OptimizerFacts
    backward: Backward | None  # the last since the previous step that reached its weights
    has_gradient: bool
    discarded: dict[Site, Site | None]  # backward passes whose gradient was cleared, and where
    is_scaled: bool  # the gradient is of a scaled loss, and the scaler has not unscaled it
    rate: float | None = None  # the highest of its groups
    norm: float | None = None
    not_finite: list[str] = field(default_factory=list)  # parameters, by their gradients
    leftovers: int | None = None  # tensors whose gradient includes one that was used before
    leftovers_untouched: int | None = None
    is_untouched: bool | None = None  # only torch's own tools changed the gradient since backward
    moved: float | None = None  # the share of half-precision weights with a gradient that changed
    silent: dict[str, float] | None = None  # by layer, the share of units whose gradient is zero
    clones: list[str] | None = None  # layers whose units have equal weights and gradients


@dataclass(eq=False)
class Clipping(RunEvent):
    limit: float
    finds: str  # "fresh" gradients, "used" ones, "none", or "no parameters"
    backwards: int  # how many backward passes came before it
    scale: float | None = None  # that the gradients still carry


@dataclass(eq=False)
class ScalerUpdate(RunEvent):
    scale: float | None = None  # afterwards


@dataclass(eq=False)
class ScheduleFacts:
    name: str
    site: Site  # where it was made, or first seen
    optimizer: OptimizerFacts
    length: int | None  # in its own steps, if it has one
    mode: str  # "min" or "max", if it watches a metric
    base_rate: float = 0  # the highest of those that it multiplies
    steps: int = 0
    position: int = 0  # its `last_epoch`
    stepped_at: Site | None = None
    early: list[Site] = field(default_factory=list)  # plain steps before the optimiser's first
    first_update: int = 0  # the optimiser's steps when it was first seen
    last_update: int = 0  # and at its last step
    idle_steps: int = 0  # since another optimiser took over
    is_rising: bool = True  # each of its steps has raised the rate
    metrics: deque[float] = latest(50)


@dataclass(frozen=True)
class Point:
    step: int
    loss: float | None
    rate: float | None
    norm: float | None


@dataclass
class Replica:
    """What one rank tells the others."""

    is_wrapped: bool = False  # in `DistributedDataParallel`, over all ranks
    has_hook: bool = False  # that changes how it communicates
    batches: dict[int, int] = field(default_factory=dict)  # by step, a hash of the input
    weights: dict[int, int] = field(default_factory=dict)  # by step, a hash after it
    layout: int = 0  # a hash of the weights' shapes


@dataclass
class Record:
    patience: int = 3  # how often something must happen to count. A check's story allows none: 1
    steps: int = 0  # of optimisers; several in a row with no pass between count once
    backward_count: int = 0
    forward_count: int = 0
    has_ended: bool = False
    has_finished: bool = False  # the program ran to its end
    unseen: set[str] = field(default_factory=set)  # what went on that could not be watched
    graphs_alive: int = 0  # the most graphs of passes that never went backward, at one time

    forwards: deque[Forward] = latest()
    dropouts: deque[DropoutInEval] = latest(8)
    attentions: deque[FusedAttention] = latest(16)
    loadings: deque[Loading] = latest(8)
    losses: deque[LossCall] = latest()
    backwards: deque[Backward] = latest()
    clippings: deque[Clipping] = latest()
    updates: deque[OptimizerStep] = latest()
    scaler_updates: deque[ScalerUpdate] = latest()

    restarts: deque[int] = latest(16)  # steps at which a new optimiser found the weights reset
    loaders: deque[LoaderFacts] = latest(16)
    optimizers: deque[OptimizerFacts] = latest(16)
    schedules: deque[ScheduleFacts] = latest(16)
    curve: list[Point] = field(default_factory=list)
    replicas: dict[int, Replica] = field(default_factory=dict)  # by rank

    @property
    def progress(self) -> int:
        """Steps, or backward passes in a run that has no optimiser's step."""
        return self.steps or self.backward_count

    def often(self, events: list[T]) -> T | None:
        """The first, if there are enough of them."""
        return events[0] if len(events) >= self.patience else None
