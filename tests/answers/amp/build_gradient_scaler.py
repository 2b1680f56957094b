import torch

from tests.trials import right, wrong

STARTER = "not-written"


def gradients(optimizer):
    return [p.grad for g in optimizer.param_groups for p in g["params"] if p.grad is not None]


@right
class CountsDown:
    def __init__(self, init_scale, growth_factor, backoff_factor, growth_interval):
        self.up, self.down, self.interval = growth_factor, backoff_factor, growth_interval
        self.state = {"scale": torch.tensor(init_scale), "left": growth_interval}
        self.done, self.bad = [], []

    def get_scale(self):
        return self.state["scale"].item()

    def scale(self, loss):
        return loss * self.get_scale()

    def spoilt(self, grads):
        return not torch.cat([grad.flatten() for grad in grads]).isfinite().all()

    def unscale_(self, optimizer):
        self.done.append(optimizer)
        if self.spoilt([grad.mul_(1 / self.get_scale()) for grad in gradients(optimizer)]):
            self.bad.append(optimizer)

    def step(self, optimizer):
        if optimizer not in self.done:
            self.unscale_(optimizer)
        if optimizer not in self.bad:
            optimizer.step()

    def update(self):
        self.state["left"] -= 1
        if self.bad or not self.state["left"]:
            scale = self.state["scale"] * (self.down if self.bad else self.up)
            self.state.update(scale=scale, left=self.interval)
        self.done, self.bad = [], []

    def state_dict(self):
        return dict(self.state)

    def load_state_dict(self, state):
        self.state = dict(state)


@right
class RefusesASecondUnscale(CountsDown):
    def unscale_(self, optimizer):
        assert optimizer not in self.done
        super().unscale_(optimizer)

    def spoilt(self, grads):
        return any(grad.isnan().any() or grad.isinf().any() for grad in grads)


@wrong("ready-made")
class Inherits(torch.amp.GradScaler):
    def __init__(self, **settings):
        super().__init__("cpu", **settings)


@wrong("loss-spoilt")
class ScalesInPlace(CountsDown):
    def scale(self, loss):
        return loss.mul_(self.get_scale())


@wrong("wrong-units")
class DividesAgain(CountsDown):
    def step(self, optimizer):
        self.done = []
        super().step(optimizer)


@wrong("overflow-not-skipped")
class MissesNan(CountsDown):
    def spoilt(self, grads):
        return any(grad.isinf().any() for grad in grads)


@wrong("steps-miscounted")
class TestsTheSquares(CountsDown):
    def spoilt(self, grads):
        return super().spoilt([grad.square() for grad in grads])


@wrong("scale-departs")
class CountsOnAfterAnOverflow(CountsDown):
    def update(self):
        left, bad = self.state["left"], self.bad
        super().update()
        if bad:
            self.state["left"] = left


@wrong("round-misjudged")
class HearsOfTheLastOptimiser(CountsDown):
    def update(self):
        self.bad = [each for each in self.bad if each is self.done[-1]]
        super().update()


@wrong("state-lost")
class SavesTheScaleAlone(CountsDown):
    def state_dict(self):
        return self.state | {"left": self.interval}


@wrong("state-not-a-snapshot")
class HandsOutItsLiveState(CountsDown):
    def state_dict(self):
        return self.state


@wrong("overflow-not-skipped")
class LooksAtTheLargest(CountsDown):
    def spoilt(self, grads):
        return super().spoilt([grad.max() for grad in grads])


@wrong("wrong-units")
class NeverForgetsARound(CountsDown):
    def update(self):
        done = self.done
        super().update()
        self.done = done


@right
class CountsUp:
    def __init__(
        self, init_scale=65536.0, growth_factor=2.0, backoff_factor=0.5, growth_interval=2000
    ):
        self.s, self.g, self.b, self.n = init_scale, growth_factor, backoff_factor, growth_interval
        self.calm, self.seen = 0, {}

    def get_scale(self):
        return self.s

    def scale(self, loss):
        return loss * self.s

    def unscale_(self, optimizer):
        grads = [p.grad for g in optimizer.param_groups for p in g["params"] if p.grad is not None]
        for g in grads:
            g.div_(self.s)
        self.seen[optimizer] = any(not g.isfinite().all() for g in grads)

    def step(self, optimizer):
        if optimizer not in self.seen:
            self.unscale_(optimizer)
        if not self.seen[optimizer]:
            optimizer.step()

    def update(self):
        if any(self.seen.values()):
            self.s *= self.b
            self.calm = 0
        else:
            self.calm += 1
            if self.calm == self.n:
                self.s *= self.g
                self.calm = 0
        self.seen = {}

    def state_dict(self):
        return {"s": self.s, "calm": self.calm}

    def load_state_dict(self, state):
        self.s, self.calm = state["s"], state["calm"]
