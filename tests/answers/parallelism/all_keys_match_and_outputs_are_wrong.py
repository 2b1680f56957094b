from tests.trials import right, wrong

STARTER = "buffers-never-filled"


def reset(module):
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()


@right
def by_assigning(model, state):
    model.to_empty(device="cpu").apply(reset).load_state_dict(state, assign=True)
    return model


@right
def only_where_there_are_buffers(model, state):
    for module in model.to_empty(device="cpu").modules():
        if list(module.buffers(recurse=False)):
            module.reset_parameters()
    model.load_state_dict(state)
    return model


@wrong("saved-values-missing")
def resets_last(model, state):
    model.to_empty(device="cpu").load_state_dict(state)
    return model.apply(reset)


@wrong("buffers-never-filled")
def only_the_children(model, state):
    for child in model.to_empty(device="cpu").children():
        reset(child)
    model.load_state_dict(state)
    return model


@wrong("buffers-never-filled")
def resets_on_meta(model, state):
    model.apply(reset).to_empty(device="cpu").load_state_dict(state)
    return model


@wrong("not-on-cpu")
def only_assigns(model, state):
    model.load_state_dict(state, assign=True)
    return model


@wrong("wrong-type")
def returns_the_keys(model, state):
    return model.to_empty(device="cpu").apply(reset).load_state_dict(state)


@wrong("buffers-never-filled")
def only_where_there_are_parameters(model, state):
    for module in model.to_empty(device="cpu").modules():
        if list(module.parameters(recurse=False)):
            module.reset_parameters()
    model.load_state_dict(state)
    return model
