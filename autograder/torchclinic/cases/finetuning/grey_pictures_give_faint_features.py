"""A first convolution is cut down to one channel by averaging its kernels."""

import copy

from torch import nn

from torchclinic.checking import Case, Mistake, Table, Trial, compare
from torchclinic.checking.calling import Answer, expect_unchanged
from torchclinic.checking.trial import wrong_type
from torchclinic.probes.tensors import differing


def check(for_grey: Answer, trial: Trial) -> None:
    for conv in [
        nn.Conv2d(3, 4, 3, stride=2, padding=1, bias=False),
        nn.Conv2d(3, 5, (2, 3), padding=(0, 2)),
    ]:
        given, grey = copy.deepcopy(conv.to(trial.device)), trial.randn(2, 1, 6, 7)
        layer = for_grey(given)
        if not isinstance(layer, nn.Conv2d):
            raise wrong_type(layer, "an `nn.Conv2d`")
        expect_unchanged("conv.weight", conv.weight.detach(), given.weight.detach())
        trial.expect_shape(layer.weight, conv.weight[:, :1].shape, "The new weight")
        if trial.close(layer.weight, conv.weight.mean(dim=1, keepdim=True)):
            sizes = [conv.weight.sum(dim=1).norm().item(), layer.weight.norm().item()]
            raise Mistake(
                "kernels-averaged",
                "Your layer responds a third as strongly as the old one.",
                Table({"response to one white pixel": sizes}, ["old", "yours"]),
                ask="What does a convolution do with the results from its three channels?",
            )
        yours, expected = layer.to(trial.device)(grey), conv(grey.repeat(1, 3, 1, 1))
        trial.expect_shape(yours, expected.shape, "The new layer's output")
        if trial.close(layer.weight, conv.weight.sum(dim=1, keepdim=True)):
            if not trial.close(layer(0 * grey), conv(0 * grey.repeat(1, 3, 1, 1))):
                raise Mistake(
                    "bias-differs",
                    "The kernels are right, and the output for a picture of zeros is not.",
                    compare(expected[0, 0], yours[0, 0]),
                    ask="What else has the old layer learned, besides its kernels?",
                )
        trial.expect_close(yours, expected, "The new layer's output")
        if not all(each.requires_grad for each in layer.parameters()):
            raise Mistake(
                "weights-get-no-gradient",
                "The new layer cannot be trained.",
                ask="What is each parameter's `requires_grad`?",
            )
        for parameter in layer.parameters():
            parameter.detach().add_(1)
        if shared := differing(given.state_dict(), conv.state_dict()):
            raise Mistake(
                "parameter-shared",
                f"Training the new layer would change the old one's `{shared[0]}` too.",
                ask="Does assigning a tensor, or wrapping it in a parameter, copy its numbers?",
            )


CASE = Case(
    title="Grey pictures give faint features",
    difficulty=2,
    minutes=7,
    check=check,
    hints=(
        "Work out one output by hand, for a 1 by 1 kernel and a pixel that is (v, v, v).",
        "A convolution adds over its input channels. And it has two parameters.",
    ),
    why=(
        "On a grey pixel `v` the layer computes `r*v + g*v + b*v`, so the one kernel is the sum "
        "of the three. The batch norm that follows has stored the old scale, and does not make "
        "up for a new one. After any such surgery, first show that the outputs are the same."
    ),
    read_more="docs/stable/generated/torch.nn.Conv2d.html",
)
