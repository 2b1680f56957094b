import copy

import torch

from tests.trials import right, wrong

STARTER = "not-written"


def bad(values, test=torch.isfinite):
    values = values if isinstance(values, tuple) else (values,)
    return any(value is not None and not test(value).all() for value in values)


def finder(slip=None):
    """Notes every module's traffic on a copy of the model, and judges it afterwards."""
    tests = {"nan only": lambda x: ~x.isnan(), "sums": lambda x: x.sum().isfinite()}
    test = tests.get(slip, torch.isfinite)

    def search(model, x, loss_fn, handles):
        notes = {"forward": [], "backward": []}
        for name, module in model.named_children() if slip == "children" else model.named_modules():

            def forward(_, came, went, name=name):
                notes["forward"].append((name, came, went))

            def backward(_, went, came, name=name):
                notes["backward"].append((name, came, went))

            handles.append(module.register_forward_hook(forward))
            handle = module.register_full_backward_hook(backward)
            handles += [handle] * (slip != "keeps backward hooks")

        def makers(kind):
            for name, came, went in notes[kind]:
                if bad(went, test) and (slip == "blames the messenger" or not bad(came, test)):
                    yield kind, name

        if bad(x, test):
            yield "input", ""
        output = model(x.detach().requires_grad_(slip != "plain x"))
        yield from makers("forward")
        if slip == "forward only":
            return
        loss = loss_fn(output)
        if output.requires_grad:
            output.retain_grad()
        if slip != "old gradients":
            model.zero_grad()
        with torch.autograd.set_detect_anomaly(True) if slip == "anomaly" else torch.enable_grad():
            loss.backward()
        if bad((loss, output.grad), test):
            yield "loss", ""
        yield from makers("backward")
        yield from (("gradient", n) for n, p in model.named_parameters() if bad(p.grad, test))

    def first_nan(model, x, loss_fn):
        handles = []
        if slip not in ("keeps backward hooks", "no copy", "old gradients"):
            model = copy.deepcopy(model)
        if slip == "evaluates":
            model.eval()
        try:
            return next(search(model, x, loss_fn, handles), None)
        except ArithmeticError:
            if slip != "hides errors":
                raise
        finally:
            for handle in handles:
                handle.remove()

    first_nan.__name__ = slip or "judges_afterwards"
    return first_nan


@right
def with_tensor_hooks(model, x, loss_fn):
    model, found, calls = copy.deepcopy(model), [("input", "")] * bad(x), []

    def watch(name, module):
        def before(_, inputs):
            calls.append([])
            came, inputs = calls[-1], tuple(value.clone() for value in inputs)
            for value in inputs:
                value.register_hook(lambda g: note("backward", name, tuple(came), g))
            return inputs

        def after(_, inputs, output):
            came = calls.pop()
            note("forward", name, inputs, output)
            for value in output if isinstance(output, tuple) else [output]:
                value.register_hook(came.append)

        module.register_forward_pre_hook(before)
        module.register_forward_hook(after)

    def note(kind, name, came, went):
        if bad(went) and not bad(came):
            found.append((kind, name))

    for name, module in model.named_modules():
        watch(name, module)
    output = model(x.clone().requires_grad_())
    loss = loss_fn(output)
    note("loss", "", (), loss)
    output.register_hook(lambda g: note("loss", "", (), g))
    model.zero_grad()
    loss.backward()
    found += [("gradient", name) for name, p in model.named_parameters() if bad(p.grad)]
    return found[0] if found else None


right(finder())
wrong("ready-made")(finder("anomaly"))
wrong("false-alarm")(finder("sums"))
wrong("wrong-source")(finder("nan only"))
wrong("fault-missed")(finder("forward only"))
wrong("blames-another-module")(finder("blames the messenger"))
wrong("hooks-stay")(finder("keeps backward hooks"))
wrong("leaves-traces")(finder("no copy"))
wrong("error-swallowed")(finder("hides errors"))
wrong("blames-a-parent")(finder("children"))
wrong("no-graph")(finder("plain x"))
wrong("old-gradient")(finder("old gradients"))
wrong("mode-changed")(finder("evaluates"))


@right
def with_a_list_for_each_pass(model, x, loss_fn):
    if bad(x):
        return ("input", "")
    model = copy.deepcopy(model)
    model.zero_grad()
    fw, bw = [], []
    for name, m in model.named_modules():

        def f(m, i, o, name=name):
            if bad(o) and not bad(i):
                fw.append(name)

        def b(m, gi, go, name=name):
            if bad(gi) and not bad(go):
                bw.append(name)

        m.register_forward_hook(f)
        m.register_full_backward_hook(b)
    x = x.detach().clone().requires_grad_()
    out = model(x)
    if fw:
        return ("forward", fw[0])
    loss = loss_fn(out)
    if bad(loss) or bad(torch.autograd.grad(loss, out, retain_graph=True)):
        return ("loss", "")
    loss.backward()
    if bw:
        return ("backward", bw[0])
    for name, p in model.named_parameters():
        if bad(p.grad):
            return ("gradient", name)
