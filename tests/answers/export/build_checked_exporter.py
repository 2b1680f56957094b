import copy
import itertools
from functools import partial

import torch
from torch.export import Dim

from tests.trials import right, wrong

STARTER = "not-written"


def within(actual, expected):
    return actual.shape == expected.shape and bool(((actual - expected).abs() <= 1e-4).all())


def compare(model, exported, make, ranges, same=within, mix=itertools.product, errors=Exception):
    for values in mix(*[(high, (low + high) // 2, low) for low, high in ranges.values()]):
        inputs = make(**(sizes := dict(zip(ranges, values, strict=True))))
        try:
            if not same(exported(*inputs), model(*inputs)):
                return sizes
        except errors:
            return sizes


def variant(**options):
    return partial(compare, **options)


def export(model, make, axes, ranges, end=1):
    example = make(**{name: limits[end] for name, limits in ranges.items()})
    shapes = [{axis: Dim(name) for axis, name in named.items()} for named in axes]
    return torch.export.export(model, example, dynamic_shapes=shapes)


def save_if_sound(model, program, make, ranges, path):
    if sizes := compare(model, program.module(), make, ranges):
        raise ValueError(sizes)
    torch.export.save(program, path)


def restores_the_modes(model, make, axes, ranges, path):
    modes = {layer: layer.training for layer in model.modules()}
    try:
        save_if_sound(model, export(model.eval(), make, axes, ranges), make, ranges, path)
    finally:
        for layer, mode in modes.items():
            layer.training = mode


def tests_a_draft(model, make, axes, ranges, path):
    model, draft = copy.deepcopy(model).eval(), path.with_name("draft.pt2")
    example = make(**{name: low + 1 for name, (low, _) in ranges.items()})
    shapes = [dict.fromkeys(named, Dim.AUTO) or None for named in axes]
    torch.export.save(torch.export.export(model, example, dynamic_shapes=shapes), draft)
    if compare(model, torch.export.load(draft).module(), make, ranges):
        draft.unlink()
        raise ValueError("not faithful")
    draft.replace(path)


def asserts(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4)
    return True


right((compare, restores_the_modes))
right((variant(same=asserts), tests_a_draft))

wrong("sound-export-rejected")((variant(same=torch.equal), tests_a_draft))
wrong("sizes-not-tried")((variant(mix=zip), tests_a_draft))
wrong("wrong-sizes-reported")((lambda *args: compare(*args) and True, tests_a_draft))
wrong("fault-accepted")((variant(same=partial(torch.allclose, rtol=0, atol=1e-4)), tests_a_draft))
wrong("fault-accepted")(
    (variant(same=partial(torch.allclose, rtol=1e-4, atol=1e-4)), tests_a_draft)
)
wrong("error-escapes")((variant(errors=RuntimeError), tests_a_draft))


def traces_the_smallest(model, make, axes, ranges, path):
    save_if_sound(model, export(model.eval(), make, axes, ranges, end=0), make, ranges, path)


def keeps_the_mode(model, make, axes, ranges, path):
    save_if_sound(model, export(model, make, axes, ranges), make, ranges, path)


def saves_the_training_mode(model, make, axes, ranges, path):
    torch.export.save(export(model, make, axes, ranges), path)


def switches_the_model(model, make, axes, ranges, path):
    restores_the_modes(model.eval(), make, axes, ranges, path)


def never_tests(model, make, axes, ranges, path):
    saves_the_training_mode(copy.deepcopy(model).eval(), make, axes, ranges, path)


def clears_the_way(model, make, axes, ranges, path):
    path.unlink(missing_ok=True)
    restores_the_modes(model, make, axes, ranges, path)


wrong("bad-example")((compare, traces_the_smallest))
wrong("sound-model-refused")((compare, keeps_the_mode))
wrong("bad-file")((compare, saves_the_training_mode))
wrong("model-changed")((compare, switches_the_model))
wrong("bad-export-shipped")((compare, never_tests))
wrong("old-file-lost")((compare, clears_the_way))


def restores_only_after_success(model, make, axes, ranges, path):
    modes = {layer: layer.training for layer in model.modules()}
    switches_the_model(model, make, axes, ranges, path)
    for layer, mode in modes.items():
        layer.training = mode


def within_by_default(actual, expected):
    return actual.shape == expected.shape and torch.allclose(actual, expected, atol=1e-4)


def declares_the_ranges(model, make, axes, ranges, path):
    model = copy.deepcopy(model).eval()
    dims = {name: Dim(name, min=low, max=high) for name, (low, high) in ranges.items()}
    shapes = tuple({axis: dims[name] for axis, name in named.items()} for named in axes)
    example = make(**{name: high for name, (_, high) in ranges.items()})
    program = torch.export.export(model, example, dynamic_shapes=shapes)
    save_if_sound(model, program, make, ranges, path)


right((compare, declares_the_ranges))
wrong("model-changed")((compare, restores_only_after_success))
wrong("fault-accepted")((variant(same=within_by_default), tests_a_draft))
