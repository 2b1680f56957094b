# %% [markdown]
# # 07 · Profiling
#
# > *“My timers say that the forward pass is free and that `loss.item()` takes most of the step. So I
# > made the model half the size, and the epoch takes just as long.”*
#
# A slow program usually has one **bottleneck**, a part that everything else waits for. Speed up any
# other part and nothing changes. Guesses about where it lies are mostly wrong, and so, on a GPU, is
# the obvious way to measure. This chapter is about getting numbers that you can trust.
#
# By the end of this chapter you will be able to
#
# - time a piece of code fairly, on a CPU and on a GPU;
# - record a profile, and find in it where the time goes;
# - tell which of four limits holds a program back, and what would help.
#
# You need the chapters up to [06 · Devices and memory](06_devices.ipynb), and **no GPU**. Allow
# **2 hours**.

# %% role="setup"
import statistics
import time

import torch
import torch.nn.functional as F
from torch import nn
from torch.profiler import ProfilerActivity, profile, record_function, schedule

from torchclinic import check, explain, hint, progress, solution, starter
from torchclinic.lessons import data, models, once_written, profiling
from torchclinic.probes import sim

profiling.quieten_logs()  # of the profiler, and of the next import
from torch.utils import benchmark

torch.manual_seed(0)
device = sim.device()

# %% [markdown]
# ## What is real and what is simulated
#
# `torch.profiler` and `torch.utils.benchmark` are the real tools here, and they measure your real CPU.
# Their figures will differ from machine to machine, and from run to run.
#
# Everything on `device` uses the **simulated accelerator** of chapter 06, in place of any GPU that you
# have. Its clock is made up: inside `sim.virtual_time()`, Python's `time` functions read that clock,
# and `time.sleep` stands for work on the host. It shows faithfully who waits for whom, but predicts no
# real GPU's speed. The checks never use a real clock, so a busy laptop cannot fail you.
#
# ## The first call is different
#
# `time.perf_counter()` reads a clock, in seconds, so the difference of two readings is a duration. We
# give the same eight pictures to our CNN thirty times, on the CPU. Will the thirty times be alike?

# %%
images, labels = data.load_fashion()
cnn = models.make_cnn()

readings = [time.perf_counter()]
for _ in range(30):
    cnn(images[:8])
    readings.append(time.perf_counter())
profiling.draw_calls([readings[i + 1] - readings[i] for i in range(30)])

# %% [markdown]
# Notice the first bar. That call also loads code, asks for memory and prepares the convolutions;
# run the cell again, and much of it is gone. Calls made only to get this over with are a
# **warm-up**, which has only its name in common with that of a learning rate.
#
# Later bars vary too, whenever the computer attends to something else. Such noise only ever adds time.
# A few tall bars pull the mean up, but hardly move the **median**, the middle value in sorted order.

# %% [markdown]
# ## Let PyTorch hold the stopwatch
#
# `benchmark.Timer` takes a statement as text, and the names that the statement uses. `timeit(30)`
# warms up and then takes one reading, the mean of thirty calls; `blocked_autorange()` would choose
# that number for you. Several readings merged have a median and an **interquartile range**, the spread
# of their middle half. Does a batch 64 times as large take 64 times as long?

# %%
mlp = models.make_mlp()
for size in (1, 8, 64, 512):
    timer = benchmark.Timer("mlp(x)", globals={"mlp": mlp, "x": images[:size]})
    [result] = benchmark.Measurement.merge([timer.timeit(30) for _ in range(11)])
    median, spread = 1e6 * result.median, 1e6 * result.iqr
    print(
        f"batch of {size:3}: {median:6.0f} µs, range {spread:4.0f}, {median / size:5.1f} per picture"
    )

# %% [markdown]
# Far less: each call has a fixed cost, which a larger batch shares out. Do not believe a difference
# between two medians that is smaller than their ranges. And note that `Timer` uses one thread unless
# you pass `num_threads=torch.get_num_threads()`, so its times may not be those of your training loop.
#
# ## The host runs ahead
#
# As chapter 06 showed, calling an operation on a GPU only **launches** a kernel: it joins the
# device's queue, and Python goes on. Here is a training step on the device, with a reading after
# each line. Which line will get the blame?

# %%
wide = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 512)).to(device)
x = torch.randn(1024, 512, device=device)


def time_lines(read_clock):
    with sim.session(), sim.virtual_time():
        start = read_clock()
        loss = wide(x).square().mean()
        forward = read_clock()
        loss.backward()
        backward = read_clock()
        loss.item()
        end = read_clock()
    print(f"forward  {1000 * (forward - start):.2f} ms")
    print(f"backward {1000 * (backward - forward):.2f} ms")
    print(f"item     {1000 * (end - backward):.2f} ms")


time_lines(lambda: time.perf_counter())

# %% [markdown]
# `item` copies four bytes. But it is the first line that needs a result, so it waits for the whole
# queue and is charged for everyone's work. Remove it, and the blame moves to the next line that waits.
# `torch.accelerator.synchronize()` does that waiting and nothing else. With it at each boundary, the
# time goes to the lines that caused it. `benchmark.Timer` takes care of this too.


# %%
def read_when_idle():
    torch.accelerator.synchronize()
    return time.perf_counter()


time_lines(read_when_idle)

# %% [markdown]
# Waiting has a price, so take it out again when you have measured. A **timeline** shows why: it has one
# lane for the host and one for the device. In each of these four steps the host spends a millisecond
# preparing a batch, and then launches a forward pass. One run reads the loss in every step.


# %%
def four_steps(after_step):
    with sim.session() as activity, sim.virtual_time(), torch.no_grad():
        for _ in range(4):
            time.sleep(0.001)
            after_step(wide(x).mean())
        torch.accelerator.synchronize()
    return activity


profiling.draw_timeline(
    {
        "a wait in every step": four_steps(lambda loss: loss.item()),
        "one wait at the end": four_steps(lambda loss: None),
    }
)

# %% [markdown]
# Notice the gaps in the upper device lane: host and device take turns. Below, the host prepares the
# next batch while the device is busy with this one, and the same work ends much sooner.

# %% [markdown] case="first-candidate-always-loses"
# > *“I timed two versions of my layer, and the new one was far quicker. Then I swapped the two lines,
# > and the old one was far quicker.”*
#
# `typical_seconds(f)` should return how many seconds one call of `f()` usually takes, by
# `time.perf_counter`. `f` runs on the host, and you may call it as often as you like. Up to three
# calls at the start are slow, and later about one in ten is interrupted. Neither may sway the result.


# %% role="starter"
def typical_seconds(f):
    start = time.perf_counter()
    f()
    return time.perf_counter() - start


# %% role="solution"
def typical_seconds(f):
    for _ in range(5):  # the one-off costs are paid before any clock runs
        f()
    times = []
    for _ in range(21):
        start = time.perf_counter()
        f()
        times.append(time.perf_counter() - start)
    return statistics.median(times)  # unlike a mean, it ignores the odd interrupted call


# %% role="try"
cold = [0.05]


def layer_call():
    time.sleep(cold.pop() if cold else 0.002)


with sim.session(), sim.virtual_time():
    for name in ["first", "second"]:
        print(f"timed {name}: {typical_seconds(layer_call):.3f} s")  # both should be 0.002

# %% role="check"
check("first-candidate-always-loses", typical_seconds)

# %% [markdown]
# ## Events
#
# An **event** is a marker that you put in the queue. The device notes the time when it gets there, so
# two events measure a stretch of its work without holding up the host. You wait only once, before you
# ask for the result, which is in *milliseconds*. On CUDA the class is `torch.cuda.Event`. Will the
# events agree with the host's clock about this step?

# %%
start, end = torch.sim.Event(enable_timing=True), torch.sim.Event(enable_timing=True)
with sim.session(), sim.virtual_time():
    began = time.perf_counter()
    time.sleep(0.005)  # reading a batch
    start.record()
    wide(x)
    end.record()
    end.synchronize()
    print(f"between the events: {start.elapsed_time(end):.1f} ms")
    print(f"the whole step:     {1000 * (time.perf_counter() - began):.1f} ms")

# %% [markdown]
# Both are right. Events see only what lies between them, and only in their own queue; a real GPU
# can have several queues, called **streams**, like the `torch.cuda.Stream` of chapter 04. So a
# quick model is not yet a quick step. Whenever you time the parts of something, time the whole as
# well, and see whether they add up.

# %% [markdown] case="gpu-timings-make-no-sense"
# > *“My GPU multiplies two matrices in ten microseconds, whatever their size. When I tried to correct
# > for that, a tiny product came out slower than a huge one.”*
#
# `f()` queues some kernels on the simulated device, and returns nothing. `device_seconds(f)` should
# call it exactly once, and return how many seconds that work takes. It can be called anywhere in a
# program, whatever the program has just been doing.


# %% role="starter"
def device_seconds(f):
    start = time.perf_counter()
    f()
    return time.perf_counter() - start


# %% role="solution"
def device_seconds(f):
    torch.accelerator.synchronize()  # earlier work must not be charged to f
    start = time.perf_counter()
    f()
    torch.accelerator.synchronize()  # and f's own must be done, not just queued
    return time.perf_counter() - start


# %% role="try"
big, small = torch.ones(1000, 1000, device=device), torch.ones(100, 100, device=device)
with sim.session(), sim.virtual_time():
    print(f"big:   {1000 * device_seconds(lambda: big @ big):.2f} ms")  # should be 2.01
    big @ big
    print(f"small: {1000 * device_seconds(lambda: small @ small):.2f} ms")  # should be 0.01

# %% role="check"
check("gpu-timings-make-no-sense", device_seconds)

# %% [markdown] case="faster-model-same-epoch-time"
# > *“My timers say that fetching data takes no time and that it all goes into the model. I halved the
# > model, the computing time halved, and the epoch is hardly any shorter.”*
#
# `split_epoch(loader, step, device)` should move each batch, a tensor, to the device and call `step` on
# it. It returns two totals in seconds, `(fetching, computing)`. Computing is the time of the steps,
# their work on the device included. Fetching is all the rest of the epoch: getting the batches there.


# %% role="starter"
def split_epoch(loader, step, device):
    fetching = computing = 0.0
    for batch in loader:
        start = time.perf_counter()
        batch = batch.to(device)
        ready = time.perf_counter()
        step(batch)
        torch.accelerator.synchronize()
        fetching += ready - start
        computing += time.perf_counter() - ready
    return fetching, computing


# %% role="solution"
def split_epoch(loader, step, device):
    fetching = computing = 0.0
    start = time.perf_counter()  # the loader works in the for line, so the clock runs across it
    for batch in loader:
        batch = batch.to(device)
        ready = time.perf_counter()
        step(batch)
        torch.accelerator.synchronize()
        fetching += ready - start
        start = time.perf_counter()
        computing += start - ready
    return fetching, computing


# %% role="try"
def read_from_disk():
    for _ in range(5):
        time.sleep(0.004)
        yield torch.ones(700, 1)


with sim.session(), sim.virtual_time():
    square = torch.ones(700, 700, device=device)
    began = time.perf_counter()
    times = split_epoch(read_from_disk(), lambda batch: (square * batch) @ square, device)
    print(f"fetching {1000 * times[0]:.1f} ms, computing {1000 * times[1]:.1f} ms")
    print(f"the epoch took {1000 * (time.perf_counter() - began):.1f} ms")  # about their sum

# %% role="check"
check("faster-model-same-epoch-time", split_epoch)

# %% [markdown]
# ## The profiler
#
# Clocks answer the questions that you thought of. A **profiler** records everything: the start and end
# of every **operator**, which is PyTorch's unit of work and has a name such as `aten::add`.
# `record_function` adds a label of your own. We are back on the real CPU, with one forward pass.

# %%
cnn(images[:256])  # a warm-up at this size
with profile(activities=[ProfilerActivity.CPU]) as prof:
    with record_function("first block"):
        features = cnn[:4](images[:256])
    with record_function("the rest"):
        cnn[4:](features)
profiling.draw_profile(prof.events())

# %% [markdown]
# Each bar was called by the bar above it; the picture leaves out the `aten::`.
# Notice the stacks of equal width: `conv2d` calls an operator that calls another, and only the
# lowest does any arithmetic. So there are two ways to count. An
# operator's **total** time is the width of its bar. Its **self** time is the part with nothing below it.
# `key_averages` gathers the events into one row for each name.

# %%
print(prof.key_averages().table(sort_by="cpu_time_total", row_limit=8, max_name_column_width=22))

# %% [markdown]
# Compare the two percentages in each row. In code, a row has the fields `key`, `count`,
# `cpu_time_total` and `self_cpu_time_total`, with times in microseconds.
#
# On CUDA, add `ProfilerActivity.CUDA`, and the table gains columns for the kernels' own times, with no
# need to synchronise between lines. `prof.export_chrome_trace("trace.json")` saves a timeline of host
# and streams that [Perfetto](https://ui.perfetto.dev) can open. The profiler cannot see inside the
# simulated device.

# %% [markdown]
# The profiler also answers *what really runs?* Follow a function through PyTorch's Python source, and
# the trail ends before any arithmetic. There the **dispatcher** takes over, which chooses compiled code
# by device, dtype and more. Ask the profiler instead.

# %%
pictures, gradient = torch.randn(4, 3, 8, 8), torch.randn(4, 5, 6, 6)
calls = {
    "log_softmax": lambda: F.log_softmax(pictures, dim=1),
    "conv2d_weight": lambda: torch.nn.grad.conv2d_weight(pictures, (5, 3, 3, 3), gradient),
}
for name, run in calls.items():
    with profile(activities=[ProfilerActivity.CPU]) as prof:
        run()
    print(
        name,
        "runs",
        [row.key for row in prof.key_averages() if "soft" in row.key or "conv" in row.key],
    )

# %% [markdown]
# Those are the names to look up in `native_functions.yaml`, in PyTorch's source. On CUDA you would also
# see the names of kernels. NVIDIA's libraries choose them by shape, GPU and version, so they can change
# with an upgrade although your code has not. Compare profiles by operator, such as `aten::mm`.

# %% [markdown] case="profile-blames-the-wrapper"
# > *“I wrote a summary of my profile. It says that I have four different convolutions, which cost
# > exactly the same. My model has one.”*
#
# `hot_spots(rows, n)` takes the result of `key_averages()`. It should return a dictionary for the `n`
# operators that did the most work themselves, over all their calls. It maps each one's name to that
# work's share of all the time in the profile, from 0 to 1.


# %% role="starter"
def hot_spots(rows, n):
    times = {row.key: row.cpu_time_total for row in rows}
    slowest = sorted(times, key=times.get, reverse=True)[:n]
    return {name: times[name] / sum(times.values()) for name in slowest}


# %% role="solution"
def hot_spots(rows, n):
    # self times leave out the calls inside, so each microsecond is counted once
    times = {row.key: row.self_cpu_time_total for row in rows}
    slowest = sorted(times, key=times.get, reverse=True)[:n]
    return {name: times[name] / sum(times.values()) for name in slowest}


# %% role="try"
model, pictures = nn.Sequential(nn.Conv2d(16, 16, 5), nn.Tanh()), torch.randn(64, 16, 28, 28)
with profile(activities=[ProfilerActivity.CPU]) as recording:
    model(pictures)
for name, share in hot_spots(recording.key_averages(), 4).items():
    print(f"{share:4.0%} {name}")  # one convolution should stand far above the rest

# %% role="check"
check("profile-blames-the-wrapper", hot_spots)

# %% [markdown]
# ## Profiling a long run
#
# Recording slows a program and fills memory, and the first steps are not typical. The profiler's
# **schedule** picks a few steps: it lets `wait` steps pass, runs the profiler for `warmup` steps
# but discards those, and records `active` steps. It is only a function from a step's number to an
# action.

# %%
plan = schedule(wait=1, warmup=1, active=2)
for number in range(7):
    print(number, plan(number).name)

# %% [markdown]
# After the active steps it starts over, unless `repeat` limits the number of rounds. At the end of each
# round the profiler calls the function that you give as `on_trace_ready`. Here we walk it through by
# hand, with batches of 1, 2, 3 and 4 pictures. Which sizes will it report?


# %%
def report(prof):
    print([event.input_shapes[0] for event in prof.events() if event.name == "aten::flatten"])


cpu = [ProfilerActivity.CPU]
with profile(activities=cpu, schedule=plan, on_trace_ready=report, record_shapes=True) as prof:
    mlp(images[:1])
    prof.step()
    mlp(images[:2])
    prof.step()
    mlp(images[:3])
    prof.step()
    mlp(images[:4])
    prof.step()

# %% [markdown]
# Sizes 3 and 4. The first batch passed unseen, and the second was recorded and thrown away.

# %% [markdown]
# ## Four bounds
#
# Once you know *where* the time goes, ask *why*. A program is said to be **bound** by whatever limits
# it, and there are four usual suspects: the host, the device's arithmetic, the device's memory, and
# communication. Here is a small program of each kind. In which will the device stand idle?

# %%
tiny, matrix = torch.ones(10, device=device), torch.ones(600, 600, device=device)
long, on_host = torch.ones(4_000_000, device=device), torch.ones(1_000_000)
programs = {
    "host": lambda: [tiny + 1 for _ in range(40)],
    "compute": lambda: matrix @ matrix @ matrix @ matrix,
    "memory": lambda: (long * 2 + 1).relu(),
    "communication": lambda: [on_host.to(device).sum() for _ in range(3)],
}
runs = {}
for name, program in programs.items():
    with sim.session() as runs[name]:
        program()
        torch.accelerator.synchronize()
profiling.draw_timeline(runs, bounds=True)

# %% [markdown]
# Read the device's lane first. Is it mostly empty, full of copies, or full of kernels?
#
# | bound | the device | what helps |
# |---|---|---|
# | **host** | idles, while Python launches or loads | larger batches, no loops over samples, loader workers |
# | **compute** | is busy with arithmetic | less arithmetic, or lower precision (chapter 08) |
# | **memory** | is busy reading and writing its own memory | smaller dtypes, or merged kernels (chapter 09) |
# | **communication** | waits for copies, from the host or other GPUs (chapter 10) | send less, and send it while computing |
#
# A quick test for the first: double the batch. If the step takes no longer, the device had time to
# spare. In a profile, the sign is a great many calls of a few microseconds each.

# %% [markdown] case="profile-full-of-tiny-ops"
# > *“My new loss takes longer than the whole model. I profiled it to find the slow operator, and there
# > isn't one: nothing takes more than a few microseconds.”*
#
# `margins(logits, labels)` takes shapes `(batch, classes)` and `(batch,)`. For each sample it returns the
# right class's score minus the best of the other scores, in a tensor of shape `(batch,)`. Gradients must
# flow, and the inputs stay unchanged. The number of calls to torch must not grow with the batch.


# %% role="starter"
def margins(logits, labels):
    result = []
    for row, label in zip(logits, labels, strict=True):
        others = torch.cat([row[:label], row[label + 1 :]])
        result.append(row[label] - others.max())
    return torch.stack(result)


# %% role="solution"
def margins(logits, labels):
    # all rows at once: the right class stays in its row, with a score that cannot win
    index = labels[:, None]  # (batch, 1)
    others = logits.scatter(1, index, -torch.inf)
    return logits.gather(1, index).squeeze(1) - others.amax(dim=1)


# %% role="try"
print(margins(torch.tensor([[-1.0, -4, -3], [2, 5, 0]]), torch.tensor([0, 0])))  # should be 2, -3
for size in (10, 200):
    logits, targets = torch.randn(size, 10), torch.randint(10, (size,))
    with profile(activities=[ProfilerActivity.CPU]) as recording:
        margins(logits, targets)
    print(f"{size} samples: {len(recording.events())} calls")  # should not grow

# %% role="check"
check("profile-full-of-tiny-ops", margins)

# %% [markdown] case="scheduled-profiler-records-nothing"
# > *“I gave the profiler a schedule, as the documentation advises. Training runs to the end, with no
# > error or warning, and I get nothing at all.”*
#
# `count_operators(step, batches)` should call `step` on every batch of a list of at least seven. It
# returns a dictionary from operator names to their numbers of calls during steps 3, 4 and 5, counted
# from 0, and during no others.


# %% role="starter"
def count_operators(step, batches):
    counts = {}

    def collect(prof):
        counts.update({row.key: row.count for row in prof.key_averages()})

    phases = schedule(wait=2, warmup=1, active=3)
    with profile(activities=[ProfilerActivity.CPU], schedule=phases, on_trace_ready=collect):
        for batch in batches:
            step(batch)
    return counts


# %% role="solution"
def count_operators(step, batches):
    counts = {}

    def collect(prof):
        counts.update({row.key: row.count for row in prof.key_averages()})

    phases = schedule(wait=2, warmup=1, active=3, repeat=1)  # one round, however long the run
    with profile(
        activities=[ProfilerActivity.CPU], schedule=phases, on_trace_ready=collect
    ) as prof:
        for batch in batches:
            step(batch)
            prof.step()  # the profiler cannot see the loop, so tell it that a step has ended
    return counts


# %% role="try"
batches = [torch.ones(size) for size in range(12)]
counts = count_operators(lambda batch: [batch.neg() for _ in range(len(batch))], batches)
print(counts.get("aten::neg"))  # step i makes i calls, so this should be 3 + 4 + 5 = 12

# %% role="check"
check("scheduled-profiler-records-nothing", count_operators)

# %% [markdown]
# ## Compute or memory?
#
# A real timeline does not colour its kernels for you, and both kinds make a GPU look fully used. To tell
# them apart, count. A **FLOP** is one addition or multiplication, and a kernel's **arithmetic
# intensity** is its FLOPs per byte read or written. Adding 1 to a float32 tensor does one FLOP for each
# eight bytes. A matrix product uses each entry many times.
#
# Our device can do 1000 billion FLOPs and move 100 billion bytes in a second. A **roofline** plots the
# speed that these two limits allow at each intensity.

# %%
weight = torch.ones(1024, 1024, device=device)
work = {"add 1": lambda: weight + 1}
for rows in (1, 8, 256):
    work[f"product, batch {rows}"] = lambda rows=rows: weight[:rows] @ weight

kernels = {}
for name, run in work.items():
    with sim.session() as activity:
        run()
    kernels[name] = activity.spans[-1]
profiling.draw_roofline(kernels)

# %% [markdown]
# Notice that one and the same layer lies on both sides. On the slope, the arithmetic waits for memory,
# and doing fewer FLOPs gains nothing. On the flat roof, only fewer or faster FLOPs help. Simulated
# kernels sit exactly on the line; real ones lie somewhere below it.

# %% [markdown] case="small-batch-far-below-peak"
# > *“I worked out from the data sheet how long my layer should take. In training that is about right.
# > Serving one request at a time, it takes twenty times my estimate. Is the card faulty?”*
#
# `least_seconds(a, b, flops_per_second, bytes_per_second)` should return the least time that `a @ b` can
# take on a device with those two limits. For shapes `(n, k)` and `(k, m)` the product needs `2 * n * k * m`
# FLOPs. Meanwhile each input is read once, and the result is written once. All three have one dtype,
# which need not be float32.


# %% role="starter"
def least_seconds(a, b, flops_per_second, bytes_per_second):
    (n, k), m = a.shape, b.shape[1]
    return 2 * n * k * m / flops_per_second


# %% role="solution"
def least_seconds(a, b, flops_per_second, bytes_per_second):
    (n, k), m = a.shape, b.shape[1]
    traffic = (n * k + k * m + n * m) * a.element_size()
    # arithmetic and traffic go on together, so the slower of the two decides
    return max(2 * n * k * m / flops_per_second, traffic / bytes_per_second)


# %% role="try"
b = torch.ones(1000, 1000, device=device)
for a in (b[:500], b[:1]):
    with sim.session() as activity:
        a @ b
    kernel, estimate = activity.spans[-1], least_seconds(a, b, 1e12, 100e9)
    print(
        f"batch {len(a):3}: {1e6 * (kernel.end - kernel.start):4.0f} µs, you say {1e6 * estimate:4.0f}"
    )

# %% role="check"
check("small-batch-far-below-peak", least_seconds)

# %% [markdown]
# ## Two switches that change the speed
#
# cuDNN, which runs convolutions on NVIDIA GPUs, has several algorithms for each. With
# `torch.backends.cudnn.benchmark = True` it tries them out and remembers the quickest. That search is
# made again for **every new input shape**. So it pays when shapes are fixed, and can slow you down when
# they vary. Neither a CPU nor the simulated device has cuDNN, but we can count the searches that a
# convolution over our phrases would set off.

# %%
phrases, _ = data.load_phrases()
lengths = [data.encode_batch(phrases[i : i + 4]).shape[1] for i in range(0, 800, 4)]
print("shapes, padded to the longest phrase:", len(set(lengths)))
print("shapes, padded to a multiple of 8:   ", len({(length + 7) // 8 for length in lengths}))

# %% [markdown]
# Rounding sizes up to a few **buckets** keeps the searches few. With pictures of any height and width,
# nearly every batch could bring a new one.
#
# The other switch is repeatability, from chapter 05. A seed costs nothing. But
# `torch.use_deterministic_algorithms(True)` rules out kernels whose order of adding varies, and on a
# GPU their replacements are often slower. It also adds work, even on a CPU: it fills every tensor from
# `torch.empty`, so that no result can depend on leftover memory.

# %%
for is_deterministic in (True, False):
    torch.use_deterministic_algorithms(is_deterministic)
    with profile(activities=[ProfilerActivity.CPU]) as prof:
        torch.empty(1000)
    print(f"deterministic={is_deterministic!s:5}", [event.name for event in prof.events()])

# %% [markdown]
# Recipes for repeatability sometimes include `torch.backends.cudnn.enabled = False`. That gives up all of
# cuDNN's kernels, the repeatable ones too, so leave it out. Ask for determinism when you need exact
# repeats, in a test or while hunting a bug, and measure what it costs on your model. You now know how.

# %% [markdown] case="build-benchmark-harness"
# Put the chapter's rules for fair timing into one tool. Use `time.perf_counter` or events, and not
# the `Timer` of `benchmark`, or Python's `timeit`.
#
# `race(candidates, warmup=…, repeats=…, number=…)` gets a dictionary from names to functions. These
# take no arguments, and may work on the host, on the simulated device or on both. It returns a
# dictionary from the same names to pairs `(median, spread)`, in seconds.
#
# 1. A **reading** times `number` calls of one candidate in a row, and divides by `number`. Take
#    `repeats` readings of each candidate. Both counts are at least 1.
# 2. Before its first reading, call each candidate `warmup` times, untimed. That may be 0 times. Make
#    no other calls.
# 3. Report the median of a candidate's readings, and as the spread their 0.75 quantile minus their
#    0.25 quantile. Interpolate between readings, as `torch.quantile` does by default.
# 4. A reading includes all the work of its calls, on the host and on the device, and none that was
#    queued before.
# 5. Do not wait between the calls of one reading, so that host and device overlap as in a real loop.
# 6. The candidates take turns: each has its first reading before any has its second, and so on. Then
#    a machine that slows down halfway through is equally unfair to all.


# %% role="starter"
def race(candidates, *, warmup, repeats, number):
    """For each name, the median and the interquartile range of the seconds that one call takes."""
    raise NotImplementedError


# %% role="solution"
def take_reading(f, number):
    torch.accelerator.synchronize()  # what is in the queue now is someone else's
    began = time.perf_counter()
    for _ in range(number):
        f()
    torch.accelerator.synchronize()
    return (time.perf_counter() - began) / number


def summarise(seconds):
    low, middle, high = torch.tensor(seconds).quantile(torch.tensor([0.25, 0.5, 0.75])).tolist()
    return middle, high - low


def race(candidates, *, warmup, repeats, number):
    """For each name, the median and the interquartile range of the seconds that one call takes."""
    for f in candidates.values():
        for _ in range(warmup):
            f()
    taken = {name: [] for name in candidates}
    for _ in range(repeats):  # the outer loop, so that the candidates take turns
        for name, f in candidates.items():
            taken[name].append(take_reading(f, number))
    return {name: summarise(seconds) for name, seconds in taken.items()}


# %% role="try"
square = torch.ones(500, 500, device=device)
rivals = {"product": lambda: square @ square, "nap": lambda: time.sleep(0.002)}
with once_written(), sim.session(), sim.virtual_time():
    for name, (typical, _) in race(rivals, warmup=1, repeats=3, number=2).items():
        print(f"{name:8} {1000 * typical:.2f} ms")  # should be about 0.25 and 2

# %% role="check"
check("build-benchmark-harness", race)

# %% [markdown] role="use"
# A server can gather requests into a batch. How many pictures can the MLP take before that costs
# time? Ask your harness, and compare a stopwatch that never waits for the device.

# %% role="use"
served = models.make_mlp().to(device).requires_grad_(False)
requests = {4**power: images[: 4**power].to(device) for power in range(7)}
sizes = {count: lambda batch=batch: served(batch) for count, batch in requests.items()}

with once_written(), sim.session(), sim.virtual_time():
    results = race(sizes, warmup=1, repeats=3, number=2)
    harness, stopwatch = {count: pair[0] for count, pair in results.items()}, {}
    for count, serve in sizes.items():
        began = time.perf_counter()
        serve()
        stopwatch[count] = time.perf_counter() - began
    profiling.draw_scaling({"your harness": harness, "a stopwatch that never waits": stopwatch})

# %% [markdown] role="use"
# The stopwatch sees only launches, and says that any batch is free. Your harness shows the bend. On
# the flat part the program is bound by the host, and more pictures cost next to nothing. Past it the
# device is the limit, and the time grows with the batch.

# %% [markdown]
# ## Recap
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | the first candidate always loses | one-off costs, and noise | warm up and take a median; `benchmark.Timer` |
# | GPU work is free, and `item` is slow | the host's clock sees only launches | synchronise before each reading, or use events |
# | events disagree with the wall clock | they see one stretch of one stream | look at the whole timeline |
# | a smaller model is no quicker | the loader is the bottleneck | time the `for` line too |
# | one operator fills several rows | totals include the calls inside | rank by self time |
# | kernel names change after an upgrade | the library chooses them | compare operators |
# | a scheduled profile is empty | the schedule never advanced | `prof.step()`, and mind `repeat` |
# | thousands of tiny calls | a loop over samples | one batched operation |
# | far below the advertised FLOP/s | the kernel is memory-bound | more work for each byte |
# | slower with `cudnn.benchmark` | a search for each new shape | fixed shapes, or buckets |
# | slower once repeatable | faster kernels are ruled out | determinism only where you need it |
#
# </details>
#
# Read more: [`torch.profiler`](https://docs.pytorch.org/docs/stable/profiler.html),
# [`torch.utils.benchmark`](https://docs.pytorch.org/docs/stable/benchmark_utils.html) and the
# [performance tuning guide](https://docs.pytorch.org/tutorials/recipes/recipes/tuning_guide.html).
#
# **Next:** [08 · Mixed precision](08_amp.ipynb), the first of three ways to go faster.
