import copy

import torch

from tests.trials import right, wrong

STARTER = "rounding-rejected"


@right
def on_a_copy(model, x):
    model = copy.deepcopy(model).eval()
    return (torch.compile(model)(x) - model(x)).abs().max() < 1e-4


@right
def same_random_numbers(model, x):
    torch._inductor.config.fallback_random = True
    outputs = []
    for run in model, torch.compile(model):
        torch.manual_seed(0)
        outputs.append(run(x))
    return torch.allclose(*outputs, atol=1e-5)


@wrong("randomness-rejected")
def only_a_tolerance(model, x):
    torch.manual_seed(0)
    eager = model(x)
    torch.manual_seed(0)
    return torch.allclose(torch.compile(model)(x), eager, atol=1e-5)


@wrong("mode-changed")
def stays_in_eval(model, x):
    model.eval()
    return torch.allclose(torch.compile(model)(x), model(x), atol=1e-5)


@wrong("dropout-changed")
def removes_dropout(model, x):
    model.dropout.p = 0.0
    return torch.allclose(torch.compile(model)(x), model(x), atol=1e-5)


@wrong("fault-accepted")
def huge_tolerance(model, x):
    return torch.allclose(torch.compile(model)(x), model(x), atol=100)


@wrong("asserts")
def asserts(model, x):
    model = copy.deepcopy(model).eval()
    torch.testing.assert_close(torch.compile(model)(x), model(x))
    return True


@wrong("never-compiled")
def trusts(model, x):
    return True


@right
def uses_the_limit_of_the_story(model, x):
    model = copy.deepcopy(model).eval()
    return (torch.compile(model)(x) - model(x)).abs().max() < 0.01


@wrong("fault-accepted")
def forgets_the_sign(model, x):
    model = copy.deepcopy(model).eval()
    return (torch.compile(model)(x) - model(x)).max() < 1e-4


@wrong("no-kernels-compared")
def asks_for_the_eager_backend(model, x):
    model = copy.deepcopy(model).eval()
    return torch.allclose(torch.compile(model, backend="eager")(x), model(x), atol=1e-4)


@wrong("left-compiled")
def compiles_the_callers_model(model, x):
    training = model.training
    eager = model.eval()(x)
    model.compile()
    agrees = torch.allclose(model(x), eager, atol=1e-4)
    model.train(training)
    return agrees


@wrong("nan-accepted")
def looks_for_a_large_gap(model, x):
    model = copy.deepcopy(model).eval()
    return not ((torch.compile(model)(x) - model(x)).abs() > 1e-3).any()
