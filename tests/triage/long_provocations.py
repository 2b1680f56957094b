"""Errors and warnings that take a few steps, or a process, to provoke."""

import copy
import ctypes.util
import io
import os
import pickle
import runpy
import socket
from contextlib import nullcontext, redirect_stderr, suppress
from datetime import timedelta
from pathlib import Path
from unittest import TestCase, mock

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn, ones, optim
from torch._subclasses import FakeTensorMode
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

from tests.triage.provoking import (
    TORCH,
    Does,
    compiled,
    exported,
    group,
    ints,
    leaf,
    needs_linux,
    onnx_session,
    provokes,
    python,
    sgd,
)


@provokes("old-backward-hook")
def _():
    (model := Does(lambda x: (x * 2, x * 3))).register_backward_hook(print)
    model(leaf())


@provokes("main-guard")
def _():
    python("import multiprocessing as m; p = m.get_context('spawn').Process(); p.start(); p.join()")


@provokes("worker-pickle")
def _():
    list(DataLoader([1], num_workers=1, collate_fn=lambda x: x, multiprocessing_context="spawn"))


@provokes("scheduler-steps", "for 2 steps")
def _():
    scheduler = optim.lr_scheduler.OneCycleLR(sgd(), 0.1, 2)
    for _ in range(4):
        scheduler.step()


@provokes("checkpoint-recompute")
def _():
    sizes = [2, 3]
    checkpoint(lambda x: x[: sizes.pop()].exp(), leaf(), use_reentrant=False).sum().backward()


def unscale(weight, times):
    scaler, optimizer = torch.amp.GradScaler("cpu"), sgd(weight)
    scaler.scale(weight.sum()).backward()
    for _ in range(times):
        scaler.unscale_(optimizer)


provokes("unscale-twice")(lambda: unscale(leaf(), 2))
provokes("half-gradients")(lambda: unscale(nn.Parameter(ones(2).half()), 1))


@provokes("recompile-limit")
def _():
    function = compiled(lambda x: x + 1, dynamic=False)
    for size in range(20):
        function(ones(size))


@provokes("no-fake-kernel")
def _():
    @torch.library.custom_op("provoked::same", mutates_args=())
    def same(x: torch.Tensor) -> torch.Tensor:
        return x.clone()

    compiled(lambda x: same(x))(ones(2))


@provokes("no-compiler")
def _():
    from torch._inductor.cpp_builder import cpp_compiler_search

    cpp_compiler_search(("no-such-compiler",))


@provokes("unused-parameters")
def _():
    (model := nn.PReLU()).spare = nn.PReLU()
    with group():
        wrapped = DistributedDataParallel(model)
        for _ in range(2):
            wrapped(ones(2)).sum().backward()


@provokes("ready-twice")
def _():
    def once(x):
        return checkpoint(model.layer, x, use_reentrant=True)

    (model := Does(lambda x: model.last(once(once(model.first(x)))))).layer = nn.PReLU()
    model.first, model.last = nn.PReLU(), nn.PReLU()
    with group():
        wrapped = DistributedDataParallel(model)
        for _ in range(2):
            wrapped(leaf()).sum().backward()


@provokes("group-twice")
def _():
    with group(), group():
        pass


@provokes("models-differ")
def _():
    with group():
        DistributedDataParallel(nn.ReLU())


@provokes("backend-missing")
def _():
    dist.init_process_group("mpi")


@provokes("dtensor-mix")
def _():
    from torch.distributed.tensor import distribute_tensor, init_device_mesh

    with group():
        distribute_tensor(ones(2), init_device_mesh("cpu", (1,))) + ones(2)


@provokes("port-taken")
def _():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        dist.TCPStore("127.0.0.1", taken.getsockname()[1], is_master=True)


@provokes("ranks-cannot-meet")
def _():
    dist.TCPStore("127.0.0.1", 0, 2, True, timedelta(seconds=0.2))


@provokes("anomaly", "Sqrt")
def _():
    with torch.autograd.set_detect_anomaly(True):
        (-leaf()).sqrt().sum().backward()


@provokes("nondeterministic")
def _():
    torch.use_deterministic_algorithms(True)
    try:
        ones(2).put_(ints(0), ones(1))
    finally:
        torch.use_deterministic_algorithms(False)


@provokes("export-constraints")
def _():
    exported(lambda x: x.view(4), ones(4), dynamic_shapes=({0: torch.export.Dim("batch")},))


@provokes("onnx-operator")
def _():
    torch.onnx.export(Does(torch.linalg.eigvalsh).eval(), (ones(2, 2),), verbose=False)


@provokes("onnx-export-failed")
def _():
    torch.onnx.export(Does(lambda x: 1 / 0).eval(), (ones(2),), verbose=False)


@provokes("onnx-external-data")
def _():
    load = onnx_session(external_data=True)
    os.remove("m.onnx.data")
    load()


@provokes("toolkit")
def _():
    from torch.utils import cpp_extension

    with mock.patch.object(cpp_extension, "CUDA_HOME", None):
        cpp_extension.CUDAExtension("x", [])


@provokes("numpy-mismatch")
def _():
    python("import sys; sys.modules['numpy'] = None; import torch; torch.ones(1).numpy()")


def two_ranks(work):
    """Threads are enough for gloo, and each gets its own group."""
    from concurrent.futures import ThreadPoolExecutor

    store, options = dist.HashStore(), dist.ProcessGroupGloo._Options()
    options._devices = [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
    with ThreadPoolExecutor(2) as pool:
        work(list(pool.map(lambda rank: dist.ProcessGroupGloo(store, rank, 2, options), range(2))))


@provokes("collective-timeout")
def _():
    two_ranks(lambda groups: groups[0].recv([ones(1)], 1, 0).wait(timedelta(seconds=0.1)))


@provokes("peer-gone")
def _():
    def work(groups):
        del groups[1]
        groups[0].allreduce([ones(1)]).wait()

    two_ranks(work)


@provokes("anomaly-trace")
def _():
    with torch.autograd.set_detect_anomaly(True), suppress(RuntimeError):
        (-leaf()).sqrt().sum().backward()


@provokes("step-replaced")
def _():
    scheduler = optim.lr_scheduler.StepLR(optimizer := sgd(), 1)
    optimizer.step = print
    scheduler.step()


@provokes("groups-changed")
def _():
    scheduler = optim.lr_scheduler.ReduceLROnPlateau(optimizer := sgd(), patience=0, min_lr=[0])
    optimizer.add_param_group({"params": [leaf()]})
    for loss in (1, 2):
        scheduler.step(loss)


@provokes("attention-kernel")
def _():
    from torch.nn.attention import SDPBackend, sdpa_kernel

    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        F.scaled_dot_product_attention(*[ones(1, 1, 2, 2)] * 3)


@provokes("sync-batch-norm")
def _():
    with group():
        DistributedDataParallel(nn.SyncBatchNorm(2))


@provokes("launcher-notes")
def _():
    with mock.patch.dict(os.environ):
        os.environ.pop("OMP_NUM_THREADS", None)
        python("", "-m", "torch.distributed.run", "--nproc-per-node=2")


@provokes("complex-rate")
def _():
    optimizer = optim.Adam([weight := leaf()])
    optimizer.param_groups[0]["lr"], weight.grad = (-1) ** 0.9, ones(3)
    optimizer.step()


@provokes("launcher-signalled")
def _():
    python(
        "import os, time; os.kill(os.getppid(), 15); time.sleep(60)", "-m", "torch.distributed.run"
    )


@provokes("needless-search")
def _():
    python(
        "import torch, torch.distributed as d\n"
        "d.init_process_group('gloo', store=d.HashStore(), rank=0, world_size=1)\n"
        "from torch.nn.parallel import DistributedDataParallel as DDP\n"
        "m = DDP(torch.nn.PReLU(), find_unused_parameters=True)\n"
        "m(torch.ones(1)).backward()"
    )


@provokes("gloo-device")
def _():
    dist.ProcessGroupGloo.create_device(interface="no-such-one")


@provokes("gather-list")
def _():
    with group():
        dist.all_gather([ones(3)], ones(2))


@provokes("device-ids")
def _():
    with group():
        DistributedDataParallel(nn.PReLU(), device_ids=[0])


@provokes("gloo-failed")
def _():
    with group():
        dist.broadcast_object_list(None)


@provokes("no-grad-brackets")
def _():
    with torch.no_grad:
        pass


@provokes("old-fft")
def _():
    torch.fft(ones(2, 2), 1)


@provokes("sharded-checkpoint")
def _():
    python("import torch.distributed.checkpoint as c; c.load({}, checkpoint_id='absent')")


@provokes("sharding")
def _():
    from torch.distributed.fsdp import fully_shard

    with group():
        mixed = nn.Sequential(nn.PReLU(), nn.PReLU().double())
        fully_shard(mixed, mesh=dist.init_device_mesh("cpu", (1,)))(ones(1))


@provokes("source-changed")
def _():
    load = "import torch; torch.load('net.pt', weights_only=False)"
    save = "import torch, net; torch.save(net.Net(), 'net.pt', _use_new_zipfile_serialization=0)"
    for body, code in [("pass", save), ("changed = True", load)]:
        Path("net.py").write_text(f"import torch\nclass Net(torch.nn.Module): {body}\n", "utf-8")
        with suppress(RuntimeError) if code == save else nullcontext():
            python(code)


@provokes("open-files")
def _():
    python(
        "import resource, torch\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))\n"
        "options = dict(num_workers=1, multiprocessing_context='fork', timeout=20)\n"
        "list(torch.utils.data.DataLoader(range(200), **options))"
    )


@provokes("donated-buffers")
def _():
    function = torch.compile(lambda x: x.exp().sin().sum(), backend="aot_eager")
    function(leaf()).backward()
    function(leaf()).backward(retain_graph=True)


@provokes("outside-tensor")
def _():
    class Remembers(nn.Module):
        last = 0

        def forward(self, x):
            self.last = x + 1
            return x

    torch.export.export(Remembers(), (ones(2),))


@provokes("plugin-mismatch")
def _():
    (folder := Path("add_on-1.dist-info")).mkdir()
    (folder / "METADATA").write_text("Name: add_on\nVersion: 1\n", "utf-8")
    (folder / "entry_points.txt").write_text("[torch.backends]\nadd_on = add_on:load\n", "utf-8")
    python("import torch")


@provokes("loader-teardown")
def _():
    kind = torch.utils.data.dataloader._MultiProcessingDataLoaderIter
    python(f"from {kind.__module__} import {kind.__name__} as Iterator; object.__new__(Iterator)")


@provokes("shared-memory")
def _():
    """A mapped file that has shrunk gives the same signal as a full /dev/shm."""
    needs_linux()
    python(
        "import os, resource, torch\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "torch._C._set_worker_signal_handlers()\n"
        "batch = torch.from_file('batch', shared=True, size=4096)\n"
        "os.truncate('batch', 0)\n"
        "batch.zero_()"
    )


@provokes("shm-manager")
def _():
    needs_linux()
    python(
        "import os, torch\n"
        "os.environ['TMPDIR'] = os.path.abspath('absent')\n"
        "torch.multiprocessing.set_sharing_strategy('file_system')\n"
        "torch.ones(1).share_memory_()"
    )


@provokes("spawn-cut-short")
def _():
    needs_linux()
    python(
        "import os, multiprocessing.spawn as spawn, sys\n"
        "from_parent, to_child = os.pipe()\n"
        "os.close(to_child)\n"
        "sys.argv[1:] = ['--multiprocessing-fork']\n"
        "spawn.spawn_main(from_parent)"
    )


@provokes("queue-shared-cuda")
def _():
    ones(1, device="meta").share_memory_()


@provokes("pinning-gpu-tensor")
def _():
    # In a child, since the simulated device may have replaced `pin_memory` here.
    python("import torch; torch.ones(1, device='meta').pin_memory()")


@provokes("mixed-devices")
def _():
    F.scaled_dot_product_attention(ones(1, 2, 2, device="meta"), ones(1, 2, 2), ones(1, 2, 2))


@provokes("python-per-element")
def _():
    with FakeTensorMode():
        ones(1, device="cuda").apply_(abs)


@provokes("bce-autocast")
def _():
    before = torch.is_autocast_enabled("cuda")
    torch.set_autocast_enabled("cuda", True)  # `autocast` turns itself off without a GPU
    try:
        with FakeTensorMode():
            F.binary_cross_entropy(*[torch.empty(1, device="cuda")] * 2)
    finally:
        torch.set_autocast_enabled("cuda", before)


@provokes("flash-dtype")
def _():
    ones(1).to(torch.float8_e4m3fn) + ones(1)


@provokes("low-bit-product")
def _():
    a, scale = ones(16, 16, device="meta").to(torch.float8_e4m3fn), ones(16, device="meta")
    torch._scaled_mm(a, a.T, scale, scale)


@provokes("scaler-on-cpu")
def _():
    torch._amp_foreach_non_finite_check_and_unscale_([ones(1).to_sparse()], ones(1), ones(1))


@provokes("tf32-two-ways")
def _():
    python(
        "import torch\n"
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'\n"
        "torch.backends.cuda.matmul.allow_tf32"
    )


@provokes("gradient-layout")
def _():
    (weight := leaf(2, 3)).grad = ones(3, 2).T
    weight.sum().backward()


@provokes("integer-in-backward")
def _():
    class Rounds(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.abs())
        backward = staticmethod(lambda ctx, gradient: gradient.long())

    Rounds.apply(ones(1, dtype=torch.cfloat, requires_grad=True)).backward()


@provokes("step-on-gpu")
def _():
    (weight := leaf()).grad = ones(3)
    optim.Adam([weight], capturable=True).step()


@provokes("class-not-there")
def _():
    Path("models.py").write_text("class Net: pass", "utf-8")
    python(
        "import models, pickle\n"
        "pickled = pickle.dumps(models.Net())\n"
        "del models.Net\n"
        "pickle.loads(pickled)"
    )


@provokes("compile-notes")
def _():
    exported(lambda x: torch.cond(True, lambda y: y + 1, lambda y: y - 1, (x,)), ones(1))


@provokes("triton-kernel")
def _():
    @pytest.importorskip("triton").jit
    def kernel(pointer):
        pass

    kernel(torch.ones(1))


@provokes("onnx-new-default")
def _():
    with TestCase().assertLogs("torch.onnx._internal.exporter._compat", "WARNING") as logged:
        onnx_session(opset_version=17)
    raise RuntimeError(logged.records[0].getMessage())


@provokes("nothing-to-shard")
def _():
    from torch.distributed.fsdp import FullyShardedDataParallel

    with group():
        FullyShardedDataParallel(nn.PReLU(), device_id=torch.device("cpu"))


@provokes("wrong-rank-device")
def _():
    from torch.distributed.fsdp import FullyShardedDataParallel, ShardingStrategy

    with group():
        model = nn.PReLU().to("meta")
        FullyShardedDataParallel(
            model,
            sharding_strategy=ShardingStrategy.NO_SHARD,
            device_id=torch.device("cpu"),
            param_init_fn=lambda module: None,
        )


@provokes("first-device")
def _():
    nn.parallel.replicate(nn.PReLU(), [0, 1])


@provokes("integer-division")
def _():
    torch.addcdiv(ints(1), ints(1), ints(1))


@provokes("mps-dtype")
def _():
    ones(1).type("torch.mps.DoubleTensor")


@provokes("event-timing")
def _():
    torch.Event("cpu").elapsed_time(torch.Event("cpu"))


@provokes("cpu-notes")
def _():
    torch._C._nn.mkldnn_linear(ones(2, 3).to_mkldnn(), ones(4, 5).to_mkldnn())


@provokes("tensorboard-values")
def _():
    """The file is run alone, because its package needs TensorBoard."""
    helpers = runpy.run_path(str(TORCH / "utils/tensorboard/_utils.py"))
    helpers["convert_to_HWC"](ones(4, 3, 8, 8).numpy(), "CHW")


@provokes("operator-missing")
def _():
    torch.ops.aten.cudnn_convolution_backward_weight()


@provokes("undefined-tensor")
def _():
    torch.ops.aten.mm(None, ones(1, 1))


@provokes("internal-assert")
def _():
    torch._C._functorch._grad_decrement_nesting()


@provokes("not-lite")
def _():
    from torch.jit.mobile import _load_for_lite_interpreter

    torch.jit.trace(nn.PReLU(), ones(1)).save("model.pt")
    _load_for_lite_interpreter("model.pt")


@provokes("unrecognised-archive")
def _():
    from torch.jit.mobile import _get_model_bytecode_version

    Path("model.pt").write_bytes(b"not a model" * 10)
    _get_model_bytecode_version("model.pt")


@provokes("mobile-unsupported")
def _():
    class Forks(nn.Module):
        def forward(self, x):
            return torch.jit.wait(torch.jit.fork(torch.neg, x))

    torch.jit.script(Forks())._save_for_lite_interpreter("model.ptl")


@provokes("pillow-mismatch")
def _():
    from PIL import PILLOW_VERSION  # noqa: F401 (torchvision did this before 0.5)


@provokes("extension-without-gpu")
def _():
    if not torch.backends.cuda.is_built():
        pytest.skip("only a CUDA build says this")
    with mock.patch.dict(os.environ, CUDA_HOME="cuda", CUDA_VISIBLE_DEVICES=""):
        python("import torch.utils.cpp_extension")


@provokes("old-driver")
def _():
    needs_linux()
    if not torch.version.cuda or ctypes.util.find_library("cuda"):
        pytest.skip("this takes a CUDA build and no driver")
    torch.rand(1, generator=torch.Generator("cuda"))


@provokes("sender-gone")
def _():
    needs_linux()
    send = "from multiprocessing.reduction import ForkingPickler as P; import torch.multiprocessing"
    with suppress(RuntimeError):
        python(f"{send}; open('sent', 'wb').write(P.dumps(torch.ones(1)))")
    pickle.loads(Path("sent").read_bytes())


@provokes("lapack-argument")
def _():
    if not torch.backends.mkl.is_available():
        pytest.skip("this is how MKL refuses NaN")
    torch.linalg.lstsq(ones(3, 3) * torch.nan, ones(3, 1))


@provokes("dead-hook")
def _():
    (model := nn.Linear(1, 1)).register_load_state_dict_pre_hook(lambda *_: None)
    model = copy.copy(model)
    model.load_state_dict(model.state_dict())


@provokes("read-only-gpu-array")
def _():
    class Array:
        __cuda_array_interface__ = {"shape": (1,), "typestr": "<f4", "data": (0, True)}

    torch.as_tensor(Array())


@provokes("sharded-no-gradients")
def _():
    from torch.distributed.fsdp import FullyShardedDataParallel, ShardingStrategy

    with group():
        model = FullyShardedDataParallel(nn.Linear(1, 1), device_id=torch.device("cpu"))
        # A single rank falls back to no sharding, which clips in the ordinary way.
        with mock.patch.object(model._handle, "_sharding_strategy", ShardingStrategy.FULL_SHARD):
            model.clip_grad_norm_(1.0)


@provokes("launcher-takes-option")
def _():
    from torch.distributed.run import get_args_parser

    (parser := get_args_parser()).prog = "torchrun"
    with redirect_stderr(said := io.StringIO()), suppress(SystemExit):
        parser.parse_args(["script.py", "--r", "8"])
    raise RuntimeError(said.getvalue())


@provokes("onnx-checker-old")
def _():
    import onnx

    onnx.checker.check_model(onnx.ModelProto(ir_version=onnx.IR_VERSION + 1))


@provokes("export-mutation")
def _():
    from torch._functorch.aot_autograd import aot_export_module

    model = Does(lambda x: (x.mul_(2).sum(),))
    aot_export_module(model, [leaf() * 2], trace_joint=True, output_loss_index=0)


@provokes("no-memory-statistics")
def _():
    with mock.patch("torch.cuda.memory.is_initialized", return_value=False):
        torch.cuda.memory_summary(0)


@provokes("graphed-callables")
def _():
    torch.cuda.make_graphed_callables(nn.ReLU(), (1,))


@provokes("pipeline-stage")
def _():
    from torch.distributed.pipelining import PipelineStage, ScheduleGPipe

    losses = [lambda y: y.exp().mul_(2).sum(), torch.sum]  # the last step's cannot run backward
    with group():
        stage = PipelineStage(nn.Linear(2, 2), 0, 1, torch.device("cpu"))
        schedule = ScheduleGPipe(stage, 1, loss_fn=lambda y, target: losses[-1](y))
        while losses:
            schedule.step(ones(2, 2), target=ones(2))
            losses.pop()


@provokes("export-captured-nothing")
def _():
    torch._dynamo.export(lambda x: 1, same_signature=False)(ones(1))


@provokes("export-hidden-input")
def _():
    torch._dynamo.export(lambda x: x * torch.pi, specialize_float=False)(ones(1))
