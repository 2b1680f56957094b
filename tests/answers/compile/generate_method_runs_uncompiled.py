import torch

from tests.trials import right, wrong

STARTER = "generate-is-eager"


@right
def replaces_forward(model):
    model.forward = torch.compile(model.forward)
    return model


@right
def loops_over_the_wrapper(model):
    compiled = torch.compile(model)

    class Fast:
        def generate(self, state, steps):
            for _ in range(steps):
                state = compiled(state)
            return state

    return Fast()


@wrong("recompiles")
def compiles_the_loop(model):
    model.generate = torch.compile(model.generate)
    return model


@wrong("wrong-type")
def returns_none(model):
    return model.compile()


@wrong("generate-is-eager")
def insists(model):
    return torch.compile(model, fullgraph=True)


@wrong("partly-eager")
def compiles_the_children(model):
    for child in model.children():
        child.compile()
    return model


@wrong("wrong-values")
def always_takes_a_first_step(model):
    model.compile()
    generate = model.generate
    model.generate = lambda state, steps: generate(model(state), steps - 1)
    return model
