import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "not-written"


def step(x, h, c, weights):
    gates = torch.cat([x, h], 1) @ torch.cat(weights[:2], 1).T + weights[2] + weights[3]
    i, f, g, o = gates.chunk(4, 1)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def one_bias(x, h, c, weights):
    return step(x, h, c, (*weights[:3], 0))


def torchs(x, h, c, weights):
    return torch.lstm_cell(x, (h, c), *weights)


def flipping(slip=None):
    def read(x, mask, weights):
        h = c = x.new_zeros(len(x), weights[1].shape[1])
        outputs = []
        for given, real in zip(x.unbind(1), mask.unbind(1), strict=True):
            new_h, new_c = step(given, h.detach() if slip == "detached" else h, c, weights)
            h = real * new_h + (1 - real) * h
            c = new_c if slip == "cell runs on" else real * new_c + (1 - real) * c
            outputs.append(h if slip == "repeats" else h * real)
        return torch.stack(outputs, 1), h, c

    def bilstm(x, lengths, forward, reverse):
        mask = (torch.arange(x.shape[1]) < lengths[:, None]).to(x)[..., None]
        one, other = read(x, mask, forward), read(x.flip(1), mask.flip(1), reverse)
        outputs = torch.cat([one[0], other[0] if slip == "unflipped" else other[0].flip(1)], 2)
        return outputs, torch.stack([one[1], other[1]]), torch.stack([one[2], other[2]])

    bilstm.__name__ = f"bilstm ({slip})"
    return bilstm


def row_by_row(x, lengths, forward, reverse):
    rows = [
        flipping()(row[None, :n], torch.tensor([n]), forward, reverse)
        for row, n in zip(x, lengths.tolist(), strict=True)
    ]
    outputs, h, c = zip(*rows, strict=True)
    outputs = [F.pad(each, (0, 0, 0, x.shape[1] - each.shape[1])) for each in outputs]
    return torch.cat(outputs), torch.cat(h, 1), torch.cat(c, 1)


right((step, flipping()))
right((step, row_by_row))
wrong("bias-left-out")((one_bias, flipping()))
wrong("ready-made")((torchs, flipping()))
wrong("outputs-in-reading-order")((step, flipping("unflipped")))
wrong("padding-leaks")((step, flipping("cell runs on")))
wrong("padding-has-outputs")((step, flipping("repeats")))
wrong("graph-is-cut")((step, flipping("detached")))
