"""LoRA: inject, train, save and merge."""

import copy
from typing import NamedTuple

import torch
from torch import nn

from torchclinic.cases.finetuning._factors import expect_good_start
from torchclinic.checking import Case, Mistake, Table, Trial, compare, on_error
from torchclinic.checking.builds import Requirements
from torchclinic.checking.calling import Answer
from torchclinic.checking.evidence import listed
from torchclinic.checking.scratch import expect_file, scratch_folder
from torchclinic.probes.tensors import differing, reaches

Parts = tuple[Answer, Answer, Answer, Answer]
WIDTH, TOKENS = 96, 11
TARGETS = ("up", "down")


class AdapterHost(nn.Module):
    """Each target has shapes of its own, by which its factors are told from the others'."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(TOKENS, WIDTH)
        block = {"up": nn.Linear(WIDTH, 80), "down": nn.Linear(80, WIDTH, bias=False)}
        self.blocks = nn.ModuleList([nn.ModuleDict(block)])
        self.setup, self.up = nn.Linear(WIDTH, 7), nn.Linear(7, 9)
        self.down = nn.LayerNorm(9)  # a target's name, and not a linear layer
        self.back, self.head = nn.Linear(9, WIDTH), nn.Linear(WIDTH, TOKENS, bias=False)
        self.head.weight = self.table.weight
        nn.init.normal_(self.table.weight, std=0.3)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.table(tokens)
        x = x + self.get_submodule("blocks.0.down")(self.get_submodule("blocks.0.up")(x).tanh())
        logits: torch.Tensor = self.head(self.back(self.down(self.up(self.setup(x)))))
        return logits


class Injected(NamedTuple):
    base: nn.Module
    model: nn.Module
    factors: dict[str, tuple[torch.Tensor, torch.Tensor]]  # by the adapted layer's path
    tokens: torch.Tensor

    def expected(self, scale: float) -> torch.Tensor:
        weights = {
            f"{path}.weight": self.base.get_parameter(f"{path}.weight") + scale * b @ a
            for path, (a, b) in self.factors.items()
        }
        logits: torch.Tensor = torch.func.functional_call(
            self.base, weights, self.tokens, tie_weights=False
        )
        return logits


def injected(
    parts: Parts, trial: Trial, targets: tuple[str, ...] = TARGETS, rank: int = 2, alpha: float = 6
) -> Injected:
    base = AdapterHost().to(trial.device)
    model = copy.deepcopy(base)
    parts[0](model, list(targets), rank, alpha)
    shapes = {
        path: ((rank, layer.in_features), (layer.out_features, rank))
        for path, layer in base.named_modules()
        if isinstance(layer, nn.Linear) and path.split(".")[-1] in targets
    }
    trainable = {name: each for name, each in model.named_parameters() if each.requires_grad}
    if thawed := [name for name, each in trainable.items() if rank not in each.shape]:
        raise Mistake(
            "body-not-frozen",
            "Some parameters that are not factors are still trainable.",
            f"Among them are {listed(thawed)}.",
            ask="What do you freeze: the adapted layers, or all of the model?",
        )
    found = sorted(tuple(each.shape) for each in trainable.values())
    if found != (due := sorted(shape for pair in shapes.values() for shape in pair)):
        raise Mistake(
            "wrong-layers-adapted",
            "The trainable parameters are not two factors for each target.",
            f"With the targets {list(targets)}, the layers to adapt are {', '.join(shapes)}.",
            Table({"expected shapes": str(due), "yours": str(found)}),
            ask="Which part of a name do you compare, at what depth? When do you freeze?",
        )
    by_shape = {tuple(each.shape): each for each in trainable.values()}
    factors = {path: (by_shape[a], by_shape[b]) for path, (a, b) in shapes.items()}
    return Injected(base, model, dict(factors), trial.randint(0, TOKENS, 3, 4))


def pretend_training(made: Injected, trial: Trial) -> Injected:
    with torch.no_grad():
        for pair in made.factors.values():
            for factor in pair:
                factor.copy_(0.1 * trial.randn(*factor.shape))
    return made


def inject(parts: Parts, trial: Trial) -> None:
    injected(parts, trial)
    try:
        parts[0](AdapterHost(), ["query"], 2, 6)
    except ValueError:
        return
    raise Mistake(
        "no-target-accepted",
        "No layer is called `query`, and you raise no `ValueError`.",
        ask="What would somebody who mistyped a name be training?",
    )


def start(parts: Parts, trial: Trial) -> None:
    made = injected(parts, trial)
    for a, b in made.factors.values():
        expect_good_start(a, b)
    trial.expect_close(made.model(made.tokens), made.base(made.tokens), "The model's output")
    half = AdapterHost().to(trial.device, torch.bfloat16)
    mixed = Mistake(
        "factors-do-not-match-layer",
        "The adapters fail in a `bfloat16` model.",
        ask="Where do the factors get their dtype and their device from?",
    )
    parts[0](half, list(TARGETS), 2, 6)
    with on_error("dtype|scalar type", mixed):
        half(made.tokens)


def expect_output(
    yours: torch.Tensor, made: Injected, scale: float, what: str, trial: Trial
) -> None:
    expected = made.expected(scale)
    if trial.close(yours, made.expected(1), slack=10):
        raise Mistake(
            "scale-left-out",
            f"{what} has the adapters' product, but not times `alpha / rank`.",
            compare(expected[0], yours[0]),
            ask="Is the same factor used in the forward pass and in the merge?",
        )
    trial.expect_close(yours, expected, what, slack=10)


def train(parts: Parts, trial: Trial) -> None:
    for rank, alpha in [(2, 6), (4, 1)]:
        made = pretend_training(injected(parts, trial, rank=rank, alpha=alpha), trial)
        yours = made.model(made.tokens)
        expect_output(yours, made, alpha / rank, "The model's output", trial)
        for path, pair in made.factors.items():
            if not reaches(yours, *pair):
                raise Mistake(
                    "graph-is-cut",
                    f"A factor of `{path}` gets no gradient.",
                    ask="A frozen layer still has to pass gradients back. Does each of yours?",
                )


def save(parts: Parts, trial: Trial) -> None:
    made, fresh = pretend_training(injected(parts, trial), trial), injected(parts, trial)
    with scratch_folder() as folder:
        parts[1](made.model, path := folder / "adapter.pt")
        expect_file(path)
        if (size := path.stat().st_size) > 16_000:
            raise Mistake(
                "frozen-part-saved",
                f"The file has {size:,} bytes, and the factors need about 3,000.",
                ask="Which names are in it?",
            )
        parts[2](fresh.model, path)
        for name, pair in made.factors.items():
            if not all(map(torch.equal, pair, fresh.factors[name])):
                raise Mistake(
                    "load-leaves-weights-out",
                    f"After loading, the factors of `{name}` are not those that were saved.",
                    ask="Which names are in the file, and does the model's own tensor get each?",
                )
        for targets, how in [(("up",), "fewer"), ((*TARGETS, "back"), "more")]:
            other = injected(parts, trial, targets).model
            try:
                parts[2](other, path)
            except ValueError:
                continue
            raise Mistake(
                "wrong-file-accepted",
                f"A model with {how} adapters than the file loads it with no `ValueError`.",
                ask="What does `strict=False` let through, besides the frozen weights?",
            )


def merge(parts: Parts, trial: Trial, targets: tuple[str, ...] = TARGETS) -> None:
    made = pretend_training(injected(parts, trial, targets), trial)
    made = made._replace(factors=copy.deepcopy(made.factors))
    for what in ("The merged model's output", "The output after a second merge"):
        parts[3](made.model)
        state = made.model.state_dict()
        if odd := sorted(state.keys() ^ made.base.state_dict().keys()):
            raise Mistake(
                "adapters-remain",
                "The merged model's state dict does not have the names of the original.",
                f"Only one of the two has {listed(odd)}.",
                ask="What sits in the parent module, where the linear layer once was?",
            )
        if differing(state, {"table.weight": made.base.state_dict()["table.weight"]}):
            raise Mistake(
                "merge-reaches-tied-layer",
                "Merging into `head` has changed the embedding that shares its weight.",
                ask="Did the adapter affect the embedding before? Whose memory do you write to?",
            )
        expect_output(made.model(made.tokens), made, 3, what, trial)


def tied(parts: Parts, trial: Trial) -> None:
    merge(parts, trial, ("head",))


CASE = Case(
    title="LoRA: inject, train, save and merge",
    difficulty=3,
    minutes=45,
    points=3,
    check=Requirements(
        {
            "The targets get factors, and all else is frozen.": inject,
            "The model starts unchanged, and able to learn.": start,
            "The adapters add their scaled product, and get gradients.": train,
            "A small file restores them, and a wrong one is refused.": save,
            "Merging gives a plain model with the same outputs.": merge,
            "It does so for a tied layer too.": tied,
        }
    ),
    hints=(
        "Make a list of `named_modules()` before you change any. `set_submodule` replaces a "
        "layer by its path. Freeze first, and add the factors afterwards.",
        "`weight.new_zeros` makes a tensor with the weight's dtype and device. To refuse a file, "
        "compare its names with those of the trainable parameters.",
        "To merge, give the inner layer a new parameter, and put it back in the wrapper's place. "
        "A second merge then finds nothing to do.",
    ),
    why=(
        "A linear layer plus a linear adapter is still one linear map, so a merged model costs "
        "nothing extra to run. The file holds only the factors: it needs the same base weights "
        "and the same `alpha`, so keep a note of both beside it."
    ),
    read_more="docs/stable/generated/torch.nn.Module.html",
    teaches=("both-factors-zero",),
)
