from torch import nn

from tests.trials import right, wrong

STARTER = "frozen-norm-uses-batch"


def norms(model):
    return [layer for layer in model.modules() if hasattr(layer, "running_mean")]


@right
def by_attribute(model):
    for layer in norms(model.train()):
        layer.train(layer.weight.requires_grad)


@right
def by_own_parameters(model):
    for layer in model.modules():
        own = list(layer.parameters(recurse=False))
        layer.training = not own or any(each.requires_grad for each in own)


@wrong("trainable-norm-frozen")
def all_of_them(model):
    for layer in norms(model.train()):
        layer.eval()


@wrong("frozen-statistics-drift")
def two_dimensions_only(model):
    for layer in norms(model.train()):
        layer.train(layer.weight.requires_grad or isinstance(layer, nn.BatchNorm1d))


@wrong("trains-in-eval-mode")
def trusts_the_mode(model):
    for layer in norms(model):
        layer.train(layer.weight.requires_grad)
