from torch.nn.utils import clip_grad_norm_

from tests.trials import right, wrong

STARTER = "weights-ruined"


@right
def catches_the_error(model, optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    try:
        clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
    except RuntimeError:
        return False
    optimizer.step()
    return True


@right
def looks_at_each_gradient(model, optimizer, loss):
    loss.backward()
    if is_good := all(p.grad.isfinite().all() for p in model.parameters()):
        clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    optimizer.zero_grad()
    return is_good


@wrong("weights-ruined")
def only_nan(model, optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    if clip_grad_norm_(model.parameters(), 1.0).isnan():
        return False
    optimizer.step()
    return True


@wrong("bad-batch-moves-weights")
def steps_on_zeros(model, optimizer, loss):
    if catches_the_error(model, optimizer, loss):
        return True
    optimizer.zero_grad(set_to_none=False)
    optimizer.step()
    return False


@wrong("healthy-batch-skipped")
def keeps_the_bad_gradient(model, optimizer, loss):
    loss.backward()
    if not clip_grad_norm_(model.parameters(), 1.0).isfinite():
        return False
    optimizer.step()
    optimizer.zero_grad()
    return True


@wrong("wrong-report")
def says_nothing(model, optimizer, loss):
    catches_the_error(model, optimizer, loss)


@wrong("error-escapes")
def lets_the_error_out(model, optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
    optimizer.step()
    return True


@wrong("good-step-differs")
def uses_up_the_generator(model, optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    parameters = model.parameters()
    if is_good := all(p.grad.isfinite().all() for p in parameters):
        clip_grad_norm_(parameters, 1.0)
        optimizer.step()
    return is_good


@wrong("good-step-differs")
def stretches_small_gradients(model, optimizer, loss):
    optimizer.zero_grad()
    (1e6 * loss).backward()
    if finite := bool(clip_grad_norm_(model.parameters(), 1.0).isfinite()):
        optimizer.step()
    return finite
