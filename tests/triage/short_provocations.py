"""Errors and warnings that one expression provokes."""

import copy
import io
import json
import os
import pickle
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.distributed as dist
import torch.nn.functional as F
import torchvision
from torch import nn, ones, optim
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, random_split
from torchvision.transforms import v2

from tests.triage.provoking import (
    Does,
    Forgetful,
    Misshapen,
    Stream,
    compiled,
    exported,
    ints,
    leaf,
    onnx_session,
    provokes,
    python,
    saved,
    sgd,
)

pack = nn.utils.rnn.pack_padded_sequence
UNPACKS = "import torch; a, b = torch.nn.utils.rnn.pack_padded_sequence(torch.ones(1, 1), [1])"
GLOBAL = ones(1)
ADAM = dict.fromkeys("amsgrad maximize beta1 beta2 lr weight_decay eps".split(), 0)
EMPTY_TORCH = "import os, sys; os.mkdir('torch'); sys.path.append('.'); from torch import nn"
WITHOUT = """
import sys
def without(name):
    class Finder:
        def find_spec(wanted, *_):
            if wanted == name:
                raise ModuleNotFoundError(f"No module named {name!r}")
    sys.meta_path.insert(0, Finder)
without"""


def scripted():
    return io.BytesIO(torch.jit.script(nn.ReLU()).save_to_buffer())


ONE_LINERS = [
    ("broadcast", lambda: ones(2, 3) + ones(2, 5), "dimension 1", "3", "5"),
    ("broadcast-in-place", lambda: ones(1, 4).add_(ones(3, 4)), "(1, 4)", "(3, 4)"),
    ("expand", lambda: ones(2).expand(5), "size 2", "become 5"),
    ("expand", lambda: ones(4, 2).index_put_((ints(0),), ones(3, 2)), "(3, 2)"),
    ("reshape-count", lambda: ones(10).view(-1, 3), "10 elements", "(-1, 3)"),
    ("view-stride", lambda: ones(2, 3).T.view(6)),
    ("dimension-range", lambda: ones(3).argmax(1), "dimension 1"),
    ("too-many-indices", lambda: ones(3)[0, 0], "1-dimensional"),
    ("too-many-indices", lambda: ones(())[0]),
    ("index-range", lambda: ones(3)[7], "Index 7", "size 3"),
    ("mask-shape", lambda: ones(3)[ones(4).bool()], "(4,)", "(3,)"),
    ("index-dtype", lambda: ones(3)[ones(1)]),
    ("index-dtype", lambda: ones(3).gather(0, ones(1))),
    ("gather-dimensions", lambda: ones(3, 2).gather(0, ints(0))),
    ("mask-dtype", lambda: ones(3).masked_fill(ones(3), 0)),
    ("mask-dtype", lambda: 1 - ones(3).bool()),
    ("cat-sizes", lambda: torch.cat([ones(2, 3), ones(2, 4)]), "3 and 4"),
    ("cat-empty", lambda: torch.cat([])),
    ("cat-empty", lambda: ones(0).max()),
    ("permute-count", lambda: ones(2, 3).permute(2, 0, 1)),
    ("matmul-batch", lambda: ones(2, 3, 4).bmm(ones(2, 5, 4)), "(2, 4)", "(2, 5)"),
    ("mixed-dtypes", lambda: nn.Linear(3, 2)(ones(1, 3).double()), "float64", "float32"),
    ("mixed-dtypes", lambda: nn.Conv1d(1, 1, 1)(ones(1, 1, 3).byte()), "uint8", "float32"),
    ("mixed-dtypes", lambda: ones(2, 2) @ ones(2, 2).long(), "int64"),
    ("result-cast", lambda: ints(1).div_(2), "float32", "int64"),
    ("result-cast", lambda: ints(1).mean()),
    ("not-for-dtype", lambda: ones(1) >> 1, "`rshift_cpu`", "float32"),
    ("overflow", lambda: ones(2).half().masked_fill(ones(2).bool(), -1e9), "float16"),
    ("not-one-element", lambda: ones(4).item(), "4 elements"),
    ("ambiguous-truth", lambda: nn.MSELoss(ones(2), ones(2))),
    ("tensor-from-data", lambda: torch.tensor([[1, 2], [3]]), "2 items"),
    ("tensor-from-data", lambda: torch.from_numpy(np.array([None]))),
    ("negative-stride", lambda: torch.from_numpy(np.ones(3)[::-1])),
    ("not-a-tensor", lambda: nn.Linear(2, 2)((ones(2), ones(2)))),
    ("not-a-tensor", lambda: nn.Conv1d(1, 1, 1)(np.ones((1, 1, 1)))),
    ("tensor-method-missing", lambda: [ones(1)].cuda()),
    ("overlapping-write", lambda: ones(1).expand(3).add_(1)),
    ("negative-size", lambda: torch.empty(-2)),
    ("split-sizes", lambda: ones(5).split([2, 2]), "size 5"),
    ("copy-construct", lambda: torch.tensor(ones(2))),
    ("list-of-arrays", lambda: torch.tensor([np.ones(2), np.ones(2)])),
    ("read-only-array", lambda: torch.from_numpy(np.frombuffer(b"ab", np.uint8))),
    ("meshgrid", lambda: torch.meshgrid(ones(2), ones(2))),
    ("no-grad-fn", lambda: ones(()).backward()),
    ("backward-twice", lambda: [loss.backward() for loss in [leaf().exp().sum()] * 2]),
    ("modified-in-place", lambda: leaf().exp().add_(1).sum().backward(), "(3,)", "Exp"),
    ("leaf-in-place", lambda: leaf().add_(1)),
    ("view-in-place", lambda: (leaf() * 2).unbind()[0].add_(1)),
    ("non-scalar-backward", lambda: (leaf() * 2).backward()),
    ("numpy-needs-detach", lambda: leaf().numpy()),
    ("integer-gradient", lambda: nn.Parameter(ints(1))),
    ("flag-on-non-leaf", lambda: sgd(leaf() * 2)),
    ("non-leaf-grad", lambda: (leaf() * 2).grad),
    ("grad-is-none", lambda: leaf().grad.norm()),
    ("unused-input", lambda: torch.autograd.grad(leaf().sum(), leaf())),
    ("inference-tensor", lambda: leaf() * torch.inference_mode()(lambda: ones(3))()),
    ("deepcopy-graph", lambda: copy.deepcopy(leaf() * 2)),
    ("function-gradients", lambda: Forgetful.apply(leaf(), 2).sum().backward(), "2 arguments"),
    ("function-style", lambda: torch.func.grad(Forgetful.apply)(ones(()), 2)),
    ("gradcheck", lambda: torch.autograd.gradcheck(lambda x: x * x.detach(), leaf().double())),
    ("no-derivative", lambda: torch.add(leaf(), 1, out=ones(3))),
    ("scalar-with-graph", lambda: float(leaf(1))),
    ("linear-shapes", lambda: nn.Linear(256, 9)(ones(4, 400)), "400 features", "expects 256"),
    ("conv-channels", lambda: nn.Conv2d(3, 8, 3)(ones(2, 9, 9, 3)), "(2, 9, 9, 3)", "expects 3"),
    ("input-dimensions", lambda: nn.Conv2d(3, 8, 3)(ones(2, 9)), "(2, 9)"),
    ("input-dimensions", lambda: nn.BatchNorm2d(3)(ones(2, 3)), "2 dimensions"),
    ("input-too-small", lambda: nn.Conv2d(1, 1, 5)(ones(1, 1, 3, 3))),
    ("input-too-small", lambda: nn.MaxPool2d(2)(ones(1, 1, 1, 1))),
    ("norm-features", lambda: nn.BatchNorm1d(3)(ones(2, 5)), "5 channels", "for 3"),
    ("norm-features", lambda: nn.LayerNorm(3)(ones(2, 5)), "(2, 5)", "(3,)"),
    ("batch-of-one", lambda: nn.BatchNorm1d(3)(ones(1, 3))),
    ("embedding-range", lambda: nn.Embedding(3, 2)(ints(3))),
    ("embedding-dtype", lambda: nn.Embedding(3, 2)(ones(1))),
    ("rnn-shapes", lambda: nn.GRU(3, 2)(ones(4, 1, 5)), "5 features"),
    ("rnn-shapes", lambda: nn.GRU(3, 2)(ones(4, 1, 3), ones(1, 4, 2)), "(1, 1, 2)", "(1, 4, 2)"),
    ("packed-lengths", lambda: pack(ones(3, 2, 1), [1, 2])),
    ("attention-shapes", lambda: nn.MultiheadAttention(10, 3)),
    ("super-init", lambda: setattr(nn.Module.__new__(nn.Module), "layer", nn.ReLU())),
    ("missing-forward", lambda: nn.ModuleList()(1), "`ModuleList`"),
    ("assign-parameter", lambda: setattr(nn.Linear(1, 1), "weight", ones(1))),
    ("forward-arguments", lambda: nn.Sequential()(1, 2)),
    ("no-parameters", lambda: optim.Adam([])),
    ("implicit-softmax", lambda: F.softmax(ones(2, 2))),
    ("nested-tensor", lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4), 1)),
    ("pretrained-argument", lambda: torchvision.models.squeezenet1_1(pretrained=False)),
    ("uneven-batch", lambda: list(DataLoader([ones(2), ones(3)], 2)), "(2,)", "(3,)"),
    ("collate-type", lambda: list(DataLoader([None]))),
    ("empty-dataset", lambda: DataLoader([], shuffle=True)),
    ("loader-options", lambda: DataLoader(Stream(), shuffle=True)),
    ("split-lengths", lambda: random_split(range(5), [2, 2])),
    ("transform-input", lambda: torchvision.transforms.ToTensor()(ones(1, 2, 2))),
    ("transform-input", lambda: torchvision.transforms.Normalize([0], [1])(ones(1, 2, 2).byte())),
    ("worker-died", lambda: list(DataLoader([3], None, num_workers=1, collate_fn=os._exit))),
    ("worker-raised", lambda: list(DataLoader(["x"], None, num_workers=1, collate_fn=int))),
    ("too-many-workers", lambda: DataLoader([1], num_workers=9999), "9999"),
    ("iterator-next", lambda: iter(DataLoader([1])).next()),
    ("target-range", lambda: F.cross_entropy(ones(1, 3), ints(3)), "label is 3"),
    ("target-batch", lambda: F.cross_entropy(ones(4, 3), ints(0, 1)), "4 predictions", "2 labels"),
    ("target-dimensions", lambda: F.cross_entropy(ones(1, 3), ints([0]))),
    ("target-dimensions", lambda: F.cross_entropy(ones(1, 3, 4), ints([0, 0, 0])), "(1, 4)"),
    ("target-size", lambda: F.mse_loss(ones(4, 1), ones(4)), "(4, 1)", "(4,)"),
    ("bce-range", lambda: F.binary_cross_entropy(ones(1) * 2, ones(1))),
    ("class-weights", lambda: F.cross_entropy(ones(1, 3), ints(0), ones(2))),
    ("scheduler-order", lambda: optim.lr_scheduler.StepLR(sgd(), 1).step()),
    ("scheduler-arguments", lambda: optim.lr_scheduler.ReduceLROnPlateau(sgd()).step()),
    ("scheduler-arguments", lambda: optim.lr_scheduler.ReduceLROnPlateau(sgd(), verbose=True)),
    ("meta-tensor", lambda: ones(2) + ones(2, device="meta")),
    ("numpy-needs-cpu", lambda: ones(2, device="meta").numpy(), "on meta"),
    ("out-of-host-memory", lambda: torch.empty(2**60, dtype=torch.uint8), str(2**60)),
    ("device-number", lambda: torch.device("gpu")),
    ("meta-tensor", lambda: ones(2, device="meta").to("cpu")),
    ("backend-lacks-operator", lambda: ones(2).to_sparse().cumsum(0), "SparseCPU"),
    ("checkpoint-reentrant", lambda: checkpoint(torch.exp, ones(2), use_reentrant=True)),
    ("bfloat16-numpy", lambda: ones(2).bfloat16().numpy()),
    ("amp-disabled", lambda: torch.autocast("cpu", torch.float32)),
    ("old-amp-names", lambda: torch.cuda.amp.autocast(False)),
    ("scaler-saw-nothing", lambda: torch.amp.GradScaler("cpu").step(sgd())),
    ("data-dependent-branch", lambda: compiled(lambda x: x if x.sum() > 0 else -x)(ones(2))),
    ("graph-break", lambda: compiled(lambda x: print(x))(ones(2))),
    ("compiler-failed", lambda: torch.compile(lambda x: x + 1, backend=divmod)(ones(2))),
    ("no-process-group", lambda: dist.get_rank()),
    ("launcher-variables", lambda: dist.init_process_group("gloo"), "`RANK`"),
    ("wrapper-attribute", lambda: nn.DataParallel(nn.ReLU()).generate),
    ("key-prefix", lambda: nn.PReLU().load_state_dict({"module.weight": ones(1)})),
    ("keys-differ", lambda: nn.PReLU().load_state_dict({"model": {}})),
    ("weight-shapes", lambda: nn.PReLU().load_state_dict({"weight": ones(5)}), "(5,)", "(1,)"),
    ("weights-only", lambda: torch.load(saved(nn.ReLU())), "ReLU"),
    ("damaged-file", lambda: torch.load(io.BytesIO(saved(ones(2)).read()[:300]))),
    ("not-a-checkpoint", lambda: torch.load(io.BytesIO(b""), weights_only=False)),
    ("not-a-checkpoint", lambda: torch.load(io.BytesIO(b"<html>"))),
    ("cannot-write", lambda: torch.save(1, "no/such/file.pt")),
    ("class-moved", lambda: torch.load(io.BytesIO(b"cgone\nNet\n."), weights_only=False)),
    ("dict-is-no-model", lambda: nn.PReLU().state_dict().eval()),
    ("optimizer-groups", lambda: sgd().load_state_dict(sgd(leaf(), leaf()).state_dict())),
    ("generator-state", lambda: torch.set_rng_state(ones(2))),
    ("tied-weights", lambda: safetensors.torch.save_file(dict.fromkeys("ab", ones(2)), "x")),
    ("not-finite", lambda: torch.multinomial(ones(2) * torch.nan, 1)),
    ("not-finite", lambda: torch.distributions.Normal(ones(2) * torch.nan, 1, True)),
    ("singular", lambda: torch.linalg.inv(ones(2, 2))),
    ("singular", lambda: torch.linalg.cholesky(ones(2, 2))),
    ("export-data-dependent", lambda: exported(lambda x: x if x.sum() > 0 else -x, ones(2))),
    ("export-fixed-shape", lambda: exported(torch.exp, ones(2)).module()(ones(3))),
    ("onnx-inputs", lambda: onnx_session()().run(None, {"input": np.ones((2, 64))})),
    ("tracer", lambda: torch.jit.trace(lambda x: x * float(x), ones(1))),
    ("not-torchscript", lambda: torch.jit.load(saved(ones(2)))),
    ("torchscript", lambda: torch.jit.trace(Does(len), ([],))),
    ("name-missing", lambda: torch.imread),
    ("name-missing", lambda: ones(2).astype(float)),
    ("torch-missing", lambda: python("import torch", "-I", "-S")),
    (
        "no-wheel",
        lambda: python("", "-m", "pip", "install", "--no-index", "torch-0-cp27-none-win32.whl"),
    ),
    ("child-failed", lambda: python("exit(3)", "-m", "torch.distributed.run"), "was 3"),
    ("dataset-methods", lambda: torch.utils.data.Dataset()[0]),
    ("dataset-download", lambda: torchvision.datasets.MNIST("none")),
    ("loader-frame", lambda: list(DataLoader({"a": 1}))),
    ("old-transforms", lambda: v2.ToTensor()),
    ("rnn-dropout", lambda: nn.GRU(2, 2, dropout=0.5)),
    ("module-attribute", lambda: nn.ReLU().weight),
    ("layer-settings", lambda: nn.Conv2d(3, 8, 3, groups=2)),
    ("align-corners", lambda: F.grid_sample(ones(1, 1, 2, 2), ones(1, 1, 1, 2))),
    ("out-resized", lambda: torch.add(ones(3), 1, out=ones(2))),
    ("data-resize", lambda: leaf().resize_(5)),
    ("old-variable", lambda: torch.autograd.Variable(ones(1), volatile=True)),
    ("old-loss-arguments", lambda: nn.MSELoss(size_average=False)),
    ("old-scheduler-calls", lambda: optim.lr_scheduler.StepLR(sgd(), 1).get_lr()),
    ("optimizer-settings", lambda: optim.Adam([leaf()], -1)),
    ("other-release", lambda: pickle.loads(b"Pkey\n.")),
    ("save-or-load-failed", lambda: torch.load(saved(1), weights_only=False, encoding=1)),
    ("compile-options", lambda: torch.compile(abs, mode="default", options={})),
    ("deprecated", lambda: nn.init.normal(ones(2))),
    ("script-class", lambda: python("import pickle; pickle.loads(b'c__main__\\nGone\\n.')")),
    ("export-arguments", lambda: torch.export.export(nn.ReLU(), ones(2))),
    ("transforms-of-functions", lambda: torch.vmap(lambda x: x.item())(ones(2))),
    ("loader-exhausted", lambda: next(iter(DataLoader([])))),
    ("crop-too-large", lambda: v2.RandomCrop(9)(ones(1, 4, 4))),
    ("transform-arguments", lambda: torchvision.transforms.ToTensor(1)),
    ("legacy-constructor", lambda: torch.Tensor([1], device="meta")),
    ("no-distributed", lambda: dist.init_everything),
    ("flattened-weight", lambda: F.embedding(ints(0), ones(3))),
    ("scheduler-failed", lambda: optim.lr_scheduler.LambdaLR(sgd(), lambda step: [][step])),
    ("tensor-as-integer", lambda: [1, 2][ints(0, 1)]),
    ("empty-input", lambda: F.pad(ones(1, 0, 1), (1, 1), "reflect")),
    ("sampling-range", lambda: torch.randint(0, (1,))),
    ("training-flag", lambda: nn.ReLU().train("data")),
    ("pad-or-resize", lambda: F.interpolate(ones(3, 8, 8), (4, 4))),
    ("signal-size", lambda: torch.stft(ones(9, 2), 16, center=False, return_complex=True)),
    ("ctc-lengths", lambda: F.ctc_loss(ones(4, 1, 3), ints([1]), [9], [1])),
    ("matrix-expected", lambda: torch.linalg.inv(ones(2, 3))),
    ("complex-spectrum", lambda: torch.stft(ones(32), 16, window=ones(16))),
    ("not-parameters", lambda: optim.Adam(nn.PReLU().state_dict())),
    ("not-a-pickle", lambda: torch.load(io.BytesIO(b"<html>"), weights_only=False)),
    ("gradient-shape", lambda: Misshapen.apply(leaf()).sum().backward()),
    ("subclass", lambda: ones(2).to_mkldnn().untyped_storage()),
    (
        "detection-targets",
        lambda: torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)(
            [ones(3, 8, 8)]
        ),
    ),
    (
        "imported-twice",
        lambda: python(
            "import sys, torch\ndel sys.modules['torch.overrides']\nimport torch.overrides"
        ),
    ),
    (
        "weights-download",
        lambda: (Path("hubconf.py").touch(), torch.hub.load(".", "net", source="local")),
    ),
    ("stream-length", lambda: [(len(loader), list(loader)) for loader in [DataLoader(Stream())]]),
    ("sparse-layout", lambda: torch.sparse_coo_tensor([[0, 0]], [1, 1]).indices()),
    ("crash", lambda: python("import torch, ctypes; ctypes.string_at(0)", "-X", "faulthandler")),
    ("file-missing", lambda: torch.load("absent.pt")),
    ("schedule-settings", lambda: optim.lr_scheduler.OneCycleLR(sgd(), 0.1, 0)),
    ("not-divisible", lambda: F.pixel_shuffle(ones(1, 3, 2, 2), 2)),
    ("not-divisible", lambda: F.group_norm(ones(1, 3, 2), 2)),
    ("map-location", lambda: torch.load(saved(ones(1)), True)),
    ("map-location", lambda: torch.load(saved(ones(1)), "gpu")),
    ("not-seekable", lambda: torch.load(None)),
    ("cannot-pickle", lambda: saved(lambda: 1)),
    ("cannot-write", lambda: torch.save("model.pt", nn.ReLU())),
    (
        "python-2-file",
        lambda: torch.load(io.BytesIO(b"U\1\xc3."), weights_only=False, encoding="ascii"),
    ),
    ("checkpoint-key", lambda: nn.PReLU().state_dict()["state_dict"]),
    ("foreign-optimizer-state", lambda: sgd().load_state_dict({"state": {}})),
    ("script-archive", lambda: torch.load(scripted(), weights_only=True)),
    (
        "torchscript",
        lambda: torch.jit.CompilationUnit("def f(x): return [x][1]\n").f(ones(1)),
    ),
    ("constant-output", lambda: torch.jit.trace(lambda x: GLOBAL, ones(1))),
    ("traced-input-type", lambda: torch.jit._get_trace_graph(nn.ReLU(), (object(),))),
    ("torchscript", lambda: torch.jit.script(nn.Softshrink(-1.0))(ones(1)), "while it ran"),
    ("not-for-dtype", lambda: F.nll_loss(ints([1]), ints(0)), "labels must be int64"),
    ("module-attribute", lambda: nn.ReLU().device, "no device"),
    ("module-attribute", lambda: nn.ReLU().module, "wrapped"),
    ("name-missing", lambda: ones(2).append(1), "a list"),
    ("weight-shapes", lambda: nn.PReLU().load_state_dict({"weight": ones(0)}), "placeholder"),
    ("cat-sizes", lambda: torch.cat([ones(2), ones(2, 1)]), "numbers of dimensions"),
    ("no-grad-fn", lambda: torch.autograd.grad(leaf().sum(), ones(3)), "`inputs`"),
    ("not-a-tensor", lambda: nn.Linear(2, 2)(None), "`None`"),
    ("input-too-small", lambda: F.pad(ones(1, 2), (3, 3), "reflect"), "Reflection"),
    ("not-imported", lambda: python("torch.ones(1)")),
    ("target-with-gradient", lambda: F.cross_entropy(ones(1, 3), ints(0), leaf())),
    (
        "threads-set-late",
        lambda: python("import torch\n" + "torch.set_num_interop_threads(1)\n" * 2),
    ),
    ("class-watcher", lambda: torch.classes.__path__._path),
    ("called-a-tensor", lambda: ones(2).shape(0)),
    ("tensor-as-number", lambda: f"{ones(2):.2f}"),
    ("tensor-as-number", lambda: json.dumps(ones(()))),
    ("complex-to-real", lambda: ones(1, dtype=torch.cfloat).float()),
    ("no-variance", lambda: ones(1).std()),
    ("integer-zero-division", lambda: ints(1) // 0),
    ("complex-view", lambda: torch.view_as_complex(ones(3))),
    ("lazy-conjugate", lambda: ones(1, dtype=torch.cfloat).conj().numpy()),
    ("assigned-gradient", lambda: setattr(leaf(), "grad", ones(2))),
    ("graph-cycle", lambda: leaf().sum().backward(create_graph=True)),
    ("loss-is-a-number", lambda: sum([]).backward()),
    ("operator-not-loaded", lambda: torch.ops.absent.add),
    ("bias-size", lambda: F.conv1d(ones(1, 1, 2), ones(2, 1, 1), ones(3))),
    ("lazy-parameter", lambda: nn.LazyLinear(2).weight.numel()),
    ("grid-shape", lambda: F.grid_sample(ones(2, 1, 2, 2), ones(1, 1, 1, 2), align_corners=True)),
    ("not-a-module", lambda: nn.Linear.parameters()),
    (
        "packed-unpacked",
        lambda: python(UNPACKS),
    ),
    ("size-is-a-float", lambda: ones(4).view(2, 4 / 2)),
    ("size-is-a-float", lambda: nn.Linear(4 / 2, 2)),
    (
        "property-assigned",
        lambda: setattr(type("M", (nn.Module,), {"device": property()})(), "device", 1),
    ),
    (
        "no-such-layer",
        lambda: torchvision.models._utils.IntermediateLayerGetter(nn.ReLU(), {"a": "b"}),
    ),
    ("channel-dropout", lambda: nn.Dropout2d()(ones(2, 2))),
    ("weight-norm-state", lambda: nn.utils.remove_weight_norm(nn.Linear(1, 1))),
    (
        "pretrained-sizes",
        lambda: torchvision.models.VisionTransformer(4, 2, 1, 1, 2, 2)(ones(1, 3, 2, 2)),
    ),
    ("detector-backbone", lambda: torchvision.models.detection.FasterRCNN(nn.ReLU(), 2)),
    ("dataset-attribute", lambda: DataLoader([1]).sampler.set_epoch(0)),
    ("loader-internals", lambda: iter(DataLoader([1])).index_queues),
    ("unreadable-picture", lambda: torchvision.io.decode_image(ones(99).byte())),
    (
        "start-method",
        lambda: python("import torch.multiprocessing as m\n" + "m.set_start_method('spawn')\n" * 2),
    ),
    ("rank-number", lambda: torch.utils.data.DistributedSampler([1], 2, 2)),
    ("autocast-device", lambda: torch.autocast()),
    ("cpu-autocast-dtype", lambda: torch.autocast("meta", torch.half)),
    ("scaler-state", lambda: torch.amp.GradScaler("cpu").load_state_dict({})),
    ("symbolic-trace", lambda: torch.fx.symbolic_trace(lambda x: x if x > 0 else -x)),
    ("exported-mode", lambda: exported(torch.exp, ones(2)).module().eval()),
    (
        "onnx-names",
        lambda: onnx_session()().run(None, {"input": ones(2, 64).numpy(), "y": ones(1).numpy()}),
    ),
    ("quantisation-range", lambda: torch.fake_quantize_per_tensor_affine(ones(1), 1, 300, 0, 255)),
    ("quantized-engine", lambda: setattr(torch.backends.quantized, "engine", "nothing")),
    ("profiler-state", lambda: torch.profiler.profile().key_averages()),
    ("profiler-warm-up", lambda: torch.profiler.schedule(wait=0, warmup=0, active=1)),
    ("distribution-arguments", lambda: torch.distributions.Categorical()),
    ("functional-optimizer", lambda: optim._functional.adam(*[[ones(1)]] * 5, [1], **ADAM)),
    ("optimizer-subclass", lambda: optim.SGD.__new__(optim.SGD).defaults),
    ("optimizer-attribute", lambda: optim.SGD.__new__(optim.SGD).param_groups),
    ("unknown-argument", lambda: optim.Adam([leaf()], momentum=0.9)),
    ("pickled-layer", lambda: (delattr(layer := nn.GELU(), "approximate"), layer(ones(1)))),
    ("too-large", lambda: ones(1).expand(2**24 + 1).multinomial(1)),
    ("harmless-notes", lambda: nn.init.uniform_(ones(0)) + nn.init.kaiming_uniform_(ones(0, 0))),
    ("async-keyword", lambda: python("x.cuda(async=True)")),
    ("gather-outputs", lambda: nn.parallel.gather([{"a": 1}, {}], 0)),
    ("export-failed", lambda: torch.export.save(nn.ReLU(), "m.pt2")),
    ("source-folder", lambda: python("from torch import nn", "-I", "-S", "-c", EMPTY_TORCH)),
    (
        "optional-package",
        lambda: python(f"{WITHOUT}('tensorboard'); import torch.utils.tensorboard"),
    ),
    ("dependency-mismatch", lambda: python(f"{WITHOUT}('typing_extensions'); import torch")),
    ("torchvision-mismatch", lambda: torch.ops.torchvision.absent),
    (
        "allocator-setting",
        lambda: torch._C._accelerator_setAllocatorSettings("max_split_size_mb:1"),
    ),
    ("strides-count", lambda: ones(4).as_strided((2, 2), (1,))),
    ("tensor-as-key", lambda: {1: "a"}[ints(1)[0]]),
    ("not-close", lambda: torch.testing.assert_close(ones(2), ones(2) * 2)),
    ("unknown-argument/never", lambda: DataLoader([1], batchsize=2)),
    ("missing-argument", lambda: F.cross_entropy(weight=ones(2))),
    ("folder-missing", lambda: torchvision.datasets.ImageFolder("absent")),
    ("not-divisible", lambda: F.channel_shuffle(ones(1, 3, 1), 2)),
    ("index-range", lambda: ones(2).take(ints(4))),
    ("optimizer-state", lambda: sgd().load_state_dict({"param_groups": [{"params": [0]}]})),
    ("slice-shapes", lambda: ones(2, 3).index_copy_(0, ints(0), ones(1, 4))),
    ("compiled-length", lambda: len(compiled(nn.ReLU()))),
    (
        "torchscript/changes-type",
        lambda: torch.jit.CompilationUnit(
            "def f(x):\n  y = [1]\n  if bool(x):\n    y = x\n  return y\n"
        ),
    ),
    (
        "torchscript/one-branch",
        lambda: torch.jit.CompilationUnit("def f(x):\n  if bool(x):\n    y = x\n  return y\n"),
    ),
    (
        "torchscript/optional",
        lambda: torch.jit.CompilationUnit("def f(x: Optional[Tensor]):\n  return torch.relu(x)\n"),
    ),
    (
        "torchscript/annotation",
        lambda: torch.jit.CompilationUnit("def f(x: Iterable[int]):\n  return x\n"),
    ),
    ("torchscript/overloads", lambda: torch.jit.CompilationUnit('def f(x):\n  return x + "a"\n')),
    ("torchscript/undefined", lambda: torch.jit.CompilationUnit("def f(x):\n  return unset\n")),
    ("torchscript/module-as-value", lambda: torch.jit.script(nn.ReLU)),
    (
        "torchscript/frozen-structure",
        lambda: torch.jit.load(scripted()).register_forward_hook(print),
    ),
    ("torchscript/pickled", lambda: pickle.dumps(torch.jit.load(scripted()))),
    ("torchscript/needs-scripting", lambda: torch.jit.freeze(nn.ReLU())),
    (
        "torchscript/gradient-constant",
        lambda: (lambda w: torch.jit.trace(lambda x: x * w, ones(3)))(leaf()),
    ),
    ("torchscript/not-a-model", lambda: torch.jit.trace(nn.ReLU().extra_repr, ())),
    ("class-not-registered", lambda: torch.classes.absent.Thing()),
    (
        "onnx-training",
        lambda: torch.onnx.export(
            nn.InstanceNorm1d(1).eval(), (ones(1, 1, 3),), io.BytesIO(), dynamo=False
        ),
    ),
    (
        "onnx-caveats",
        lambda: torch.onnx.export(nn.LSTM(2, 2), (ones(3, 2, 2),), io.BytesIO(), dynamo=False),
    ),
    ("fake-and-real", lambda: exported(lambda x: torch.from_numpy(x.numpy()), ones(2))),
    ("export-file", lambda: torch.export.load(saved({}))),
    (
        "aoti-package",
        lambda: torch._C._aoti.AOTIModelPackageLoader("absent.pt2", "model", False, 1, -1),
    ),
    (
        "symbolic-size",
        lambda: exported(
            lambda x: {x.shape[0]: x}, ones(4), dynamic_shapes=({0: torch.export.Dim.AUTO},)
        ),
    ),
    ("cond-branches", lambda: torch.cond(ones(1) > 0, torch.sin, torch.cos, ones(2))),
    (
        "graph-edit",
        lambda: (lambda graph: graph.erase_node(next(iter(graph.nodes))))(
            torch.fx.symbolic_trace(nn.ReLU()).graph
        ),
    ),
    (
        "quantized-engine/fusing",
        lambda: torch.ao.quantization.fuse_modules(
            nn.Sequential(nn.Conv2d(1, 1, 1), nn.SiLU()), ["0", "1"]
        ),
    ),
    (
        "quantized-engine/no-config",
        lambda: torch.ao.nn.quantized.Linear.from_float(nn.Linear(1, 1)),
    ),
    (
        "quantized-engine/input-dtype",
        lambda: torch.quantize_per_tensor(ones(1).double(), 1.0, 0, torch.quint8),
    ),
    ("quantized-engine/functional", lambda: torch.ao.nn.quantized.FloatFunctional()(ones(1))),
    ("quantisation-notes", lambda: torch.ao.quantization.MinMaxObserver(reduce_range=True)),
    ("traced-twice", lambda: torch.jit.trace(compiled(lambda x: x + 1), ones(2))),
    (
        "double-backward",
        lambda: (
            lambda x: (
                torch.autograd.grad(
                    torch.compile(torch.sin, backend="aot_eager")(x).sum(), x, create_graph=True
                )[0]
                .sum()
                .backward()
            )
        )(leaf()),
    ),
    (
        "flex-attention",
        lambda: __import__("torch.nn.attention.flex_attention", fromlist=["_"]).flex_attention(
            *[ones(1, 1, 2, 16)] * 3
        ),
    ),
    ("compile-options/setting", lambda: setattr(torch._dynamo.config, "absent", 1)),
    ("operator-schema", lambda: torch.library.infer_schema(lambda x: x, mutates_args=())),
    (
        "operator-alias",
        lambda: torch.library.custom_op(
            "clinic::same", lambda x: x, mutates_args=(), schema="(Tensor x) -> Tensor"
        )(ones(1)),
    ),
    ("operator-signature", lambda: torch._C.parse_schema("clinic::f(int a=1, int b) -> int")),
    (
        "operator-twice",
        lambda: [
            (
                library.define("f(Tensor x) -> Tensor"),
                *(
                    torch.library.register_fake(
                        "twice::f", torch.cos, lib=library, allow_override=False
                    )
                    for _ in "ab"
                ),
            )
            for library in [torch.library.Library("twice", "FRAGMENT")]
        ],
    ),
    ("operator-arguments", lambda: torch.ops.aten.sin.default()),
    ("vmap-fallback", lambda: torch.vmap(lambda x: torch.histc(x, 2))(ones(2, 2))),
    ("transforms-of-functions/randomness", lambda: torch.vmap(F.dropout)(ones(2, 2))),
    (
        "transforms-of-functions/batch-norm",
        lambda: torch.func.grad(nn.Sequential(nn.BatchNorm1d(2), Does(torch.sum)))(ones(2, 2)),
    ),
    (
        "transforms-of-functions/in-place",
        lambda: torch.vmap(lambda x: ones(2).copy_(x))(ones(3, 2)),
    ),
    ("transforms-of-functions/values", lambda: torch.vmap(lambda x: x.item())(ones(3))),
    (
        "transforms-of-functions/autograd-inside",
        lambda: torch.func.grad(lambda x: x.requires_grad_().sum())(ones(2)),
    ),
    ("transforms-of-functions/arguments", lambda: torch.vmap(torch.add)(ones(2), ones(3))),
    ("transforms-of-functions/arguments", lambda: torch.func.grad(torch.sin)(ones(2))),
    (
        "forward-mode",
        lambda: torch.func.jvp(lambda x: torch.cdist(x, x), (ones(2, 2),), (ones(2, 2),)),
    ),
    ("script-attribute", lambda: torch.jit.CompilationUnit("def f(x):\n  return x.items()\n")),
    ("device-number/negative", lambda: torch.device("cuda", -1)),
    (
        "group-arguments",
        lambda: dist.init_process_group("gloo", init_method="env://", store=dist.HashStore()),
    ),
    (
        "mesh-size",
        lambda: torch.distributed.device_mesh.init_device_mesh(
            "cpu", (1, 1), mesh_dim_names=("dp",)
        ),
    ),
    ("rpc-failed", lambda: __import__("torch.distributed.rpc").distributed.rpc.get_worker_info()),
    (
        "sharded-state-differs",
        lambda: (
            (dcp := __import__("torch.distributed.checkpoint").distributed.checkpoint).save(
                {"w": ones(2)}, checkpoint_id="c", no_dist=True
            )
            and dcp.default_planner.create_default_local_load_plan(
                {"w": ones(3)}, dcp.FileSystemReader("c").read_metadata()
            )
        ),
    ),
    ("transform-input/already-tensor", lambda: torchvision.transforms.ToTensor()(ones(3, 2, 2))),
    ("transform-input/not-a-picture", lambda: torchvision.transforms.ToTensor()(None)),
    (
        "transform-input/bytes",
        lambda: torchvision.transforms.Normalize([0], [1])(ones(1, 2, 2).byte()),
    ),
    ("transform-input/batch", lambda: torchvision.transforms.ToPILImage()(ones(1, 3, 2, 2))),
    ("transform-input/channels", lambda: torchvision.transforms.ToPILImage()(ones(8, 8, 3))),
    ("transform-arguments/range", lambda: torchvision.transforms.ColorJitter(hue=0.9)),
    (
        "transform-arguments/number",
        lambda: torchvision.transforms.functional.rotate(ones(3, 2, 2), ones(1)),
    ),
    ("transform-arguments/size", lambda: torchvision.transforms.Resize((3, 8, 8))),
    ("transform-arguments/class", lambda: torchvision.transforms.ToTensor(ones(1))),
    (
        "transform-arguments/zero-std",
        lambda: torchvision.transforms.Normalize([0], [0])(ones(1, 2, 2)),
    ),
    ("mixing-labels", lambda: v2.MixUp()(ones(2, 3, 4, 4), ints(0, 1))),
    ("sample-structure", lambda: v2.RandomIoUCrop()(ones(3, 4, 4))),
    ("drawing-input", lambda: torchvision.utils.draw_segmentation_masks(ones(3, 4, 4), ones(4, 4))),
    ("box-format", lambda: torchvision.ops.nms(ones(4), ones(1), 0.5)),
    (
        "deformable-offset",
        lambda: torchvision.ops.deform_conv2d(ones(1, 1, 4, 4), ones(1, 1, 2, 2), ones(1, 1, 3, 3)),
    ),
    ("loader-options/weighted", lambda: torch.utils.data.WeightedRandomSampler(ones(2, 2), 2)),
    ("loader-options/no-workers", lambda: DataLoader([1], persistent_workers=True)),
    ("empty-dataset/split", lambda: random_split([1], [0.9, 0.1])),
    ("dataset-methods/streams", lambda: torch.utils.data.ConcatDataset([Stream()])),
    ("collate-type/sparse", lambda: next(iter(DataLoader([ones(2).to_sparse()])))),
    ("optimizer-settings/not-an-optimizer", lambda: optim.lr_scheduler.StepLR([sgd()], 1)),
    ("optimizer-settings/closure", lambda: optim.LBFGS([leaf()]).step()),
    (
        "optimizer-settings/momentum",
        lambda: optim.lr_scheduler.CyclicLR(optim.Adagrad([leaf()]), 0.1, 1),
    ),
    ("optimizer-settings/nesterov", lambda: optim.SGD([leaf()], 0.1, nesterov=True)),
    ("optimizer-settings/betas", lambda: optim.Adam([leaf()], betas=(0, 0.99))),
    ("optimizer-settings/duplicates", lambda: optim.SGD([GLOBAL, GLOBAL], 0.1)),
    ("optimizer-settings/text-rate", lambda: optim.Adam([leaf()], lr="1e-3")),
    ("optimizer-settings/group", lambda: sgd().add_param_group([leaf()])),
    ("optimizer-settings/muon", lambda: optim.Muon([ones(2)])),
    ("schedule-settings/factor", lambda: optim.lr_scheduler.LinearLR(sgd(), start_factor=0)),
    ("schedule-settings/per-group", lambda: optim.lr_scheduler.OneCycleLR(sgd(), [0.1, 0.2], 10)),
    (
        "scheduler-arguments/verbose",
        lambda: optim.lr_scheduler.ReduceLROnPlateau(sgd(), verbose=True),
    ),
    ("scheduler-arguments/resuming", lambda: optim.lr_scheduler.StepLR(sgd(), 1, last_epoch=3)),
    ("scaler-arguments", lambda: torch.amp.GradScaler("cpu").scale(0)),
    ("profiler-state/settings", lambda: torch.profiler.schedule(wait=1, warmup=1, active=0)),
    (
        "weights-only/pickle-module",
        lambda: torch.load(saved(1), pickle_module=pickle, weights_only=True),
    ),
    ("mixed-views", lambda: saved([GLOBAL, GLOBAL.view(torch.int32)])),
    ("generator-state/other-device", lambda: torch.set_rng_state(ones(16).byte())),
    (
        "launcher-options",
        lambda: (
            __import__("importlib")
            .import_module("torch.distributed.run")
            .determine_local_world_size("")
        ),
    ),
    (
        "pretrained-sizes/wrong-weights",
        lambda: torchvision.models.resnet18(weights=torchvision.models.ResNet50_Weights.DEFAULT),
    ),
    ("dataset-download/split", lambda: torchvision.datasets.SVHN(".", split="val")),
    ("autocast-mixed", lambda: torch.autocast("cpu")(torch.cat)([ones(1).half(), ones(1).half()])),
    ("not-a-tensor/tuple", lambda: nn.Linear(2, 2)((ones(2), ones(2)))),
    ("not-a-tensor/array", lambda: torch.sigmoid(np.ones(2))),
    ("not-a-tensor/number", lambda: torch.sqrt(2.0)),
    ("not-a-tensor/model-output", lambda: F.relu({"out": ones(1)})),
    ("not-a-tensor/not-called", lambda: torch.relu(ones(1).float)),
    ("not-a-tensor/from-numpy", lambda: torch.from_numpy([1])),
    ("not-a-tensor/join-arguments", lambda: torch.cat(ones(2), ones(2))),
    ("not-a-tensor/numpy-habit", lambda: ones(1, 2, 3).transpose(1, 2, 0)),
    ("not-a-tensor/convolution", lambda: nn.Conv1d(1, 1, 1)(np.ones((1, 1, 1)))),
    ("not-a-tensor/layer-size", lambda: nn.Linear(None, 2)),
    ("not-a-tensor/to-arguments", lambda: ones(1).to(torch.cuda)),
    ("not-a-tensor/dtype-argument", lambda: torch.tensor([1], dtype=np.float32)),
    ("mixed-dtypes/loss-target", lambda: F.binary_cross_entropy(ones(2), ones(2).double())),
    ("mixed-dtypes/assignment", lambda: ones(2).index_put_((ints(0),), ones(1).double())),
    (
        "mixed-dtypes/attention",
        lambda: F.scaled_dot_product_attention(ones(1, 1, 2), ones(1, 1, 2), ones(1, 1, 2).half()),
    ),
    (
        "mixed-dtypes/out-argument",
        lambda: torch.mm(ones(1, 1), ones(1, 1), out=ones(1, 1).double()),
    ),
    ("mixed-dtypes/integer-input", lambda: nn.Linear(1, 1)(ints(1))),
    ("matmul-batch/einsum-sizes", lambda: torch.einsum("ij,jk", ones(2, 3), ones(4, 2))),
    ("matmul-batch/einsum-rank", lambda: torch.einsum("bij", ones(2, 3))),
    ("matmul-batch/einsum-equation", lambda: torch.einsum("i1", ones(2, 3))),
    ("matmul-batch/dot", lambda: torch.dot(ones(2, 2), ones(2, 2))),
    ("matmul-batch/not-matrices", lambda: torch.mm(ones(2), ones(2, 2))),
    ("matmul-batch/not-batches", lambda: torch.bmm(ones(2, 2), ones(2, 2))),
    ("matmul-batch/scalar", lambda: ones(()) @ ones(2)),
    ("matmul-batch/distances", lambda: torch.cdist(ones(2, 3), ones(2, 4))),
    ("matmul-batch/bilinear", lambda: nn.Bilinear(2, 2, 1)(ones(3, 2), ones(4, 2))),
    ("input-dimensions/batch-norm", lambda: nn.BatchNorm2d(3)(ones(3, 4, 4))),
    ("input-dimensions/recurrent", lambda: nn.LSTM(2, 2)(ones(1, 1, 1, 2))),
    ("input-dimensions/attention", lambda: nn.MultiheadAttention(2, 1)(*[ones(1, 1, 1, 2)] * 3)),
    ("input-dimensions/channels-last", lambda: ones(2, 2).to(memory_format=torch.channels_last)),
    ("layer-settings/groups", lambda: nn.Conv2d(3, 4, 1, groups=2)),
    ("layer-settings/pool-padding", lambda: F.max_pool2d(ones(1, 4, 4), 2, 2, 2)),
    ("layer-settings/dropout", lambda: nn.Dropout(20)),
    ("layer-settings/same-padding", lambda: nn.Conv2d(1, 1, 3, stride=2, padding="same")),
    (
        "layer-settings/align-corners",
        lambda: F.interpolate(ones(1, 1, 2, 2), 4, align_corners=False),
    ),
    ("layer-settings/padding-index", lambda: nn.Embedding(3, 2, padding_idx=3)),
    ("layer-settings/initialiser", lambda: nn.init.xavier_uniform_(ones(3))),
    ("layer-settings/reduction", lambda: F.mse_loss(ones(1), ones(1), reduction="None")),
    ("layer-settings/size-or-scale", lambda: F.interpolate(ones(1, 1, 2, 2))),
    ("layer-settings/zero-step", lambda: F.conv1d(ones(1, 1, 3), ones(1, 1, 1), stride=0)),
    (
        "layer-settings/output-padding",
        lambda: nn.ConvTranspose2d(1, 1, 3, output_padding=1)(ones(1, 1, 3, 3)),
    ),
    ("layer-settings/recurrent-size", lambda: nn.LSTM(2, 4.0)),
    ("layer-settings/mode-names", lambda: nn.Conv2d(1, 1, 1, padding_mode="zero")),
    ("layer-settings/gain", lambda: nn.init.calculate_gain("gelu")),
    ("layer-settings/kernel-rank", lambda: F.avg_pool2d(ones(1, 1, 2, 2), (1, 1, 1))),
    ("attention-shapes/heads", lambda: nn.MultiheadAttention(5, 2)),
    ("attention-shapes/width", lambda: nn.MultiheadAttention(2, 1)(*[ones(1, 1, 3)] * 3)),
    (
        "attention-shapes/attention-mask",
        lambda: nn.MultiheadAttention(2, 1)(*[ones(1, 3, 2)] * 3, attn_mask=ones(3, 3)),
    ),
    (
        "attention-shapes/causal-hint",
        lambda: nn.MultiheadAttention(2, 1)(*[ones(1, 1, 2)] * 3, is_causal=True),
    ),
    (
        "attention-shapes/batches",
        lambda: nn.Transformer(2, 1, 1, 1, 2)(ones(1, 3, 2), ones(1, 4, 2)),
    ),
    ("rnn-shapes/state-size", lambda: nn.GRU(2, 2)(ones(1, 3, 2), ones(1, 4, 2))),
    ("rnn-shapes/state-rank", lambda: nn.GRU(2, 2)(ones(3, 2), ones(1, 3, 2))),
    ("cat-empty/list", lambda: torch.cat([])),
    ("cat-empty/reduction", lambda: ones(0).max()),
    ("negative-size/range", lambda: torch.arange(3, 1)),
    ("negative-size/repeats", lambda: ones(1).repeat_interleave(ints(-1))),
    ("negative-size/minus-one", lambda: ones(4).view(-1, -1)),
    ("negative-size/huge", lambda: torch.empty(2**40, 2**40)),
    ("tensor-from-data/ragged", lambda: torch.tensor([[1, 2], [3]])),
    ("tensor-from-data/object-array", lambda: torch.from_numpy(np.array([None]))),
    ("tensor-from-data/byte-order", lambda: torch.from_numpy(np.ones(2, ">f4"))),
    ("tensor-from-data/none", lambda: torch.tensor([None])),
    ("tensor-from-data/sizes-given", lambda: torch.tensor(1, 2)),
    ("pad-or-resize/padding", lambda: F.pad(ones(2), (1, 1, 1, 1))),
    ("pad-or-resize/padding-mode", lambda: F.pad(ones(4), (1, 1), mode="reflect")),
    ("pad-or-resize/wrapping", lambda: F.pad(ones(1, 1, 2), (3, 3), mode="circular")),
    ("pad-or-resize/size-type", lambda: F.interpolate(ones(1, 1, 2, 2), (4.0, 4.0))),
    ("pad-or-resize/antialias", lambda: F.interpolate(ones(1, 1, 2, 2), 4, antialias=True)),
    ("target-dimensions/multi-target", lambda: F.cross_entropy(ones(2, 3), ones(2, 1).long())),
    ("target-dimensions/probabilities", lambda: F.cross_entropy(ones(2), ints(0, 1))),
    ("target-dimensions/margin", lambda: F.cosine_embedding_loss(ones(2), ones(2), ones(2))),
    ("assign-parameter/parameter", lambda: setattr(nn.Linear(1, 1), "weight", ones(1, 1))),
    ("assign-parameter/not-a-module", lambda: nn.Sequential([nn.ReLU()])),
    ("assign-parameter/taken", lambda: nn.Linear(1, 1).register_buffer("weight", ones(1))),
    ("assign-parameter/buffer", lambda: nn.ReLU().register_buffer("n", 1)),
    ("assign-parameter/name-type", lambda: nn.ModuleDict({1: nn.ReLU()})),
    ("singular/cholesky", lambda: torch.linalg.cholesky(ones(2, 2))),
    ("singular/converge", lambda: torch.linalg.svd(ones(3, 3) * torch.nan)),
    ("reshape-count/empty", lambda: ones(0, 2).view(0, -1)),
    ("reshape-count/unflatten", lambda: ones(5).unflatten(0, (2, 2))),
    ("view-as-dtype", lambda: ones(3).byte().view(torch.float32)),
    ("index-range/empty", lambda: ones(0)[0]),
    ("gather-dimensions/vector", lambda: ones(3).index_select(0, ones(2, 2).long())),
    ("mask-shape/index-lists", lambda: ones(3, 3)[ints(0, 1), ints(0, 1, 2)]),
    ("mask-shape/source", lambda: ones(3).masked_scatter(ones(3).bool(), ones(1))),
    ("expand/assignment", lambda: ones(4, 2).index_put_((ints(0),), ones(3, 2))),
    ("index-dtype/not-an-index", lambda: ones(3)[1.5]),
    (
        "mask-dtype/attention",
        lambda: nn.MultiheadAttention(2, 1)(
            *[ones(1, 1, 2)] * 3, key_padding_mask=ones(1, 1).long()
        ),
    ),
    ("permute-count/repeat", lambda: ones(2, 2).repeat(2)),
    ("permute-count/transpose", lambda: ones(2, 2, 2).t()),
    ("split-sizes/window", lambda: ones(2).unfold(0, 3, 1)),
    ("negative-stride/slice", lambda: ones(3)[::-1]),
    ("result-cast/needs-floats", lambda: ints(1).mean()),
    ("result-cast/negative-power", lambda: ints(2) ** -1),
    ("not-for-dtype/linear-algebra", lambda: torch.linalg.inv(ones(2, 2).half())),
    ("not-for-dtype/integers", lambda: ints(1, 2).softmax(0)),
    ("complex-unsupported", lambda: torch.floor(ones(1).cfloat())),
    ("complex-view/transform", lambda: torch.fft.rfft(ones(2).cfloat())),
    ("signal-size/window", lambda: torch.stft(ones(32), 8, window=ones(4), return_complex=True)),
    ("spectrum-notes", lambda: torch.stft(ones(32), 8, return_complex=True)),
    ("solve-shapes", lambda: torch.linalg.solve(torch.eye(2), ones(3, 1))),
    ("vector-expected", lambda: torch.meshgrid(ones(2, 2), ones(2), indexing="ij")),
    ("vector-expected/bincount", lambda: ints(-1).bincount()),
    ("repeat-counts", lambda: ones(3).repeat_interleave(ints(1, 2))),
    ("scalar-expected", lambda: ones(2).masked_fill(ones(2).bool(), ones(2))),
    ("clamp-bounds", lambda: ones(1).clamp(None, None)),
    ("dtype-information", lambda: torch.finfo(torch.long)),
    ("float-dtype-only", lambda: nn.Linear(1, 1).to(torch.int8)),
    ("seed-type", lambda: torch.Generator().manual_seed(1.5)),
    ("storage-too-small", lambda: ones(4).as_strided((3, 3), (3, 1))),
    ("searchsorted-copy", lambda: torch.searchsorted(ones(3), ones(2, 2).T)),
    ("dlpack", lambda: torch.from_dlpack(1)),
    ("tensor-is-not-a-list", lambda: ones(2).__delitem__(0)),
    ("sampling-range/deviation", lambda: torch.normal(ones(1), -ones(1))),
    ("sampling-range/draws", lambda: ones(2).multinomial(3)),
    ("sampling-range/empty-range", lambda: torch.randint(0, (1,))),
    ("not-finite/sampling", lambda: (ones(2) * torch.nan).multinomial(1)),
    ("sparse-layout/uncoalesced", lambda: torch.sparse_coo_tensor([[0, 0]], [1, 1]).indices()),
    ("sparse-indices", lambda: torch.sparse_coo_tensor(ints([0, 1]), ones(3), (4,))),
    ("norm-features/layer-norm", lambda: nn.LayerNorm(3)(ones(2, 3, 4))),
    ("norm-features/groups", lambda: nn.GroupNorm(32, 3)),
    ("norm-features/prelu", lambda: nn.PReLU(3)(ones(1, 2, 2))),
    ("batch-of-one/instance", lambda: nn.InstanceNorm2d(1)(ones(2, 1, 1, 1))),
    ("running-statistics", lambda: F.batch_norm(ones(2, 2), None, None)),
    ("fold-sizes", lambda: F.fold(ones(1, 4, 3), (4, 4), 2)),
    ("unpool-indices", lambda: F.max_unpool2d(ones(1, 1, 2, 2), ones(1, 1, 1, 1).long(), 2)),
    ("transposed-size", lambda: nn.ConvTranspose2d(1, 1, 3)(ones(1, 1, 2, 2), output_size=(9, 9))),
    ("bag-offsets", lambda: nn.EmbeddingBag(3, 2)(ints(0, 1))),
    ("pretrained-embedding", lambda: nn.Embedding.from_pretrained(ones(3))),
    ("grid-shape/affine", lambda: F.affine_grid(ones(1, 3, 3), (1, 1, 2, 2), False)),
    (
        "deformable-offset",
        lambda: torchvision.ops.deform_conv2d(
            ones(1, 1, 4, 4), ones(1, 18, 4, 4), ones(1, 1, 3, 3)
        ),
    ),
    ("packed-lengths/empty", lambda: pack(ones(2, 1), [0])),
    ("packed-lengths/batch", lambda: pack(ones(2, 3), [1, 1])),
    ("gaussian-variance", lambda: F.gaussian_nll_loss(ones(1), ones(1), -ones(1))),
    (
        "no-closed-form",
        lambda: torch.distributions.kl_divergence(
            torch.distributions.Normal(0, 1), torch.distributions.Cauchy(0, 1)
        ),
    ),
    ("distribution-unchecked", lambda: torch.distributions.Distribution(validate_args=True)),
    ("no-such-child", lambda: nn.ModuleList()[0]),
    ("super-init/arguments", lambda: nn.Sigmoid(ones(1))),
    (
        "pruning",
        lambda: __import__("torch.nn.utils.prune").nn.utils.prune.remove(nn.Linear(1, 1), "weight"),
    ),
    ("parametrised", lambda: pickle.dumps(nn.utils.parametrizations.weight_norm(nn.Linear(1, 1)))),
    ("truncated-normal", lambda: nn.init.trunc_normal_(ones(1), 9)),
    (
        "backward-hooks",
        lambda: (
            m := nn.ReLU(),
            m.register_backward_hook(print),
            m.register_full_backward_hook(print),
        ),
    ),
    (
        "functional-call",
        lambda: torch.func.functional_call(nn.DataParallel(nn.ReLU()), {}, ones(1)),
    ),
    ("modified-in-place/leaky", lambda: F.leaky_relu(leaf() * 1, -0.2, True).sum().backward()),
    ("non-scalar-backward/given-gradient", lambda: leaf().sum().backward(ones(1))),
    ("no-derivative/out", lambda: torch.add(leaf(), 1, out=ones(3))),
    ("flag-type", lambda: setattr(ones(1), "requires_grad", 1)),
    ("anomaly-mode-on", lambda: torch.autograd.detect_anomaly()),
    ("ambiguous-truth/loss-class", lambda: nn.MSELoss(ones(2), ones(2))),
    ("sampling-range/probability", lambda: torch.bernoulli(ones(2) * 2)),
    ("target-dimensions/label-dtype", lambda: F.cross_entropy(ones(2, 3), ones(2))),
    (
        "target-dimensions/spatial",
        lambda: F.cross_entropy(ones(2, 3, 4, 4), ones(2, 1, 4, 4).long()),
    ),
    (
        "attention-shapes/padding-mask",
        lambda: nn.MultiheadAttention(2, 1)(
            *[ones(3, 1, 2)] * 3, key_padding_mask=ones(3, 1).bool()
        ),
    ),
    (
        "attention-shapes/grouped",
        lambda: F.scaled_dot_product_attention(
            ones(1, 3, 2, 2), *[ones(1, 2, 2, 2)] * 2, enable_gqa=True
        ),
    ),
    ("not-a-tensor/assigned", lambda: ones(2).__setitem__(0, [1])),
    ("not-a-tensor/sizes-as-tuple", lambda: torch.flip(ones(2), 0)),
    ("not-a-tensor/plain-number", lambda: torch.eye(2.0)),
    ("read-only-attribute", lambda: setattr(ones(1), "shape", (1,))),
    ("called-a-tensor/dtype", lambda: torch.float32(1)),
    ("retain-variables", lambda: leaf().sum().backward(retain_variables=True)),
    ("missing-bias", lambda: nn.init.constant_(nn.Linear(1, 1, False).bias, 0)),
    ("no-such-submodule", lambda: nn.Linear(1, 1).get_submodule("a")),
    ("no-reparameterisation", lambda: torch.distributions.Categorical(ones(2)).rsample()),
    (
        "not-finite/covariance",
        lambda: torch.distributions.MultivariateNormal(ones(2), ones(2, 2), validate_args=True),
    ),
    ("name-missing/values-and-indices", lambda: ones(2, 2).max(1).shape),
    ("not-a-tensor/values-and-indices", lambda: torch.exp(ones(2, 2).max(1))),
    ("complex-view/bfloat16", lambda: torch.complex(ones(1).bfloat16(), ones(1).bfloat16())),
    ("import-name", lambda: __import__("pytorch")),
    ("not-a-tensor/operator", lambda: torch.ones(2) + [1, 2]),
    ("cross-size", lambda: torch.cross(ones(2, 4), ones(2, 4))),
    (
        "checkpoint-keywords",
        lambda: checkpoint(torch.sin, ones(1, requires_grad=True), use_reentrant=True, debug=True),
    ),
    (
        "checkpoint-unpacked-twice",
        lambda: checkpoint(
            type(
                "Twice",
                (torch.autograd.Function,),
                {
                    "forward": staticmethod(lambda c, x: c.save_for_backward(x) or x * 2),
                    "backward": staticmethod(lambda c, g: c.saved_tensors[0] * c.saved_tensors[0]),
                },
            ).apply,
            ones(1, requires_grad=True),
            use_reentrant=False,
        ).backward(),
    ),
    ("device-is-not-text", lambda: torch.device("cpu")[0]),
    ("dtype-for-numpy", lambda: np.zeros(1, dtype=torch.float32)),
    ("tensor-is-not-a-dict", lambda: (lambda **k: k)(**ones(1))),
    ("tensor-added-to-tuple", lambda: (1,) + ones(1)),
    (
        "private-conv-method",
        lambda: nn.ConvTranspose2d(1, 1, 1)._output_padding(
            ones(1, 1, 1, 1), None, [1, 1], [0, 0], [1, 1]
        ),
    ),
    (
        "parameter-subclass",
        lambda: nn.Parameter(
            ones(1).as_subclass(type("Odd", (torch.Tensor,), {"detach": lambda s: ones(1)}))
        ),
    ),
    ("functional-needs-scalar", lambda: torch.autograd.functional.vjp(torch.sin, ones(2))),
    (
        "no-transform-for-constraint",
        lambda: torch.distributions.biject_to(torch.distributions.constraints.boolean),
    ),
    ("cell-given-sequence", lambda: nn.LSTMCell(2, 2)(ones(1, 2), (ones(1, 1, 2), ones(1, 1, 2)))),
    (
        "hook-not-saved",
        lambda: (lambda x: (x.register_hook(lambda g: g), pickle.dumps(x)))(
            ones(1, requires_grad=True)
        ),
    ),
    ("thread-count", lambda: torch.set_num_threads(0)),
    ("device-index-twice", lambda: torch.device("cpu:0", 0)),
    ("half-permutation", lambda: torch.randperm(5000, dtype=torch.half)),
    ("pin-on-creation", lambda: torch.tensor(np.ones(1), pin_memory=True)),
    ("low-rank-too-high", lambda: torch.pca_lowrank(ones(3, 3), q=6)),
    ("sobol-dimensions", lambda: torch.quasirandom.SobolEngine(30000)),
    (
        "tree-differs",
        lambda: torch.utils._pytree.tree_unflatten(
            [1], torch.utils._pytree.tree_flatten((1, 2))[1]
        ),
    ),
    ("foreach-lengths", lambda: torch._foreach_add([ones(1)], [ones(1), ones(1)])),
    (
        "launcher-address",
        lambda: (
            __import__("importlib")
            .import_module("torch.distributed.elastic.rendezvous.utils")
            .parse_rendezvous_endpoint(":29500", 1)
        ),
    ),
    (
        "torchscript/not-an-int",
        lambda: torch.jit.CompilationUnit("def f(n):\n    for i in range(n):\n        pass\n"),
    ),
    ("program-not-callable", lambda: torch.export.ExportedProgram.__call__(None)),
    (
        "shape-propagation",
        lambda: (
            __import__("importlib")
            .import_module("torch.fx.passes.shape_prop")
            .ShapeProp(torch.fx.symbolic_trace(torch.nn.Linear(2, 2)))
            .propagate(torch.ones(3))
        ),
    ),
    (
        "zero-point-dtype",
        lambda: torch.fake_quantize_per_channel_affine(
            torch.ones(2, 2), torch.ones(2), torch.zeros(2).long(), 0, 0, 255
        ),
    ),
    (
        "functional-buffers",
        lambda: (
            __import__("importlib")
            .import_module("torch._functorch.make_functional")
            .make_functional(torch.nn.BatchNorm1d(2))
        ),
    ),
    (
        "unknown-argument/scheduler-verbose",
        lambda: optim.lr_scheduler.LRScheduler(optim.SGD([nn.Parameter(ones(1))]), -1, False),
    ),
    (
        "plateau-metric",
        lambda: optim.lr_scheduler.ReduceLROnPlateau(optim.SGD([nn.Parameter(ones(1))])).step(None),
    ),
    ("save-without-path", lambda: torch.save(ones(1))),
    ("workers-not-a-number", lambda: DataLoader([1], num_workers="2")),
    ("sample-keys", lambda: torch.utils.data.default_collate([{"a": 1}, {"b": 1}])),
    ("negative-length", lambda: len(DataLoader(type("D", (), {"__len__": lambda _: -1})()))),
    (
        "unknown-argument/tensor-dataset",
        lambda: torch.utils.data.TensorDataset(data_tensor=ones(1)),
    ),
    ("compose-list", lambda: torchvision.transforms.Compose(abs, abs)),
    ("picture-file-name", lambda: torchvision.utils.save_image(ones(3, 2, 2), "picture")),
    (
        "clips-too-long",
        lambda: torchvision.datasets.video_utils.VideoClips.compute_clips_for_video(
            torch.arange(2), 8, 1, 30, None
        ),
    ),
    ("patch-size", lambda: torchvision.models.vit_b_16(image_size=30)),
    (
        "transform-input/dtype",
        lambda: torchvision.transforms.functional.to_pil_image(np.ones((2, 2, 3), dtype="int64")),
    ),
    (
        "drawing-channels",
        lambda: torchvision.utils.draw_segmentation_masks(ones(1, 2, 2).byte(), ones(2, 2).bool()),
    ),
]
PINS = "list(DataLoader([1], pin_memory=True))"
if not torch.accelerator.is_available():
    ONE_LINERS += [
        ("no-gpu-found" if torch.version.cuda else "cpu-build", lambda: ones(1).cuda()),
        ("cpu-build", lambda: ones(1, device="xpu")),
        # In a child, since the simulated device may be this process's accelerator by now.
        ("pinning", lambda: python(f"from torch.utils.data import *; {PINS}")),
        (
            "no-gpu-events",
            lambda: python("import torch.autograd.profiler as p; p.profile(use_device='cuda')"),
        ),
        ("saved-on-gpu", lambda: torch.load(saved(ones(1)), "cuda")),
    ]
GONE = set()  # what this release cannot say
if torch.__version__ >= "2.16":
    GONE = {"tracer", "not-torchscript", "torchscript", "script-archive", "constant-output"}
    GONE |= {"traced-input-type", "too-large", "not-lite", "mobile-unsupported", "traced-twice"}
    GONE |= {"unrecognised-archive"}
elif torch.__version__ < "2.14":
    GONE = {"target-dimensions/label-dtype"}
for entry, function, *said in ONE_LINERS:
    provokes(entry, *said)(function)
