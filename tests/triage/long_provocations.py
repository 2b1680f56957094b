"""Errors and warnings that take a few steps, or a process, to provoke."""

import os
import socket
from contextlib import nullcontext, suppress
from datetime import timedelta
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn, ones, optim
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

from tests.triage.provoking import (
    Does,
    compiled,
    exported,
    group,
    ints,
    leaf,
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
