# %% [markdown]
# # 01 · Tensors
#
# > *“There is no error and the shapes look fine, but the numbers are wrong.”*
#
# Pictures, sentences and a model's **weights**, the numbers that it learns, all reach PyTorch as
# tensors, and PyTorch is obliging with them. It stretches shapes to fit, shares memory to save time
# and lets small integers overflow, all without a word. A few rules govern this. Once you know them,
# you can tell what a line will do before you run it.
#
# By the end of this chapter you will be able to
#
# - make, index, reduce and multiply tensors, and predict the shape and dtype of each result;
# - spot a broadcast that you did not ask for;
# - say whether two tensors share memory, and rearrange one without scrambling it.
#
# You need [00 · Start here](00_start.ipynb). Allow **2½ hours**, with a break before “Storage and
# strides”.

# %% role="setup"
import numpy as np
import torch

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written, show_error
from torchclinic.lessons.tensors import (
    draw_broadcast,
    draw_rearrangements,
    draw_selections,
    draw_strides,
    load_photo,
    show_pictures,
)

torch.manual_seed(0)  # the same random numbers on every run
device = get_device()

# %% [markdown]
# ## Making tensors
#
# `torch.tensor` builds a tensor from nested lists. Here are the marks of three students in four
# tests. Each direction of the grid is a **dimension**, or **axis**, and they are numbered from 0:
# dimension 0 runs over the students, and dimension 1 over the tests. Only you know what an axis
# means, so note it in a comment.

# %%
marks = torch.tensor(
    [[7.0, 4.0, 9.0, 8.0], [5.0, 6.0, 3.0, 2.0], [9.0, 8.0, 6.0, 5.0]], device=device
)  # (students, tests)
print(marks)
print("shape:", marks.shape, " dimensions:", marks.ndim, " entries:", marks.numel())

students, tests = marks.shape  # a shape unpacks like a tuple
print(students, "students,", tests, "tests")

# %% [markdown]
# More often you ask for a shape and a way to fill it. All of these functions accept `dtype=` and
# `device=`. Those that end in `_like` take the shape, dtype and device from a tensor that you
# already have. A tensor with one dimension is called a **vector**, and one with two a **matrix**.

# %%
print(torch.zeros(2, 3))
print(torch.arange(0, 10, 2))  # like Python's range
print(torch.rand(4))  # random, spread evenly from 0 to 1
print(torch.randn(4))  # random, on a bell curve around 0
print(torch.ones_like(marks))

# %% [markdown]
# ## Dtypes
#
# All entries of a tensor have one dtype, and four dtypes do most of the work.
#
# | dtype | holds | used for | short for `x.to(dtype)` |
# |---|---|---|---|
# | `torch.float32` | fractions, to about 7 digits | nearly all arithmetic | `x.float()` |
# | `torch.int64` | whole numbers | positions, labels, counts | `x.long()` |
# | `torch.uint8` | whole numbers from 0 to 255 | pixels | `x.byte()` |
# | `torch.bool` | `True` or `False` | results of comparisons | `x.bool()` |
#
# When two dtypes meet in arithmetic, the result is of the more general kind: floats before integers,
# and integers before `bool`. `/` always gives floats. Converting floats to integers cuts the fraction off; it does not round.

# %%
whole = torch.tensor([1, 2, 3], device=device)
print("whole:      ", whole.dtype)
print("whole + 0.5:", (whole + 0.5).dtype)
print("whole / 2:  ", (whole / 2).dtype)
print("whole > 1:  ", (whole > 1).dtype)
print(torch.tensor([0.9, 1.5, -2.7]).long())

# %% [markdown]
# More general does not mean roomier. Any float wins over any integer, even `float16`, which ends at
# 65,504. Within one kind the larger dtype wins, unless it comes as a single number with no
# dimensions: that adapts to the tensor that it meets.

# %%
small = torch.tensor([1, 2], dtype=torch.uint8)
print("int64 + float16:        ", torch.tensor([70_000]) + torch.ones(1, dtype=torch.float16))
print("uint8 + an int64 vector:", (small + torch.tensor([5, 5])).dtype)
print("uint8 + a single int64: ", (small + torch.tensor(5)).dtype)

# %% [markdown]
# Some operations exist for one kind of dtype only. You met `mean`, which refuses integers. The bit
# shift `>>`, which halves an integer at each step, refuses floats. Whenever an error says
# `not implemented for`, look at the dtype that it names. To halve a float, simply divide.

# %%
print(torch.tensor([8, 20]) >> 2)
with show_error():
    torch.tensor([8.0, 20.0]) >> 2
print(torch.tensor([8.0, 20.0]) / 2**2)

# %% [markdown]
# A dtype does not grow to fit a result, as Python's `int` does. Let us blend two rows of pixels by
# taking their average. Make a prediction first: what is the average of 200 and 220?

# %%
a = torch.tensor([10, 100, 200], dtype=torch.uint8, device=device)
b = torch.tensor([30, 120, 220], dtype=torch.uint8, device=device)
print("sum:    ", a + b)
print("average:", (a + b) / 2)

# %% [markdown]
# The sum is still `uint8`, which cannot hold 420. It **wraps around** like a mileage counter,
# from 255 back to 0, and ends at 420 − 256 = 164. The division gives floats, but too late: what
# counts is the dtype *at each step*. The first case also uses `clamp`, which pulls every entry
# into a range.

# %%
print("average:", (a.float() + b.float()) / 2)
print("clamped:", torch.tensor([-3, 4, 12]).clamp(0, 10))

# %% [markdown] case="brightened-pixels-turn-dark"
# > *“When I brighten a photo, the lightest parts go black or turn strange colours. I even clamp
# > the result, so how can anything be out of range?”*
#
# `brighten(image, amount)` takes a `torch.uint8` tensor of any shape and a whole number from −255
# to 255. It should return a `torch.uint8` tensor with `amount` added to every entry, stopping at
# 255 and at 0, and leave `image` as it was.


# %% role="starter"
def brighten(image, amount):
    return (image + amount).clamp(0, 255)


# %% role="solution"
def brighten(image, amount):
    # add in a dtype with room to spare, and go back to bytes only once the values fit
    return (image.long() + amount).clamp(0, 255).to(torch.uint8)


# %% role="try"
photo = load_photo().to(device)
show_pictures({"photo": photo, "brightened": brighten(photo, 80)})

# %% role="check"
check("brightened-pixels-turn-dark", brighten)

# %% [markdown]
# ## Indexing
#
# Square brackets take one index for each dimension, with commas between. As with lists, you count
# from 0, −1 is the last, and a **slice** `start:stop:step` picks a range; a bare `:` keeps
# everything. A comparison gives a **mask**, a tensor of `True` and `False`, and that is an index
# too. What shape will each of these four selections have?

# %%
draw_selections(
    marks,
    {
        "marks[1]": lambda t: t[1],
        "marks[:, -1]": lambda t: t[:, -1],
        "marks[:2, 1:2]": lambda t: t[:2, 1:2],
        "marks[marks > 7]": lambda t: t[marks > 7],
    },
)

# %% [markdown]
# Notice that **a number removes its dimension, and a slice keeps it**, even a slice one entry
# wide. The mask gives a flat list of the entries that it picks. Index every dimension with a
# number and none is left: the shape is `()`, and `item` turns such a tensor into a Python number.

# %%
one = marks[0, 2]
print(one, one.shape, one.item())

# %% [markdown]
# A colour photo has three dimensions. The last runs over its **channels**: how much red, green
# and blue each pixel has. The same indexing crops it or takes one channel out; `...` stands for
# as many `:` as are needed. (This is Grace Hopper, whose team found a real moth in their computer.)

# %%
photo = load_photo().to(device)  # (height, width, channels)
show_pictures(
    {"photo": photo, "photo[20:120, 45:125]": photo[20:120, 45:125], "photo[..., 0]": photo[..., 0]}
)

# %% [markdown]
# ## Reductions
#
# A **reduction** boils many entries down to one: `sum`, `mean`, `amax` (the largest), `argmax`
# (the position of the largest). On its own it reduces the whole tensor. With `dim=` it works along
# one dimension, and **the dimension that you name is the one that disappears**. To get one mean
# for each student, which do you name?

# %%
print("everything: ", marks.mean())
print("per test:   ", marks.mean(dim=0))  # (students, tests) -> (tests,)
print("per student:", marks.mean(dim=1))  # (students, tests) -> (students,)
print("each student's best test:", marks.argmax(dim=1))

# %% [markdown]
# You name the tests, because it is the tests that you average away.
#
# A dimension of size 1 holds no extra numbers, but it still counts: `(3,)`, `(3, 1)` and `(1, 3)`
# are three different shapes. You will add and remove such dimensions all the time, and these are
# the tools.

# %%
best = marks.amax(dim=1)
print("best:              ", best.shape)
print("best.unsqueeze(0): ", best.unsqueeze(0).shape)  # a new dimension at position 0
print("best[:, None]:     ", best[:, None].shape)  # None in an index adds one too
print("keepdim=True:      ", marks.amax(dim=1, keepdim=True).shape)  # reduce it to size 1

padded = torch.zeros(1, 3, 1)
print("padded.squeeze(0): ", padded.squeeze(0).shape)
print("padded.squeeze():  ", padded.squeeze().shape)

# %% [markdown]
# Models work on many examples, or **samples**, at once. Such a group is a **batch**, and by custom
# it runs along dimension 0. `torch.stack` makes one by joining tensors along a new dimension, while
# `torch.cat` joins them along one that they already have.

# %%
print("stack:", torch.stack([photo, photo]).shape)  # (batch, height, width, channels)
print("cat:  ", torch.cat([photo, photo], dim=1).shape)  # one picture, twice as wide

# %% [markdown] case="last-batch-of-one-loses-a-dimension"
# > *“I classify 1,001 pictures in batches of 100. Ten batches go through, and the last one raises
# > `IndexError: Dimension out of range`. There is nothing odd about that picture.”*
#
# A model gives each picture one score for each **class** (cat, dog and so on), in a tensor of shape
# `(batch, classes, 1, 1)`. `best_class(scores)` should return the position of each picture's
# highest score, as `torch.int64` with shape `(batch,)`, for a batch of any size. It should leave
# `scores` as it was.


# %% role="starter"
def best_class(scores):
    scores = scores.squeeze()
    return scores.argmax(dim=1)


# %% role="solution"
def best_class(scores):
    # name the dimensions to drop, so that a batch of size 1 is not among them
    scores = scores.squeeze(3).squeeze(2)  # (batch, classes)
    return scores.argmax(dim=1)


# %% role="try"
for size in [4, 1]:
    print("batch of", size, "->", best_class(torch.randn(size, 10, 1, 1, device=device)))

# %% role="check"
check("last-batch-of-one-loses-a-dimension", best_class)

# %% [markdown]
# ## Matrix products
#
# `*` multiplies entry by entry. `@` is the **matrix product**: it multiplies a row of the left
# tensor with a column of the right one and adds up, for every such pair. So it makes weighted
# sums, which is most of what a neural network does. Here are two ways to weight the four tests:
# all equally, or the last two only.

# %%
schemes = torch.tensor([[0.25, 0.0], [0.25, 0.0], [0.25, 0.5], [0.25, 0.5]], device=device)
grades = marks @ schemes  # (students, tests) @ (tests, schemes) -> (students, schemes)
print(grades)
print("student 0, scheme 1, step by step:", (marks[0] * schemes[:, 1]).sum())

# %% [markdown]
# The rule is `(n, k) @ (k, m) -> (n, m)`: the inner sizes must agree, and they disappear. Any
# dimensions in front are treated as a batch. When the inner sizes differ, the error quotes both
# shapes. Often one matrix needs its **transpose**, `.T`, which turns its rows into columns.

# %%
with show_error():
    marks @ marks
print((marks @ marks.T).shape)  # (3, 4) @ (4, 3)
print((torch.ones(5, 3, 4, device=device) @ schemes).shape)  # five tables of marks at once

# %% [markdown]
# ## Broadcasting
#
# Entry-by-entry operations such as `+`, `*` and `>` accept tensors of different shapes, by a rule
# called **broadcasting**:
#
# 1. Line the two shapes up **at their right ends**. A missing dimension counts as size 1.
# 2. Wherever one size is 1, repeat that tensor to match the other.
# 3. If any sizes still differ, raise an error.
#
# Let us give a bonus for each test, and then a bonus for each student.

# %%
per_test = torch.tensor([10.0, 20.0, 30.0, 40.0], device=device)  # (tests,)
per_student = torch.tensor([10.0, 20.0, 30.0], device=device)  # (students,)
draw_broadcast((marks, per_test), (marks, per_student[:, None]))

# %% [markdown]
# Solid cells exist, and dashed ones are repeats that broadcasting supplies. Notice that a plain
# vector acts as a *row*, because shapes line up on the right. To act on each student, the bonus
# had to become a column, `(3, 1)`. Without that, 3 meets 4 and you get an error. But what if there
# were only three tests?

# %%
with show_error():
    marks + per_student

print(marks[:, :3] + per_student)

# %% [markdown]
# No error, and every student got 10, 20 and 30. The students' bonuses went to the tests, because
# PyTorch matches sizes and knows nothing of meanings. So **try your code with a different size on
# every axis**: it turns silent mistakes into loud ones.

# %% [markdown] case="rows-do-not-sum-to-one"
# > *“I counted how often each kind of weather follows each other kind, and divided every row by
# > its total to get probabilities. One row now adds up to more than 2.”*
#
# `normalise_rows(counts)` takes a matrix of positive floats, with any number of rows and columns.
# It should return a matrix of the same shape in which every row keeps its proportions and sums to
# 1, and leave `counts` as it was.


# %% role="starter"
def normalise_rows(counts):
    totals = counts.sum(dim=1)
    return counts / totals


# %% role="solution"
def normalise_rows(counts):
    # a column of totals is repeated along each row; a plain vector would act as a row
    totals = counts.sum(dim=1, keepdim=True)  # (rows, 1)
    return counts / totals


# %% role="try"
weather = torch.tensor([[60.0, 30.0, 10.0], [20.0, 20.0, 10.0], [2.0, 3.0, 5.0]], device=device)
print(normalise_rows(weather))
print("row sums:", normalise_rows(weather).sum(dim=1))  # should be 1, 1, 1

# %% role="check"
check("rows-do-not-sum-to-one", normalise_rows)

# %% [markdown]
# So far one tensor has been stretched to fit the other. The rule also lets *both* stretch. Follow
# its three steps for a column of shape `(3, 1)` and a vector of shape `(4,)`: seven numbers go in,
# so how many come out?

# %%
column = torch.tensor([[1.0], [2.0], [3.0]], device=device)
draw_broadcast((column, per_test))

# %% [markdown]
# Twelve: every entry of one meets every entry of the other. That is a fine way to build a table
# of all pairs with no loop. It is also easy to do by accident, and a reduction afterwards hides
# the evidence, since the mean of any shape is one number. Where a shape matters, say so in the
# code: `assert a.shape == b.shape`.

# %% [markdown] case="regression-predicts-the-mean"
# > *“My model should predict house prices, but it learns to give the same price for every house.
# > Stranger still, my loss rates that lazy guess above the true prices.”*
#
# A **loss** is one number that says how wrong a model is; training makes it small.
# `mean_squared_error(predictions, targets)` gets a model's predictions, shape `(batch, 1)`, and the
# true values, shape `(batch,)`. It should square each sample's error and return the mean of those
# squares, for a batch of any size, and leave both inputs as they were.


# %% role="starter"
def mean_squared_error(predictions, targets):
    errors = predictions - targets
    return (errors**2).mean()


# %% role="solution"
def mean_squared_error(predictions, targets):
    # (batch, 1) - (batch,) would broadcast to (batch, batch): make the shapes equal first
    errors = predictions.squeeze(1) - targets  # (batch,)
    return (errors**2).mean()


# %% role="try"
prices = torch.tensor([1.0, 2.0, 6.0], device=device)
perfect = torch.tensor([[1.0], [2.0], [6.0]], device=device)
lazy = torch.tensor([[3.0], [3.0], [3.0]], device=device)
print("perfect:", mean_squared_error(perfect, prices))  # should be 0
print("lazy:   ", mean_squared_error(lazy, prices))

# %% role="check"
check("regression-predicts-the-mean", mean_squared_error)

# %% [markdown]
# This is the place for a break. If you restart the notebook, run the set-up cell and go on from
# here.
#
# ## Storage and strides
#
# Memory has no rows or columns. A tensor's numbers lie in one flat line, its **storage**, and the
# tensor is a recipe for reading that line: a shape, an **offset** at which to start, and for each
# dimension a **stride**, the number of places to jump for one step along it.

# %%
x = torch.tensor([[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]], device=device)
print("strides:", x.stride(), " offset:", x.storage_offset())
print("x[2, 1] lies at place", x.storage_offset() + 2 * x.stride(0) + 1 * x.stride(1))

# %% [markdown]
# One step down a column jumps 4 places, and one step along a row jumps 1. Now suppose that you
# want the transpose, or every second column. Could you get it by changing the recipe alone,
# without moving a number? Which strides would you choose?

# %%
draw_strides({"x": x, "x.T": x.T, "x[1:, ::2]": x[1:, ::2]})

# %% [markdown]
# Blue marks each tensor's first entry, and the arrows lead to its two neighbours.
# Notice that the storage is the same in all three rows. The transpose only swaps the two strides.
# The slice starts further in and takes longer steps. That is why both are instant, however large
# the tensor. Even broadcasting is a trick of this kind: a stride of 0 reads the same numbers again
# and again. `expand` lets you see it.

# %%
repeated = x[0].expand(1000, 4)
print("shape:", repeated.shape, " strides:", repeated.stride())

# %% [markdown]
# ## Views and copies
#
# A tensor that reads another's storage is a **view**; one with storage of its own is a **copy**.
# The difference shows when you write. Most operations leave their inputs alone and make a new
# tensor, but **in-place** ones overwrite the storage: `t[0] = 5`, `t += 1`, and every method whose
# name ends in `_`, such as `zero_`. Which of the three rows will change below?

# %%
stock = torch.ones(3, 4, device=device)

first = stock[0]
first = first * 10

second = stock[1]
second *= 10

third = stock[2].clone()
third *= 10

print(stock)

# %% [markdown]
# Only the second. `first * 10` made a new tensor, and `=` merely moved the name to it. `clone`
# made a copy. But `second` is a view, and `*=` wrote through it. A function that is handed a tensor
# can do the same to its caller. To learn which operations give views, ask where in memory each
# result's storage begins.

# %%
results = {
    "x[1:, ::2]": x[1:, ::2],
    "x.T": x.T,
    "x.unsqueeze(0)": x.unsqueeze(0),
    "x.to(torch.int64)": x.to(torch.int64),  # the dtype that x has already
    "x.to(torch.float32)": x.to(torch.float32),
    "x[x > 5]": x[x > 5],
    "x + 0": x + 0,
    "x.clone()": x.clone(),
}
for name, result in results.items():
    shared = result.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
    print(f"{name:21}", "shares x's storage" if shared else "is a copy")

# %% [markdown]
# Slicing, transposing and adding an axis only change the recipe, so they give views. Beware of `to`:
# when it has nothing to convert, it hands back the very same tensor.
#
# A mask picks entries that follow no regular stride, so it has to copy, and that sets the opposite
# trap. Both assignments below try to zero the first entry of every row whose sum exceeds 10. Which
# one works?

# %%
table = x.clone()
large = table.sum(dim=1) > 10  # (rows,)

table[large][:, 0] = 0
print("two pairs of brackets:", table[:, 0])

table[large, 0] = 0
print("one pair of brackets: ", table[:, 0])

# %% [markdown]
# In the first, `table[large]` makes a copy, the assignment writes into the copy, and the copy is
# thrown away. An assignment with **one pair of brackets** always writes into the tensor itself,
# whatever kind of index is inside.

# %% [markdown] case="original-changes-with-the-crop"
# > *“I cut patches out of a picture and subtract each patch's mean. Afterwards the picture has
# > dark squares all over it, though I never assign to it.”*
#
# `centred_crop(image, top, left, size)` takes a float tensor of shape `(height, width)`. It should
# return the `size` × `size` square whose top left corner is at `[top, left]`, with that square's own
# mean subtracted. The square always fits, and may be as wide as the image. `image` must stay as it
# was.


# %% role="starter"
def centred_crop(image, top, left, size):
    patch = image[top : top + size, left : left + size]
    patch -= patch.mean()
    return patch


# %% role="solution"
def centred_crop(image, top, left, size):
    patch = image[top : top + size, left : left + size]
    # the patch is a view of the image, so put the result in a new tensor
    return patch - patch.mean()


# %% role="try"
grey = load_photo().to(device).float().mean(dim=2)  # (height, width), from 0 to 255
before = grey.clone()
centred_crop(grey, 50, 125, 40)
show_pictures({"before the call": before, "after the call": grey})  # should be alike

# %% role="check"
check("original-changes-with-the-crop", centred_crop)

# %% [markdown]
# ## Reshape or permute?
#
# Two kinds of operation change a shape. `reshape` reads the entries out row by row, and pours them
# in that order into a new shape with as many entries. `permute` reorders the axes, and every entry
# travels with its indices; `.T` is `permute(1, 0)`. Both can turn `(2, 3)` into `(3, 2)`. Will the
# results be equal?

# %%
week = torch.tensor([[11, 12, 13], [21, 22, 23]], device=device)  # (towns, days): temperatures
draw_rearrangements(
    {
        "week": week,
        "week.reshape(3, 2)": week.reshape(3, 2),
        "week.permute(1, 0)": week.permute(1, 0),
    }
)

# %% [markdown]
# Colour marks the town. After `permute`, each town has a column to itself. After `reshape`, the
# shape is just as plausible but the columns mix the towns. So use **`reshape` to split or merge
# neighbouring axes, and `permute` to move them**. The arguments of `permute` say, for each new
# position, which old axis goes there.

# %%
hourly = torch.zeros(2, 72, device=device)  # (towns, hours)
daily = hourly.reshape(2, -1, 24)  # (towns, days, hours); -1 means "work this size out"
print("split:  ", daily.shape)
print("merged: ", daily.flatten(1).shape)  # merge the axes from 1 onwards
print("moved:  ", daily.permute(1, 2, 0).shape)  # (days, hours, towns)
print("swapped:", daily.transpose(0, 2).shape)  # exchange two axes: (hours, days, towns)

# %% [markdown] case="images-look-scrambled"
# > *“My photos load with the channels last, and the model wants them first. I converted them and
# > the shape is exactly right, but the model learns nothing. When I plot a channel, I get
# > stripes.”*
#
# `channels_first(images)` takes a tensor of shape `(batch, height, width, channels)`, with any
# sizes. It should return the same pictures with shape `(batch, channels, height, width)`, in the
# same dtype, and leave `images` as it was.


# %% role="starter"
def channels_first(images):
    batch, height, width, channels = images.shape
    return images.reshape(batch, channels, height, width)


# %% role="solution"
def channels_first(images):
    # the channel axis has to move, and reshape never moves anything
    return images.permute(0, 3, 1, 2)


# %% role="try"
photo = load_photo().to(device)
red, green, blue = channels_first(photo.unsqueeze(0))[0]
show_pictures({"photo": photo, "red": red, "green": green, "blue": blue})  # should be 4 portraits

# %% role="check"
check("images-look-scrambled", channels_first)

# %% [markdown]
# ### When a new shape needs a copy
#
# A tensor is **contiguous** if reading it row by row walks through its storage one place at a
# time. The tensors that you make from scratch are; a transpose usually is not. The method `view` is
# a strict `reshape` that may only change the recipe. Look back at the picture of `x.T`: could a
# single stride read it row by row?

# %%
print("x is contiguous:", x.is_contiguous(), "  x.T is contiguous:", x.T.is_contiguous())
print(x.view(12))
with show_error():
    x.T.view(12)

# %% [markdown]
# No stride visits places 0, 4, 8, 1, 5, 9, so the numbers have to move. `contiguous` copies them
# into row-by-row order, unless they are in it already. `reshape` and `flatten` decide for you: a
# view if possible, and a copy if not. So never count on any of the three to share memory, or to
# copy it.

# %%
packed = x.T.contiguous()
print("same values:", torch.equal(packed, x.T))
print("strides before:", x.T.stride(), " after:", packed.stride())

# %% [markdown] case="flatten-fails-after-transpose"
# > *“My language model raises `view size is not compatible with input tensor's size and stride`. I
# > have multiplied the sizes out three times, and they do match.”*
#
# Such a model, which you will build in chapter 03, reads a sentence with several *heads*. Each
# gives `width` numbers for every word, or time step. `merge_heads(x)` takes shape
# `(batch, heads, time, width)`, with any sizes, and should return shape
# `(batch, time, heads * width)`: for each time step, head 0's numbers, then head 1's, and so on. It
# should leave `x` as it was.


# %% role="starter"
def merge_heads(x):
    batch, heads, time, width = x.shape
    return x.transpose(1, 2).view(batch, time, heads * width)


# %% role="solution"
def merge_heads(x):
    batch, heads, time, width = x.shape
    # the transpose makes heads and width neighbours; merging them then takes a copy
    return x.transpose(1, 2).reshape(batch, time, heads * width)


# %% role="try"
head_0 = torch.tensor([[1, 2], [3, 4], [5, 6]], device=device)  # (time, width)
both = torch.stack([head_0, head_0 * 10]).unsqueeze(0)  # (batch, heads, time, width)
merge_heads(both)  # the first row should be 1, 2, 10, 20

# %% role="check"
check("flatten-fails-after-transpose", merge_heads)

# %% [markdown]
# ## To NumPy and back
#
# **NumPy** is Python's older library for grids of numbers, which it calls **arrays**. Most code
# that reads files or draws plots speaks NumPy, so data often crosses this border. Arrays live on the
# CPU: go there with `cpu` before you call `numpy`. We will make a tensor and an array from the same
# list. Do they end up with the same dtype?

# %%
array = np.array([0.5, 1.5])
print("from a list:  ", torch.tensor([0.5, 1.5]).dtype)
print("from an array:", torch.from_numpy(array).dtype)
print("and back:     ", repr(x[0].cpu().numpy()))

# %% [markdown]
# NumPy's default is `float64`, and the tensor inherits it. Errors call that dtype *double*, and
# `float32` *float*. It takes twice the memory, is much slower on most GPUs, and does not exist on
# Apple's `mps`. It also spreads: one `float64` vector in a sum makes the whole result `float64`.
# Matrix products are stricter, as the next case finds.

# %%
print((torch.ones(2) + torch.from_numpy(array)).dtype)

# %% [markdown] case="numpy-batch-rejected-by-linear"
# > *“My layer works on `torch.randn` data. With my real data, which NumPy loaded, it complains
# > that two matrices should have the same dtype. They are both just decimals!”*
#
# A *linear layer* is a matrix product with a model's weights. `linear(batch, weight)` takes a NumPy
# array of shape `(batch, inputs)`, which may hold floats or integers, and a `torch.float32` tensor
# of shape `(inputs, outputs)` on the CPU. It should return their product as a `torch.float32`
# tensor, and leave both inputs as they were.


# %% role="starter"
def linear(batch, weight):
    inputs = torch.from_numpy(batch)
    return inputs @ weight


# %% role="solution"
def linear(batch, weight):
    # convert the data once, where it enters, and leave the model in float32
    inputs = torch.as_tensor(batch, dtype=torch.float32)
    return inputs @ weight


# %% role="try"
measurements = np.array([[0.5, 1.0, 1.5], [2.0, 2.5, 3.0]])
linear(measurements, torch.ones(3, 1))  # should be 3.0 and 7.5

# %% role="check"
check("numpy-batch-rejected-by-linear", linear)

# %% [markdown]
# Views cross the border too. There are three common ways to turn an array into a tensor. We will
# use them all and then write to the array. Which of the tensors will notice?

# %%
array = np.zeros(3)
made = {
    "torch.from_numpy": torch.from_numpy(array),
    "torch.as_tensor": torch.as_tensor(array),
    "torch.tensor": torch.tensor(array),
}
array[0] = 99
for name, tensor in made.items():
    print(f"{name:17}", tensor.tolist())

# %% [markdown]
# `torch.from_numpy` always shares the array's memory, and `torch.tensor` never does.
# `torch.as_tensor` shares unless you ask for another dtype or device. Sharing costs nothing, which
# is welcome for a large data set. It is safe for as long as nobody writes to either side, and that
# includes code that you did not write.

# %% [markdown] case="stored-frames-all-identical"
# > *“I record frames from a camera. If I print each one as it arrives, they differ. When I look at
# > my list afterwards, it is the last frame over and over.”*
#
# `record(camera)` loops once over `camera`, which yields NumPy arrays. It should return a list with
# one tensor for each frame, holding the values that the frame had when it arrived, in the frame's
# own dtype. You cannot change how the camera works.


# %% role="starter"
def record(camera):
    frames = []
    for frame in camera:
        frames.append(torch.from_numpy(frame))
    return frames


# %% role="solution"
def record(camera):
    frames = []
    for frame in camera:
        # copy now: the camera is about to overwrite this array with the next frame
        frames.append(torch.tensor(frame))
    return frames


# %% role="try"
def toy_camera():
    pixels = np.zeros(4, dtype=np.uint8)
    for brightness in [1, 2, 3]:
        pixels[:] = brightness
        yield pixels


record(toy_camera())  # should be ones, twos, threes

# %% role="check"
check("stored-frames-all-identical", record)

# %% [markdown]
# ## Indexing with tensors
#
# An index can itself be a tensor of positions. It picks those entries, in that order and as often
# as you like, and like a mask it gives a copy. With one such tensor for each dimension, the
# positions are taken in pairs: here `[0, 3]` and `[2, 1]`.

# %%
menu = torch.tensor([2.5, 4.0, 1.5], device=device)  # the prices of three dishes
orders = torch.tensor([2, 0, 2, 2], device=device)  # the dish that each guest chose
print(menu[orders])

rows, columns = torch.tensor([0, 2], device=device), torch.tensor([3, 1], device=device)
print(x[rows, columns])

# %% [markdown]
# Reading a position twice is harmless. Writing to it twice is another matter. Two friends share
# three bills, and friend 0 pays the first two. After this cell, what will it say that friend 0 has
# paid?

# %%
payer = torch.tensor([0, 0, 1], device=device)
bills = torch.tensor([5.0, 7.0, 3.0], device=device)

paid = torch.zeros(2, device=device)
paid[payer] += bills
print(paid)

# %% [markdown]
# Not 12. The line is no loop: it *reads* `paid[payer]` once, getting three zeros, *adds* the bills,
# and *writes* the three results back. Two of them land on the same place, and PyTorch does not
# promise which survives. Adding up by position needs an operation that is made for it:
# `index_add_` takes a tensor with one amount for each position, in the same dtype as the totals.

# %%
paid = torch.zeros(2, device=device)
paid.index_add_(0, payer, bills)  # along dimension 0, add bills[i] at position payer[i]
print(paid)

# %% [markdown] case="histogram-never-counts-past-one"
# > *“I wanted to see whether my 50,000 training pictures are spread evenly over the classes. They
# > are, suspiciously so: it says that I have exactly one of each.”*
#
# `count_labels(labels, classes)` takes a `torch.int64` vector with one **label** for each picture:
# the number of its class, from 0 to `classes - 1`. It should return a `torch.int64` tensor of shape
# `(classes,)` that says how often each label occurs, with 0 for any that never does, and leave
# `labels` as it was.


# %% role="starter"
def count_labels(labels, classes):
    counts = torch.zeros(classes, dtype=torch.int64, device=labels.device)
    counts[labels] += 1
    return counts


# %% role="solution"
def count_labels(labels, classes):
    # bincount counts every repeat; minlength keeps a place for classes above the largest label
    return torch.bincount(labels, minlength=classes)


# %% role="try"
count_labels(torch.tensor([2, 0, 2, 2, 0], device=device), 4)  # should be 2, 0, 3, 0

# %% role="check"
check("histogram-never-counts-past-one", count_labels)

# %% [markdown]
# ### A different index for every row
#
# A **permutation** is an index that holds every position once, so it only changes the order.
# `torch.randperm(n)` draws one at random, and `argsort` gives the one that would sort a tensor.
# Here are the finishing times of three runners in two races. Will the order of race 0 sort race 1
# as well?

# %%
times = torch.tensor([[12.0, 10.0, 11.0], [21.0, 23.0, 22.0]], device=device)  # (races, runners)
order = times[0].argsort()  # (runners,)
print(order)
print(times[:, order])

# %% [markdown]
# It cannot: one vector of positions does the same to every row. To treat each row in its own way,
# you need a row of positions for each, and `take_along_dim` to apply them. Its index has as many
# dimensions as the tensor, and broadcasts along all but the one that you name. You will also meet
# `gather`, which does this job without the broadcasting.

# %%
order = times.argsort(dim=1)  # (races, runners)
print(order)
print(times.take_along_dim(order, dim=1))

# %% [markdown]
# The next case draws on most of the chapter. Write down the shape of every tensor before you
# write the code.

# %% [markdown] case="kernel-rows-all-shuffled-alike"
# > *“For an experiment I shuffle the rows inside each of my model's kernels. They do get shuffled,
# > but all in the same way. A `for` loop gets it right, and is far too slow.”*
#
# A *kernel* is a small matrix of weights; chapter 03 shows what it is for. `shuffle_rows(kernels)`
# takes a float tensor of shape `(count, rows, columns)`, with any sizes. It should return a tensor
# of that shape in which each kernel has its own rows, whole, in a random order. Every order must be
# equally likely, and each kernel's order is drawn separately, afresh at every call. Leave `kernels` as it
# was, and do not loop over the kernels in Python: the check counts your calls to torch.


# %% role="starter"
def shuffle_rows(kernels):
    count, rows, columns = kernels.shape
    order = torch.randperm(rows, device=kernels.device)
    return kernels[:, order]


# %% role="solution"
def shuffle_rows(kernels):
    count, rows, columns = kernels.shape
    # the order that sorts random numbers is a random permutation, here one for each kernel
    order = torch.rand(count, rows, device=kernels.device).argsort(dim=1)  # (count, rows)
    # size 1 on the last axis broadcasts over the columns, so a row moves in one piece
    return kernels.take_along_dim(order[:, :, None], dim=1)


# %% role="try"
kernel = torch.tensor([[0.0, 0.5], [1.0, 1.5], [2.0, 2.5], [3.0, 3.5]], device=device)
for shuffled in shuffle_rows(torch.stack([kernel] * 5)):
    print(shuffled.tolist())  # the five lines should not all be alike

# %% role="check"
check("kernel-rows-all-shuffled-alike", shuffle_rows)

# %% [markdown] case="build-nearest-neighbours"
# So far you have repaired code. Now write some from nothing: a classifier that labels a new picture,
# a **query**, by finding the `k` known pictures that are most like it and letting their labels vote.
# It has four functions. All tensors are on the CPU, and every result is `torch.int64`.
#
# - `distances(queries, known)` takes `torch.uint8` pictures of shapes `(m, height, width)` and
#   `(n, height, width)`. It returns a table of shape `(m, n)`: for each pair of pictures, the sum of
#   the squared differences of their pixels, exactly.
# - `nearest(table, k)` takes such a table, and a `k` from 1 to `n`. It returns shape `(m, k)`: the
#   positions of each row's `k` smallest entries, smallest first. Among equal entries, the lower
#   position comes first.
# - `vote(votes)` takes labels of shape `(m, k)`, which are whole numbers from 0 up. It returns shape
#   `(m,)`: each row's most frequent label. If several are equally frequent, the one of them that
#   stands first in the row wins, since its picture is the nearest.
# - `classify(queries, known, labels, k)` puts the three together, and returns a label for each query.
#   `labels` has shape `(n,)`, with the label of each known picture.
#
# Use no Python loop or comprehension over the data, do not hand the work to `torch.cdist`, and leave
# the inputs as they were. Two facts will help. `argsort` keeps equal entries in their order only if
# you pass `stable=True`, and `argmax` gives the first of several equal maxima.
#
# Write one function at a time, and run the check after each: it ticks off what works.


# %% role="starter"
def distances(queries, known):
    """The squared distance from each query to each known picture: (m, n)."""
    raise NotImplementedError


def nearest(table, k):
    """The positions of each row's k smallest entries: (m, k)."""
    raise NotImplementedError


def vote(votes):
    """Each row's most frequent label: (m,)."""
    raise NotImplementedError


def classify(queries, known, labels, k):
    """A label for each query: (m,)."""
    raise NotImplementedError


# %% role="solution"
def distances(queries, known):
    """The squared distance from each query to each known picture: (m, n)."""
    # bytes would wrap around, and float32 would round the sums
    a = queries.flatten(1).long()  # (m, pixels)
    b = known.flatten(1).long()  # (n, pixels)
    # (a - b)² = a² - 2ab + b², which needs no tensor of shape (m, n, pixels)
    a_squared = (a * a).sum(dim=1, keepdim=True)  # (m, 1)
    b_squared = (b * b).sum(dim=1)  # (n,)
    return a_squared - 2 * (a @ b.T) + b_squared


def nearest(table, k):
    """The positions of each row's k smallest entries: (m, k)."""
    return table.argsort(dim=1, stable=True)[:, :k]


def vote(votes):
    """Each row's most frequent label: (m,)."""
    agree = votes[:, :, None] == votes[:, None, :]  # (m, k, k)
    support = agree.sum(dim=2)  # (m, k): how many votes each voter's label has
    winner = support.argmax(dim=1, keepdim=True)  # (m, 1): the first voter with the most
    return votes.take_along_dim(winner, dim=1).squeeze(1)


def classify(queries, known, labels, k):
    """A label for each query: (m,)."""
    positions = nearest(distances(queries, known), k)  # (m, k)
    return vote(labels[positions])


# %% role="try"
dots = torch.tensor([0, 10, 200, 250], dtype=torch.uint8).reshape(4, 1, 1)  # one pixel each
with once_written():
    print(distances(dots[:1], dots))  # should be 0, 100, 40000, 62500
    print(nearest(torch.tensor([[9, 4, 9, 1]]), 3))  # should be 3, 1, 0
    print(vote(torch.tensor([[1, 7, 3, 3, 7]])))  # should be 7
    print(classify(dots[3:], dots, torch.tensor([5, 5, 8, 8]), 3))  # should be 8

# %% role="check"
check("build-nearest-neighbours", (distances, nearest, vote, classify))

# %% [markdown] role="use"
# Now give it real work: small pictures of clothes from Fashion-MNIST, in ten classes. It knows 1,000
# of them, and labels 200 that it has never seen. We pass ten at a time, so that a table of all pairs of
# pictures, pixel by pixel, would fit in memory too. Guessing would get one in ten right.

# %% role="use"
from torchclinic.lessons.data import load_fashion_bytes
from torchclinic.lessons.results import draw_clothes

wardrobe, kinds = (part[:1000] for part in load_fashion_bytes("train"))
unseen, truth = (part[:200] for part in load_fashion_bytes("test"))
with once_written():
    guesses = torch.cat([classify(ten, wardrobe, kinds, 7) for ten in unseen.split(10)])
    print(f"right: {(guesses == truth).float().mean():.0%}")

    shown = torch.cat([(guesses == truth).nonzero()[:2, 0], (guesses != truth).nonzero()[:2, 0]])
    voters = nearest(distances(unseen[shown], wardrobe), 7)  # (4, 7)
    draw_clothes(
        torch.cat([unseen[shown, None], wardrobe[voters]], dim=1).flatten(0, 1),
        torch.cat([truth[shown, None], kinds[voters]], dim=1).flatten(),
        torch.cat([guesses[shown, None], kinds[voters]], dim=1).flatten(),
    )

# %% [markdown] role="use"
# Each row begins with a query, followed by its seven voters, nearest first. The last two queries, in
# orange, were labelled wrongly. Notice that their voters do look like them, in outline and in shade:
# that is all that a distance between pixels can see. The networks of chapter 03 learn what to look at.

# %% [markdown]
# ## Recap
#
# When numbers are wrong and nothing complains, ask three questions of each line. **What is the
# shape? What is the dtype? Who else reads this storage?**
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | bright pixels turn dark | `uint8` wraps around | compute in a larger dtype, clamp, convert back |
# | `not implemented for 'Float'` | the operation needs another dtype | convert, or use its arithmetic equivalent |
# | only a batch of one fails | `squeeze()` drops every dimension of size 1 | name the dimensions |
# | rows do not sum to 1 | a vector broadcasts as a row | `keepdim=True` |
# | a model predicts the mean | `(n, 1)` with `(n,)` gives `(n, n)` | make the shapes equal, and assert it |
# | the original changes too | an in-place write through a view | compute a new tensor, or `clone` first |
# | an assignment has no effect | `x[mask][...] = ` writes into a copy | one pair of brackets |
# | right shape, scrambled content | `reshape` does not move axes | `permute` |
# | `view size is not compatible` | no strides can describe the new shape | `reshape` |
# | a product rejects NumPy data | NumPy defaults to `float64` | convert where the data enters |
# | stored frames are all alike | `from_numpy` shares a reused array | copy each one as it arrives |
# | counts stop at 1 | indexed `+=` does not add up repeats | `index_add_`, or `bincount` for plain counts |
# | everything is shuffled alike | one index serves the whole batch | an index for each, and `take_along_dim` |
#
# </details>
#
# Read more: [broadcasting](https://docs.pytorch.org/docs/stable/notes/broadcasting.html),
# [views](https://docs.pytorch.org/docs/stable/tensor_view.html) and
# [dtypes](https://docs.pytorch.org/docs/stable/tensor_attributes.html).
#
# **Next:** [02 · Autograd](02_autograd.ipynb), where tensors remember how they were computed, so
# that a model can learn.
