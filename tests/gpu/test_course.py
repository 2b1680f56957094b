"""The course's own tools beside a real GPU."""

import json

import pytest

from torchclinic.packs import COURSE

pytestmark = pytest.mark.gpu


def test_a_rank_with_a_gpu_of_its_own_uses_nccl(program):
    code = """
        from torchclinic.probes.ranks import launch, rank_device
        def step():
            model = nn.parallel.DistributedDataParallel(nn.Linear(2, 1).to(rank_device()))
            model(torch.ones(2, device=rank_device())).backward()
            dist.all_reduce(total := torch.ones(1, device=rank_device()))
            return total.device.type, total.item(), dist.get_backend_config()
        ones(1)
        [rank] = launch(step, size=1)
        print(rank.result, len(rank.collectives) > 1)
    """
    assert "('cuda', 1.0, 'cpu:gloo,cuda:nccl') True" in program(code)


def test_doctor_sees_the_gpu_and_that_it_is_hidden(program):
    code = "from torchclinic.cli import main; main(['doctor', '--json'])"
    healthy = json.loads(program(code))
    assert healthy["machine"]["gpus"][0]["name"] in healthy["machine"]["torch"]["devices"][0]
    hidden = json.loads(program(code, CUDA_VISIBLE_DEVICES=""))
    assert [f["id"] for f in hidden["findings"] if f not in healthy["findings"]] == ["gpu-hidden"]


def test_checks_pass_after_a_failed_kernel(program):
    code = """
        from contextlib import suppress
        from tests.trials import from_source
        from torchclinic.checking.catalog import case_files
        from torchclinic.checking.judge import judge
        with suppress(RuntimeError):
            F.embedding(ones(1).long() * 5, ones(3, 2)).sum().item()
        for case, path in case_files().items():
            if path.parent.name in ("autograd", "training", "amp"):
                verdict = judge(case, from_source(case, "solution"))
                assert verdict.passed, (case, verdict.error)
                print(verdict.note)
    """
    assert "Restart the kernel" in program(code)


def test_a_notebook_is_graded_on_cuda_in_a_confined_kernel(program):
    path = str(COURSE.solutions / "05_training.ipynb")
    arguments = ["check", path, "--device", "cuda", "--every-cell", "--timeout", "300"]
    said = program(f"from torchclinic.cli import main; raise SystemExit(main({arguments}))")
    assert "passed" in said and "Note:" not in said
