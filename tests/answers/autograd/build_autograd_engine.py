import itertools
import math

import torch

from tests.trials import right, wrong

STARTER = "not-written"


@right
class ByAge:
    """A value is made before its users, so the youngest goes first."""

    clock = itertools.count()

    def __init__(self, data, *links):
        self.data, self.grad, self.links, self.born = data, 0.0, links, next(self.clock)

    def lift(self, x):
        return x if isinstance(x, ByAge) else type(self)(x)

    def __add__(self, other):
        other = self.lift(other)
        return type(self)(self.data + other.data, (self, 1), (other, 1))

    def __mul__(self, other):
        other = self.lift(other)
        return type(self)(self.data * other.data, (self, other.data), (other, self.data))

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, n):
        return type(self)(self.data**n, (self, n * self.data ** (n - 1)))

    def __neg__(self):
        return -1 * self

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        return self * other**-1

    def __rtruediv__(self, other):
        return self**-1 * other

    def exp(self):
        return type(self)(math.exp(self.data), (self, math.exp(self.data)))

    def tanh(self):
        return type(self)(math.tanh(self.data), (self, 1 - math.tanh(self.data) ** 2))

    def relu(self):
        return self * (self.data > 0)

    def found(self):
        found, seen = [self], {self}
        for node in found:
            for parent, _ in node.links:
                if parent not in seen:
                    seen.add(parent)
                    found.append(parent)
        return found

    def order(self):
        return sorted(self.found(), key=lambda node: -node.born)

    def reset(self, nodes):
        for node in nodes:
            if node.links:
                node.grad = 0.0

    def hand_on(self, parent, slope):
        parent.grad += slope * self.grad

    def backward(self):
        nodes = self.order()
        self.reset(nodes)
        self.grad += 1
        for node in nodes:
            for parent, slope in node.links:
                node.hand_on(parent, slope)


@right
class YoungestWaitingFirst(ByAge):
    def backward(self):
        waiting = {self: 1.0}
        while waiting:
            node = max(waiting, key=lambda node: node.born)
            gradient = waiting.pop(node)
            node.grad += gradient
            for parent, slope in node.links:
                waiting[parent] = waiting.get(parent, 0) + slope * gradient


@wrong("ready-made")
class AsksTorch(ByAge):
    def hand_on(self, parent, slope):
        x = torch.zeros((), requires_grad=True)
        (slope * self.grad * x).backward()
        parent.grad += x.grad.item()


@wrong("leaves-not-fresh")
class StartsAtOne(ByAge):
    def __init__(self, data, *links):
        super().__init__(data, *links)
        self.grad = 1.0


@wrong("operation-missing")
class NoNumberOnTheLeft(ByAge):
    def __rtruediv__(self, other):
        return NotImplemented


@wrong("number-not-accepted")
class ValuesOnly(ByAge):
    def lift(self, x):
        return x


@wrong("value-differs")
class SubtractsBackwards(ByAge):
    __rsub__ = ByAge.__sub__


@wrong("slope-differs")
class SlopeOfOneAtZero(ByAge):
    def relu(self):
        return self * (self.data >= 0)


@wrong("chain-rule-broken")
class IgnoresWhatArrives(ByAge):
    def hand_on(self, parent, slope):
        parent.grad += slope


@wrong("uses-not-added")
class Overwrites(ByAge):
    def hand_on(self, parent, slope):
        parent.grad = slope * self.grad


@wrong("shared-result-miscounted")
class InTheOrderFound(ByAge):
    order = ByAge.found


@wrong("calls-do-not-add-up")
class KeepsStaleGradients(ByAge):
    def reset(self, nodes):
        pass


@wrong("walks-every-path")
class Recurses(ByAge):
    def backward(self, gradient=1.0):
        self.grad += gradient
        for parent, slope in self.links:
            parent.backward(slope * gradient)


@wrong("recursion-too-deep")
class SortsByRecursion(ByAge):
    def order(self):
        done = {}

        def visit(node):
            if node not in done:
                for parent, _ in node.links:
                    visit(parent)
                done[node] = None

        visit(self)
        return list(done)[::-1]


@right
class DepthFirstWithAStack(ByAge):
    def order(self):
        done, seen, stack = [], set(), [(self, False)]
        while stack:
            node, finished = stack.pop()
            if finished:
                done.append(node)
            elif node not in seen:
                seen.add(node)
                stack += [(node, True), *((parent, False) for parent, _ in node.links)]
        return done[::-1]


@wrong("shared-result-miscounted")
class MarksWhenPushing(ByAge):
    def order(self):
        done, seen, stack = [], {self}, [(self, False)]
        while stack:
            node, finished = stack.pop()
            if finished:
                done.append(node)
                continue
            stack.append((node, True))
            for parent, _ in node.links:
                if parent not in seen:
                    seen.add(parent)
                    stack.append((parent, False))
        return done[::-1]


@wrong("leaf-as-result")
class SetsTheResultToOne(ByAge):
    def backward(self):
        self.grad = 0.0
        super().backward()


@wrong("breaks-at-the-edge")
class TanhFromExp(ByAge):
    def tanh(self):
        return 1 - 2 / ((2 * self).exp() + 1)


@wrong("breaks-at-the-edge")
class DividesThePower(ByAge):
    def __pow__(self, n):
        return type(self)(self.data**n, (self, n * self.data**n / self.data))
