from contextlib import ExitStack

import torch

from tests.trials import right, wrong

STARTER = "infinity-missed"


def search(model, x, keep=lambda out: not out.isfinite().all(), leaves=False, remove=True):
    seen = []
    with ExitStack() as stack:
        for name, module in model.named_modules():
            if not (leaves and list(module.children())):
                handle = module.register_forward_hook(
                    lambda _, __, out, name=name: seen.append((name, keep(out)))
                )
                if remove:
                    stack.enter_context(handle)
        model(x)
    return seen


def first(seen):
    return next((name for name, is_bad in seen if is_bad), None)


@right
def keeps_copies(model, x):
    return first((n, not out.isfinite().all()) for n, out in search(model, x, torch.clone))


@right
def stops_at_once(model, x):
    names = {module: name for name, module in model.named_modules()}

    def hook(module, inputs, output):
        if output.isnan().any() or output.isinf().any():
            raise FloatingPointError(names[module])

    with torch.nn.modules.module.register_module_forward_hook(hook), torch.no_grad():
        try:
            model(x)
        except FloatingPointError as error:
            return str(error)


@wrong("not-the-first")
def the_last(model, x):
    return first(reversed(search(model, x)))


@wrong("negative-infinity-missed")
def looks_afterwards(model, x):
    return first((n, not out.isfinite().all()) for n, out in search(model, x, torch.detach))


@wrong("parent-missed")
def leaves_only(model, x):
    return first(search(model, x, leaves=True))


@wrong("hooks-stay")
def never_removes(model, x):
    return first(search(model, x, remove=False))


@wrong("removes-other-hooks")
def clears_everything(model, x):
    found = first(search(model, x))
    for module in model.modules():
        module._forward_hooks.clear()
    return found


@wrong("false-alarm")
def inverted(model, x):
    return first(search(model, x, lambda out: out.isfinite().all()))


@wrong("wrong-type")
def all_of_them(model, x):
    return [name for name, is_bad in search(model, x) if is_bad]


@wrong("root-missed")
def skips_the_root(model, x):
    return first(entry for entry in search(model, x) if entry[0])


@wrong("root-missed")
def empty_name_is_false(model, x):
    return first(search(model, x)) or None


@wrong("mode-changed")
def in_eval_mode(model, x):
    return first(search(model.eval(), x))


@wrong("test-overflows")
def tests_the_sum(model, x):
    return first(search(model, x, lambda out: not out.sum().isfinite()))


@wrong("nan-missed")
def infinities_only(model, x):
    return first(search(model, x, lambda out: out.isinf().any()))


@wrong("nan-missed")
def needs_every_entry_bad(model, x):
    return first(search(model, x, lambda out: not out.isfinite().any()))


@wrong("hooks-stay")
def no_finally(model, x):
    handle = model.register_forward_hook(lambda *_: None)
    found = first(search(model, x))
    handle.remove()
    return found


@wrong("mode-changed")
def switches_to_training_mode(model, x):
    names, outputs = {module: name for name, module in model.named_modules()}, []
    with ExitStack() as stack:
        for module in names:
            hook = module.register_forward_hook(lambda m, _, y: outputs.append((m, y.clone())))
            stack.enter_context(hook)
        model.train()(x)
    return next((names[module] for module, y in outputs if not y.isfinite().all()), None)
