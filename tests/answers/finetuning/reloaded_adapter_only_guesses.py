from tests.trials import right, wrong

STARTER = "trained-part-not-saved"


@wrong("trained-part-not-saved")
def parameters_only(model):
    return {name: each for name, each in model.named_parameters() if each.requires_grad}


@right
def by_sibling(model):
    state = parameters_only(model)
    for name, buffer in model.named_buffers():
        owner, _, last = name.rpartition(".")
        if last.startswith("running") and f"{owner}.weight" in state:
            state[name] = buffer
    return state


@right
def copies(model):
    return {name: each.detach().cpu().clone() for name, each in by_sibling(model).items()}


@wrong("trained-part-not-saved")
def asks_the_state_dict(model):
    return {name: each for name, each in model.state_dict().items() if each.requires_grad}


@wrong("frozen-part-saved")
def every_buffer(model):
    return parameters_only(model) | dict(model.named_buffers())


@wrong("wrong-type")
def a_list(model):
    return list(by_sibling(model).values())
