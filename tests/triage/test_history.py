import json
import sys

import pytest
import torch
import torchvision
from torch import nn, ones

from scripts import index_names
from tests.triage.test_catalog import what_it_says
from torchclinic.triage import names
from torchclinic.triage.explaining import matches


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("module 'torch' has no attribute 'compile'", "`torch.compile` came with torch 2.0"),
        ("No module named 'torch._six'", "was last in torch 1.13"),
        ("cannot import name 'Hardswish' from 'torch.nn' (/x)", "came with torch 1.6"),
        ("No module named 'torchvision.transforms.v2'", "came with torchvision 0.15"),
        ("module 'torch' has no attribute 'device'", "torch 1.0 has `torch.device`"),
        ("load() got an unexpected keyword argument 'weights_only'", "came with torch 1.13"),
        ("__init__() got an unexpected keyword argument 'persistent_workers'", "`DataLoader("),
        ("'Upsample' object has no attribute 'recompute_scale_factor'", "came with torch 1.11"),
        ("Unknown builtin op: aten::scaled_dot_product_attention.", "came with torch 2.0"),
        ("[rank1]: module 'torch' has no\n[rank1]: attribute 'xpu'", "came with torch 2.3"),
    ],
)
def test_a_missing_name_is_dated(text, said):
    assert said in matches(text)[0].cause


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda: nn.Conv2D, "Did you mean `Conv2d`?"),
        (lambda: torch.cross_entropy, "There is `torch.nn.functional.cross_entropy`"),
        (lambda: ones(1).unsqeeze, "Did you mean `unsqueeze`?"),
        (lambda: torchvision.transforms.ToTenser, "Did you mean `ToTensor`?"),
        (lambda: nn.Linear(1, 1, bais=False), "`Linear(bais=...)`"),
    ],
)
def test_a_name_that_never_was(function, said):
    assert said in matches(what_it_says(function))[0].cause


@pytest.mark.parametrize(
    "text",
    [
        "TypeError: load() got an unexpected keyword argument 'Loader'",
        "TypeError: __init__() got an unexpected keyword argument 'verbose'",
        "TypeError: __init__() got an unexpected keyword argument 'num_classes'",
        "AttributeError: 'NoneType' object has no attribute 'dtype'  # under torch",
    ],
)
def test_the_same_name_in_another_library_is_not_dated(text):
    assert matches(text) == []


def test_a_name_that_was_missed_earlier_is_not_dated():
    log = "AttributeError: module 'torch' has no attribute 'xpu'\nImportError: cannot import name"
    assert "came with" not in matches(f"{log} 'x' from torch")[0].cause


@pytest.mark.parametrize("module", [torch, nn, nn.functional, torch.optim])
def test_the_index_agrees_with_this_release(module):
    this, listed = names.release(torch.__version__), names.members(module.__name__)
    if this > max(span.last for span in listed.values()):
        pytest.skip("this release is newer than the index")
    ours = [
        n for n, value in vars(module).items() if "torch" in str(getattr(value, "__module__", ""))
    ]
    assert len(ours) > 10
    assert [n for n in ours if n[0] != "_" and not listed[n].first <= this <= listed[n].last] == []


@pytest.mark.parametrize("kind", [torch.Tensor, nn.Module, torch.optim.Optimizer])
def test_the_index_has_this_releases_methods(kind):
    this, listed = names.release(torch.__version__), names.members(kind.__name__)
    if this > names.lifetime("torch", "torch").last:
        pytest.skip("this release is newer than the index")
    assert listed["to" if hasattr(kind, "to") else "step"].last >= this
    known = {*listed, "sim", "is_sim"}  # an earlier test may have registered the simulated device
    assert [name for name in vars(kind) if name[0] != "_" and name not in known] == []


def test_adding_a_release_extends_the_index(tmp_path, monkeypatch):
    (index := tmp_path / "names.txt").write_text("torch.nn 1.0-2.0 Gone Kept\n", encoding="utf-8")
    listed = {"torch.nn": ["Kept", "New", "__loader__"]}
    new = {"torch": "2.1.0+cpu", "torchvision": "0.16.0", "names": listed}
    (path := tmp_path / "names.json").write_text(json.dumps(new), encoding="utf-8")
    monkeypatch.setattr(index_names, "INDEX", index)
    monkeypatch.setattr(sys, "argv", ["index_names.py", str(path)])
    index_names.main()
    assert index.read_text(encoding="utf-8").splitlines() == [
        names.HEADER.strip(),
        "torch.nn 1.0-2.0 Gone",
        "torch.nn 1.0-2.1 Kept",
        "torch.nn 2.1-2.1 New",
    ]
