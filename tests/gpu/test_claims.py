"""What the lessons say about CUDA and cannot show on a CPU."""

import re

import pytest

pytestmark = pytest.mark.gpu
BAD_TOKEN = """
    vectors = F.embedding(ones(1).long() * 5, ones(3, 2))
    print("launched", flush=True)
    vectors.sum().item()
"""
CLAIMS = {
    "04: a batch of your own class is pinned only if it says how": """
        class Batch:
            def __init__(self, samples):
                self.x = torch.tensor(samples)
        def first():
            return next(iter(torch.utils.data.DataLoader([1], collate_fn=Batch, pin_memory=True)))
        assert not first().x.is_pinned()
        Batch.pin_memory = lambda self: setattr(self, "x", self.x.pin_memory()) or self
        assert first().x.is_pinned()
    """,
    "05: sums vary, whatever cudnn.deterministic says, until all algorithms are deterministic": """
        x, at = torch.randn(10**6, device="cuda"), ones(10**6).long()
        def sums():
            return {ones(2).index_add(0, at, x)[1].item() for _ in range(20)}
        torch.backends.cudnn.deterministic = True
        assert len(sums()) > 1
        torch.use_deterministic_algorithms(True)
        assert len(sums()) == 1
    """,
    "06: the lines that wait are those that wait on the simulated device": """
        x, pinned = ones(4), torch.ones(4).pin_memory()
        torch.cuda.set_sync_debug_mode("error")
        def waits(line):
            try:
                eval(line)
            except RuntimeError as error:
                return "synchronizing" in str(error)
            return False
        for line in "x.sum().item(); x.cpu(); x[x > 0]; x.nonzero(); pinned.cuda()".split("; "):
            assert waits(line), line
        for line in "x @ x; x.shape; x.where(x > 0, x); pinned.cuda(non_blocking=True)".split("; "):
            assert not waits(line), line
    """,
    "06: freed memory stays reserved until the cache is emptied": """
        ones(2**24)
        assert torch.cuda.memory_allocated() == 0 and torch.cuda.memory_reserved() >= 2**26
        torch.cuda.empty_cache()
        assert torch.cuda.memory_reserved() == 0
    """,
    "06: an optimizer's state stays behind when the model moves": """
        optimizer = torch.optim.Adam((model := nn.PReLU()).parameters())
        model(torch.ones(1)).backward(), optimizer.step()
        assert optimizer.param_groups[0]["params"][0] is model.cuda().weight
        assert optimizer.state[model.weight]["exp_avg"].is_cpu
    """,
    "07: Python returns before the kernel has run": """
        x, done = ones(8192, 8192), torch.cuda.Event()
        x @ x, torch.cuda.synchronize()
        for _ in range(20):
            x @ x
        done.record()
        assert not done.query()
    """,
    "07: the profiler names the kernels and gives their times": """
        from torch.profiler import ProfilerActivity, profile
        with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as prof:
            ones(512, 512) @ ones(512, 512)
        timed = [row.key for row in prof.key_averages() if row.self_device_time_total]
        assert "aten::mm" in timed and any("gemm" in key for key in timed), timed
    """,
    "08: autocast is float16 by default, and raises softmax to float32": """
        with torch.autocast("cuda"):
            product = ones(2, 2) @ ones(2, 2)
            assert (product.dtype, product.softmax(1).dtype) == (torch.float16, torch.float32)
    """,
    "09: a CUDA graph replays on the old model's memory": """
        model, x, graph = nn.PReLU(init=1.0).cuda(), -ones(1), torch.cuda.CUDAGraph()
        with torch.no_grad(), torch.cuda.graph(graph):
            y = model(x)
        old, model = model, nn.PReLU(init=2.0).cuda()
        graph.replay()
        assert y.item() == -1
        old.load_state_dict(model.state_dict()), graph.replay()
        assert y.item() == -2
    """,
    "11: the GPU's generator has a state of its own": """
        on_cpu, on_gpu = torch.get_rng_state(), torch.cuda.get_rng_state()
        first = torch.rand(4, device="cuda")
        torch.set_rng_state(on_cpu)
        assert not torch.equal(first, torch.rand_like(first))
        torch.cuda.set_rng_state(on_gpu)
        assert torch.equal(first, torch.rand_like(first))
    """,
    "12: with deterministic algorithms, a seeded run gives the same bits": """
        from torchclinic.lessons.models import make_cnn
        def weights():
            torch.manual_seed(0)
            optimizer = torch.optim.Adam((model := make_cnn().cuda()).parameters())
            for x in torch.randn(20, 64, 1, 28, 28, device="cuda"):
                optimizer.zero_grad(), model(x).square().mean().backward(), optimizer.step()
            return nn.utils.parameters_to_vector(model.parameters())
        torch.use_deterministic_algorithms(True)
        assert torch.equal(weights(), weights())
    """,
}


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_claim_holds(claim, program):
    assert "held" in program(CLAIMS[claim] + "    print('held')")


@pytest.mark.parametrize(("variable", "fits"), [("", False), ("expandable_segments:True", True)])
def test_expandable_segments_cure_fragmentation(variable, fits, program):
    """Chapter 06's example, ten times as large: CUDA's allocator has sizes of its own."""
    code = """
        torch.cuda.set_per_process_memory_fraction(640 * 2**20 / torch.cuda.mem_get_info()[1])
        block = lambda size: torch.empty(size * 2**20, dtype=torch.uint8, device="cuda")
        block(600)
        left, middle = block(280), block(40)
        del left
        block(400)
        print("it fits")
    """
    said = program(code, may_fail=True, PYTORCH_ALLOC_CONF=variable)
    assert ("it fits" if fits else "reserved by PyTorch but unallocated") in said


def test_an_assert_is_reported_late_unless_launches_block(program):
    late = program(BAD_TOKEN, may_fail=True)
    assert "launched" in late and "device-side assert" in late and re.search("Assertion `", late)
    blocking = program(BAD_TOKEN, may_fail=True, CUDA_LAUNCH_BLOCKING="1")
    assert "launched" not in blocking and "device-side assert" in blocking


def test_after_an_assert_every_call_fails(program):
    code = """
        from contextlib import suppress
        with suppress(RuntimeError):
            F.embedding(ones(1).long() * 5, ones(3, 2)).sum().item()
        nn.Linear(2, 2).to("cuda")
    """
    said = program(code, may_fail=True)
    assert 'nn.Linear(2, 2).to("cuda")' in said and "device-side assert" in said
