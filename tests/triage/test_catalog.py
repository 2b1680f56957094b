import io
import itertools
import re
import tomllib
import traceback
import warnings
from pathlib import Path

import pytest
import torch
from torch import ones

from tests.triage import long_provocations, program_provocations  # noqa: F401 (they add to the list)
from tests.triage.provoking import PROVOCATIONS
from tests.triage.short_provocations import GONE
from torchclinic.packs import COURSE
from torchclinic.triage import wording
from torchclinic.triage.entries import entries
from torchclinic.triage.explaining import matches

RECORDED = tomllib.loads(Path(__file__).with_name("recorded.toml").read_text(encoding="utf-8"))
SAMPLES = [(entry, text) for part in RECORDED.values() for entry, text in part.items()]


def answers(found):
    """The first answer, as `entry` and as `entry/variant`."""
    own = [match for match in found[:2] if match.id == found[0].id]  # a guess follows its entry
    return [name for match in own for name in (match.id, f"{match.id}/{match.variant}")]


def what_it_says(function):
    """The traceback, or else the warnings."""
    torch.set_warn_always(True)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            function()
    except Exception as error:
        return "".join(traceback.format_exception(error))
    finally:
        torch.set_warn_always(False)
    return "\n".join(f"{each.category.__name__}: {each.message}" for each in caught)


@pytest.mark.parametrize(
    ("entry", "function", "said"), PROVOCATIONS, ids=lambda x: f"{x}"[:24] * isinstance(x, str)
)
def test_a_real_error_is_explained(entry, function, said):
    if entry in GONE or entry.partition("/")[0] in GONE:
        pytest.skip(f"torch {torch.__version__} no longer says this")
    text = what_it_says(function)
    found = matches(text)
    assert entry in answers(found), text[-1500:]
    assert [part for part in said if part not in found[0].cause] == [], text[-500:]


@pytest.mark.parametrize(("entry", "text"), SAMPLES, ids=[entry for entry, _ in SAMPLES])
def test_a_recorded_text_is_explained(entry, text):
    assert entry in answers(matches(text))


@pytest.mark.parametrize(
    ("entry", "function"),
    [
        ("some-dimensions", lambda: ones(2, 2, 2).diag()),
        ("some-shape", lambda: torch.linalg.cross(ones(2), ones(2))),
        ("some-dtype", lambda: torch.polar(ones(1).long(), ones(1))),
        ("some-setting", lambda: ones(3).quantile(2.0)),
        ("not-supported", lambda: ones(1, 2).to_mkldnn().transpose_(0, 1)),
    ],
)
def test_an_unknown_wording_is_guessed_at(entry, function):
    [match] = matches(text := what_it_says(function))
    assert (match.id, match.kind) == (entry, "guess"), text[-300:]


@pytest.mark.slow
def test_a_model_too_large_for_onnx_is_explained():
    """It takes 5 GB of memory."""
    layer = torch.nn.Linear(1, 1, bias=False)
    layer.weight = torch.nn.Parameter(ones(1, 1).expand(2**29 + 9, 1))
    text = what_it_says(lambda: torch.onnx.export(layer, (ones(0, 1),), io.BytesIO(), dynamo=False))
    assert "onnx-too-large" in answers(matches(text))


def test_every_entry_is_tried():
    raised = {entry.partition("/")[0] for entry, _, _ in PROVOCATIONS}
    # These are raised only where there is no GPU.
    raised |= {"no-gpu-found", "cpu-build", "pinning", "saved-on-gpu", "no-gpu-events"}
    known = {entry.id for entry in entries() if entry.wordings}
    assert known - raised == set(RECORDED["not-raised-here"])
    in_words = (e for e in entries() if e.symptoms or not (e.wordings or e.words))
    assert {entry.id for entry in in_words} == set(RECORDED["symptoms"])
    assert len(known) >= 100


VALUES = {"n": "2", "size": "2 GiB", "shape": "[2]", "dtype": "float", "device": "cpu", "name": "x"}


def spellings(each):
    """Texts that a wording matches: one for each combination of its choices."""
    text = re.sub(r"\{\w+:(\w+)\}", lambda field: VALUES[field[1]], re.sub("[…¶]", " ", each))
    choices = (part.split("|") for part in re.split("[<>]", text))
    return map("".join, itertools.product(*choices))


def can_be_the_answer(entry, variant):
    texts = (
        text
        for ours, its in itertools.product(entry.wordings, variant.wordings)
        for a, b, c in itertools.product(spellings(entry.needs), spellings(ours), spellings(its))
        for text in (f"{a} {b} {c}", f"{a} {c} {b}", f"{a} {c}")
    )
    return any(f"{entry.id}/{variant.name}" in answers(matches(text)) for text in texts)


def test_no_variant_is_hidden_by_another_answer():
    given = {name for _, text in SAMPLES for name in answers(matches(text))}
    given |= {entry for entry, _, _ in PROVOCATIONS}
    variants = {f"{e.id}/{variant.name}": (e, variant) for e in entries() for variant in e.when}
    untried = sorted(variants.keys() - given)
    assert [name for name in untried if not can_be_the_answer(*variants[name])] == []


def test_a_variant_is_not_chosen_by_distant_text():
    error = "RuntimeError: expected scalar type Double but found Float"
    assert matches(f"x.half()\n{error}")[0].variant == "half"
    assert matches("x.half()\n" + "step 1 loss 0.5\n" * 99 + error)[0].variant == ""


def test_entries_name_real_chapters_cases_and_fields():
    cases = {case.id for chapter in COURSE.chapters for case in chapter.cases}
    assert len({entry.id for entry in entries()}) == len(entries())
    for entry in entries():
        assert entry.chapter in {chapter.name for chapter in COURSE.chapters}
        assert set(entry.cases) <= cases, entry.id
        for each in [*entry.wordings, *(w for variant in entry.when for w in variant.wordings)]:
            assert not wording.compiled(each).search(""), each
        groups = [wording.compiled(each).groupindex for each in entry.wordings]
        read = [{name.partition("_")[2] for name in names} for names in groups]
        for detail in entry.details:
            assert any(set(re.findall(r"\{(\w+)\}", detail)) <= names for names in read), entry.id
