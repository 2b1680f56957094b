import copy

from torch import nn

from tests.trials import right, wrong

STARTER = "pretrained-weights-overwritten"


def head(features, classes, layers=(0, 2)):
    made = nn.Sequential(nn.Linear(features, features), nn.ReLU(), nn.Linear(features, classes))
    for index in layers:
        made[index].weight.data.normal_(0, 0.01)
        made[index].bias.data.zero_()
    return made


@right
def one_by_one(body, features, classes):
    return nn.Sequential(body, head(features, classes))


@right
def on_a_copy(body, features, classes):
    return nn.Sequential(copy.deepcopy(body), head(features, classes))


@wrong("head-not-initialised")
def last_layer_only(body, features, classes):
    return nn.Sequential(body, head(features, classes, [2]))


@wrong("wrong-type")
def head_alone(body, features, classes):
    return head(features, classes)


@wrong("wrong-shape")
def classes_unused(body, features, classes):
    return nn.Sequential(body, head(features, features))


@wrong("weights-get-no-gradient")
def freezes_the_body(body, features, classes):
    return nn.Sequential(body.requires_grad_(False), head(features, classes))
