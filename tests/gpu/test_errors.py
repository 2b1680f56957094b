"""`explain` on the errors that only a GPU raises."""

import pytest

from torchclinic.triage.explaining import matches

pytestmark = pytest.mark.gpu
TWICE = "nn.DataParallel({}, device_ids=[0, 0])"  # two replicas need no second GPU
NCCL = "dist.init_process_group('nccl', store=dist.HashStore(), rank=0, world_size=1)"
ERRORS = [
    ("out-of-memory", "torch.empty(2**44, device='cuda')"),
    ("mixed-devices", "ones(2) + torch.ones(2)"),
    ("mixed-devices", "nn.Linear(2, 2)(ones(1, 2))"),
    ("mixed-devices", "nn.Conv1d(1, 1, 1).cuda()(torch.ones(1, 1, 2))"),
    ("mixed-devices", "nn.Conv1d(1, 1, 1)(ones(1, 1, 2))"),
    ("mixed-devices", "nn.LSTM(2, 2).cuda()(torch.ones(1, 1, 2))"),
    ("mixed-devices", "torch.ones(2)[ones(1).long()]"),
    ("mixed-dtypes", "ones(2, 2) @ ones(2, 2).half()"),
    ("numpy-needs-cpu", "ones(2).numpy()"),
    ("generator-device", "torch.rand(2, device='cuda', generator=torch.Generator())"),
    ("pinning-gpu-tensor", "ones(2).pin_memory()"),
    ("gpu-index-range", "F.embedding(ones(1).long() * 5, ones(3, 2)).sum().item()"),
    ("gpu-index-range", "ones(3)[ones(2).long() * 5].sum().item()"),
    ("gpu-index-range", "ones(3).gather(0, ones(2).long() * 5).sum().item()"),
    ("target-range", "F.cross_entropy(ones(1, 3), ones(1).long() * 5).item()"),
    ("device-assert", "torch._assert_async(ones() - 1); ones().item()"),
    ("bce-autocast", "with torch.autocast('cuda'): F.binary_cross_entropy(ones(1), ones(1))"),
    ("rnn-eval-backward", "nn.LSTM(2, 2).cuda().eval()(ones(1, 1, 2))[0].sum().backward()"),
    ("rnn-not-flat", "import copy; copy.deepcopy(nn.LSTM(2, 2).cuda())(ones(1, 1, 2))"),
    ("cuda-capture", "x = ones()\nwith torch.cuda.graph(torch.cuda.CUDAGraph()): x.item()"),
    (
        "cuda-graph-output",
        "f = torch.compile(lambda x: x.sin(), backend='cudagraphs')\n"
        "print([f(ones(2)) for _ in range(4)])",
    ),
    (
        "cuda-after-fork",
        "ones(); list(torch.utils.data.DataLoader("
        "[0], collate_fn=lambda _: ones(), num_workers=1, multiprocessing_context='fork'))",
    ),
    ("first-device", TWICE.format("nn.Linear(2, 2)") + "(ones(2, 2))"),
    (
        "gather-scalars",
        "class Sum(nn.Module): forward = lambda self, x: x.sum()\n"
        + TWICE.format("Sum()")
        + "(ones(2, 2))",
    ),
    (
        "replica-parameters",
        "class Asks(nn.PReLU): forward = lambda self, x: next(self.parameters())\n"
        + TWICE.format("Asks().cuda()")
        + "(ones(2, 2))",
    ),
    ("group-left-open", f"{NCCL}; dist.all_reduce(ones(1))"),
]


@pytest.mark.parametrize(("entry", "code"), ERRORS, ids=[entry for entry, _ in ERRORS])
def test_a_real_error_is_explained(entry, code, program):
    said = program(code, may_fail=True)
    assert [match.id for match in matches(said)[:1]] == [entry], said[-2500:]


def test_two_ranks_on_one_gpu(program):
    torchrun = "-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2"
    code = "dist.init_process_group('nccl'); dist.all_reduce(ones(1))"
    said = program(code, *torchrun.split(), may_fail=True, NCCL_SOCKET_IFNAME="lo")
    assert matches(said)[0].id == "shared-gpu", said[-2500:]


def test_a_gpus_file_where_the_gpu_is_hidden(program):
    program("torch.save(ones(1), 'gpu.pt')")
    for entry, code in [("saved-on-gpu", "torch.load('gpu.pt')"), ("no-gpu-found", "ones(1)")]:
        said = program(code, may_fail=True, CUDA_VISIBLE_DEVICES="")
        assert matches(said)[0].id == entry, said
