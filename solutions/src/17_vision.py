# %% [markdown]
# # 17 · Vision
#
# > *“The model is the one from the paper, and so are the weights. On our own pictures it is ten
# > points worse, and nothing raises an error.”*
#
# A picture goes through many hands before a model sees it, and a prediction through as many
# afterwards. Each has its conventions: which colour comes first, how bright white is, what the four
# numbers of a box mean. A tensor records none of them. So in this chapter we **look** at everything.
#
# By the end of this chapter you will be able to
#
# - use a torchvision model, and prepare pictures as its weights expect;
# - augment masks and boxes together with their pictures;
# - score and thin out boxes, and write a network that labels every pixel.
#
# You need the chapters up to [05 · Training](05_training.ipynb). Nothing is downloaded. Allow
# **3 hours**, with a break before “Boxes and their overlap”.

# %% role="setup"
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torchvision import models, ops, tv_tensors
from torchvision.transforms import v2

from torchclinic import check, explain, get_device, hint, progress, solution, starter
from torchclinic.lessons import once_written
from torchclinic.lessons.vision import THINGS, Panel, draw_panels, make_scene

torch.manual_seed(0)
device = get_device()

# %% [markdown]
# ## Three questions about a picture
#
# **Classification** asks what a picture shows. **Detection** asks where each thing is, and answers with
# boxes. **Segmentation** asks what each pixel belongs to, and answers with a mask. We make our scenes by
# pasting Fashion-MNIST clothes on a noisy background, so we know all three answers exactly.

# %%
scene = make_scene(seed=1)
draw_panels(
    {
        "picture": Panel(scene.picture),
        "boxes": Panel(scene.picture, boxes=scene.boxes, labels=scene.labels),
        "mask": Panel(mask=scene.mask),
    }
)
print("picture:", scene.picture.dtype, tuple(scene.picture.shape), "  classes:", THINGS)
print("boxes:", scene.boxes.tolist(), "  values in the mask:", scene.mask.unique().tolist())

# %% [markdown]
# A box is `(left, top, right, bottom)`, so **x comes first**, while a shape has the height first. And
# notice the grey specks around each thing in the mask. Those pixels are too faint to call, so they hold
# 255, which by custom means *no label*. That is not the same as class 0, the background.
#
# ## A model and its weights
#
# `torchvision.models` has the well-known networks. With `weights=None` you get the architecture,
# freshly initialised. We follow a batch through a ResNet-18, a CNN made of chapter 16's residual
# blocks, which add their result to their input. What happens to the height and width?

# %%
resnet = models.resnet18(weights=None).eval()
flow = torch.rand(2, 3, 224, 160)
with torch.no_grad():
    for name, stage in resnet.named_children():
        flow = stage(flow.flatten(1) if name == "fc" else flow)
        print(f"{name:8}", tuple(flow.shape))

# %% [markdown]
# They halve five times while the channels grow: the network trades *where* for *what*. Then `avgpool`
# averages over whatever positions are left. So a picture of the wrong size raises no error, and nor does
# one of the wrong brightness. Only the weights know what they were trained on.
#
# As in chapter 03, each set of trained weights is a member of an enumeration. These were trained on
# ImageNet, a large collection of labelled photos. Passing a member as `weights=` downloads the
# numbers, but its description is already here, with the **recipe** by which its pictures were
# prepared.

# %%
for weights in models.ResNet50_Weights:
    recipe, accuracy = weights.transforms(), weights.meta["_metrics"]["ImageNet-1K"]["acc@1"]
    print(f"{weights.name}: {accuracy:.1f}% on {len(weights.meta['categories'])} classes")
    print("  resize", recipe.resize_size, "crop", recipe.crop_size, recipe.mean, recipe.std)

# %% [markdown]
# One architecture has two recipes, so take the recipe from the weights, and not from memory. It
# resizes the shorter side, crops the centre, scales bytes to the range 0 to 1, and **normalises**:
# from each channel it subtracts the training pictures' mean, and divides by their standard
# deviation. (That is torchvision's word for what chapter 04 called standardising.)

# %%
for name, level in [("black", 0), ("white", 255)]:
    prepared = recipe(torch.full((3, 300, 400), level, dtype=torch.uint8))
    print(name, tuple(prepared.shape), "red, green, blue:", prepared[:, 0, 0].numpy().round(2))

# %% [markdown]
# Remember that range, from about −2.1 to 2.6. Printing the smallest and largest value of a batch just before
# the model is the cheapest test in this chapter.

# %% [markdown] case="normalised-pixels-reach-a-thousand"
# > *“At night we average a burst of frames to calm the noise. Since then the model gives every picture the
# > same class. I do scale the pixels, with the very line that works in the daytime code.”*
#
# `merge_burst(frames, mean, std)` takes `uint8` frames of shape `(count, 3, height, width)`, and two lists of
# three numbers that describe pixels from 0 to 1. Return the average frame, not rounded, normalised, as
# `float32` of shape `(3, height, width)`. The frames may be almost black.


# %% role="starter"
def merge_burst(frames, mean, std):
    average = frames.float().mean(dim=0)
    finish = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(mean, std)])
    return finish(average)


# %% role="solution"
def merge_burst(frames, mean, std):
    # the dtype tells ToDtype the range, so scale while the frames are still bytes
    average = v2.ToDtype(torch.float32, scale=True)(frames).mean(dim=0)
    return v2.Normalize(mean, std)(average)


# %% role="try"
burst = torch.full((4, 3, 2, 2), 255, dtype=torch.uint8)
white = merge_burst(burst, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
white[:, 0, 0]  # should be from 2.2 to 2.7

# %% role="check"
check("normalised-pixels-reach-a-thousand", merge_burst)

# %% [markdown]
# Some slips leave the range as it was. torchvision and PIL, Python's usual library for picture
# files, order the colours red, green, blue. OpenCV, which much camera code uses, orders them blue,
# green, red. No shape and no range will tell you which you have.

# %%
swapped = torch.stack([scene.picture[2], scene.picture[1], scene.picture[0]])
draw_panels({"as it is": Panel(scene.picture), "blue read as red": Panel(swapped)})

# %% [markdown] case="camera-frames-swap-red-and-blue"
# > *“The model scores well on our test files and badly on the live camera. I tried turning the channels
# > round, got an error about strides, and put it back.”*
#
# `from_camera(frame)` takes a NumPy `uint8` array of shape `(height, width, 3)`, with blue first. It may be a
# view, such as a mirrored frame. Return `float32` from 0 to 1, of shape `(3, height, width)`, with red first.
# Other code shows the frame afterwards, so leave it unchanged.


# %% role="starter"
def from_camera(frame):
    return torch.from_numpy(frame).permute(2, 0, 1) / 255


# %% role="solution"
def from_camera(frame):
    # a reversed view steps backwards through memory, which a tensor cannot do: copy it
    return torch.from_numpy(frame[:, :, ::-1].copy()).permute(2, 0, 1) / 255


# %% role="try"
red_frame = np.full((2, 4, 3), (0, 0, 255), dtype=np.uint8)
from_camera(red_frame)[:, 0, 0]  # should be (1, 0, 0)

# %% role="check"
check("camera-frames-swap-red-and-blue", from_camera)

# %% [markdown]
# ## Features from the middle
#
# A trained network is often wanted for what it computes on the way, its features. A forward hook,
# from chapter 03, can look at them. Here one reports on the first batch norm, as it finishes. The
# case below keeps such an output for later. A case of chapter 06 does that too, and leaks memory;
# this time it is the values that go wrong.

# %%
watcher = resnet.bn1.register_forward_hook(
    lambda layer, inputs, output: print(f"from {output.min():.2f} to {output.max():.2f}")
)
with torch.no_grad():
    resnet(torch.randn(1, 3, 64, 64))
watcher.remove()

# %% [markdown] case="hooked-features-are-never-negative"
# > *“If I print a layer's output inside my hook, half of it is negative. If I keep it and print it
# > afterwards, the smallest value is always 0.”*
#
# `layer_output(model, layer, x)` runs `model(x)` once, and returns the tensor that `layer`, one of its modules,
# produced. The layer runs once in a pass. The result should need no gradient, and the model should be left with
# the hooks and the mode that it had.


# %% role="starter"
def layer_output(model, layer, x):
    kept = []
    handle = layer.register_forward_hook(lambda _, inputs, output: kept.append(output.detach()))
    model(x)
    handle.remove()
    return kept[0]


# %% role="solution"
def layer_output(model, layer, x):
    kept = []
    # later layers may work in place on this very tensor, so copy it before they run
    handle = layer.register_forward_hook(lambda _, inputs, output: kept.append(output.clone()))
    with handle, torch.no_grad():
        model(x)
    return kept[0]


# %% role="try"
backbone = models.resnet18(weights=None).eval()
layer_output(backbone, backbone.bn1, torch.randn(1, 3, 64, 64)).min()  # should be well below 0

# %% role="check"
check("hooked-features-are-never-negative", layer_output)

# %% [markdown]
# ## Shrinking a picture
#
# Here are rings that grow finer towards the edge, like the weave of a cloth. We shrink them to a quarter in two
# ways: by keeping every fourth pixel, and by averaging each block of 4 by 4. Will the results differ much?

# %%
axis = torch.linspace(-1, 1, 192)
rings = (0.5 + 0.5 * torch.cos(90 * (axis[:, None] ** 2 + axis**2)))[None]
draw_panels(
    {
        "192 by 192": Panel(rings),
        "every fourth pixel": Panel(rings[:, ::4, ::4]),
        "averaged blocks": Panel(F.avg_pool2d(rings, 4)),
    }
)

# %% [markdown]
# The middle picture has bold rings in places where the original has none. This is **aliasing**:
# detail too fine for the new grid comes back as a coarse pattern. Averaging fades it towards grey.
# A model that was trained on one kind of small picture has never seen the other. For any other size
# there is `F.interpolate`, whose **bilinear** mode makes each new pixel a blend of the old ones
# near it.

# %% [markdown] case="tensor-resize-disagrees-with-pil"
# > *“We trained on pictures shrunk by PIL's bilinear resize. For serving I do the same bilinear resize on
# > tensors, and now striped shirts are misclassified.”*
#
# `shrink(batch, size)` takes floats from 0 to 1, of shape `(batch, channels, height, width)`, and a smaller
# `(height, width)`, which need not divide the old one. The result should be what PIL's bilinear resize gives,
# to within two of its 255 grey levels.


# %% role="starter"
def shrink(batch, size):
    return F.interpolate(batch, size=size, mode="bilinear")


# %% role="solution"
def shrink(batch, size):
    # this widens the filter with the scale, so that every old pixel has a say
    return F.interpolate(batch, size=size, mode="bilinear", antialias=True)


# %% role="try"
stripes = (torch.arange(192) % 3 == 0).float().repeat(1, 192, 1)
small = v2.functional.resize(v2.functional.to_pil_image(stripes), [40, 40])  # PIL does this
by_pil = v2.functional.pil_to_tensor(small)
(255 * shrink(stripes[None], (40, 40))[0] - by_pil).abs().max()  # grey levels: should be under 2

# %% role="check"
check("tensor-resize-disagrees-with-pil", shrink)

# %% [markdown]
# ## Augmenting a whole scene
#
# In chapter 04 you met `tv_tensors`, which tell a `v2` transform what each tensor is. A transform takes any
# nest of tuples and dictionaries, draws its random numbers once, and treats each part in its own way. Which
# parts should a change of colour touch? Which a flip? We draw each mask as a tint over its picture.

# %%
target = {
    "mask": tv_tensors.Mask(scene.mask),
    "boxes": tv_tensors.BoundingBoxes(scene.boxes, format="XYXY", canvas_size=scene.mask.shape),
    "labels": scene.labels,
}
changes = {
    "colour": v2.ColorJitter(hue=(0.3, 0.3)),
    "flip": v2.RandomHorizontalFlip(p=1),
    "turn": v2.RandomRotation((30, 30)),
}
views = {name: change(tv_tensors.Image(scene.picture), target) for name, change in changes.items()}
draw_panels({name: Panel(image, **parts) for name, (image, parts) in views.items()})

# %% [markdown]
# Colour changes only the picture, and geometry moves everything. Notice two things about the turn. The boxes have
# grown loose, since each is now the upright box around the old box's corners. And the picture has black corners,
# which no camera ever saw.

# %% [markdown] case="turned-corners-count-as-background"
# > *“Since I added rotations, my model calls anything in deep shadow background. The masks do turn with
# > their pictures: I looked.”*
#
# `turn_pair(picture, mask, degrees)` takes a float picture `(3, height, width)` and an `int64` mask
# `(height, width)`. It turns both anticlockwise about the centre, at the same size, and returns them.
# Pixels that come from outside the frame should be black in the picture, and have **no label** (255) in the mask.
# All others keep their class, background included.


# %% role="starter"
def turn_pair(picture, mask, degrees):
    turn = v2.RandomRotation((degrees, degrees))
    return turn(tv_tensors.Image(picture), tv_tensors.Mask(mask))


# %% role="solution"
def turn_pair(picture, mask, degrees):
    # 0 is black in a picture, but a class in a mask, so each type needs its own filling
    fill = {tv_tensors.Image: 0, tv_tensors.Mask: 255}
    turn = v2.RandomRotation((degrees, degrees), fill=fill)
    return turn(tv_tensors.Image(picture), tv_tensors.Mask(mask))


# %% role="try"
scene = make_scene(seed=1)
turned, turned_mask = turn_pair(scene.picture / 255, scene.mask, 30)
turned[:, 0, 0].tolist(), turned_mask[0, 0].item()  # a corner: should be black, and 255

# %% role="check"
check("turned-corners-count-as-background", turn_pair)

# %% [markdown]
# A crop can push a thing out of the picture altogether. What becomes of its box?

# %%
print("before:", target["boxes"].tolist())
print("after: ", v2.functional.crop(target["boxes"], top=0, left=32, height=43, width=29).tolist())

# %% [markdown]
# It is still there, pressed flat against the edge. A box with no width teaches nothing, and torchvision's
# detectors refuse it in training. So a pipeline that crops must also clear such boxes away.

# %% [markdown] case="boxes-get-their-neighbours-labels"
# > *“With random crops my detector finds things as well as ever, but it mixes up their names. Without
# > crops it is fine.”*
#
# `crop_objects(boxes, labels, canvas, window)` takes float corners `(count, 4)` in whole pixels, a label for each, the
# picture's `(height, width)`, and a window `(top, left, height, width)` inside it. Return the boxes as they lie in
# the window, cut to its edges, and their labels, in the same order. Boxes with no area left are dropped,
# which may be all of them. Leave the inputs unchanged.


# %% role="starter"
def crop_objects(boxes, labels, canvas, window):
    boxes = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=canvas)
    boxes, _ = v2.functional.sanitize_bounding_boxes(v2.functional.crop(boxes, *window))
    return boxes, labels[: len(boxes)]


# %% role="solution"
def crop_objects(boxes, labels, canvas, window):
    boxes = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=canvas)
    boxes, keep = v2.functional.sanitize_bounding_boxes(v2.functional.crop(boxes, *window))
    return boxes, labels[keep]  # only its position ties a label to its box


# %% role="try"
scene = make_scene(seed=1)
_, left_over = crop_objects(scene.boxes, scene.labels, (43, 61), (0, 32, 43, 29))
THINGS[left_over[0]], THINGS[scene.labels[1]]  # both should name the thing on the right

# %% role="check"
check("boxes-get-their-neighbours-labels", crop_objects)

# %% [markdown]
# ## Boxes and their overlap
#
# How good is a predicted box? **Intersection over union**, or IoU, divides the area that two boxes share by the
# area that they cover together: 1 if they are the same, and 0 if they are apart. A detection commonly counts as
# right from 0.5 up. How far can a box slip before it fails?

# %%
truth = scene.boxes[1:]
slips = {}
for step in (1, 3, 6):
    both = torch.cat([truth, truth - step])
    overlap = ops.box_iou(both[:1], both[1:]).item()
    slips[f"{step} px each way: IoU {overlap:.2f}"] = Panel(scene.picture, boxes=both)
draw_panels(slips)

# %% [markdown]
# Not far: IoU is stricter than the eye. It also trusts your four numbers. `torchvision.ops` wants
# two corners, but the files of the COCO data set store a corner with a width and height, and those
# for the YOLO detectors a centre. Here is one box from a COCO file, compared with itself moved by a
# pixel.

# %%
stored = torch.tensor([[50.0, 40.0, 20.0, 30.0], [51.0, 40.0, 20.0, 30.0]])
corners = ops.box_convert(stored, in_fmt="xywh", out_fmt="xyxy")
print("as stored:", ops.box_iou(stored[:1], stored[1:]).item())
print("converted:", round(ops.box_iou(corners[:1], corners[1:]).item(), 2))

# %% [markdown] case="distant-boxes-count-as-a-match"
# > *“I wrote IoU by hand for a device that has no torchvision. It is right for boxes that overlap, and for
# > boxes side by side. Yet now and then a box matches one that is nowhere near it.”*
#
# `pairwise_iou(first, second)` takes float corners of shapes `(n, 4)` and `(m, 4)`, in pixels or in fractions of
# the picture. Every box has some area, and either list may be empty. Return the IoU of every pair, of shape
# `(n, m)`, without `ops.box_iou`.


# %% role="starter"
def pairwise_iou(first, second):
    starts = torch.maximum(first[:, None, :2], second[:, :2])  # (n, m, 2)
    ends = torch.minimum(first[:, None, 2:], second[:, 2:])
    shared = (ends - starts).prod(dim=2).clamp(min=0)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(dim=1) for boxes in (first, second)]
    return shared / (areas[0][:, None] + areas[1] - shared)


# %% role="solution"
def pairwise_iou(first, second):
    starts = torch.maximum(first[:, None, :2], second[:, :2])  # (n, m, 2)
    ends = torch.minimum(first[:, None, 2:], second[:, 2:])
    shared = (ends - starts).clamp(min=0).prod(dim=2)  # two negative sides make a positive area
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(dim=1) for boxes in (first, second)]
    return shared / (areas[0][:, None] + areas[1] - shared)


# %% role="try"
apart = torch.tensor([[0.0, 0, 10, 10], [20, 0, 30, 10], [20, 20, 30, 30]])
pairwise_iou(apart[:1], apart)  # should be (1, 0, 0)

# %% role="check"
check("distant-boxes-count-as-a-match", pairwise_iou)

# %% [markdown]
# ## One box for each thing
#
# A detector proposes many boxes for each thing, each with a score. **Non-maximum suppression** thins them out: keep the
# best box, drop all whose IoU with it is above a threshold, and repeat with the rest. `ops.nms` returns the indices
# of the survivors, best first. We make up sixteen proposals for our two things.

# %%
torch.manual_seed(0)
proposals = scene.boxes.repeat(8, 1) + 1.2 * torch.randn(16, 4)
confidence = torch.rand(16)
thinned = {"16 proposals": Panel(scene.picture, boxes=proposals)}
for limit in (0.8, 0.4):
    survivors = proposals[ops.nms(proposals, confidence, limit)]
    thinned[f"threshold {limit}: {len(survivors)} left"] = Panel(scene.picture, boxes=survivors)
draw_panels(thinned)

# %% [markdown]
# A *lower* threshold removes *more*. Set it too high and duplicates stay. Set it too low and, in a crowd, a real
# neighbour is taken for a duplicate.

# %% [markdown] case="rider-disappears-when-bicycle-is-found"
# > *“The detector finds people, and it finds bicycles. Of a person on a bicycle it reports only one or the
# > other, though the raw output has both, with high scores.”*
#
# `final_boxes(boxes, scores, labels, threshold)` takes float corners `(count, 4)`, with a score and a class for
# each. A box is a duplicate if its IoU with a better, surviving box **of its own class** is above the threshold.
# Return the indices of the others as an `int64` tensor, highest score first. There may be no boxes at all.


# %% role="starter"
def final_boxes(boxes, scores, labels, threshold):
    return ops.nms(boxes, scores, threshold)


# %% role="solution"
def final_boxes(boxes, scores, labels, threshold):
    # despite its name, this is suppression within each group, and here a group is a class
    return ops.batched_nms(boxes, scores, labels, threshold)


# %% role="try"
cyclist = torch.tensor([[10.0, 0, 30, 40], [10, 8, 32, 44], [11, 0, 31, 40]])
final_boxes(cyclist, torch.tensor([0.9, 0.8, 0.7]), torch.tensor([1, 2, 1]), 0.5)  # should be 0, 1

# %% role="check"
check("rider-disappears-when-bicycle-is-found", final_boxes)

# %% [markdown]
# ## A class for every pixel
#
# A segmentation model returns logits of shape `(batch, classes, height, width)`, and
# `F.cross_entropy` takes them as they are. With `ignore_index=255` it leaves out the pixels that
# have no label, as it left out padding in chapter 15. The score needs more care. How well does a
# model do that sees nothing but background?

# %%
labelled = scene.mask[scene.mask != 255]
blank = torch.zeros_like(labelled)
print(f"pixel accuracy: {(blank == labelled).float().mean():.0%}")
for number in labelled.unique():
    said, real = blank == number, labelled == number
    print(f"IoU of {THINGS[number]:11} {(said & real).sum() / (said | real).sum():.2f}")

# %% [markdown]
# Most pixels are background, so accuracy flatters it. IoU works for sets of pixels as it does for boxes, and
# **mean IoU** gives each class one vote, however small its things are.
#
# To save work, many models predict on a coarser grid than the picture's, and the result is enlarged afterwards.

# %% [markdown] case="enlarged-mask-has-classes-nobody-predicted"
# > *“Every bag in my predictions has a thin outline of trousers, and another of trainer. In the small
# > prediction there is only bag and background.”*
#
# `full_size_mask(logits, size)` takes coarse logits `(batch, classes, height, width)` and a larger `(height, width)`.
# Return an `int64` mask `(batch, *size)`. Its outlines should be smooth, and not blocky: each pixel gets the class
# that scores highest there, when the logits are blended bilinearly, with `align_corners=False`.


# %% role="starter"
def full_size_mask(logits, size):
    classes = logits.argmax(dim=1, keepdim=True).float()
    return F.interpolate(classes, size=size, mode="bilinear").round().long()[:, 0]


# %% role="solution"
def full_size_mask(logits, size):
    # logits are amounts and can be blended, while class numbers are only names
    return F.interpolate(logits, size=size, mode="bilinear").argmax(dim=1)


# %% role="try"
coarse = F.one_hot(torch.tensor([[[0, 3]]])).movedim(3, 1).float()  # background, then bag
full_size_mask(coarse, (1, 8))  # should hold only 0 and 3

# %% role="check"
check("enlarged-mask-has-classes-nobody-predicted", full_size_mask)

# %% [markdown]
# ## Down and up again
#
# Enlarging cannot bring back detail that was lost. A **U-Net** goes down like a classifier, to
# learn *what*, and then comes up again level by level. At each level a **skip connection** hands it
# the features from the way down, which still know *where*. Where a residual block adds, here the
# two are joined along the channels, so their heights and widths must agree. Do they?

# %%
for side in (64, 61):
    halved = F.max_pool2d(torch.zeros(1, 1, side, side), 2)
    doubled = F.interpolate(halved, scale_factor=2)
    print(side, "→", halved.shape[-1], "→", doubled.shape[-1])

# %% [markdown] case="build-unet-and-mean-iou"
# Write a small U-Net and its score.
#
# `UNet(in_channels, classes)` is a module whose convolutions are `nn.Conv2d` or
# `nn.ConvTranspose2d` layers. (The second kind can enlarge a picture, with learnt weights.
# `F.interpolate` will do as well.) What a level holds is up to you. Two 3 by 3 convolutions, each
# with batch norm and ReLU, work well, with 8, 16 and 32 channels.
#
# 1. **Logits.** It maps `(batch, in_channels, height, width)` to `(batch, classes, height, width)`. The result is the
#    last convolution's output, with no activation.
# 2. **Levels.** Convolutions work at the full size, at a half and at a quarter. All of them are registered, and every
#    parameter has a part in the result.
# 3. **Skips.** The features from the way down, at the full size and at the half, also reach the way up directly,
#    without going through the level below.
# 4. **Any size.** Height and width may be any numbers from 8 up, odd or even.
#
# `mean_iou(predicted, targets, classes, ignore_index)` takes two `int64` masks of shape `(batch, height, width)`, leaves
# them unchanged, and returns a float.
#
# 5. **Score.** Each class's intersection and union are counted over the whole batch. The result is the mean IoU of
#    the classes whose union is not empty.
# 6. **Ignore.** Pixels whose target is `ignore_index`, which may be any integer, do not count, whatever is predicted
#    there. If no pixel counts, the result is 0.0.
#
# The check ticks these off in order, so run it after each.


# %% role="starter"
class UNet(nn.Module):
    def __init__(self, in_channels, classes):
        super().__init__()
        raise NotImplementedError

    def forward(self, x):
        raise NotImplementedError


def mean_iou(predicted, targets, classes, ignore_index=255):
    raise NotImplementedError


# %% role="solution"
class UNet(nn.Module):
    def __init__(self, in_channels, classes):
        super().__init__()

        def level(given, made):
            return nn.Sequential(
                nn.Conv2d(given, made, 3, padding=1, bias=False),
                nn.BatchNorm2d(made),
                nn.ReLU(),
                nn.Conv2d(made, made, 3, padding=1, bias=False),
                nn.BatchNorm2d(made),
                nn.ReLU(),
            )

        self.down = nn.ModuleList([level(in_channels, 8), level(8, 16)])
        self.bottom = level(16, 32)
        self.up = nn.ModuleList([level(32 + 16, 16), level(16 + 8, 8)])
        self.head = nn.Conv2d(8, classes, 1)

    def forward(self, x):
        skips = []
        for level in self.down:
            skips.append(level(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for level, skip in zip(self.up, reversed(skips), strict=True):
            x = F.interpolate(x, size=skip.shape[2:])  # only the skip knows if the size was odd
            x = level(torch.cat([x, skip], dim=1))
        return self.head(x)


def mean_iou(predicted, targets, classes, ignore_index=255):
    counts = targets != ignore_index
    predicted, targets = predicted[counts].cpu(), targets[counts].cpu()
    shared = torch.bincount(targets[predicted == targets], minlength=classes)
    union = torch.bincount(torch.cat([predicted, targets]), minlength=classes) - shared
    met = union > 0
    return (shared[met] / union[met]).mean().item() if met.any() else 0.0


# %% role="try"
with once_written():
    print(UNet(3, 4)(torch.zeros(2, 3, 43, 61)).shape)  # should be (2, 4, 43, 61)
    guess, answer = torch.tensor([[[0, 0, 1, 2]]]), torch.tensor([[[0, 1, 1, 255]]])
    print(mean_iou(guess, answer, 4))  # should be 0.5

# %% role="check"
check("build-unet-and-mean-iou", (UNet, mean_iou))

# %% [markdown] role="use"
# Put them to work. We train on 400 scenes for a few seconds, and score on 40 whose clothes the model has never seen.

# %% role="use"
scenes = [make_scene(seed, "train" if seed < 400 else "test") for seed in range(440)]
pictures = torch.stack([each.picture for each in scenes]).to(device) / 255
masks = torch.stack([each.mask for each in scenes]).to(device)

with once_written():
    torch.manual_seed(0)
    segmenter = UNet(3, len(THINGS)).to(device)
    adam = torch.optim.Adam(segmenter.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, max_lr=0.02, total_steps=150)
    for _ in range(150):
        rows = torch.randint(400, (8,)).to(device)
        adam.zero_grad()
        F.cross_entropy(segmenter(pictures[rows]), masks[rows], ignore_index=255).backward()
        adam.step()
        schedule.step()
    with torch.no_grad():
        found = segmenter.eval()(pictures[400:]).argmax(dim=1)
    for name, result in [("all background", torch.zeros_like(found)), ("your U-Net", found)]:
        print(f"{name:15} mean IoU {mean_iou(result, masks[400:], len(THINGS)):.2f}")
    draw_panels({f"scene {i}": Panel(pictures[400 + i]) for i in range(3)})
    draw_panels({f"prediction {i}": Panel(mask=found[i]) for i in range(3)})

# %% [markdown] role="use"
# Trousers are orange, trainers green and bags pink. The colours in the pictures are random, so the model has only
# shape to go by. Look at where it goes wrong: is it in the outlines, or in the names?

# %% [markdown]
# ## Recap
#
# <details><summary>Symptoms, causes and fixes (this gives the cases away)</summary>
#
# | symptom | cause | fix |
# |---|---|---|
# | a model misses its published score | pictures are prepared in another way | the weights' own `transforms()` |
# | inputs are in the hundreds | floats are taken to be scaled already | scale while they are bytes |
# | camera frames score badly | blue comes first | reverse the channels, and copy |
# | hooked features are never negative | a later layer works in place | clone in the hook |
# | fine patterns turn coarse | shrinking without smoothing | `antialias=True` |
# | black is always background | new pixels get class 0 | a `fill` for each type |
# | names are mixed up after a crop | boxes are dropped without their labels | one selection for both |
# | overlapping boxes have an IoU of 0 | widths are read as corners | `ops.box_convert` |
# | distant boxes match | two negative sides are multiplied | clamp each side |
# | one of two things disappears | suppression across classes | `ops.batched_nms` |
# | outlines of other classes | class numbers are blended | enlarge the logits, then choose |
# | a U-Net fails at odd sizes | pooling rounds down | enlarge to the skip's size |
#
# </details>
#
# Read more: [torchvision's transforms](https://docs.pytorch.org/vision/stable/transforms.html) and
# [its models](https://docs.pytorch.org/vision/stable/models.html).
#
# **Next:** [18 · Sequences](18_sequences.ipynb), where the data has an order. The route to vision
# goes on with the first half of [21 · Fine-tuning](21_finetuning.ipynb).
