# %% [markdown]
# # 13 · Export
#
# > *“The model is finished. Now the people who run the service tell me that they have no Python,
# > that the file is too large, and that what I sent them gives different answers.”*
#
# A checkpoint holds weights, and needs your code to mean anything. An **export** holds the
# computation too, so that another program can run it. It is a recording, made from one example, and
# most of its faults are things that were true of the example and of nothing else.
#
# By the end of this chapter you will be able to
#
# - capture a model with `torch.export`, with sizes that vary and branches that depend on the data;
# - run it in another runtime and from C++, and prove that it still gives the same answers;
# - shrink its numbers to 8 bits, and measure what that saves and what it costs.
#
# You need the chapters up to [09 · Compile](09_compile.ipynb), the first three sections of
# [11 · Checkpointing](11_checkpointing.ipynb), and **no GPU**: everything here runs on the CPU.
# Allow **2½ hours**.

# %% role="setup"
import copy
import itertools
import shutil

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

from torchclinic import check, explain, hint, progress, solution, starter
from torchclinic.lessons import data, export_cpp, models, once_written, show_error
from torchclinic.lessons import export as lesson
from torchclinic.lessons.export_onnx import open_session, quietly
from torchclinic.lessons.files import scratch_folder

torch.manual_seed(0)
folder = scratch_folder()

# %% [markdown]
# ## The tools
#
# Several projects are involved, each with its own releases. You will meet them one at a time.
#
# | part | job | comes from |
# |---|---|---|
# | `torch.export` | records a model as one graph | core PyTorch |
# | AOTInductor, LibTorch | compile that graph, and run it from C++ | core PyTorch |
# | `torch.onnx.export` | translates the graph to ONNX | core PyTorch, but needs `onnx` and `onnxscript` |
# | ONNX Runtime | runs and quantises ONNX files, without PyTorch | `onnxruntime`, another project |
# | torchao | quantises PyTorch models | a separate package, which the course does not install |
#
# ## A model as a graph
#
# We need something to ship, so here is the CNN of chapter 03 after a few seconds of training.
# `torch.export.export` takes a model and a tuple of example arguments. Like `torch.compile`, it
# traces `forward` with fake tensors, and records the operators. Unlike it, export has no Python to
# fall back on later. It gives **one whole graph, or an error**.

# %%
cnn = lesson.trained_cnn()
images, labels = data.load_fashion("test")
with torch.no_grad():
    eager = cnn(images)  # the answers that every export must reproduce
print(f"accuracy on {len(images):,} test pictures: {lesson.accuracy(eager, labels):.1%}\n")

example = images[:4].clone()  # it is saved with the program, and a view would bring all its storage
program = torch.export.export(cnn, (example,))
for node in program.graph.nodes:
    if node.op == "call_function":
        print(f"{node.target!s:28} gives {tuple(node.meta['val'].shape)}")

# %% [markdown]
# The result is an **`ExportedProgram`**: a flat list of operators, the `aten` ones that chapter
# 07's profiler showed, together with the weights. No layer or class of ours is left in it, so it
# loads without our code. `.module()` makes it callable. Load only files that you trust: the format
# can contain pickles, with the risks of chapter 11.

# %%
torch.export.save(program, folder / "cnn.pt2")
with quietly():  # hides the tools' logs and warnings, and lets errors through
    loaded = torch.export.load(folder / "cnn.pt2").module()
print("same answers:", torch.allclose(loaded(images[4:8]), eager[4:8], atol=1e-4))

# %% [markdown]
# ## Sizes that vary
#
# Every shape in that listing begins with 4. What will the program make of five pictures?

# %%
with show_error():
    loaded(images[:5])

# %% [markdown]
# It has a **guard**, as in chapter 09, but there is no compiler at hand to make a second graph. So
# you must say beforehand which sizes vary. `dynamic_shapes` has one entry for each argument, which maps
# dimensions to a **`Dim`**: a named size, with an optional `min` and `max`. Dimensions that share a
# name must be equal.

# %%
free_batch = ({0: Dim("batch")},)
program = torch.export.export(cnn, (example,), dynamic_shapes=free_batch)
print([tuple(program.module()(images[:n]).shape) for n in (1, 5, 300)])

# %% [markdown]
# A `Dim` is a claim that export verifies, and it raises an error if tracing fixes the size after all.
# Your code can do that, with a `view(4, -1)` for instance. So can the example: a size of 0 or 1 is taken
# for a constant, because such sizes follow other rules, such as broadcasting. `Dim.AUTO` means “free if
# possible”. It finds ranges for you, and when it cannot keep a size free, it carries on.

# %%
with show_error(lines=1), quietly():
    torch.export.export(cnn, (images[:1],), dynamic_shapes=free_batch)

with quietly():
    hopeful = torch.export.export(cnn, (images[:1],), dynamic_shapes=({0: Dim.AUTO},))
print("\nfree sizes with Dim.AUTO:", len(hopeful.range_constraints))

# %% [markdown] case="exported-model-rejects-other-sizes"
# > *“I exported my language detector with a real request as the example. It answers that request
# > perfectly. For almost any other it says `Guard failed`.”*
#
# `export_reader(model, tokens)` gets a model in evaluation mode and one request, of shape
# `(1, time)` with `time` at least 2. It should return an `ExportedProgram` that takes any number of
# phrases at once, of any length from 1 to 32.


# %% role="starter"
def export_reader(model, tokens):
    return torch.export.export(model, (tokens,))


# %% role="solution"
def export_reader(model, tokens):
    # a size of 1 would be taken for a constant, so trace with the request twice over
    sizes = {0: Dim("batch"), 1: Dim("time", max=32)}
    return torch.export.export(model, (tokens.repeat(2, 1),), dynamic_shapes=(sizes,))


# %% role="try"
detector = models.PhraseClassifier(layers=0).eval()
reader = export_reader(detector, data.encode_batch(["red apple"]))
reader.module()(data.encode_batch(["chat", "grüner Apfel", "luna"])).shape  # should be (3, 5)

# %% role="check"
check("exported-model-rejects-other-sizes", export_reader)

# %% [markdown]
# ## What the recording keeps
#
# Only operations on tensors are recorded. Plain Python runs once, during the export: a loop is
# written out, an `if` on a flag is settled, and a number becomes a constant. The weights are another
# matter. We change both a number and a weight after the export. Which will the program notice?


# %%
class Tempered(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.temperature = nn.Parameter(torch.tensor(6.0)), 2.0

    def forward(self, x):
        return self.weight * x / self.temperature


tempered, one = Tempered(), torch.ones(1)
recorded = torch.export.export(tempered, (one,)).module()
tempered.temperature = 3.0
print("new temperature: eager", tempered(one).item(), " exported", recorded(one).item())
nn.init.zeros_(tempered.weight)
print("new weight:      eager", tempered(one).item(), " exported", recorded(one).item())

# %% [markdown]
# The temperature is fixed for good. The weight is not even a copy: until it is saved, a program
# shares its tensors with the model.

# %% [markdown] case="exported-model-is-random"
# > *“After each epoch I export the model, to compare the versions later. Each of them gives a
# > different answer every time I call it.”*
#
# `snapshot(model, x)` is called in the middle of training. It should return an `ExportedProgram`
# that makes the predictions that the model would make in evaluation at this moment, however training
# goes on. It must leave the model as it was, down to the mode of each layer; some are frozen in
# evaluation mode on purpose. The batch size may be fixed.


# %% role="starter"
def snapshot(model, x):
    with torch.no_grad():
        return torch.export.export(model, (x,))


# %% role="solution"
def snapshot(model, x):
    # the mode is recorded and the weights are shared, so export a copy that is ours to change
    return torch.export.export(copy.deepcopy(model).eval(), (x,))


# %% role="try"
version = snapshot(nn.Sequential(nn.Linear(2, 6), nn.Dropout()), torch.ones(1, 2)).module()
print(version(torch.ones(1, 2)).detach(), version(torch.ones(1, 2)).detach(), sep="\n")  # equal?

# %% role="check"
check("exported-model-is-random", snapshot)

# %% [markdown]
# ## Branches
#
# An `if` on a tensor's *value* cannot be settled with fake tensors, and export stops. That is a
# kindness. Older guides use `torch.jit.trace`, part of an earlier system called **TorchScript**. It
# runs on real values and records whichever path the example took, so it gives a warning at the
# time, and wrong answers ever after. It is deprecated in torch 2.14, and gone in 2.16.


# %%
class ToUnitRange(nn.Module):
    def forward(self, pixels):
        if pixels.max() > 1:
            return pixels / 255
        return pixels


raw, ready = torch.tensor([51.0, 255.0]), torch.tensor([0.2, 1.0])
with show_error(lines=1), quietly():
    torch.export.export(ToUnitRange(), (raw,))

print("\neager: ", ToUnitRange()(ready))
if hasattr(torch.jit, "trace"):
    with quietly():
        traced = torch.jit.trace(ToUnitRange(), (raw,))
    print("traced:", traced(ready))
else:
    print(f"torch.jit.trace is gone from torch {torch.__version__}. It would divide by 255 again.")

# %% [markdown]
# The choice has to go into the graph, as in chapter 09. `torch.where` computes both sides and then
# picks, which is best when they are cheap. **`torch.cond(test, if_true, if_false, operands)`**
# records two functions, and runs only one. They take the same operands and return tensors of the
# same dtype and number of dimensions. Neither may change a tensor from outside, or return one, or a
# view of one, without copying it.


# %%
class ToUnitRange(nn.Module):
    def forward(self, pixels):
        return torch.cond(pixels.max() > 1, lambda p: p / 255, lambda p: p / 1, (pixels,))


with quietly():
    both_ways = torch.export.export(ToUnitRange(), (raw,))
print(lesson.operators(both_ways))
print(both_ways.module()(raw), both_ways.module()(ready))  # one input for each branch

# %% [markdown]
# ### Operators of your own
#
# Export sees through a Python function, and keeps only the operators inside. If a later tool has to
# find your operation, to put its own kernel there, register it as in chapter 09. The same goes for code
# that cannot be traced, such as NumPy's. The price is that the file holds only the operator's *name*:
# whatever runs it needs an implementation too.


# %%
def swish(x: torch.Tensor) -> torch.Tensor:
    return x * x.sigmoid()


sealed_swish = torch.library.custom_op("lesson::swish", swish, mutates_args=())
sealed_swish.register_fake(lambda x: torch.empty_like(x))


class Both(nn.Module):
    def forward(self, x):
        return swish(x), sealed_swish(x)


lesson.operators(torch.export.export(Both(), (torch.ones(3),)))

# %% [markdown] case="export-stops-at-an-if"
# > *“To save time, my large model runs only when the small one is unsure. Export says `Could not
# > guard on data-dependent expression`.”*
#
# `Cascade(small, large)` takes one sample, of shape `(1, features)`. It returns the logits of `small`
# if their highest probability is above 0.9, and otherwise those of `large`. Make it exportable, with
# gradients on or off. The exported program must not run `large` when `small` is sure.


# %% role="starter"
class Cascade(nn.Module):
    def __init__(self, small, large):
        super().__init__()
        self.small, self.large = small, large

    def forward(self, x):
        logits = self.small(x)
        if logits.softmax(dim=1).max() > 0.9:
            return logits
        return self.large(x)


# %% role="solution"
class Cascade(nn.Module):
    def __init__(self, small, large):
        super().__init__()
        self.small, self.large = small, large

    def forward(self, x):
        logits = self.small(x)
        is_sure = logits.softmax(dim=1).max() > 0.9
        # both branches are recorded and one is run; each has to return a tensor of its own
        return torch.cond(is_sure, lambda x: logits.clone(), lambda x: self.large(x), (x,))


# %% role="try"
cascade = Cascade(nn.Identity(), nn.Linear(2, 2)).eval()
with quietly():
    served = torch.export.export(cascade, (torch.zeros(1, 2),)).module()
with torch.no_grad():
    print(served(torch.tensor([[5.0, 0.0]])), served(torch.tensor([[0.1, 0.0]])))  # first: 5, 0

# %% role="check"
check("export-stops-at-an-if", Cascade)

# %% [markdown]
# ## ONNX
#
# An `ExportedProgram` still needs PyTorch. **ONNX** is a file format for graphs that many runtimes
# read, on servers, on phones and in browsers. `torch.onnx.export` calls `torch.export` and translates
# each operator, so all of the above applies. ONNX Runtime opens the file as a **session**, which takes
# NumPy arrays by name and returns a list of them. Our `open_session` makes one, on one CPU thread.

# %%
names = {"input_names": ["x"], "output_names": ["logits"]}
with quietly():
    torch.onnx.export(
        cnn, (example,), folder / "cnn.onnx", dynamic_shapes=free_batch, verbose=False, **names
    )

session = open_session(folder / "cnn.onnx")
for port in *session.get_inputs(), *session.get_outputs():
    print(f"{port.name:7}{port.type} {port.shape}")
[logits] = session.run(None, {"x": images.numpy()})  # None asks for every output
print(f"accuracy in ONNX Runtime: {lesson.accuracy(logits, labels):.1%}")

# %% [markdown]
# A session converts nothing for you, and NumPy's default is `float64`. Nor does the file know about
# anything that happened before `forward`. If the service forgets to divide by 255, there is no
# error, only a model that is a little worse and sure of everything. Steps like that are safest
# inside the model, where they are exported with it.

# %%
with show_error():
    session.run(None, {"x": np.zeros((1, 1, 28, 28))})

[unscaled] = session.run(None, {"x": 255 * images.numpy()})
for title, output in {"\npixels to 1:  ": logits, "pixels to 255:": unscaled}.items():
    confidence = torch.from_numpy(output).softmax(dim=1).amax(dim=1).mean()
    print(f"{title} accuracy {lesson.accuracy(output, labels):.1%}, confidence {confidence:.1%}")

# %% [markdown] case="onnx-file-fails-when-moved"
# > *“`model.onnx` works on my machine. I sent it to the service team, and they can't even open
# > it. They also remarked on how small it is.”*
#
# `write_onnx(model, x, path)` gets a small model in evaluation mode and an example batch of two. The
# file at `path` must work on its own, wherever it is copied, for any batch size. Its input is called
# `x` and its output `logits`.


# %% role="starter"
def write_onnx(model, x, path):
    torch.onnx.export(model, (x,), path, input_names=["x"], output_names=["logits"], verbose=False)


# %% role="solution"
def write_onnx(model, x, path):
    torch.onnx.export(
        model,
        (x,),
        path,
        input_names=["x"],
        output_names=["logits"],
        dynamic_shapes=({0: Dim("batch")},),
        external_data=False,  # or the weights go into a second file
        verbose=False,
    )


# %% role="try"
mine, theirs = scratch_folder(), scratch_folder()
with quietly():
    write_onnx(models.make_mlp().eval(), torch.rand(2, 1, 28, 28), mine / "model.onnx")
shutil.copy(mine / "model.onnx", theirs)
print(f"{(theirs / 'model.onnx').stat().st_size:,} bytes, for 101,770 weights")
open_session(theirs / "model.onnx").run(None, {"x": torch.rand(3, 1, 28, 28).numpy()})[0].shape

# %% role="check"
check("onnx-file-fails-when-moved", write_onnx)

# %% [markdown]
# ### Is it the same model?
#
# Equal accuracy is weak evidence, and equal bits are too much to ask: another runtime adds in another
# order, and the exporter folds each batch norm into its convolution. So where is the line? Here is our
# ONNX file beside two versions of the model with a real fault.

# %%
other_eps, training = copy.deepcopy(cnn), copy.deepcopy(cnn).train()
other_eps[1].eps = other_eps[5].eps = 1e-3  # batch norm's, which should be 1e-5
with torch.no_grad():
    versions = {"our ONNX file": torch.from_numpy(logits), "wrong eps": other_eps(images)}
    lesson.draw_gaps(eager, versions | {"training mode": training(images)})

# %% [markdown]
# Rounding and faults lie orders of magnitude apart, so for this `float32` model a tolerance of `1e-4`
# separates them with room to spare. Now read the legend. A faulty model picks the same class for most
# pictures, and would pass a quick look at its predictions.

# %% [markdown] case="export-test-passes-a-broken-file"
# > *“Our release test compares the ONNX file with the model, and it has never failed. Yesterday
# > we found that the service's confidence scores have been nonsense for a month.”*
#
# `agrees(model, session, batches)` gets a model in evaluation mode, a session with the input `x` and
# one output, and a list of tensors. It returns `True` if, for every batch, the session's output has the
# model's shape and every entry is within `1e-4` of the model's. Otherwise it returns `False`.


# %% role="starter"
def agrees(model, session, batches):
    for x in batches:
        [theirs] = session.run(None, {"x": x.numpy()})
        return model(x).argmax(dim=-1).tolist() == theirs.argmax(axis=-1).tolist()


# %% role="solution"
@torch.no_grad()
def agrees(model, session, batches):
    for x in batches:
        ours, [theirs] = model(x).numpy(), session.run(None, {"x": x.numpy()})
        # shapes first, since allclose broadcasts; NaN is close to nothing, so it fails too
        if ours.shape != theirs.shape or not np.allclose(theirs, ours, rtol=0, atol=1e-4):
            return False
    return True


# %% role="try"
layer, batch = nn.Linear(4, 3, bias=False).eval(), torch.randn(2, 4)
with quietly():
    torch.onnx.export(layer, (batch,), folder / "old.onnx", input_names=["x"], verbose=False)
layer.weight.detach().mul_(10)  # the model moves on, and the file does not
agrees(layer, open_session(folder / "old.onnx"), [batch])  # should be False

# %% role="check"
check("export-test-passes-a-broken-file", agrees)

# %% [markdown]
# ## Quantisation
#
# A `float32` takes four bytes. **Quantisation** stores a one-byte integer, a *code*, in its place,
# and one float, the **scale**, says what a step from one code to the next is worth. Weights lie on both
# sides of zero, so we give the largest magnitude the code 127 and round the rest. What becomes of 0.004?

# %%
weights = torch.tensor([-1.27, -0.5, 0.004, 0.333, 0.9])
step = weights.abs().max() / 127
rounded = (weights / step).round().to(torch.int8)
print(f"scale {step:.2f}", rounded, rounded * step, sep="\n")

# %% [markdown]
# No value moves by more than half a step. But the largest value sets the step, and whatever is
# smaller than half of it is lost. The usual remedy is a scale for each **output channel**: each row of a
# linear layer's weight, each filter of a convolution. To see what that is worth, we round our CNN's
# weights to fewer and fewer bits.

# %%
lesson.draw_bits(cnn, images, labels)

# %% [markdown]
# Eight bits cost this model next to nothing either way, since its channels are of similar size. The
# difference shows when codes get scarce. It shows at eight bits too if one channel is hundreds of times
# larger than another, which folding a batch norm into the weights can bring about.

# %% [markdown] case="small-channels-quantize-to-zero"
# > *“After I converted the weights to int8, several outputs of one layer no longer depend on the
# > input.”*
#
# `quantize_weight(weight)` gets the weight of a linear or a convolution layer, with output channels
# first. It returns `(codes, scale)`: `int8` codes of the same shape, and one scale for each channel,
# shaped so that `codes * scale` restores the weight. No entry may move by more than half a step, where
# a step is its own channel's largest magnitude over 127. A pruned channel, all zeros, must stay so.


# %% role="starter"
def quantize_weight(weight):
    scale = weight.abs().max() / 127
    return (weight / scale).round().to(torch.int8), scale


# %% role="solution"
def quantize_weight(weight):
    # each channel gets a step that suits its own size; the floor keeps 0 / 0 away
    largest = weight.abs().amax(dim=tuple(range(1, weight.ndim)), keepdim=True)
    scale = (largest / 127).clamp(min=torch.finfo(weight.dtype).tiny)
    return (weight / scale).round().to(torch.int8), scale


# %% role="try"
codes, scale = quantize_weight(torch.tensor([[40.0, -25.0, 10.0], [0.1, -0.05, 0.02]]))
print((codes * scale).numpy().round(2))  # both rows should come back, nearly

# %% role="check"
check("small-channels-quantize-to-zero", quantize_weight)

# %% [markdown]
# ### Activations
#
# Small weights make a small file. To *compute* in integers, the activations need codes as well. They
# are often lopsided (after a ReLU none is negative), so their codes run from 0 to 255, and a **zero
# point** names the code that stands for exactly 0:
#
# $$\text{value} = (\text{code} - \text{zero point}) \times \text{scale}$$
#
# With a scale of 0.02 and a zero point of 55, the codes cover −1.1 to 4. What happens to 9?

# %%
values = torch.tensor([-1.0, 0.0, 0.513, 3.9, 9.0])
coded = ((values / 0.02).round() + 55).clamp(0, 255).to(torch.uint8)
print(coded, (coded.float() - 55) * 0.02, sep="\n")

# %% [markdown]
# It is **clipped**: cut down to the last code. The range must therefore fit inputs that have not
# arrived yet. To estimate it, you run some samples through the model and watch each layer, which is
# called **calibration**. Here are the inputs of our last layer under three ranges.

# %%
with torch.no_grad():
    features = cnn[:-1](images[:500])
top = features.max().item()
lesson.draw_ranges(features, {"too narrow": top / 8, "right": top, "too wide": top * 60})

# %% [markdown]
# Too narrow, and every strong signal piles up on the last code. Too wide, and most codes are never
# used, so a handful of values have to stand for all the others.

# %% [markdown] case="quantized-model-loses-accuracy"
# > *“I calibrated on a thousand pictures, and the int8 model is still far worse than the original.
# > Oddly, how much worse depends on the order of the pictures.”*
#
# `calibrate(batches)` gets a list of activations, not all zero, in batches whose sizes may differ. It
# returns `(scale, zero_point)` for the codes 0 to 255. They should cover the narrowest range that holds
# every value seen and 0 as well, give or take a step. The zero point must be one of the codes.


# %% role="starter"
def calibrate(batches):
    for x in batches:
        low, high = x.min().item(), x.max().item()
    scale = (high - low) / 255
    return scale, round(-low / scale)


# %% role="solution"
def calibrate(batches):
    low = high = 0.0  # the range starts at zero and only grows, so it forgets nothing
    for x in batches:
        low, high = min(low, x.min().item()), max(high, x.max().item())
    scale = (high - low) / 255
    return scale, round(-low / scale)


# %% role="try"
spacing, zero = calibrate([torch.tensor([-1.0, 4.1]), torch.tensor([-0.2, 0.5])])
print(f"the codes cover {-zero * spacing:.2f} to {(255 - zero) * spacing:.2f}")  # -1 to 4.1?

# %% role="check"
check("quantized-model-loses-accuracy", calibrate)

# %% [markdown]
# ### The whole model
#
# In practice a library does these steps for every layer, and supplies the integer kernels. ONNX
# Runtime's `quantize_static` reads calibration batches from an object with a `get_next` method. We take
# them from the training set, once as they should be and twice with a slip in the preprocessing.
# `reduce_range` keeps the weights to 7 bits, which ONNX Runtime suggests for accuracy on x86 CPUs
# that lack the VNNI instructions.

# %%
from onnxruntime.quantization import CalibrationDataReader, quantize_static


class Samples(CalibrationDataReader):
    def __init__(self, pictures):
        self.feeds = ({"x": x.numpy()} for x in pictures.split(64))

    def get_next(self):
        return next(self.feeds, None)


def report(title, name):
    size = sum(file.stat().st_size for file in folder.glob(f"{name}*"))
    [output] = open_session(folder / name).run(None, {"x": images.numpy()})
    print(f"{title:36}{size / 1000:6.1f} kB   accuracy {lesson.accuracy(output, labels):.1%}")


report("float32", "cnn.onnx")
samples = data.load_fashion()[0][:512]
for title, factor in {"real pictures": 1, "pixels to 255": 255, "pixels to 1/255": 1 / 255}.items():
    with quietly():
        quantize_static(
            folder / "cnn.onnx",
            folder / "int8.onnx",
            Samples(samples * factor),
            per_channel=True,
            reduce_range=True,
        )
    report(f"int8, calibrated on {title}", "int8.onnx")

# %%
count = sum(p.numel() for p in cnn.parameters())
print(f"{count:,} weights: {4 * count / 1000:.1f} kB as float32, {count / 1000:.1f} kB as int8")

# %% [markdown]
# Well calibrated, the model keeps its accuracy to within a point, up or down, since rounding changes a
# few close calls either way. Badly calibrated, it is ruined, with no error and a file of the same size.
#
# The file shrinks by about half. The weights shrink to a quarter, but the graph does not, and in so
# small a model that counts. Whether int8 is also *faster* depends on the hardware, so time it on the
# target, as in chapter 07.
#
# To quantise without leaving PyTorch, use **torchao**; `torch.ao.quantization`, which older guides use,
# is deprecated. With torchao 0.18, `quantize_(cnn, Int8WeightOnlyConfig())` from `torchao.quantization`
# converts the weight of our linear layer in place, and leaves the convolutions as they are.
#
# ## From C++
#
# **LibTorch** is the C++ library underneath PyTorch, and your installation already has it. It
# cannot run what `torch.save` writes, since that has no graph. Old examples load a TorchScript file
# with `torch::jit::load`. Given a checkpoint, that fails just as its Python twin `torch.jit.load`
# does. The twin, too, is gone in torch 2.16.

# %%
torch.save(cnn.state_dict(), folder / "weights.pt")
if hasattr(torch.jit, "load"):
    with show_error(lines=1), quietly():
        torch.jit.load(folder / "weights.pt")
else:
    print(f"torch.jit.load is gone from torch {torch.__version__}.")
    print("It would fail here with: failed locating file constants.pkl")

# %% [markdown]
# Today's route is **AOTInductor**: the compiler of chapter 09, run *ahead of time* on an exported
# program. It packs machine code and weights into one file, for the kind of machine that compiled it.
# This program loads such a package, reads pictures from a file of raw floats, and prints their logits.

# %%
SOURCE = r"""
#include <ATen/ATen.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <fstream>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: classify PACKAGE PICTURES COUNT\n";
    return 2;
  }
  c10::InferenceMode no_gradients;
  torch::inductor::AOTIModelPackageLoader model(argv[1]);

  at::Tensor images = at::empty({std::stol(argv[3]), 1, 28, 28}, at::kFloat);
  std::ifstream file(argv[2], std::ios::binary);
  if (!file.read(static_cast<char*>(images.data_ptr()), images.nbytes())) {
    std::cerr << "cannot read that many pictures\n";
    return 1;
  }

  at::Tensor logits = model.run({images})[0].contiguous();  // (batch, classes)
  std::cout.precision(9);
  for (int64_t i = 0; i < logits.numel(); ++i) std::cout << logits.data_ptr<float>()[i] << '\n';
}
"""

# %% [markdown]
# The next cell compiles the model and then the program, which takes about a minute. `build_program`
# calls the C++ compiler with torch's headers, and links the libraries `torch`, `torch_cpu` and `c10`. In
# a larger project, CMake's `find_package(Torch)` finds them, under `torch.utils.cmake_prefix_path`.

# %% role="slow"
if export_cpp.can_build():
    with quietly():
        package = torch._inductor.aoti_compile_and_package(
            program, package_path=str(folder / "compiled.pt2")
        )
    (folder / "classify.cpp").write_text(SOURCE, encoding="utf-8")
    classify = export_cpp.build_program(folder / "classify.cpp")

    images.numpy().tofile(folder / "pictures.bin")
    printed = export_cpp.run_program(classify, package, folder / "pictures.bin", len(images))
    from_cpp = torch.tensor([float(line) for line in printed.split()]).view(-1, 10)
    print(f"accuracy from C++: {lesson.accuracy(from_cpp, labels):.1%}")
    print(f"largest difference from the eager model: {(from_cpp - eager).abs().max():.1e}")

# %% [markdown]
# No Python ran in that process, and a program that was traced with four pictures took two thousand.
# The underscore in `torch._inductor` warns that the name may change, so build and run with one version
# of torch.
#
# One trap needs a GPU, and is not shown here. PyTorch sets CUDA up lazily, when the first CUDA tensor is
# made. C++ code that goes straight to the low-level `c10::cuda` calls can skip that, and people then
# report `Allocator not initialized for device`. Make a CUDA tensor first.

# %% [markdown] case="build-checked-exporter"
# Write the tool that stands between your model and the service: it exports for sizes that vary, and
# refuses to write a file that gives other answers. Both of its functions get two descriptions.
#
# - `ranges` names each size with its lowest and highest value: `{"batch": (1, 64), "time": (4, 32)}`.
# - `make_inputs(batch=3, time=5)` returns a tuple of new random arguments for the model, of those sizes.
#
# `first_mismatch(model, exported, make_inputs, ranges)` gets a model in evaluation mode and a callable,
# which should return the same single tensor. Each size is tried at its lowest value, at its highest and
# at `(low + high) // 2`, in every combination with the others. It returns a dictionary of sizes at which
# `exported` raises an error, gives another shape, or has an entry that is not within `1e-4` of the
# model's. If there are none, it returns `None`. `itertools.product` makes combinations.
#
# `ship(model, make_inputs, axes, ranges, path)` gets a model in any mode, and leaves it as it was. `axes`
# has a dictionary for each argument, which names the dimensions that vary: `({0: "batch", 1: "time"}, {})`.
# Each range here holds at least three sizes, all positive. It exports the model's behaviour in evaluation, for all
# sizes in the ranges, and tests the program as above. A sound one is written with `torch.export.save`. For a
# bad one it raises `ValueError`, and whatever was at `path` stays.
#
# `torch.export` does the tracing, of course. The declaration, the example and the test are yours.


# %% role="starter"
def first_mismatch(model, exported, make_inputs, ranges):
    """Sizes at which `exported` departs from `model`, or None."""
    raise NotImplementedError


def ship(model, make_inputs, axes, ranges, path):
    """Save an export for all sizes in `ranges`, or raise ValueError if it is not faithful."""
    raise NotImplementedError


# %% role="solution"
@torch.no_grad()
def first_mismatch(model, exported, make_inputs, ranges):
    """Sizes at which `exported` departs from `model`, or None."""
    choices = [sorted({low, (low + high) // 2, high}) for low, high in ranges.values()]
    for values in itertools.product(*choices):
        sizes = dict(zip(ranges, values, strict=True))
        inputs = make_inputs(**sizes)
        expected = model(*inputs)
        try:
            actual = exported(*inputs)
        except Exception:  # a failed guard is a mismatch too
            return sizes
        # shapes first, since allclose broadcasts; NaN is close to nothing
        if actual.shape != expected.shape or not actual.allclose(expected, rtol=0, atol=1e-4):
            return sizes
    return None


def ship(model, make_inputs, axes, ranges, path):
    """Save an export for all sizes in `ranges`, or raise ValueError if it is not faithful."""
    model = copy.deepcopy(model).eval()
    dims = {name: Dim(name, min=low, max=high) for name, (low, high) in ranges.items()}
    shapes = tuple({axis: dims[name] for axis, name in named.items()} for named in axes)
    # inside the ranges, and never 1, which would be taken for a constant
    example = make_inputs(**{name: max(low, 2) for name, (low, _) in ranges.items()})
    program = torch.export.export(model, example, dynamic_shapes=shapes)
    sizes = first_mismatch(model, program.module(), make_inputs, ranges)
    if sizes is not None:
        raise ValueError(f"The export departs from the model at {sizes}.")
    torch.export.save(program, path)


# %% role="try"
def some_rows(batch):
    return (torch.randn(batch, 3),)


with once_written():
    squeezed = first_mismatch(nn.Identity(), torch.squeeze, some_rows, {"batch": (1, 8)})
    print(squeezed)  # should be a batch of 1
    ship(nn.Linear(3, 2), some_rows, ({0: "batch"},), {"batch": (1, 8)}, folder / "rows.pt2")
    print((folder / "rows.pt2").exists())  # should be True

# %% role="check"
check("build-checked-exporter", (first_mismatch, ship))

# %% [markdown] role="use"
# Ship a trained language detector, and load the file as the service would. Beside it goes a hasty
# export, with `Dim.AUTO` and one real request as its example. Your test then judges both at each
# size of a grid.


# %% role="use"
def random_phrases(batch, time):
    return (torch.randint(2, data.VOCABULARY, (batch, time)),)


with once_written(), quietly():
    linguist, file = lesson.trained_detector(), folder / "detector.pt2"
    limits = {"batch": (1, 64), "time": (1, 32)}
    ship(linguist, random_phrases, ({0: "batch", 1: "time"},), limits, file)
    auto = ({0: Dim.AUTO, 1: Dim.AUTO},)
    hasty = torch.export.export(linguist, random_phrases(1, 9), dynamic_shapes=auto)
    exports = {"your file": torch.export.load(file).module(), "the hasty export": hasty.module()}

    def is_faithful(exported, batch, time):
        one_size = {"batch": (batch, batch), "time": (time, time)}
        return first_mismatch(linguist, exported, random_phrases, one_size) is None

    lesson.draw_parity(exports, is_faithful)

# %% [markdown] role="use"
# Your file holds everywhere. The hasty export was made without an error, and would pass any test on a
# single phrase. It fails as soon as the service sends two at once.

# %% [markdown]
# ## Recap
#
# Every step in this chapter makes a new model. Test each against the eager one, from the file that you
# will ship, on inputs other than the example.
#
# <details><summary>Every symptom of this chapter, with its cause and its fix</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | `Guard failed` for another size | sizes are taken from the example | `dynamic_shapes`, with a `Dim` for each |
# | a declared size is “specialized” | the example has size 1, or the code fixes it | an example of at least 2 |
# | the export is random, or drifts | training mode; shared weights | export a copy, in evaluation mode |
# | `Could not guard on data-dependent expression` | an `if` on a value | `torch.where` or `torch.cond` |
# | a traced model is right only on some inputs | `torch.jit.trace` kept one branch | `torch.export`; test each branch |
# | your operation is not in the graph | export sees through functions | `torch.library.custom_op` |
# | an ONNX file fails when moved | the weights are in a second file | ship both, or `external_data=False` |
# | the test passes and the service is wrong | only classes were compared | shapes and logits, on several batches |
# | int8 channels are all zero | one scale for the tensor | one for each output channel |
# | the int8 model guesses | calibration saw other data, or too little | real inputs, preprocessed alike |
# | `failed locating file constants.pkl` | a checkpoint has no graph | export, then AOTInductor |
#
# </details>
#
# Read more: [`torch.export`](https://docs.pytorch.org/docs/stable/export.html),
# [`torch.onnx`](https://docs.pytorch.org/docs/stable/onnx.html) and
# [the C++ API](https://docs.pytorch.org/cppdocs/).
#
# **Next:** [14 · Capstone](14_capstone.ipynb), where the faults of many chapters meet in one
# program.
