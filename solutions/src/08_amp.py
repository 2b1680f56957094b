# %% [markdown]
# # 08 · Mixed precision
#
# > *“I switched to half precision to make training faster. Now half of my gradients are zero, and
# > when I fix that, the weights turn into NaN.”*
#
# A float32 number takes four bytes. **Half-precision** numbers take two, and modern GPUs multiply them
# several times faster, but they hold less. **Automatic mixed precision** (AMP) uses them where that is
# safe and keeps float32 elsewhere. It adds only a few lines to a loop, and most ways of getting those
# lines wrong are silent.
#
# By the end of this chapter you will be able to
#
# - choose between float16 and bfloat16, and say which operations autocast runs in them;
# - combine a gradient scaler with clipping, accumulation and a scheduler;
# - write one loop for every precision, and prove which one it really uses.
#
# You need the chapters up to [06 · Devices and memory](06_devices.ipynb), and **no GPU**: a CPU
# runs the real machinery. Do not expect it to be quicker there, as many CPUs are slower in half
# precision. Most experiments and all checks stay on the CPU. Allow **2½ hours**.

# %% role="setup"
import torch
import torch.nn.functional as F
from torch import nn

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import amp, data, models, once_written, show_error, show_warnings

torch.manual_seed(0)
device = get_device()

# %% [markdown]
# ## Two ways to spend sixteen bits
#
# A floating-point number is stored like $1.2345 \times 10^{-6}$, but in binary. The bits of its
# **exponent** decide its **range**: how small and how large it can be. The bits of its **fraction**
# decide its **precision**: how many digits it keeps. float32 has 8 and 23 of them, besides the sign.
# **float16** (fp16, or `half`) has 5 and 10, and **bfloat16** (bf16) has 8 and 7.

# %%
amp.draw_ranges()

# %% [markdown]
# Notice that each half gives up something else. bfloat16 has nearly the range of float32, but only a few
# numbers between 1 and 1.02. float16 has eight times as many, in a narrow range. (In the pale stretches,
# numbers exist but have fewer digits still.) Predict what each dtype makes of these three values.

# %%
values = torch.tensor([1e-8, 1.003, 70_000.0])
for dtype in (torch.float32, torch.float16, torch.bfloat16):
    print(f"{dtype!s:15}", *(f"{value:12.6g}" for value in values.to(dtype).tolist()))

# %% [markdown]
# float16 turned the small value into 0, which is called **underflow**, and the large one into
# `inf`, which is **overflow**. bfloat16 kept both, roughly, but rounded 1.003 to 1. None of this
# gave a warning. Nor will the next stage: arithmetic with no answer, such as `inf - inf`, gives
# **NaN**, “not a number”, and that spoils every result that it enters.
#
# ## Autocast
#
# Rather than convert tensors by hand, we let PyTorch do it for each operation. Inside a `torch.autocast`
# block, matrix products and convolutions get half-precision copies of their inputs. Delicate operations,
# such as most losses, get float32. The rest use whatever arrives. Which dtype will the weights have?

# %%
images, labels = data.load_fashion()
mlp = models.make_mlp(width=32).to(device)

with torch.autocast(device.type, dtype=torch.float16):
    logits = mlp(images[:8].to(device))
    loss = F.cross_entropy(logits, labels[:8].to(device))
    found = {"linear": logits, "relu": logits.relu(), "softmax": logits.softmax(1), "loss": loss}
loss.backward()

for name, tensor in (found | {"weight": mlp[1].weight, "its gradient": mlp[1].weight.grad}).items():
    print(f"{name:13}", tensor.dtype)

# %% [markdown]
# The weights and their gradients are still float32: only copies were cast. `backward` stands outside the
# block, because each operation goes backward in the dtype in which it went forward. The lists of
# operations depend on the backend: `softmax` is raised to float32 on CUDA, and left alone on a CPU.
#
# So does the dtype that you get if you name none. It has nothing to do with the dtype of your weights:
# a model loaded in float16 computes in bfloat16 under a CPU's default autocast.

# %%
for kind in ("cpu", "cuda", "mps", "xpu"):
    print(f"default on {kind:5}", torch.get_autocast_dtype(kind))

with torch.autocast("cpu"):
    print("float16 layer gives", nn.Linear(3, 2).half()(torch.ones(3).half()).dtype)

# %% [markdown]
# A half-precision tensor stays one after the block, and not everything accepts it. NumPy has no
# bfloat16, and a few operators have no half-precision kernel: on a CPU, in PyTorch 2.14, an antialiased
# resize is one. The cure for both is `float()` at that one place.

# %%
picture = images[:1].bfloat16()
with show_error():
    picture.numpy()
try:
    F.interpolate(picture, size=14, mode="bilinear", antialias=True)
except RuntimeError as error:
    print(f"{type(error).__name__}: {error}")

small = F.interpolate(picture.float(), size=14, mode="bilinear", antialias=True).to(picture.dtype)
print(picture.float().numpy().dtype, small.dtype)

# %% [markdown]
# ## Why the weights stay in float32
#
# Copies cost time and memory, so why not convert the model once and be done? Training adds many small
# updates to each weight. Here we add 0.001 to 1, a thousand times. What will each dtype arrive at?

# %%
for dtype in (torch.float32, torch.float16, torch.bfloat16):
    total = torch.ones((), dtype=dtype)
    for _ in range(1000):
        total += 0.001
    print(f"{dtype!s:15} {total.item():.3f}")

# %% [markdown]
# bfloat16 never left 1. Its next number is 1.0078, so each sum was rounded back to where it started.
# A rough *product* does little harm, since gradients are noisy anyway. A rough *running total* loses
# every small contribution for good.

# %% [markdown] case="bf16-weights-stop-moving"
# > *“I fine-tune in bfloat16 with a small learning rate. The gradients look healthy, yet most weights
# > are exactly what they were before training.”*
#
# `fine_tune(model, optimizer, batches)` gets a float32 model and a list of `(x, y)` pairs, like every
# loop in this chapter. It should take one step on the `F.mse_loss` of each batch. The layers should
# compute in bfloat16, no update may be rounded away, and the learning rate stays as it is.


# %% role="starter"
def fine_tune(model, optimizer, batches):
    model.to(torch.bfloat16)
    for x, y in batches:
        optimizer.zero_grad()
        loss = F.mse_loss(model(x.bfloat16()).float(), y)
        loss.backward()
        optimizer.step()


# %% role="solution"
def fine_tune(model, optimizer, batches):
    for x, y in batches:
        optimizer.zero_grad()
        # bfloat16 copies do the arithmetic, and the float32 weights collect the updates
        with torch.autocast(x.device.type, dtype=torch.bfloat16):
            loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()


# %% role="try"
model = nn.Linear(1, 1, bias=False)
nn.init.ones_(model.weight)
batches = [(torch.ones(1, 1), torch.zeros(1, 1))] * 50
fine_tune(model, torch.optim.SGD(model.parameters(), lr=1e-4), batches)
print(f"weight: {model.weight.item():.3f}")  # should have moved from 1 to 0.990

# %% role="check"
check("bf16-weights-stop-moving", fine_tune)

# %% [markdown]
# Autocast saves on those copies with a **cache**: it casts each trainable weight once, and uses the copy
# again whenever that weight is needed. We change a weight from 1 to 5 halfway through a block. What will
# the three lines print?

# %%
weight, one = torch.ones(1, 1, requires_grad=True), torch.ones(1, 1)
with torch.autocast("cpu"):
    print("at first:      ", (one @ weight).item())
    with torch.no_grad():
        weight.fill_(5)
    print("after changing:", (one @ weight).item())
with torch.autocast("cpu"):
    print("in a new block:", (one @ weight).item())

# %% [markdown]
# The cache does not notice changes. It is emptied when the outermost block ends.

# %% [markdown] case="mixed-precision-stays-float32"
# > *“I copied this from our CUDA code to see how float16 affects my predictions. On my laptop they are
# > the same to the last digit. Is float16 really that good?”*
#
# `predict(model, x)` should run the model under float16 autocast, on whichever device `x` is, and return
# its output as a float32 tensor. The model's weights must stay as they are.


# %% role="starter"
def predict(model, x):
    with torch.cuda.amp.autocast():
        return model(x).float()


# %% role="solution"
def predict(model, x):
    # an autocast serves one type of device, and the default dtype differs between them
    with torch.autocast(x.device.type, dtype=torch.float16):
        return model(x).float()


# %% role="try"
model, x = nn.Linear(4, 3), torch.randn(5, 4)
difference = (predict(model, x) - model(x)).abs().max()
print(f"largest difference from float32: {difference:.1e}")  # should be small, but not 0

# %% role="check"
check("mixed-precision-stays-float32", predict)

# %% [markdown]
# ## Gradients that underflow
#
# For bfloat16, autocast is the whole recipe, so prefer it where the hardware supports it: on NVIDIA GPUs,
# from the Ampere generation on. float16 needs more care, because gradients are small. Here is an
# **autoencoder**, a model that learns to reproduce its input. Its loss is a mean over 800,000 pixels. We
# look at the gradients that reach its first layer's output, computed in float32.

# %%
torch.manual_seed(0)
encoder = nn.Linear(784, 32)
middle = [nn.Sequential(nn.Linear(32, 32), nn.Sigmoid()) for _ in range(2)]
decoder = nn.Sequential(nn.Sigmoid(), *middle, nn.Linear(32, 784))
pixels = images[:1024].flatten(1)  # (batch, 784)


def first_gradients(half, scale=1):
    with torch.autocast("cpu", dtype=torch.float16, enabled=half):
        hidden = encoder(pixels)  # (batch, 32)
        loss = F.mse_loss(decoder(hidden), pixels)
    return torch.autograd.grad(loss * scale, hidden)[0].float() / scale


true = first_gradients(half=False)
amp.draw_gradients(true, scale=65536)

# %% [markdown]
# Notice how much of the upper histogram lies where float16 has only zero, while the whole right side of
# its range goes unused. The lower one shows the cure, **loss scaling**. Multiply the loss by a large
# **scale** and every gradient is multiplied too. Afterwards divide the gradients by it, in float32. Does
# that hold up in a real float16 backward pass?

# %%
for scale in (1, 65536):
    got = first_gradients(half=True, scale=scale)
    zeros, error = (got == 0).float().mean(), (got - true).norm() / true.norm()
    print(f"scale {scale:5}: {zeros:5.1%} are zero, and the error is {error:5.1%}")

# %% [markdown] case="loss-frozen-inside-autocast"
# > *“I added a single line to turn on mixed precision. Now the loss is the same on every step, although
# > I can see the weights changing.”*
#
# `train_bf16(model, optimizer, batches)` should take one step on the `F.mse_loss` of each batch, under
# bfloat16 autocast. Each forward pass should use the weights that the last step left.


# %% role="starter"
def train_bf16(model, optimizer, batches):
    with torch.autocast(batches[0][0].device.type, dtype=torch.bfloat16):
        for x, y in batches:
            optimizer.zero_grad()
            loss = F.mse_loss(model(x), y)
            loss.backward()
            optimizer.step()


# %% role="solution"
def train_bf16(model, optimizer, batches):
    for x, y in batches:
        optimizer.zero_grad()
        # the block ends before the step, and its copies of the weights go with it
        with torch.autocast(x.device.type, dtype=torch.bfloat16):
            loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()


# %% role="try"
model = nn.Linear(1, 1, bias=False)
nn.init.ones_(model.weight)
model.register_forward_hook(lambda _, inputs, output: print(f"output: {output.item():.2f}"))
batches = [(torch.ones(1, 1), torch.zeros(1, 1))] * 4
train_bf16(model, torch.optim.SGD(model.parameters(), lr=0.25), batches)  # should halve each time

# %% role="check"
check("loss-frozen-inside-autocast", train_bf16)

# %% [markdown]
# ## The scaler
#
# Too small a scale underflows and too large a one overflows, and the right one changes during training.
# A `torch.amp.GradScaler` searches for it. Each **round** has three calls:
#
# | call | what it does |
# |---|---|
# | `scale(loss)` | returns the loss times the scale, for you to call `backward` on |
# | `step(optimizer)` | divides the gradients by the scale, and steps only if all are finite |
# | `update()` | halves the scale after an overflow, and doubles it after 2000 calm rounds |
#
# We follow a single weight whose true gradient is 3. The scale starts at 65536. When will it first move?

# %%
weight = torch.ones(1, 1, requires_grad=True)
sgd, scaler = torch.optim.SGD([weight], lr=0.1), torch.amp.GradScaler("cpu")
for _ in range(4):
    sgd.zero_grad()
    with torch.autocast("cpu", dtype=torch.float16):
        product = torch.full((1, 1), 3.0) @ weight
    scaler.scale(product.float()).backward()
    print(f"scale {scaler.get_scale():6.0f}  scaled gradient {weight.grad.item():6.0f}", end="  ")
    scaler.step(sgd)
    scaler.update()
    print(f"weight {weight.item():.1f}")

# %% [markdown]
# Two rounds overflowed and were **skipped**, which is normal at the start of a run. Then the weight moved
# by 0.1 × 3, as it would in float32.
#
# Always give the scaler your type of device. Its default is `"cuda"`, and on a machine without CUDA it
# warns once and switches itself off. `scaler.is_enabled()` tells you the truth.

# %% [markdown]
# A training script may hand you its scaler, as later cases do, because the scale is part of the
# state of a run, which chapter 11 will save. They also use a fourth call, `unscale_(optimizer)`. It
# does the division early, in place, and takes note of any overflow. `step` then knows not to divide
# again.

# %% [markdown]
# ## Which units are the gradients in?
#
# Between `backward` and the division, `.grad` holds scaled gradients. Anything that reads them there, to
# log them or to compare them with a limit, reads the wrong units. The true gradient here is (3, 4), whose
# norm is 5. What would a logger record at each of the two places?

# %%
pair = torch.zeros(2, requires_grad=True)
sgd, scaler = torch.optim.SGD([pair], lr=0.1), torch.amp.GradScaler("cpu")
scaler.scale(pair @ torch.tensor([3.0, 4.0])).backward()
print("norm after backward:", pair.grad.norm().item())
scaler.unscale_(sgd)
print("norm after unscale_:", pair.grad.norm().item())

# %% [markdown] case="small-gradients-vanish-in-fp16"
# > *“My model predicts large maps of small values. It learns in float32. In float16 every gradient is
# > exactly zero, and my GPU has no bfloat16.”*
#
# `train_fp16(model, optimizer, batches)` should train on the `F.mse_loss` of each batch under float16
# autocast, and the optimiser should get the true gradients, even near `1e-9`. It must also cope with
# gradients in the hundreds, where it may skip some steps while it adapts.


# %% role="starter"
def train_fp16(model, optimizer, batches):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()


# %% role="solution"
def train_fp16(model, optimizer, batches):
    # one scaler for the whole run, so that it remembers the scale that it has found
    scaler = torch.amp.GradScaler(batches[0][0].device.type)
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()


# %% role="try"
model = nn.Linear(1, 512, bias=False)
nn.init.zeros_(model.weight)
batches = [(torch.ones(256, 1), torch.full((256, 512), 0.001))]
train_fp16(model, torch.optim.SGD(model.parameters(), lr=1.0), batches)
print(f"weights that moved: {model.weight.count_nonzero()} of 512")  # should be all

# %% role="check"
check("small-gradients-vanish-in-fp16", train_fp16)

# %% [markdown]
# ## Accumulating
#
# Chapter 06 added up the gradients of several small batches to stand in for a large one. A sum makes
# sense only if its terms are in the same units. Two backward passes here have true gradients of 1 and 2.
# Will both runs find their sum?

# %%
for unscale_after in (2, 1):
    weight = torch.zeros((), requires_grad=True)
    sgd, scaler = torch.optim.SGD([weight], lr=0.1), torch.amp.GradScaler("cpu")
    for number in (1, 2):
        scaler.scale(number * weight).backward()
        if number == unscale_after:
            scaler.unscale_(sgd)
    print(f"unscaled after pass {unscale_after}: the sum is {weight.grad.item():.0f}")

# %% [markdown]
# The second run added a scaled gradient to a true one, and no division can sort that out. Changing the
# scale in mid-sum would do similar harm. The scaler catches some such slips: it allows one `unscale_` for
# each optimiser in a round.

# %% [markdown] case="weights-nan-despite-scaler"
# > *“I use a GradScaler, as everyone says. The first loss is fine, and after that it is NaN for ever.”*
#
# `train_scaled(model, optimizer, scaler, batches)` should train on the `F.mse_loss` of each batch under
# float16 autocast, with the given scaler. A batch whose gradients overflow must cause no step, and
# should lower the scale.


# %% role="starter"
def train_scaled(model, optimizer, scaler, batches):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        optimizer.step()
        scaler.update()


# %% role="solution"
def train_scaled(model, optimizer, scaler, batches):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)  # unscales, and leaves the step out after an overflow
        scaler.update()


# %% role="try"
model = nn.Linear(1, 1, bias=False)
nn.init.ones_(model.weight)
optimizer = torch.optim.SGD(model.parameters(), lr=0.25)
batches = [(torch.ones(1, 1), torch.zeros(1, 1))] * 4
train_scaled(model, optimizer, torch.amp.GradScaler("cpu"), batches)
print("weight:", model.weight.item())  # should be 0.25: two skips, then two halvings

# %% role="check"
check("weights-nan-despite-scaler", train_scaled)

# %% [markdown]
# ## Skipped steps
#
# How often does a real run skip? We train the MLP and record the scale. To see a long run's behaviour in
# a short one, we start too high, and let the scale grow after 15 calm rounds instead of 2000.

# %%
torch.manual_seed(0)
mlp = models.make_mlp(width=32)
sgd = torch.optim.SGD(mlp.parameters(), lr=0.1)
scaler = torch.amp.GradScaler("cpu", init_scale=2.0**23, growth_interval=15)

scales = [scaler.get_scale()]
for x, y in zip(images[:3840].split(32), labels[:3840].split(32), strict=True):
    sgd.zero_grad()
    with torch.autocast("cpu", dtype=torch.float16):
        loss = F.cross_entropy(mlp(x), y)
    scaler.scale(loss).backward()
    scaler.step(sgd)
    scaler.update()
    scales.append(scaler.get_scale())
amp.draw_scales(scales)

# %% [markdown]
# Notice the run of skips at the start, and that later ones keep coming: the scaler stays near the
# ceiling by bumping into it. A scale that falls and never stops is different. It means that the
# gradients are not finite at any scale, often because the *forward* pass overflows; chapter 12
# shows how to find the layer.
#
# The rest of your loop is not told about a skip. A scheduler counts it as a step, and if the very first
# is skipped, PyTorch warns that `lr_scheduler.step()` came before `optimizer.step()`.

# %% [markdown] case="schedule-runs-ahead-of-updates"
# > *“My warm-up should start gently. With float16, the first real update already has a high learning
# > rate, and I get a warning about the order of two calls that are in the right order.”*
#
# `train_scheduled(model, optimizer, scaler, scheduler, batches)` is the float16 loop with the given
# scaler. The scheduler should advance once after each step that the optimiser really takes, and at no
# other time.


# %% role="starter"
def train_scheduled(model, optimizer, scaler, scheduler, batches):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        scheduler.step()


# %% role="solution"
def train_scheduled(model, optimizer, scaler, scheduler, batches):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        before = scaler.get_scale()
        scaler.update()
        if scaler.get_scale() >= before:  # it falls after a skip, and may grow after a real step
            scheduler.step()


# %% role="try"
model = nn.Linear(1, 1, bias=False)
nn.init.ones_(model.weight)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
optimizer.register_step_pre_hook(lambda sgd, *_: print(f"rate {sgd.param_groups[0]['lr']:.2f}"))
warm_up = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: (step + 1) / 10)
batches = [(torch.ones(1, 1), torch.zeros(1, 1))] * 5
train_scheduled(model, optimizer, torch.amp.GradScaler("cpu"), warm_up, batches)  # from 0.01

# %% role="check"
check("schedule-runs-ahead-of-updates", train_scheduled)

# %% [markdown] case="clipped-amp-run-barely-learns"
# > *“Mixed precision works. Gradient clipping works. With both together, the loss hardly moves.”*
#
# `train_clipped(model, optimizer, scaler, batches, max_norm)` is the float16 loop with the given scaler.
# Each step should use the true gradient of `F.mse_loss`, clipped to a total norm of `max_norm`.


# %% role="starter"
def train_clipped(model, optimizer, scaler, batches, max_norm):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        nn.utils.clip_grad_norm_(model.parameters(), max_norm)
        scaler.step(optimizer)
        scaler.update()


# %% role="solution"
def train_clipped(model, optimizer, scaler, batches, max_norm):
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)  # max_norm is a limit on the true gradients
        nn.utils.clip_grad_norm_(model.parameters(), max_norm)
        scaler.step(optimizer)
        scaler.update()


# %% role="try"
model = nn.Linear(1, 1, bias=False)
nn.init.ones_(model.weight)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
scaler = torch.amp.GradScaler("cpu", init_scale=1024)
train_clipped(model, optimizer, scaler, [(torch.ones(1, 1), torch.zeros(1, 1))], 1.0)
print(f"the weight moved by {1 - model.weight.item():.4f}")  # should be 0.1

# %% role="check"
check("clipped-amp-run-barely-learns", train_clipped)

# %% [markdown] case="accumulation-trips-the-scaler"
# > *“I added gradient accumulation to a loop that worked, and now I get `unscale_() has already been
# > called on this optimizer since the last update()`.”*
#
# `train_grouped(model, optimizer, scaler, batches, group, max_norm)` is the float16 loop with one step
# for every `group` batches, which reach the model one at a time. The step uses the mean of their true
# gradients, clipped to `max_norm`, and is skipped if any overflowed. All groups are complete.


# %% role="starter"
def train_grouped(model, optimizer, scaler, batches, group, max_norm):
    optimizer.zero_grad()
    for number, (x, y) in enumerate(batches, 1):
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y) / group
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), max_norm)
        if number % group == 0:
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()


# %% role="solution"
def train_grouped(model, optimizer, scaler, batches, group, max_norm):
    optimizer.zero_grad()
    for number, (x, y) in enumerate(batches, 1):
        with torch.autocast(x.device.type, dtype=torch.float16):
            loss = F.mse_loss(model(x), y) / group
        scaler.scale(loss).backward()
        if number % group == 0:
            # only the finished sum is unscaled and clipped
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), max_norm)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()


# %% role="try"
model = nn.Linear(1, 1, bias=False)
nn.init.ones_(model.weight)
optimizer = torch.optim.SGD(model.parameters(), lr=0.25)
scaler = torch.amp.GradScaler("cpu", init_scale=1024)
train_grouped(model, optimizer, scaler, [(torch.ones(1, 1), torch.zeros(1, 1))] * 4, 2, 10.0)
print("weight:", model.weight.item())  # should be 0.25, after two halvings

# %% role="check"
check("accumulation-trips-the-scaler", train_grouped)

# %% [markdown]
# ## One loop for every precision
#
# When a mixed-precision run misbehaves, first try it in float32. A second copy of the loop would soon
# drift from the first, so AMP's tools take `enabled=False`, which makes them step aside. Do they know
# about each other? Predict the dtype and the value in each row.

# %%
one = torch.ones(1, 1)
for casting in (True, False):
    for scaling in (True, False):
        with torch.autocast("cpu", dtype=torch.float16, enabled=casting):
            product = one @ one
        value = torch.amp.GradScaler("cpu", enabled=scaling).scale(product.float()).item()
        print(f"autocast {casting!s:5}  scaler {scaling!s:5}  {product.dtype}  {value:5.0f}")

# %% [markdown] case="float32-run-still-uses-amp"
# > *“I turned mixed precision off to hunt a bug. The gradients that my hooks log are still in the
# > hundred thousands, even in plain float32.”*
#
# `train_either(model, optimizer, batches, use_amp)` trains on the `F.mse_loss` of each batch. With
# `use_amp=True` it uses float16 autocast and a scaler. With `False` it should be a plain float32 loop,
# in which nothing is cast and nothing is scaled.


# %% role="starter"
def train_either(model, optimizer, batches, use_amp):
    scaler = torch.amp.GradScaler(batches[0][0].device.type)
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16, enabled=use_amp):
            loss = F.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()


# %% role="solution"
def train_either(model, optimizer, batches, use_amp):
    # the scaler has a switch of its own
    scaler = torch.amp.GradScaler(batches[0][0].device.type, enabled=use_amp)
    for x, y in batches:
        optimizer.zero_grad()
        with torch.autocast(x.device.type, dtype=torch.float16, enabled=use_amp):
            loss = F.mse_loss(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()


# %% role="try"
model = nn.Linear(1, 1, bias=False)
nn.init.ones_(model.weight)
model.weight.register_hook(lambda grad: print(f"logged {grad.item():.0f}, and should be 2"))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
train_either(model, optimizer, [(torch.ones(1, 1), torch.zeros(1, 1))], use_amp=False)

# %% role="check"
check("float32-run-still-uses-amp", train_either)

# %% [markdown]
# Here is a loop to keep, on your own device. One argument chooses the precision, and only float16 gets a
# working scaler. It ends by reporting the dtype and the scale that it really used.


# %%
def fit(dtype):
    torch.manual_seed(0)
    net = models.make_mlp(width=32).to(device)
    optimizer = torch.optim.AdamW(net.parameters(), lr=3e-3)
    scaler = torch.amp.GradScaler(device.type, enabled=dtype == torch.float16)
    losses = []
    for x, y in zip(images[:3840].split(64), labels[:3840].split(64), strict=True):
        optimizer.zero_grad()
        with torch.autocast(device.type, dtype=dtype, enabled=dtype is not None):
            logits = net(x.to(device))
            loss = F.cross_entropy(logits, y.to(device))
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.detach())
    print(f"computed in {logits.dtype!s:15} last scale {scaler.get_scale():.0f}")
    return torch.stack(losses).tolist()


precisions = {"float32": None, "float16": torch.float16, "bfloat16": torch.bfloat16}
amp.draw_losses({name: fit(dtype) for name, dtype in precisions.items()})

# %% [markdown]
# Notice how closely the curves agree. That is what success looks like: the same learning, and on a
# suitable GPU less time and less memory for activations. Whether it is quicker for your model is a
# question for chapter 07's tools. A model this small has nothing to gain.
#
# ## Why not eight bits?
#
# PyTorch has **FP8** dtypes too, such as `torch.float8_e4m3fn`, with 4 bits of exponent and 3 of
# fraction. It is tempting to hand one to autocast. What does the CPU's autocast do with it?

# %%
fp8 = torch.float8_e4m3fn
with show_warnings(), torch.autocast("cpu", dtype=fp8):
    print("the product is", (one @ one).dtype)

print("largest number:", torch.finfo(fp8).max)
print("from 1 to 2:   ", torch.linspace(1, 2, 100).to(fp8).float().unique().tolist())

# %% [markdown]
# It warns and computes in float32. The range of FP8 is so narrow that no single loss scale could fit
# every tensor of a model into it. Each needs a scale of its own, worked out from its values. Try that on
# the autoencoder's gradients.

# %%
for name, scale in [("the loss scale", 65536), ("its own scale", 448 / true.abs().max())]:
    back = (true * scale).to(fp8).float() / scale
    print(f"with {name:15} {(back == 0).float().mean():5.1%} are zero")

# %% [markdown]
# Those scales have to travel with their tensors into special matrix kernels, on hardware that has them.
# So FP8 training is another toolchain: libraries such as [torchao](https://docs.pytorch.org/ao/) and
# NVIDIA's Transformer Engine replace a model's linear layers, and leave the rest in higher precision.

# %% [markdown] case="build-gradient-scaler"
# There is no magic in a gradient scaler. Write your own, without `torch.amp.GradScaler`. The check
# plays the same rounds on both, with overflows of its choosing, and yours should keep step.
#
# 1. `scale(loss)` returns a new tensor, the loss times the scale. `get_scale()` returns the scale as
#    a number. It starts at `init_scale`.
# 2. `step(optimizer)` divides the gradients of all that optimiser's parameters by the scale, in
#    place, and steps it. Some parameters may have no gradient.
# 3. If any entry of those gradients is infinite or NaN, that is an overflow, and the step is left out.
# 4. `update()` ends the round. After an overflow it multiplies the scale by `backoff_factor`. After
#    `growth_interval` calm rounds in a row it multiplies it by `growth_factor`. Either change starts
#    the count of calm rounds afresh.
# 5. `unscale_(optimizer)` may be called once before `step`, to do the dividing and the looking early.
#    `step` then does neither again: an overflow counts even if clipping has since hidden it.
# 6. Several optimisers may share a round. Each is skipped only for an overflow of its own, and the
#    round is calm only if none had one.
# 7. Between rounds, `state_dict()` returns a snapshot, as a dictionary. A new scaler with the same
#    settings that is given it by `load_state_dict(state)` carries on exactly from that moment.


# %% role="starter"
class Scaler:
    """Scales a loss up and its gradients down again, and searches for the scale."""

    def __init__(
        self, init_scale=65536.0, growth_factor=2.0, backoff_factor=0.5, growth_interval=2000
    ):
        raise NotImplementedError

    def get_scale(self):
        raise NotImplementedError

    def scale(self, loss):
        raise NotImplementedError

    def unscale_(self, optimizer):
        raise NotImplementedError

    def step(self, optimizer):
        raise NotImplementedError

    def update(self):
        raise NotImplementedError

    def state_dict(self):
        raise NotImplementedError

    def load_state_dict(self, state):
        raise NotImplementedError


# %% role="solution"
class Scaler:
    """Scales a loss up and its gradients down again, and searches for the scale."""

    def __init__(
        self, init_scale=65536.0, growth_factor=2.0, backoff_factor=0.5, growth_interval=2000
    ):
        self.factor, self.calm_rounds = init_scale, 0
        self.growth_factor, self.backoff_factor = growth_factor, backoff_factor
        self.growth_interval = growth_interval
        self.finite = {}  # for each optimiser that this round has unscaled: was all well?

    def get_scale(self):
        return self.factor

    def scale(self, loss):
        return loss * self.factor

    def unscale_(self, optimizer):
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        grads = [p.grad for p in parameters if p.grad is not None]
        for grad in grads:
            grad.div_(self.factor)
        self.finite[optimizer] = all(grad.isfinite().all() for grad in grads)

    def step(self, optimizer):
        if optimizer not in self.finite:
            self.unscale_(optimizer)
        if self.finite[optimizer]:
            optimizer.step()

    def update(self):
        self.calm_rounds += 1
        if not all(self.finite.values()):
            self.factor, self.calm_rounds = self.factor * self.backoff_factor, 0
        elif self.calm_rounds == self.growth_interval:
            self.factor, self.calm_rounds = self.factor * self.growth_factor, 0
        self.finite.clear()

    def state_dict(self):
        return {"factor": self.factor, "calm_rounds": self.calm_rounds}

    def load_state_dict(self, state):
        self.factor, self.calm_rounds = state["factor"], state["calm_rounds"]


# %% role="try"
weight = torch.ones((), requires_grad=True)
sgd = torch.optim.SGD([weight], lr=0.1)
with once_written():
    mine = Scaler(init_scale=8.0, growth_interval=2)
    for slope in [1.0, torch.inf, 1.0, 1.0]:
        sgd.zero_grad()
        mine.scale(slope * weight).backward()
        mine.step(sgd)
        mine.update()
        # the weight should be 0.9, 0.9, 0.8, 0.7, and the scale 8, 4, 4, 8
        print(f"weight {weight.item():.1f}   scale {mine.get_scale():.0f}")

# %% role="check"
check("build-gradient-scaler", Scaler)

# %% [markdown] role="use"
# Now for real overflows. Your scaler trains the MLP in float16, from a scale that is far too high.
# Then torch's does the same.


# %% role="use"
def train_with(any_scaler):
    torch.manual_seed(0)
    net, found = models.make_mlp(width=32), [any_scaler.get_scale()]
    descent = torch.optim.SGD(net.parameters(), lr=0.1)
    for x, y in zip(images[:2560].split(32), labels[:2560].split(32), strict=True):
        descent.zero_grad()
        with torch.autocast("cpu", dtype=torch.float16):
            error = F.cross_entropy(net(x), y)
        any_scaler.scale(error).backward()
        any_scaler.step(descent)
        any_scaler.update()
        found.append(any_scaler.get_scale())
    return found, net[1].weight


with once_written():
    my_scales, my_weights = train_with(Scaler(2.0**26, growth_interval=8))
    its_scales, its_weights = train_with(torch.amp.GradScaler("cpu", 2.0**26, growth_interval=8))
    print("the same scales: ", my_scales == its_scales)
    print("the same weights:", torch.equal(my_weights, its_weights))
    amp.draw_scales(my_scales)

# %% [markdown] role="use"
# Your scaler walks down to the ceiling, and then keeps testing it. Each cross is a step that would
# have ruined the weights, and that your code left out.

# %% [markdown]
# ## Recap
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | mixed precision changes nothing | autocast for another type of device | pass `x.device.type`; print a dtype |
# | the other half precision appears | the default depends on the backend | name the `dtype` |
# | NumPy or an operator refuses a tensor | no support for that dtype | `float()` at that place |
# | weights stop moving | updates round away in bfloat16 | float32 weights, and autocast |
# | weights move, but not the loss | cached copies of the weights | a block for each forward pass |
# | gradients are exactly zero | underflow in float16 | a scaler, or bfloat16 |
# | NaN weights despite a scaler | an overflow was applied | `scaler.step`, then `update` |
# | a clipped run barely learns | scaled gradients were clipped | `unscale_` first |
# | `unscale_()` has already been called | it ran for each small batch | once for each step |
# | the warm-up ends early | the scheduler counts skips | advance unless the scale fell |
# | a float32 run still scales | two switches | `enabled=` for both |
# | FP8 autocast gives float32 | FP8 needs a scale for each tensor | a dedicated library |
#
# </details>
#
# Read more: [`torch.amp`](https://docs.pytorch.org/docs/stable/amp.html), with each backend's list of
# operations, and the [AMP examples](https://docs.pytorch.org/docs/stable/notes/amp_examples.html).
#
# **Next:** [09 · Compile](09_compile.ipynb), where many small operations become one.
