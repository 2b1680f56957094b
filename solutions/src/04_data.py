# %% [markdown]
# # 04 · Data
#
# > *“I have checked the model ten times. Could something be wrong with what I feed it?”*
#
# Between the files on your disk and the model lies a small pipeline that reads samples, alters
# them, puts them in order and stacks them into batches. Its faults seldom raise an error. The
# batches have the right shape, the loss goes down, and the model learns less than it could, or
# gets a score that it has not earned.
#
# By the end of this chapter you will be able to
#
# - turn your own data into shuffled batches, even when the samples differ in size;
# - split and augment it so that the validation score can be trusted;
# - load it in several processes, on any system, without repeating a sample or a random number.
#
# You need the chapters up to [03 · Modules](03_modules.ipynb). Allow **2¾ hours**, with a break
# before “Workers”.

# %% role="setup"
import copy
import csv
import itertools
import math
import random

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import (
    DataLoader,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
    default_collate,
    get_worker_info,
    random_split,
)
from torchvision import tv_tensors
from torchvision.transforms import v2

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written, show_error
from torchclinic.lessons.data import PAD, encode, load_fashion, load_fashion_bytes, load_phrases
from torchclinic.lessons.loading import (
    Pictures,
    draw_boxes,
    draw_losses,
    draw_orders,
    draw_timelines,
)
from torchclinic.lessons.models import make_mlp
from torchclinic.lessons.results import draw_clothes
from torchclinic.probes.workers import notebook_context, pretend_epochs

torch.manual_seed(0)
device = get_device()

# %% [markdown]
# ## Datasets and loaders
#
# A sample is usually an input together with its label. A **dataset** is an object that answers two
# questions: how many samples are there (`__len__`), and what is sample number `i` (`__getitem__`)?
# Do the work for a sample in `__getitem__`, when it is asked for. A dataset can then hold just the
# names of a million files, and open one at a time.


# %%
class Phrases(Dataset):
    def __init__(self, texts, languages):
        self.texts, self.languages = texts, languages

    def __len__(self):
        return len(self.texts)

    def __getitem__(self, index):
        return encode(self.texts[index]), self.languages[index]  # one token for each letter


phrases = Phrases(*load_phrases())
print(len(phrases), "samples")
print(phrases.texts[4], "->", phrases[4])

# %% [markdown]
# When the data already lies in tensors, `TensorDataset` does this for you: sample `i` is row `i` of
# each. A **`DataLoader`** wraps a dataset and serves it in batches, and one `for` loop over the
# loader is one epoch. There are 6,000 pictures here. How many batches of 256 will that make, and
# how large is the last?

# %%
images, labels = load_fashion()
clothes = TensorDataset(images, labels)
loader = DataLoader(clothes, batch_size=256)

shapes = [tuple(x.shape) for x, y in loader]
print(len(loader), "batches, from", shapes[0], "to", shapes[-1])
print(len(DataLoader(clothes, batch_size=256, drop_last=True)), "with drop_last=True")

# %% [markdown]
# The last batch takes what is left over. `drop_last=True` discards it, which is harmless in
# shuffled training and wrong in validation, where every sample should count. Datasets and loaders
# stay on the CPU, and the training loop moves each batch to `device`.
#
# ## Shuffling
#
# A loader asks its **sampler** for the order of the indices. The default counts 0, 1, 2, and
# `shuffle=True` draws a new order for each epoch. Data often arrives sorted by class, so let us
# sort ours and train the same model both ways. Both runs see the same pictures equally often.
# Will they end up equally good?

# %%
by_class = labels.argsort(stable=True)
sorted_clothes = TensorDataset(images[by_class], labels[by_class])
test_images, test_labels = (tensor.to(device) for tensor in load_fashion("test"))

runs = {}
for shuffle in (False, True):
    torch.manual_seed(0)
    model = make_mlp().to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loader = DataLoader(sorted_clothes, batch_size=100, shuffle=shuffle)
    losses = runs[f"shuffle={shuffle}"] = []
    for _ in range(3):
        for x, y in loader:
            loss = F.cross_entropy(model(x.to(device)), y.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    with torch.no_grad():
        accuracy = (model(test_images).argmax(dim=1) == test_labels).float().mean().item()
    print(f"shuffle={shuffle}: test accuracy {accuracy:.0%}")

draw_losses(runs, epochs=3)

# %% [markdown]
# Notice the spikes on the left: the loss jumps at each new class. The model learns to give
# whichever answer has been right lately, and is caught out when the class changes. What matters is
# which samples share a batch: the loss is a mean, so the order inside a batch changes nothing.
#
# Random numbers come from a **generator**, an object whose state moves on with every draw. A
# **seed** sets that state. `torch.manual_seed` seeds the global generator, which torch uses unless
# you pass another; a loader with a `generator=` of its own is not disturbed by other draws.

# %%
dice = torch.Generator().manual_seed(7)
print("first draw:  ", torch.randperm(8, generator=dice))
print("second draw: ", torch.randperm(8, generator=dice))
dice.manual_seed(7)
print("seeded again:", torch.randperm(8, generator=dice))

# %% [markdown] case="loss-repeats-pattern-each-epoch"
# > *“My loss has the same bumps at the same steps in every epoch. Everyone tells me to set
# > `shuffle=True`, but I already have.”*
#
# `all_batches(dataset, batch_size, epochs, seed)` should yield the batches of a whole run, one
# epoch after another. Each epoch serves every sample once, in batches that are mixed afresh. The
# same seed should give the same run again, and another seed another run.


# %% role="starter"
def all_batches(dataset, batch_size, epochs, seed):
    for _ in range(epochs):
        generator = torch.Generator().manual_seed(seed)
        yield from DataLoader(dataset, batch_size, shuffle=True, generator=generator)


# %% role="solution"
def all_batches(dataset, batch_size, epochs, seed):
    # seeded once for the run, so that each epoch carries on where the last one stopped
    generator = torch.Generator().manual_seed(seed)
    for _ in range(epochs):
        yield from DataLoader(dataset, batch_size, shuffle=True, generator=generator)


# %% role="try"
eight = TensorDataset(torch.arange(8), torch.zeros(8))
served = [x.tolist() for x, y in all_batches(eight, batch_size=4, epochs=3, seed=0)]
for epoch in range(3):
    print(served[2 * epoch : 2 * epoch + 2])  # the three lines should differ

# %% role="check"
check("loss-repeats-pattern-each-epoch", all_batches)

# %% [markdown]
# ## Collation
#
# The loader fetches a list of samples, and must turn it into one batch. That step is
# **collation**. `default_collate` keeps a sample's structure, be it a tuple or a dictionary, and
# stacks each field along a new first axis. Strings stay in a list. Look at what becomes of the
# Python floats: most models will not accept that dtype.

# %%
default_collate(
    [
        {"pixels": torch.zeros(3), "label": 4, "price": 19.5, "name": "coat"},
        {"pixels": torch.ones(3), "label": 8, "price": 7.25, "name": "bag"},
    ]
)

# %% [markdown]
# Only equal shapes stack. When samples differ in size, give the loader a `collate_fn`: any function
# from a list of samples to a batch. This one simply leaves the phrases in a list. `zip(*samples)`
# turns a list of pairs into a pair of tuples.


# %%
def keep_as_list(samples):
    sequences, languages = zip(*samples, strict=True)
    return list(sequences), torch.stack(languages)


sequences, languages = next(iter(DataLoader(phrases, batch_size=4, collate_fn=keep_as_list)))
print([len(sequence) for sequence in sequences], languages)

# %% [markdown]
# A model would rather have one tensor. Chapter 03 made one by padding the short sequences, and
# `pad_sequence` does that for any list. Here are two sequences, of lengths 3 and 1. What shape do
# you expect?

# %%
pad_sequence([torch.tensor([5, 6, 7]), torch.tensor([8])], padding_value=-1)

# %% [markdown]
# Each sequence has become a column: unless it is told otherwise, `pad_sequence` gives
# `(time, batch)`. Our models expect the batch first, and use the token `PAD` as the filling.

# %% [markdown]
# ## Splits
#
# A score means something only on samples that the model has not trained on. So we **split** the
# data: a training part to learn from, a validation part to compare models on, and a test part
# that is looked at once, at the end. A `Subset` is a dataset together with a list of indices into
# it, and `random_split` makes subsets that do not overlap. Seed it, so that the split is the same
# tomorrow.

# %%
few = Subset(clothes, range(200))
training, validation = random_split(few, [0.8, 0.2], generator=torch.Generator().manual_seed(0))

print(len(training), "and", len(validation), "samples; validation starts", validation.indices[:5])
print("of each class, in all:       ", labels[:200].bincount().tolist())
print("of each class, in validation:", labels[validation.indices].bincount(minlength=10).tolist())

# %% [markdown]
# Chance is lumpy: some classes gave well over a fifth of their samples, and others far less. A
# rare class can be missed altogether. A **stratified** split takes the same fraction of each class.
#
# Pictures often come as one folder for each class, which torchvision's `ImageFolder` reads. It
# lists the samples class by class, and numbers the classes by sorting the names that it finds.
# Suppose that the test folder has no boots. Which label does a coat get in each?

# %%
import tempfile
from pathlib import Path

from torchvision.datasets import ImageFolder

with tempfile.TemporaryDirectory() as root:
    for part, names in {"train": ["bag", "boot", "coat"], "test": ["bag", "coat"]}.items():
        for name, number in itertools.product(names, range(2)):
            Path(root, part, name).mkdir(parents=True, exist_ok=True)
            v2.functional.to_pil_image(images[number]).save(Path(root, part, name, f"{number}.png"))
        folder = ImageFolder(Path(root, part))
        print(f"{part:5}", folder.class_to_idx, "labels:", folder.targets)

# %% [markdown]
# A coat is 2 in training and 1 in the test, so a perfect model would be marked wrong on every coat.
# Assert that the two `class_to_idx` are equal. Where they cannot be, translate the test labels
# through the training mapping, with `ImageFolder`'s `target_transform`.

# %% [markdown] case="split-lacks-some-classes"
# > *“I keep the last fifth of my `ImageFolder` for validation. Training accuracy climbs nicely,
# > and validation accuracy is exactly zero.”*
#
# `split_indices(labels, fraction)` gets a vector of class numbers, in any order. It should return
# `(training, validation)`, two lists or vectors of indices that between them hold every index
# once. Validation should get `fraction` of **each class**, to within one sample. A class may be
# very small, and a class number may not occur at all.


# %% role="starter"
def split_indices(labels, fraction):
    indices = list(range(len(labels)))
    cut = len(labels) - round(fraction * len(labels))
    return indices[:cut], indices[cut:]


# %% role="solution"
def split_indices(labels, fraction):
    training, validation = [], []
    for label in labels.unique():
        # each class is divided on its own, so none can fall on one side only
        members = (labels == label).nonzero().flatten()
        members = members[torch.randperm(len(members))].tolist()
        cut = round(fraction * len(members))
        validation += members[:cut]
        training += members[cut:]
    return training, validation


# %% role="try"
listed = torch.tensor([0] * 20 + [1] * 15 + [2] * 5 + [3] * 10)
for indices in split_indices(listed, 0.2):
    print(listed[indices].bincount(minlength=4))  # should be 16, 12, 4, 8 and then 4, 3, 1, 2

# %% role="check"
check("split-lacks-some-classes", split_indices)

# %% [markdown]
# ## Transforms
#
# In this chapter, a **transform** is a function that a dataset applies to each sample as it is
# read. `torchvision.transforms.v2` has dozens for images, and `v2.Compose` chains them. They work
# on the shape `(channels, height, width)`. This usual opening takes a photo as image libraries
# store it, in bytes with the channels last, and makes it ready for a model.

# %%
prepare = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])
photo = np.full((4, 6, 3), 255, dtype=np.uint8)  # (height, width, channels)
ready = prepare(photo)

print(type(ready).__name__, tuple(ready.shape), ready.dtype, "up to", ready.max().item())
print("a tensor:", isinstance(ready, torch.Tensor))
print("after ToPureTensor:", type(v2.ToPureTensor()(ready)).__name__)

# %% [markdown]
# The result is an `Image`: a tensor that also says what it holds. Use it as any other tensor, or
# end with `v2.ToPureTensor()` if some library insists on the exact type. Without `scale=True` the
# values would still run to 255.
#
# **Augmentation** is a random transform that keeps the label true, so that the model never meets
# quite the same picture twice. The course's `Pictures` is a dataset like `Phrases`, which applies
# its `transform` in `__getitem__`. Here we read sample 0 eight times.

# %%
torch.manual_seed(0)
jiggle = v2.Compose([v2.RandomHorizontalFlip(), v2.RandomAffine(20, translate=(0.1, 0.1))])
augmented = Pictures(images, labels, transform=jiggle)
draw_clothes(*default_collate([augmented[0] for _ in range(8)]))

# %% [markdown]
# Notice that every read is different, and that each is still a boot. Choose augmentations for your
# data: a mirrored boot is a boot, but a mirrored *b* is a *d*.

# %% [markdown] case="rotate-fails-on-raw-image"
# > *“I took the pictures from MNIST's `.data` and wrote my own dataset. Flipping them works.
# > Rotating them gives `not enough values to unpack (expected 3, got 2)`.”*
#
# `StoredPictures(pictures, labels, transform)` gets grey `uint8` pictures of shape
# `(n, height, width)`. A sample should be `(image, label)`, where the image is `float32` from 0
# to 1, has shape `(1, height, width)`, and goes through `transform` anew on every read.


# %% role="starter"
class StoredPictures(Dataset):
    def __init__(self, pictures, labels, transform):
        self.pictures, self.labels, self.transform = pictures, labels, transform

    def __len__(self):
        return len(self.pictures)

    def __getitem__(self, index):
        image = self.pictures[index] / 255
        return self.transform(image), self.labels[index]


# %% role="solution"
class StoredPictures(Dataset):
    def __init__(self, pictures, labels, transform):
        self.pictures, self.labels, self.transform = pictures, labels, transform

    def __len__(self):
        return len(self.pictures)

    def __getitem__(self, index):
        # a grey picture has one channel, and the transform needs that axis to be there
        image = self.pictures[index].unsqueeze(0) / 255
        return self.transform(image), self.labels[index]


# %% role="try"
stored = StoredPictures(*load_fashion_bytes(), v2.RandomRotation(30))
stored[0][0].shape  # should be (1, 28, 28)

# %% role="check"
check("rotate-fails-on-raw-image", StoredPictures)

# %% [markdown]
# ### Split first, then augment
#
# It is tempting to enlarge a small data set with altered copies, and split it afterwards. Let us
# try that with five noisy copies of 200 pictures, and a model that can only memorise: it answers
# with the label of the nearest training picture. To make the task hopeless, the labels are random.
# About one guess in ten should be right. What will it score?

# %%
torch.manual_seed(0)
origin = torch.arange(200).repeat(5)  # which picture each copy was made from
copies = (images[origin] + 0.05 * torch.randn(1000, 1, 28, 28)).flatten(1)
nonsense = torch.randint(10, (200,))[origin]

for name, held_out in {"copies": torch.randperm(1000) < 200, "originals": origin < 40}.items():
    nearest = torch.cdist(copies[held_out], copies[~held_out]).argmin(dim=1)
    score = (nonsense[~held_out][nearest] == nonsense[held_out]).float().mean()
    print(f"splitting the {name}: validation accuracy {score:.0%}")

# %% [markdown]
# That is a **leak**: near-twins of the validation samples sit in the training part, and the score
# rewards memory. Frames of one video and scans of one patient leak in the same way. Split the
# originals, and augment the training part only. Validation should see the pictures as they are.

# %% [markdown] case="training-split-loses-augmentation"
# > *“I added augmentation, and was careful to switch it off for validation. My model learns the
# > training pictures by heart, exactly as it did before.”*
#
# `split_pictures(images, labels, augment)` should return two datasets, `(training, validation)`.
# Validation gets a fifth of the pictures, unchanged. Training gets all the others, and each goes
# through `augment` anew on every read.


# %% role="starter"
def split_pictures(images, labels, augment):
    dataset = Pictures(images, labels, transform=augment)
    training, validation = random_split(dataset, [0.8, 0.2])
    validation.dataset.transform = None
    return training, validation


# %% role="solution"
def split_pictures(images, labels, augment):
    training, validation = random_split(Pictures(images, labels, transform=augment), [0.8, 0.2])
    # the same division of the indices, but a dataset object of its own with no transform
    return training, Subset(Pictures(images, labels), validation.indices)


# %% role="try"
black = torch.zeros(10, 1, 2, 2)
parts = split_pictures(black, torch.arange(10), v2.RandomInvert(p=1))  # black turns white
for name, part in zip(["training", "validation"], parts, strict=True):
    print(name, [image.max().item() for image, label in part])  # should be all 1, then all 0

# %% role="check"
check("training-split-loses-augmentation", split_pictures)

# %% [markdown]
# ### Targets that move with the image
#
# A label such as *boot* survives a flip. A **bounding box**, the rectangle that says where the boot
# is, has to move with it. A transform accepts several inputs in one call, and makes one random
# decision for all. It goes by their types, which live in `tv_tensors`. Among plain tensors, it
# takes the first to be the image and passes the others through.

# %%
scene = F.pad(images[0], (4, 32, 6, 6))  # (1, 40, 64): the boot stands on the left
corners = torch.tensor([[3.0, 8.0, 33.0, 33.0]])  # XYXY: left, top, right, bottom, in pixels
mirror = v2.Compose([v2.RandomHorizontalFlip(p=1), v2.Resize((60, 96))])

box = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=(40, 64))
swapped = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=(64, 40))
draw_boxes(
    {
        "before": (scene, corners),
        "a plain tensor": mirror(scene, corners),
        "BoundingBoxes": mirror(scene, box),
        "canvas_size swapped": mirror(scene, swapped),
    }
)

# %% [markdown]
# Notice that neither mistake raised an error. `canvas_size` is the original image's
# `(height, width)`, and the coordinates are in its pixels; the transform rescales them for you.
# Many annotation files store fractions of the image instead. Such a box looks smaller than a pixel,
# and `v2.SanitizeBoundingBoxes`, which removes useless boxes, quietly throws it away.

# %%
fractions = tv_tensors.BoundingBoxes(
    corners / torch.tensor([64, 40, 64, 40]), format="XYXY", canvas_size=(40, 64)
)
for name, boxes in {"pixels": box, "fractions": fractions}.items():
    _, kept = v2.SanitizeBoundingBoxes(labels_getter=None)(*mirror(scene, boxes))
    print(f"in {name}:", kept.tolist())

# %% [markdown] case="mask-not-flipped-with-image"
# > *“My model outlines the objects in a photo. Since I added random flips it draws them on both
# > sides at once. I do pass the image and its mask together.”*
#
# A **segmentation mask** gives the class number of every pixel. `augment_pair(image, mask,
# transform)` gets a float image `(channels, height, width)`, an `int64` mask `(height, width)` and
# any `v2` transform. It should return the transformed `(image, mask)`, still matching pixel for
# pixel. The mask stays `int64`, and its class numbers must not be blended or recoloured.


# %% role="starter"
def augment_pair(image, mask, transform):
    return transform(image, mask)


# %% role="solution"
def augment_pair(image, mask, transform):
    # the types say what each tensor is, and one call makes one random decision for both
    return transform(tv_tensors.Image(image), tv_tensors.Mask(mask))


# %% role="try"
spot = torch.tensor([[[0.9, 0.0, 0.0]]])  # one bright pixel, of class 7
flipped, its_mask = augment_pair(spot, torch.tensor([[7, 0, 0]]), v2.RandomHorizontalFlip(p=1))
print((flipped > 0).tolist(), its_mask.tolist())  # the 7 should be where True is

# %% role="check"
check("mask-not-flipped-with-image", augment_pair)

# %% [markdown]
# Before the break, one more loader that will not serve its batches. This one reads text.

# %% [markdown] case="uneven-sentences-break-batching"
# > *“With `batch_size=1` all is well. With anything larger I get `stack expects each tensor to be
# > equal size`.”*
#
# `collate_phrases(samples)` gets a list of `(phrase, label)` pairs of tensors. It should return
# three `int64` tensors, in the order of the samples:
#
# - `tokens`, of shape `(batch, time)`: each phrase in full, followed by `PAD` up to the length of
#   the longest in this batch;
# - `lengths`, of shape `(batch,)`: each phrase's own length;
# - `labels`, of shape `(batch,)`.


# %% role="starter"
def collate_phrases(samples):
    tokens, labels = default_collate(samples)
    lengths = torch.tensor([len(row) for row in tokens])
    return tokens, lengths, labels


# %% role="solution"
def collate_phrases(samples):
    sequences, labels = zip(*samples, strict=True)
    # measured before padding, after which every row is as long as the longest
    lengths = torch.tensor([len(sequence) for sequence in sequences])
    tokens = pad_sequence(list(sequences), batch_first=True, padding_value=PAD)
    return tokens, lengths, torch.stack(labels)


# %% role="try"
words = [(encode(word), torch.tensor(n)) for n, word in enumerate(["cat", "Katze", "chat"])]
next(iter(DataLoader(words, batch_size=3, collate_fn=collate_phrases)))  # lengths: 3, 5, 4

# %% role="check"
check("uneven-sentences-break-batching", collate_phrases)

# %% [markdown]
# ## Workers
#
# So far the notebook has done everything in turn: load a batch, train on it, load the next. When
# reading and transforming take time, the model waits. With `num_workers=2` the loader starts two
# **workers**: separate processes, each with its own copy of the dataset, that prepare batches
# ahead. How they come by that copy depends on Python's **start method**.
#
# | start method | the default on | a worker begins as |
# |---|---|---|
# | `fork` | Linux, up to Python 3.13 | a clone of your process, with all that you have defined |
# | `spawn` | Windows and macOS | a new Python, which is sent what it needs |
# | `forkserver` | Linux, from Python 3.14 | a clone of a clean Python, which is sent what it needs |
#
# The sending is done by `pickle`, which turns objects into bytes. Let us pickle a function from
# this notebook and hand it to a new Python. What do you think the bytes contain?

# %%
import pickle
import subprocess
import sys


def double(x):
    return 2 * x


message = pickle.dumps(double)
print(message)

receive = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(21))"
new_python = subprocess.run([sys.executable, "-c", receive], input=message, capture_output=True)
print(new_python.stderr.decode().splitlines()[-1])

# %% [markdown]
# Only the name! Pickle sends a function or a class as an instruction to import it, and no process
# can import a notebook's cell. So a dataset class or a `collate_fn` from a cell works under `fork`,
# and on a colleague's Mac ends in `DataLoader worker ... exited unexpectedly`, with the error above
# hidden in Jupyter's terminal. The package `cloudpickle` sends the code itself.

# %%
import cloudpickle

message = cloudpickle.dumps(double)
new_python = subprocess.run([sys.executable, "-c", receive], input=message, capture_output=True)
print(len(message), "bytes; the new Python says", new_python.stdout.decode())

# %% [markdown]
# That leaves two ways through.
#
# - **In a project**, put datasets and their functions in a `.py` file and import them, and use no
#   `lambda`. A new worker imports your script too, so start the training under
#   `if __name__ == "__main__":`.
# - **In a notebook**, give the loader `multiprocessing_context=notebook_context()`. It comes with
#   this course, and sends everything through cloudpickle whenever the workers are not forked.
#
# Let us watch real workers. This dataset is slow on purpose, and notes who loaded each sample and
# when. Inside a worker, `get_worker_info()` gives its `id`, the `num_workers`, its `seed` and its
# copy of the `dataset`; elsewhere it gives `None`. A `worker_init_fn` runs once in each new worker.

# %%
import time


class SlowDisk(Dataset):
    reader = "notebook"

    def __len__(self):
        return 8

    def __getitem__(self, index):
        start = time.perf_counter()
        time.sleep(0.06)  # stands for reading and decoding
        return self.reader, (start, time.perf_counter())


def name_the_reader(worker_id):
    get_worker_info().dataset.reader = f"worker {worker_id}"


def timed_epoch(loader):
    log = []
    for reader, loading in loader:
        start = time.perf_counter()
        time.sleep(0.03)  # stands for a training step
        log.append((reader, loading, (start, time.perf_counter())))
    return log


# %% [markdown]
# Workers normally end with the epoch, and starting new ones can take seconds where they are not
# forked. `persistent_workers=True` keeps them for as long as the loader lives. We let a first epoch
# pay for the start, and draw the second. Afterwards, what will `disk.reader` be?

# %%
disk = SlowDisk()
alone = DataLoader(disk, collate_fn=lambda samples: samples[0])
team = DataLoader(
    disk,
    collate_fn=lambda samples: samples[0],
    num_workers=2,
    worker_init_fn=name_the_reader,
    persistent_workers=True,
    multiprocessing_context=notebook_context(),
)
timed_epoch(team)
draw_timelines({"num_workers=0": timed_epoch(alone), "num_workers=2": timed_epoch(team)})
del team  # its workers end with it
print("disk.reader:", disk.reader)

# %% [markdown]
# Notice that the workers take the batches in turns, and load while the notebook trains. Notice too
# that `disk.reader` has not changed: **what a worker does to its copy never comes back**. Workers
# cost memory and time of their own, so measure before you add more. For tensors that are already in
# memory, none is often fastest. To read an error from a dataset clearly, set `num_workers=0`.
#
# ## Streams
#
# Some data has no sample number `i`: a log that is still growing, or a huge compressed file. An
# **`IterableDataset`** is a **stream**. It has `__iter__` in place of `__getitem__`, and yields its
# samples one after another. With no indices there is nothing for a sampler to put in order.


# %%
class Counting(IterableDataset):
    def __iter__(self):
        yield from range(1000)


print(next(iter(DataLoader(Counting(), batch_size=5))))
with show_error():
    DataLoader(Counting(), batch_size=5, shuffle=True)

# %% [markdown]
# A stream must shuffle itself. The usual way is a **shuffle buffer**: hold some samples back, and
# each time a new one arrives, serve one of them at random. How well can a buffer of 20 mix a stream
# of 1,000?


# %%
class Buffered(IterableDataset):
    def __init__(self, stream, size):
        self.stream, self.size = stream, size

    def __iter__(self):
        buffer = []
        for sample in self.stream:
            buffer.append(sample)
            if len(buffer) == self.size:
                yield buffer.pop(torch.randint(self.size, ()).item())
        yield from (buffer[i] for i in torch.randperm(len(buffer)).tolist())


draw_orders({f"buffer of {size}": list(Buffered(Counting(), size)) for size in (20, 200, 1000)})

# %% [markdown]
# Notice that a small buffer mixes only neighbours, so a sorted stream stays nearly sorted. Store a
# stream as many files, and shuffle their order as well. And if a sample can be looked up by number
# after all, write an ordinary dataset that reads it in `__getitem__`, and let the loader shuffle.
#
# From here on, examples and checks use `pretend_epochs(loader, epochs)`, which returns each epoch's
# batches. It acts the workers out one after another, each with its own copy of the dataset, its
# seed and its `get_worker_info()`. It starts no process, so it is quick on every system.

# %% [markdown] case="every-sample-appears-twice"
# > *“I set `num_workers=2` to speed up my streaming dataset. Now an epoch has twice as many steps.”*
#
# `Records(files)` is an `IterableDataset`. Each of the `files` can be looped over to get its
# records; here they are short lists. Every epoch should serve each record exactly once, in any order,
# with any number of workers, persistent or not, or with none. Given plenty of files, every worker should
# do some of the work.


# %% role="starter"
class Records(IterableDataset):
    def __init__(self, files):
        self.files = files

    def __iter__(self):
        for file in self.files:
            yield from file


# %% role="solution"
class Records(IterableDataset):
    def __init__(self, files):
        self.files = files

    def __iter__(self):
        # asked here, because __iter__ runs in the worker and __init__ does not
        info = get_worker_info()
        mine = self.files if info is None else self.files[info.id :: info.num_workers]
        for file in mine:
            yield from file


# %% role="try"
records = Records([[0, 1, 2], [3, 4], [5, 6]])
for workers in (0, 2):
    [epoch] = pretend_epochs(DataLoader(records, batch_size=None, num_workers=workers))
    print(workers, "workers:", sorted(epoch))  # should be 0 to 6, once each

# %% role="check"
check("every-sample-appears-twice", Records)

# %% [markdown]
# ## Workers and their seeds
#
# Augmentation runs in the workers, so they need random numbers of their own. Whenever a loader
# starts workers, it draws one number from torch's generator and adds each worker's id to make that
# worker's `seed`. From it, the worker seeds the global generators of torch, of Python's `random`
# and of `np.random`. Which of these four lines will be alike?


# %%
class Seeds(IterableDataset):
    def __iter__(self):
        yield f"worker {get_worker_info().id}: seed ...{get_worker_info().seed % 10_000:04}"


seeds = DataLoader(Seeds(), batch_size=None, num_workers=2)
for run in (1, 2):
    torch.manual_seed(0)
    for number, epoch in enumerate(pretend_epochs(seeds, epochs=2), 1):
        print(f"run {run}, epoch {number}:", epoch)

# %% [markdown]
# Each worker differs from the other, each epoch from the last, and the second run repeats the
# first. That is just what we want, and it is all that the loader promises. (The next case uses
# `np.random.default_rng(seed)`, NumPy's counterpart of a `torch.Generator`.)

# %% [markdown] case="augmentations-repeat-across-workers"
# > *“Adding noise to my signals helped, until I turned on workers. I logged the noise, and the
# > same values keep coming back.”*
#
# `noisy_loader(signals, workers)` should return a `DataLoader` with that many workers, which may be
# 0. It serves the rows of `signals` in order, four to a batch, as `float32`, each plus normal noise
# with a standard deviation of 0.1. No noise may repeat: not between samples, workers or epochs. Yet
# a run with workers should be repeatable, by calling `torch.manual_seed` before it. You may change
# the class, the function or both.


# %% role="starter"
class NoisySignals(Dataset):
    def __init__(self, signals):
        self.signals = signals
        self.rng = np.random.default_rng(0)

    def __len__(self):
        return len(self.signals)

    def __getitem__(self, index):
        noise = self.rng.normal(0, 0.1, self.signals.shape[1])
        return self.signals[index] + torch.from_numpy(noise).float()


def noisy_loader(signals, workers):
    context = notebook_context() if workers else None
    return DataLoader(
        NoisySignals(signals), batch_size=4, num_workers=workers, multiprocessing_context=context
    )


# %% role="solution"
class NoisySignals(Dataset):
    def __init__(self, signals):
        self.signals = signals

    def __len__(self):
        return len(self.signals)

    def __getitem__(self, index):
        # torch's global generator is seeded afresh in every worker; a stored one is only copied
        signal = self.signals[index]
        return signal + 0.1 * torch.randn_like(signal)


def noisy_loader(signals, workers):
    context = notebook_context() if workers else None
    return DataLoader(
        NoisySignals(signals), batch_size=4, num_workers=workers, multiprocessing_context=context
    )


# %% role="try"
for epoch in pretend_epochs(noisy_loader(torch.zeros(16, 1), workers=2), epochs=2):
    print([f"{batch[0, 0]:+.6f}" for batch in epoch])  # one value per batch: all should differ

# %% role="check"
check("augmentations-repeat-across-workers", noisy_loader)

# %% [markdown]
# ## Pinned memory
#
# The last step is the copy to the device. The operating system may move ordinary memory around, so
# CUDA first copies a batch to **pinned** memory, which stays put, and sends it from there. With
# `pin_memory=True` the loader does the pinning, in a background thread if it has workers. Then
# `non_blocking=True` lets Python carry on while the batch travels. On a CPU there is nothing to
# gain, and Apple's `mps` does not pin, so we ask only on CUDA. Chapter 06 lets you watch the
# difference without a GPU.

# %%
loader = DataLoader(clothes, batch_size=256, pin_memory=device.type == "cuda")
x, y = next(iter(loader))
print("pinned:", loader.pin_memory and x.is_pinned())
x, y = x.to(device, non_blocking=True), y.to(device, non_blocking=True)
print("now on:", x.device)

# %% [markdown]
# The loader finds tensors inside tuples, lists and dictionaries. If your `collate_fn` returns an
# object of your own class, the loader leaves it unpinned without a word, unless the class has a
# `pin_memory()` method that pins its tensors and returns the batch. Even a pinned copy waits its turn
# behind the GPU's other work; to run alongside that work it needs a separate queue, a
# `torch.cuda.Stream`. PyTorch's
# [guide to pinning](https://docs.pytorch.org/tutorials/intermediate/pinmem_nonblock.html) measures
# each of these on a GPU.

# %% [markdown] case="build-csv-to-loaders"
# Real data arrives as a file that somebody typed. In this one a scanner has measured items of
# clothing. Each line is one scan, scans differ in length, and an item may have been scanned many times.
#
# ```text
# item,label,note,readings
# coat 17,4,"torn, then mended",0.31 0.52 n/a 0.48
# ```
#
# `read_rows(text)` takes the text of such a file. It returns a list of `(item, label, readings)` in the
# file's order: a string with no spaces at its ends, an `int`, and a `float32` vector.
#
# - The header names the columns `item`, `label` and `readings`, in any order and perhaps among others.
#   `csv.DictReader(text.splitlines())` gives a dictionary for each line, and understands quotes.
# - Spaces separate the readings. Drop any that is not a finite number, and keep the rest.
# - Skip a line that has no item, no label that `int` can read, or no reading left. A line may be blank,
#   or end early.
#
# `make_loaders(rows, fraction, batch_size, seed)` takes such a list, with at least two items, and leaves
# it as it was. It returns two `DataLoader`s without workers, `(training, validation)`.
#
# - Validation gets `round(fraction * number_of_items)` items, chosen at random, but each side gets at
#   least one. All the rows of an item go to the same side.
# - Both sides are **standardised**: subtract the mean of all the training part's readings, and divide by
#   their standard deviation, `std(correction=0)`. If that is 0, divide by 1.
# - A batch is `(readings, lengths, labels)`. The first is `float32` of shape `(batch, time)`, each row
#   followed by zeros up to the longest in this batch. The others are `int64` of shape `(batch,)`. Write
#   the padding yourself, without `pad_sequence`.
# - Each epoch serves every row of its side once, with a smaller last batch if need be. Training is
#   shuffled afresh in every epoch, and validation keeps the order of `rows`.
# - The same seed gives the same split and the same epochs, even after a restart of Python, and whatever
#   random numbers other code draws meanwhile. Another seed gives another split.


# %% role="starter"
def read_rows(text):
    """A list of (item, label, readings), one for each usable line."""
    raise NotImplementedError


def make_loaders(rows, fraction, batch_size, seed):
    """The loaders (training, validation), whose batches are (readings, lengths, labels)."""
    raise NotImplementedError


# %% role="solution"
def parse(kind, word):
    """The word as an int or a float, or None if it is not a finite one."""
    try:
        number = kind(word)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def read_rows(text):
    """A list of (item, label, readings), one for each usable line."""
    rows = []
    for line in csv.DictReader(text.splitlines(), restval=""):
        item, label = line["item"].strip(), parse(int, line["label"])
        numbers = [parse(float, word) for word in line["readings"].split()]
        readings = [number for number in numbers if number is not None]
        if item and label is not None and readings:
            rows.append((item, label, torch.tensor(readings, dtype=torch.float32)))
    return rows


def make_loaders(rows, fraction, batch_size, seed):
    """The loaders (training, validation), whose batches are (readings, lengths, labels)."""
    generator = torch.Generator().manual_seed(seed)
    items = sorted({item for item, _, _ in rows})  # a set's own order changes with each Python
    count = min(max(round(fraction * len(items)), 1), len(items) - 1)
    held_out = {items[i] for i in torch.randperm(len(items), generator=generator)[:count]}

    # split first, so that nothing about validation reaches the statistics
    seen = torch.cat([readings for item, _, readings in rows if item not in held_out])
    mean, std = seen.mean(), seen.std(correction=0).item() or 1.0
    training, validation = [], []
    for item, label, readings in rows:
        side = validation if item in held_out else training
        side.append(((readings - mean) / std, label))

    def pad_batch(samples):
        lengths = torch.tensor([len(readings) for readings, _ in samples])
        padded = torch.zeros(len(samples), int(lengths.max()))  # (batch, time)
        for row, (readings, _) in zip(padded, samples, strict=True):
            row[: len(readings)] = readings
        return padded, lengths, torch.tensor([label for _, label in samples])

    return (
        DataLoader(training, batch_size, shuffle=True, generator=generator, collate_fn=pad_batch),
        DataLoader(validation, batch_size, collate_fn=pad_batch),
    )


# %% role="try"
with once_written():
    tiny = read_rows("item,label,readings\nhat,0,1 n/a 3\n,1,5\nbag,1,2 4 6\nhat,0,2\n")
    print(tiny)  # should be three rows, with 2, 3 and 1 readings
    for side in make_loaders(tiny, 0.5, 4, seed=0):
        print(list(side))  # both hats should be in one batch, and the bag in the other

# %% role="check"
check("build-csv-to-loaders", (read_rows, make_loaders))

# %% [markdown] role="use"
# Here is such a file, made from the course's pictures: a reading is the amount of ink in one column of
# pixels, and each of 300 garments was scanned four times. We send it through your code twice. The second
# time, we give every scan a name of its own, so that the split no longer knows which belong together.
# The model is the one that can only memorise. Which split will flatter it?

# %% role="use"
from torchclinic.lessons.loading import draw_scans, messy_scans


def whole_epoch(batches):
    """All the readings, padded to 28, and all the labels."""
    pairs = [(F.pad(x, (0, 28 - x.shape[1])), y) for x, _, y in batches]
    return [torch.cat(column) for column in zip(*pairs, strict=True)]


with once_written():
    scans = read_rows(messy_scans())
    print(len(scans), "usable scans")
    renamed = [(str(number), *scan[1:]) for number, scan in enumerate(scans)]
    accuracies = {}
    for way, table in {"by item": scans, "by scan": renamed}.items():
        sides = make_loaders(table, 0.25, 16, seed=0)
        (known, known_labels), (asked, true_labels) = map(whole_epoch, sides)
        answers = known_labels[torch.cdist(asked, known).argmin(dim=1)]
        accuracies[way] = (answers == true_labels).float().mean().item()
    draw_scans(*next(iter(sides[0])), accuracies)

# %% [markdown] role="use"
# On the left is one of your training batches, with its padding in grey. On the right, the split by scan
# scores far higher, because nearly every validation scan has a twin in training. Only the split by item
# says how the model will do on a garment that it has never met.

# %% [markdown]
# ## Recap
#
# Before a long run, look at what the loader really serves. **Draw a batch, count the labels, and
# compare two epochs.**
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | the loss repeats a pattern in each epoch | no shuffling, or a seed set in every epoch | `shuffle=True`, and seed once |
# | `stack expects each tensor to be equal size` | samples differ in size | a `collate_fn` that pads and keeps the lengths |
# | validation lacks some classes | one cut through sorted samples | split each class separately |
# | one class has two label numbers | each `ImageFolder` numbers its own folders | compare `class_to_idx` |
# | `not enough values to unpack` in a transform | no channel axis | `(channels, height, width)` |
# | validation is too good to be true | copies of one original on both sides | split first, then augment |
# | training loses its augmentation | subsets share one dataset | two datasets, one division of the indices |
# | masks or boxes do not follow the image | plain tensors are passed through | `tv_tensors`, in one call |
# | boxes are misplaced or vanish | fractions, or a swapped `canvas_size` | pixels, and `(height, width)` |
# | each step waits for its batch | loading and training take turns | `num_workers`, `persistent_workers` |
# | workers die on Windows or macOS | pickle sends a cell's code by name | a `.py` file, or `notebook_context()` |
# | a stream refuses `shuffle=True` | it has no indices | shuffle its files, and use a buffer |
# | every sample appears twice | each worker reads the whole stream | divide it with `get_worker_info()` |
# | random augmentations repeat | a stored generator is copied | torch's generator, or reseed in each worker |
# | `non_blocking=True` gains nothing on CUDA | the batch is not pinned | `pin_memory=True` |
#
# </details>
#
# Read more: [`torch.utils.data`](https://docs.pytorch.org/docs/stable/data.html) and
# [transforms](https://docs.pytorch.org/vision/stable/transforms.html).
#
# **Next:** [05 · Training](05_training.ipynb), where these batches feed a complete training loop.
