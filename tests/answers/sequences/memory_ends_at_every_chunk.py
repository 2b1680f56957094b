from tests.trials import right, wrong

STARTER = "state-not-carried"


def loop(name, carry, clears=True):
    def train_on_stream(lstm, optimiser, chunks):
        state = None
        for x, y in chunks:
            outputs, state = lstm(x, state)
            (outputs - y).square().mean().backward()
            optimiser.step()
            if clears:
                optimiser.zero_grad()
            state = carry(*state)

    train_on_stream.__name__ = name
    return train_on_stream


right(loop("copies", lambda h, c: (h.detach().clone(), c.detach().clone())))
right(loop("data", lambda h, c: (h.data, c.data)))
wrong("graphs-kept-alive")(loop("attached", lambda h, c: (h, c)))
wrong("graphs-kept-alive")(loop("half attached", lambda h, c: (h.detach(), c)))
wrong("state-not-carried")(loop("no cell", lambda h, c: (h.detach(), 0 * c.detach())))
wrong("gradients-never-cleared")(loop("never clears", lambda h, c: (h.detach(), c.detach()), False))


@wrong("other-updates")
def reads_again_after_the_update(lstm, optimiser, chunks):
    state = None
    for x, y in chunks:
        optimiser.zero_grad()
        (lstm(x, state)[0] - y).square().mean().backward()
        optimiser.step()
        state = tuple(part.detach() for part in lstm(x, state)[1])
