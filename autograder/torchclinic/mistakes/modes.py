"""Training mode and eval mode."""

from collections import defaultdict
from collections.abc import Iterator

from torchclinic.mistakes.known import Sighting, detects, line_of
from torchclinic.probes.recording.record import Forward, LoaderFacts, Record


def evaluations(record: Record) -> Iterator[list[Forward]]:
    """Each finished stretch of passes from one line, of which none went backward."""
    stretches = defaultdict(list)
    for each in record.forwards:
        if each.step < record.steps or record.has_ended:
            stretches[each.model, each.site, each.step, each.backwards].append(each)
    for passes in stretches.values():
        # An error or Ctrl+C may have come between a training pass and its backward pass.
        is_cut_short = not record.has_finished and passes[0].step == record.steps
        if is_cut_short and passes[0].has_graph and len(passes) < record.patience:
            continue
        if not any(each.went_backward for each in passes):
            yield passes


def _samples_its_noise(passes: list[Forward]) -> bool:
    """Whether it gets the same input again, as in Monte Carlo dropout."""
    first, batches = passes[0], [tuple(each.rows) for each in passes if each.rows]
    epochs = (
        [each for each in first.loader.epochs if each.step == first.step] if first.loader else []
    )
    is_repeated = bool(first.rows) and len(set(first.rows or ())) <= len(first.rows or ()) / 2
    return len(set(batches)) < len(batches) or len(epochs) > 1 or is_repeated


def _is_held_out(first: Forward, record: Record) -> bool:
    if first.loader:
        # Unlabelled data is served alongside the training data, a batch for each backward pass.
        others = (each for each in record.forwards if each.epoch is first.epoch)
        is_alongside = any(0 < abs(each.backwards - first.backwards) <= 2 for each in others)
        return first.loader.trained == 0 and not is_alongside
    if not first.is_scored or not first.rows:
        return False
    # A batch may be scored just before its step, to pick from it, or just after.
    near = [p for p in record.forwards if p.went_backward and 0 <= first.step - p.step <= 1]
    if any(each.rows is None and each.size == first.size for each in near):
        return False
    trained = {row for each in near for row in each.rows or ()}
    return len(trained.intersection(first.rows)) < len(set(first.rows)) / 4


def _is_training_data(loader: LoaderFacts | None, record: Record) -> bool:
    trained = (each for each in record.loaders if each.trains)
    return loader is not None and any(
        each.source == loader.source and (loader.indices or {-1}) <= (each.indices or set())
        for each in trained
    )


def _is_generator(first: Forward, record: Record) -> bool:
    """Whether it learns only through another model, so that its passes are samples, not scores."""
    passes = [each for each in record.forwards if each.trains]
    own = [each for each in passes if each.model is first.model]
    return len(own) < len(passes) and not any(each.is_scored for each in [first, *own])


@detects(
    "trains-in-eval-mode",
    "The model trains in eval mode.",
    "Dropout is off and batch norm's statistics stand still. A mode stays until it is changed, "
    "so call `model.train()` at the start of each epoch.",
)
def trains_in_eval_mode(record: Record) -> Sighting | None:
    training = [each for each in record.forwards if each.trains]
    sound = {(each.model, each.step) for each in training if each.training or each.noisy}
    stuck = [each for each in training if each.calm and (each.model, each.step) not in sound]
    if not (first := record.often(stuck)):
        return None
    is_left_over = any(
        each.mode_call is first.mode_call and each.model is first.model and each.step == first.step
        for passes in evaluations(record)
        for each in passes[:1]
    )
    call = first.mode_call
    cause = f", since {line_of(call.site)} set that mode" if call and not call.training else ""
    return Sighting(
        f"From step {first.step + 1} on, `{first.model.name}` is updated with its `{first.calm}` "
        f"in eval mode{cause}.",
        first.site,
        first.step,
        is_proven=is_left_over and first.model.has_trained_in_training_mode,
    )


@detects(
    "evaluates-in-training-mode",
    "The model is evaluated in training mode.",
    "Dropout makes the score noisy and too low, and batch norm learns from the held-out data. "
    "`no_grad` does not change the mode: call `model.eval()` first.",
    causes=("evaluation-builds-graphs",),
)
def evaluates_in_training_mode(record: Record) -> Sighting | None:
    for passes in evaluations(record):
        first, call = passes[0], passes[0].mode_call
        update = first.model.first_update
        is_trained = update is not None and update < first.step
        if not (first.training and first.noisy) or _samples_its_noise(passes):
            continue
        if not is_trained and record.steps:  # a teacher, or a target network
            continue
        is_held_out = _is_held_out(first, record)
        is_last_word = record.has_finished and first.step == record.steps and not first.loader
        if not is_held_out and not (
            is_last_word and first.size > 1 and not _is_generator(first, record)
        ):
            continue
        is_asked_for = call is not None and call.step == first.step
        if is_asked_for and first.renews_statistics:
            continue
        # A pass over the training data may be meant to renew batch norm's statistics.
        is_a_score = first.is_scored or (
            len(passes) > 1 and not _is_training_data(first.loader, record)
        )
        return Sighting(
            f"`{first.model.name}` made {len(passes)} pass{'es' * (len(passes) > 1)} that nothing "
            f"learnt from, with its `{first.noisy}` in training mode.",
            first.site,
            first.step,
            is_proven=is_held_out and is_trained and is_a_score and not is_asked_for,
        )
    return None


@detects(
    "evaluation-builds-graphs",
    "The evaluation records graphs that nothing uses.",
    "They cost time, and as much memory as training does. `eval()` does not stop autograd: put "
    "the loop under `torch.no_grad()` or `torch.inference_mode()`.",
)
def evaluation_builds_graphs(record: Record) -> Sighting | None:
    for passes in evaluations(record):
        first = passes[0]
        is_evaluation = not first.training or (first.loader and first.loader.trained == 0)
        if is_evaluation and len(passes) >= record.patience and all(p.has_graph for p in passes):
            evidence = f"{len(passes)} passes in a row built a graph, and none went backward."
            return Sighting(evidence, first.site, first.step, is_proven=False)
    return None


@detects(
    "dropout-ignores-mode",
    "Dropout stays on in eval mode.",
    "The same input gets another answer each time. Functions do not know the module's mode: pass "
    "`training=self.training` to `F.dropout`, give attention a `dropout_p` of 0 in eval mode, "
    "and make `nn.Dropout` in `__init__`.",
)
def dropout_ignores_mode(record: Record) -> Sighting | None:
    for each in record.dropouts:
        evidence = f"`{each.module}` is in eval mode, and `F.{each.function}` drops units in it."
        return Sighting(evidence, each.site, each.step, is_proven=not each.is_asked_for)
    for forward in record.forwards:
        for layer in forward.outsiders if not forward.training else ():
            if layer.is_dropout and layer.is_training:
                evidence = f"`eval()` misses this `{layer.name}`, which the model does not hold."
                return Sighting(evidence, layer.site, forward.step)
    return None
