import torch

from tests.trials import right, wrong

STARTER = "temperature-has-no-effect"


@right
def by_a_distribution(logits, t):
    return torch.distributions.Categorical(logits=logits / t).sample() if t else logits.argmax(1)


@right
def by_gumbel_noise(logits, t):
    return (logits - t * torch.empty_like(logits).exponential_().log()).argmax(1)


@wrong("temperature-inverted")
def multiplies(logits, t):
    return (logits * t).softmax(1).multinomial(1)[:, 0]


@wrong("nothing-to-draw")
def by_a_power(logits, t):
    return (logits.softmax(1) ** (1 / t)).multinomial(1)[:, 0] if t else logits.argmax(1)


@wrong("nothing-to-draw")
def forgets_zero(logits, t):
    return (logits / t).softmax(1).multinomial(1)[:, 0]


@wrong("wrong-shares")
def softmax_twice(logits, t):
    return (logits.softmax(1) / t).softmax(1).multinomial(1)[:, 0]
