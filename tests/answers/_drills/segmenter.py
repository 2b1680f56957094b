REWRITE = """
from torchvision import tv_tensors
from torchvision.transforms import v2

def prepare(frame, mask):
    picture = v2.functional.resize(frame[..., [2, 1, 0]].permute(2, 0, 1), [32, 32])
    return picture / 255, v2.Resize((32, 32))(tv_tensors.Mask(mask)).long()

def augment(picture, mask):
    crop = v2.RandomCrop(32, padding=3, fill={tv_tensors.Mask: 255, "others": 0})
    return v2.Compose([v2.RandomHorizontalFlip(), crop])(picture, tv_tensors.Mask(mask))

def predict(model, pictures):
    return nn.Upsample(scale_factor=2, mode="bilinear")(model(pictures))

def train_step(model, optimizer, pictures, masks):
    model.train().zero_grad()
    criterion = nn.CrossEntropyLoss(ignore_index=255, label_smoothing=0.05)
    criterion(predict(model, pictures), masks).backward()
    optimizer.step()

def mean_iou(model, loader):
    pairs = [(predict(model.eval(), x).argmax(1)[y != 255], y[y != 255]) for x, y in loader]
    said, true = map(torch.cat, zip(*pairs))
    members = [(said == each, true == each) for each in torch.cat([said, true]).unique()]
    return sum((a & b).sum() / (a | b).sum() for a, b in members) / len(members)

def thin_out(boxes, scores, labels):
    rivals, kept = (ops.box_iou(boxes, boxes) > 0.5) & (labels[:, None] == labels), []
    for row in scores.argsort(descending=True).tolist():
        if scores[row] > 0.3 and not rivals[row, kept].any():
            kept.append(row)
    return boxes[kept], scores[kept], labels[kept]
"""
STEP = "    optimizer.step()\n"

TRIES = [
    (None, REWRITE),
    (None, {'mode="bilinear", antialias=True': 'mode="area"'}),
    (None, {'"nearest-exact"': '"nearest"'}),
    (None, {"    optimizer.zero_grad()\n": "", STEP: STEP + "    optimizer.zero_grad()\n"}),
    ("resize-aliases", {'mode="bilinear", antialias=True': 'mode="nearest"'}),
    ("class-numbers-blended", {'"nearest-exact"': '"area"'}),
    ("trains-in-eval-mode", {"    model.train()\n": ""}),
    ("evaluates-in-training-mode", {"    model.eval()\n": ""}),
    ("cannot-audit", {".flip(0)": ".flip(2)"}),
    ("cannot-audit", {"torch.rand(()) < 0.5": "False"}),
    ("cannot-audit", {"axis=-1": "axis=-2"}),
    ("cannot-audit", {"(right, -right, down, -down)": "(0, 0, 0, 0)"}),
    ("cannot-audit", {STEP: ""}),
    ("ratios-averaged", {".nanmean()": ".nan_to_num().mean()"}),
    ("cannot-audit", {"ops.batched_nms(boxes, scores, labels, OVERLAP)": "scores.argsort()"}),
    ("fill-is-a-class", {"F.pad(picture, margins)": "F.pad(picture, margins, value=NO_LABEL)"}),
    ("cannot-audit", {'[2:], mode="bilinear"': '[2:], mode="bilinear", align_corners=True'}),
]
