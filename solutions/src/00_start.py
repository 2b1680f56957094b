# %% [markdown]
# # 00 · Start here
#
# > *“It runs without an error, but the model doesn't learn. What am I doing wrong?”*
#
# Every PyTorch forum is full of that question, and the answers repeat: a few dozen mistakes
# cause most of the pain. This course teaches PyTorch by way of those mistakes. Each chapter is a
# lesson, and its exercises are **cases**: a symptom, the code that causes it, and a check that
# tells you which mistake is still there.
#
# By the end of this chapter you will be able to
#
# - work a case from symptom to fix, with the check and its hints;
# - say which release and which build of PyTorch you have;
# - find out whether PyTorch can use a GPU in your machine.
#
# You need to know Python, and nothing about PyTorch. Allow **20 minutes**.
#
# Click the next cell and press **Shift+Enter** to run it. Every chapter opens with a set-up cell
# like this one; run it again whenever you restart the notebook. On Colab, first run the collapsed
# cell above the chapter's title, which installs the course.

# %% role="setup"
import torch

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import show_error

# %% [markdown]
# ## A first tensor
#
# A **tensor** is a grid of numbers. This one could be a tiny grey picture, two pixels high and
# three wide, where 0 is black and 255 is white. Its **shape** gives its size in each direction,
# and its **dtype** says what kind of number it holds: `torch.uint8` is a whole number that fits
# in a byte.

# %%
picture = torch.tensor([[0, 51, 102], [153, 204, 255]], dtype=torch.uint8)
print(picture)
print("shape:", picture.shape, " dtype:", picture.dtype)

# %% [markdown]
# A **model**, such as a neural network, is a program that learns from examples. It computes with
# fractions, nearly always in the dtype `torch.float32`, and some operations refuse whole numbers.
# Read an error from its end: the last line says what went wrong. When a lesson provokes an error on
# purpose it uses `show_error`, which prints that line and lets the notebook go on.

# %%
with show_error():
    picture.mean()

# %% [markdown]
# The method `to` gives a tensor of another dtype. Arithmetic applies to every entry at once, with
# no loop. Before you run the cell, make a prediction: what will the white pixel become
# when the picture is divided by 2?

# %%
floats = picture.to(torch.float32)
print(floats.mean())
print(floats / 2)

# %% [markdown]
# ## How a case works
#
# A case is always four cells.
#
# 1. **The story** gives the symptom and says what the code should do. The check asks for nothing
#    that the story does not say.
# 2. **The answer cell** holds the broken code. This is the cell that you edit.
# 3. **An example** runs that code, so that you meet the symptom yourself. Change it freely.
# 4. **The check** runs your code on inputs of its own, and names the mistake that it finds.
#
# Run all three code cells as they stand first, and read what they say. Then fix the answer cell,
# **run it again** so that Python learns the new definition, and repeat the check. Any fix that
# behaves correctly passes. No case depends on another, so you can skip one and come back.

# %% [markdown] case="copied-call-does-not-exist"
# > *“I copied this line from a tutorial on image processing, where it worked. Now I get
# > `AttributeError: 'Tensor' object has no attribute 'astype'`. Is my install broken?”*
#
# `to_fractions(pixels)` takes a `torch.uint8` tensor. It should return a `torch.float32` tensor of
# the same shape, in which 0 stays 0, 255 becomes 1 and the rest lie in proportion.


# %% role="starter"
def to_fractions(pixels):
    return pixels.astype(torch.float32) / 255


# %% role="solution"
def to_fractions(pixels):
    # astype is NumPy's name for this; a tensor changes dtype with to
    return pixels.to(torch.float32) / 255


# %% role="try"
pixels = torch.tensor([0, 51, 255], dtype=torch.uint8)
to_fractions(pixels)  # should be 0.0, 0.2, 1.0

# %% role="check"
check("copied-call-does-not-exist", to_fractions)

# %% [markdown]
# When you are stuck, ask for a hint. Add a cell with the **+** button and run `hint` with the
# case's id, which stands under its title. Each call reveals one more hint, from a nudge to the
# idea. With a number, as here, it shows that many and no more.

# %%
hint("copied-call-does-not-exist", 1)

# %% [markdown]
# Two more calls take a case's id. `starter(id)` shows the code that the case began with, for when
# your edits have made things worse. `solution(id)` shows a worked answer, and why it works. Try
# the hints first: what you find yourself stays with you.

# %% [markdown]
# ## Which PyTorch do you have?
#
# Two facts describe an install, and anyone who helps you will ask for both. The **release**, such
# as 2.10.0, decides which functions exist: the online documentation may describe a later one than
# yours. The **build** decides which hardware it can use, and often shows as a suffix: `+cpu` has
# no GPU support, and `+cu130` was built for version 13.0 of **CUDA**, NVIDIA's software for
# computing on its GPUs. AMD's counterpart is called ROCm.

# %%
print("release and build:", torch.__version__)
print("built for CUDA:   ", torch.version.cuda)  # None in a build without CUDA

# %% [markdown]
# A release number is three whole numbers, *major.minor.patch*, and not a decimal fraction: after
# 2.9 came 2.10. Python compares text one character at a time, and tuples one item at a time.
# Which of these three lines will put the two releases in the right order?

# %%
print("as fractions:", 2.10 > 2.9)
print("as text:     ", "2.10" > "2.9")
print("as tuples:   ", (2, 10) > (2, 9))

# %% [markdown]
# The first case announced itself with an error. The next one does not, and most cases in this
# course are like it: the code runs and gives a wrong result. Those are the mistakes that cost
# people days.

# %% [markdown] case="new-torch-called-too-old"
# > *“A library told me that it needs torch 2.4 or later, so I upgraded to 2.10. It still says
# > that my torch is too old. I found its test. What is wrong with it?”*
#
# `is_recent(version)` takes a plain string such as `"2.3.1"`, `"2.10.0+cpu"` or `"3.0.0+cu130"`. It
# should return `True` for release 2.4.0 and every later one, and `False` for earlier ones.


# %% role="starter"
def is_recent(version):
    return float(version[:3]) >= 2.4


# %% role="solution"
def is_recent(version):
    # whole numbers, compared in order: the major decides, and the minor breaks a tie
    major, minor = version.split(".")[:2]
    return (int(major), int(minor)) >= (2, 4)


# %% role="try"
for version in ["2.3.1", "2.4.0", "2.9.1+cpu", "2.10.0+cpu"]:
    print(version, is_recent(version))  # only the first should be False

# %% role="check"
check("new-torch-called-too-old", is_recent)

# %% [markdown]
# ## Which device do you have?
#
# Every tensor lives on a **device**: the CPU, or an **accelerator** such as a GPU. You can take
# this course on a CPU alone. PyTorch has a name and a test for each family of accelerator.
#
# | device | hardware | is there one that works? |
# |---|---|---|
# | `cuda` | NVIDIA GPUs, and AMD GPUs in ROCm builds | `torch.cuda.is_available()` |
# | `mps` | Apple GPUs | `torch.backends.mps.is_available()` |
# | `xpu` | Intel GPUs | `torch.xpu.is_available()` |
#
# A test says `True` only if three layers are in place, and each comes from somewhere else.

# %%
from torchclinic.lessons.start import draw_gpu_stack

draw_gpu_stack()

# %% [markdown]
# Notice what stands aside. A CUDA build of torch brings its own CUDA libraries, so it needs only
# the **driver** from your system. That is why three tools can show three CUDA versions on a
# healthy machine: `torch.version.cuda` is the one in use, `nvidia-smi` shows the newest that the
# driver supports, and `nvcc` belongs to a toolkit that matters only when you compile extensions.
#
# `torch.accelerator` asks about every family at once. It can tell you what your build was made
# for, or what really works here. The two differ on a machine with a CUDA build and no GPU, which
# is what a plain `pip install torch` gives a Linux laptop.

# %%
print("built for: ", torch.accelerator.current_accelerator())
print("works here:", torch.accelerator.current_accelerator(check_available=True))

# %% [markdown]
# If you have a GPU and the second line says `None`, go down the picture. When the first line says
# `None` too, your build has no GPU support: choose another with the install selector on
# [pytorch.org](https://pytorch.org/get-started/locally/). Otherwise suspect the driver, and for
# NVIDIA get `nvidia-smi` to work in a terminal before you touch torch. The course can go down
# the picture for you: `from torchclinic import doctor`, and `doctor()` names each problem of your
# install with its remedy.

# %% [markdown] case="laptop-gpu-sits-idle"
# > *“My script flies on the lab's NVIDIA machine. On my MacBook it crawls and the GPU does
# > nothing, and a friend with an Intel GPU sees the same. There is no error or warning.”*
#
# `pick_device()` should return the accelerator that works on the machine where it is called
# (`cuda`, `mps` or `xpu`), and the CPU if there is none. A `torch.device` or its name will do.
#
# You do not need any of that hardware. The example and the check make torch's tests answer as
# they would on other machines. Those machines cannot hold a tensor, so decide by asking the
# tests each time the function is called, not by trying a device out.


# %% role="starter"
def pick_device():
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


# %% role="solution"
def pick_device():
    # one question covers every family; None means that no accelerator works here
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return accelerator or torch.device("cpu")


# %% role="try"
from torchclinic.probes.machines import MACHINES

for machine in MACHINES:
    with machine.pretend():
        print(f"{machine.name:45} {pick_device()}")

# %% role="check"
check("laptop-gpu-sits-idle", pick_device)

# %% [markdown]
# The course makes that choice for you in `get_device`, and checks hand your code tensors on that
# device. The same `to` that changes a dtype also moves a tensor. Tensors that meet in one
# operation must be on one device, so pick up this habit now: when your code makes a new tensor,
# put it where its input is.

# %%
device = get_device()
x = torch.tensor([1.0, 2.0, 3.0]).to(device)
ones = torch.ones(3, device=x.device)
print(x + ones, "on", x.device)

# %% [markdown]
# ## The map
#
# Nobody needs all of it at once. Chapters 01 to 05 build on one another, so take them in order. After
# that, pick a route. Each chapter says at its top which others it needs. The hours are estimates, and
# include the exercises.
#
# | route | chapters | hours |
# |---|---|---|
# | **A weekend**: train a model of your own | 00 to 05 | 16 |
# | **Language models**: write a GPT, and fine-tune one | 00 to 05, 15, 16, 19, 20, 21 | 32 |
# | **Vision**: classify, segment and fine-tune | 00 to 05, 15, 16, 17, the first half of 21 | 26 |
# | **Training at scale**: from one GPU to many | 00 to 11, 22 | 34 |
# | **Everything** | 00 to 22 | 64 |
#
# Chapters 01 to 14 are about PyTorch's machinery, and those from 15 on about real models.
#
# | chapter | you will be able to | go there now if |
# |---|---|---|
# | [01 Tensors](01_tensors.ipynb) | predict shapes, dtypes and shared memory | numbers are wrong, with no error |
# | [02 Autograd](02_autograd.ipynb) | follow a gradient from loss to weight | a gradient is `None`, or wrong |
# | [03 Modules](03_modules.ipynb) | build models for pictures and for text | a layer never trains, or shapes do not fit |
# | [04 Data](04_data.ipynb) | batch, split, augment and stream data | a loader fails, repeats itself or is slow |
# | [05 Training](05_training.ipynb) | write a complete training loop | the loss sticks, or runs differ |
# | [06 Devices and memory](06_devices.ipynb) | use a GPU, even before you have one | devices are mixed, or memory runs out |
# | [07 Profiling](07_profiling.ipynb) | find what makes a step slow | timings make no sense |
# | [08 Mixed precision](08_amp.ipynb) | train in 16 bits | a run goes wrong only in 16 bits |
# | [09 Compile](09_compile.ipynb) | get a speed-up from `torch.compile` | it recompiles, or gains nothing |
# | [10 Distributed training](10_ddp.ipynb) | train on several devices | a job hangs, or more GPUs change the score |
# | [11 Checkpointing](11_checkpointing.ipynb) | resume a run exactly | a file will not load, or the loss jumps |
# | [12 Debugging](12_debugging.ipynb) | track down a bug that no chapter names | the loss is NaN, or you have no idea |
# | [13 Export](13_export.ipynb) | run a model without its Python code | an exported model fails or differs |
# | [14 Capstone](14_capstone.ipynb) | audit a whole program with several faults | you want to test yourself |
# | [15 Losses and metrics](15_losses.ipynb) | weight, mask and smooth a loss, and judge a model fairly | a class is rare, or a good score misleads |
# | [16 Initialisation](16_initialisation.ipynb) | keep a deep model's signal steady | a deep model will not start to learn |
# | [17 Vision](17_vision.ipynb) | prepare pictures, masks and boxes, and segment a scene | labels no longer fit their pictures |
# | [18 Sequences](18_sequences.ipynb) | use recurrent layers, and forecast without cheating | padding changes the result, or a forecast is too good |
# | [19 Language models](19_language.ipynb) | write a GPT, and train it on a book | the loss is superb, and the text is nonsense |
# | [20 Generation](20_generation.ipynb) | sample text in batches, with a cache | the text repeats, never stops, or depends on the batch |
# | [21 Fine-tuning](21_finetuning.ipynb) | adapt a trained model, whole or with LoRA | pretrained weights do not help |
# | [22 Parallelism](22_parallelism.ipynb) | split a model that is too large for one device | the split model differs from the whole |
#
# **Builds.** Each of these but the capstone ends with a build, which you write from a specification and an empty
# body. Its check ticks the requirements off one by one, and then your code does some real work.
#
# **The fast track.** If you already use PyTorch, run a chapter's set-up cell and go straight to its
# cases; the table of contents in the left sidebar lists them. Read the section above a case only
# when it beats you. [12 · Debugging](12_debugging.ipynb) has a longer table from symptom to
# chapter.
#
# **When your own code breaks**, `explain` is the front desk. Give it an error, a traceback or a
# symptom in words, or call `explain()` right after a cell has failed.

# %%
explain("my loss does not go down")

# %% [markdown]
# `progress` shows where you are. It remembers between restarts. Click a chapter to see its cases.

# %%
progress()

# %% [markdown]
# ## Recap
#
# | symptom | cause | fix |
# |---|---|---|
# | a copied call raises `AttributeError` | it is from another library or release | look it up in the package that you have |
# | a new release is called too old | versions compared as fractions or text | compare whole numbers, major first |
# | a laptop's GPU sits idle | only CUDA was asked for | ask `torch.accelerator` what works |
# | three tools show three CUDA versions | they describe the build, the driver and a toolkit | nothing, as long as the GPU works |
#
# Read more: [`torch.accelerator`](https://docs.pytorch.org/docs/stable/accelerator.html).
#
# **Next:** [01 · Tensors](01_tensors.ipynb).
