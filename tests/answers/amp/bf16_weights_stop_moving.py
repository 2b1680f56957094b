import torch
import torch.nn.functional as F

from tests.trials import right, wrong

STARTER = "weights-converted"


@right
def loss_outside(model, optimizer, batches):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.bfloat16):
            output = model(x)
        loss = (output.float() - y).square().mean()
        loss.backward()
        optimizer.step()


@right
def casts_the_input_too(model, optimizer, batches):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.bfloat16):
            loss = F.mse_loss(model(x.bfloat16()), y)
        loss.backward()
        optimizer.step()


@wrong("runs-in-float32")
def gives_up(model, optimizer, batches):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.bfloat16, enabled=False):
            loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()


@wrong("rate-changed")
def raises_the_rate(model, optimizer, batches):
    optimizer.param_groups[0]["lr"] *= 100
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.bfloat16):
            loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()


@wrong("weights-converted")
def converts_every_step(model, optimizer, batches):
    for x, y in batches:
        optimizer.zero_grad()
        model.bfloat16()
        with torch.autocast(x.device.type, dtype=torch.bfloat16):
            loss = F.mse_loss(model(x), y)
        loss.backward()
        model.float()
        optimizer.step()


@wrong("weights-altered")
def rounds_once(model, optimizer, batches):
    model.bfloat16().float()
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.bfloat16):
            loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()


@wrong("other-precision")
def float16(model, optimizer, batches):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()


@right
def copies_by_hand(model, optimizer, batches):
    for x, y in batches:
        optimizer.zero_grad()
        copies = {name: p.bfloat16() for name, p in model.named_parameters()}
        output = torch.func.functional_call(model, copies, x.bfloat16())
        F.mse_loss(output.float(), y).backward()
        optimizer.step()


@wrong("stale-weights")
def one_block_for_the_run(model, optimizer, batches):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        for x, y in batches:
            optimizer.zero_grad()
            F.mse_loss(model(x), y).backward()
            optimizer.step()


@wrong("loss-summed")
def sums_the_errors(model, optimizer, batches):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            error = (model(x) - y).square().sum()
        error.backward()
        optimizer.step()
