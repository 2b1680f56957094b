"""One rank's part in the audit of a distributed job: an unbroken run, then an interrupted one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from torch import ops
from torch.optim import optimizer as optimizers
from torch.utils.data import TensorDataset

from torchclinic.cases.capstone._record import ForwardPass
from torchclinic.checking.calling import Answer
from torchclinic.lessons.models import PhraseClassifier
from torchclinic.lessons.runs import seed_all

BATCH = 16
STEPS, STOP = 8, 4  # an epoch has three steps, so the stop falls inside the second
OVERFLOW = 2  # the step in which a scaled gradient is made infinite, so that the scale changes


def is_scaled(gradient: torch.Tensor) -> bool:
    """Unscaled, no score's gradient can exceed one over the size of the batch."""
    return bool(gradient.abs().max() > 2 / BATCH)


class Watched(PhraseClassifier):
    def __init__(self) -> None:
        super().__init__(width=16, heads=2, dropout=0.1)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return ops.torchclinic.witness(tokens, super().forward(tokens))


@dataclass
class JobRun:
    passes: list[ForwardPass] = field(default_factory=list)
    compiled: int = 0  # passes that ran, from the embedding to the scores, as one graph
    norms: list[float] = field(default_factory=list)  # of the gradients that the optimizer got
    random: set[int] = field(default_factory=set)  # hashes of the generator after each pass
    uses_adam: bool = True
    first: dict[str, torch.Tensor] = field(default_factory=dict)
    weights: dict[str, torch.Tensor] = field(default_factory=dict)


class Witness:
    """Records through an operator, which can sit inside a compiled graph where a hook cannot."""

    def __init__(self) -> None:
        self.run, self.model, self.in_graph = JobRun(), Watched(), False
        self.overflow_at: int | None = OVERFLOW

        @torch.library.custom_op("torchclinic::witness", mutates_args=())
        def witness(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            seen = ForwardPass(tokens.clone(), scores.detach().clone())
            seen.in_training_mode = self.model.training
            self.run.passes.append(seen)
            self.run.random.add(hash(tuple(torch.get_rng_state().tolist())))
            self.run.compiled += self.in_graph
            return scores.clone()

        def backward(context: Any, gradient: torch.Tensor) -> tuple[None, torch.Tensor]:
            self.run.passes[-1].note_backward(gradient, self.model)
            if len(self.run.passes) == self.overflow_at and is_scaled(gradient):
                return None, torch.full_like(gradient, torch.inf)
            return None, gradient

        witness.register_fake(lambda tokens, scores: torch.empty_like(scores))
        witness.register_autograd(backward)

    def kernels(self, graph: torch.fx.GraphModule) -> Callable[..., Any]:
        is_whole = any("embedding" in str(node.target) for node in graph.graph.nodes)

        def run(*args: Any) -> Any:
            self.in_graph = is_whole
            try:
                return graph.forward(*args)
            finally:
                self.in_graph = False

        return run

    def before_update(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        self.run.uses_adam = isinstance(optimizer, torch.optim.Adam)
        gradients = [p.grad.flatten() for p in self.model.parameters() if p.grad is not None]
        if (norm := torch.cat([torch.zeros(1), *gradients]).norm()).isfinite():
            self.run.norms.append(float(norm))

    def start(
        self, job: Answer, dataset: TensorDataset, folder: Path, steps: int, seed: int
    ) -> JobRun:
        """Run the job as a new process would: with a new model and new random states."""
        seed_all(seed + dist.get_rank())
        self.run, self.model = JobRun(), Watched()
        self.run.first = {k: v.clone() for k, v in self.model.state_dict().items()}
        job(self.model, dataset, folder, steps)
        self.run.weights = {k: v.clone() for k, v in self.model.state_dict().items()}
        dist.barrier()
        return self.run


def three_runs(job: Answer, dataset: TensorDataset, folder: Path, seed: int) -> list[JobRun]:
    """The unbroken run, the run that stops early, and its continuation."""
    from torchclinic.probes.graphs import watch  # slow to import, and only ranks need it

    witness = Witness()
    scale = torch.amp.GradScaler.scale

    def noting_scale(scaler: torch.amp.GradScaler, loss: torch.Tensor) -> torch.Tensor:
        for each in witness.run.passes[-1:]:
            each.scale = scaler.get_scale()
        return scale(scaler, loss)

    with (
        watch(witness.kernels),
        optimizers.register_optimizer_step_pre_hook(witness.before_update),
        mock.patch.object(torch.amp.GradScaler, "scale", noting_scale),
    ):
        unbroken = witness.start(job, dataset, folder / "unbroken", STEPS, seed)
        stopped = witness.start(job, dataset, folder / "resumed", STOP, seed)
        witness.overflow_at = None
        return [unbroken, stopped, witness.start(job, dataset, folder / "resumed", STEPS, seed + 9)]
