"""Making a drill, and working on it."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random

import nbformat
import pytest

import torchclinic
from tests.drill_pack import new_pack
from tests.programs_tried import PROGRAMS
from torchclinic import packs
from torchclinic.checking.catalog import chapters_teaching
from torchclinic.checking.progress import ProgressFolder
from torchclinic.cli import main
from torchclinic.drills import papers, practice
from torchclinic.drills.editing import edited
from torchclinic.drills.making import make
from torchclinic.drills.naming import draw_names, renamed, renamed_prose
from torchclinic.drills.planning import Plan, draw_plan, stock_of
from torchclinic.errors import CheckFailed, ClinicError
from torchclinic.mistakes import registry

STORED = Path(__file__).with_name("stored")


def printed(capsys, *arguments, status=0):
    capsys.readouterr()
    assert main([*map(str, arguments), "--json"]) == status
    return json.loads(capsys.readouterr().out)


def opened(path):
    """A function that runs a text as the program's cell, and checks it; and the drill's id."""
    cells, namespace = {cell.id: cell.source for cell in nbformat.read(path, 4).cells}, {}
    [id] = [each for each in cells if each.startswith("drill--")]
    exec(f"{cells['pack']}\n{cells['set-up']}", namespace)
    return lambda code: exec(f"{code}\n{cells[f'check-{id}']}", namespace), id


def test_there_are_enough_programs_and_kinds_of_fault():
    kinds = {fault.mistake for source in PROGRAMS for fault in source.program.faults}
    assert len(PROGRAMS) >= 10 and len(kinds) >= 50 and kinds <= registry().keys()


def test_a_seed_gives_one_drill_and_no_notebook_is_replaced(capsys):
    options = "--seed", 7, "--faults", 2, "--chapters", "05"
    first, again, key = (
        printed(capsys, "drill", *options, *more) for more in ([], [], ["--solved"])
    )
    assert first["faults"] == 2 and first["path"] != again["path"]
    assert Path(first["path"]).read_bytes() == Path(again["path"]).read_bytes()
    nbformat.validate(nbformat.read(first["path"], 4))
    graded = printed(capsys, "check", first["path"], key["path"], status=1)["notebooks"]
    assert [(each["score"], each["max_score"]) for each in graded] == [(0, 2), (2, 2)]


def test_making_one_imports_no_torch():
    code = "import sys, torchclinic; torchclinic.drill(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert len(list(Path().glob("drill-*.ipynb"))) == 1


def test_a_drill_of_generator_1_still_grades(capsys):
    [result] = printed(capsys, "check", STORED / "generator-1.ipynb", status=1)["notebooks"]
    [case] = result["cases"]
    assert case["diagnosis"]["headline"] == "2 faults remain." and result["score"] == 0


def test_from_symptoms_to_a_pass_and_progress(capsys):
    written = practice.write_drill(Path(), ["05"], faults=2, seed=1)
    check, id = opened(written.path)
    with pytest.raises(CheckFailed, match="2 faults remain") as failed:
        check(written.drill.starter)
    assert "line" not in str(failed.value).partition("The code that")[0].split()
    check(written.drill.key)
    torchclinic.progress()
    said = " ".join(capsys.readouterr().out.split())
    assert said.count("Taught in") == 2 and "found 2 unaided" in said
    for fault in written.drill.planted:
        assert said.count(registry()[fault.mistake].headline) == 2
    torchclinic.starter(id)
    assert written.drill.starter.splitlines()[-1] in capsys.readouterr().out


@pytest.mark.parametrize("aid", ["hint", "solution"])
def test_a_fault_found_with_help_is_not_counted(aid):
    written = practice.write_drill(Path(), ["05"], faults=1, seed=2)
    check, id = opened(written.path)
    getattr(torchclinic, aid)(id)
    torchclinic.starter(id)
    check(written.drill.key)
    assert ProgressFolder.nearby().get(id).solved and not ProgressFolder.nearby().found_unaided()
    assert ProgressFolder.nearby().get(id).mistakes == (written.drill.planted[0].mistake,)


def test_a_symptom_that_an_edit_brought_is_called_new(tmp_path):
    pack = packs.use(new_pack(tmp_path / "robots"))
    drills = (practice.write_drill(Path(), faults=1, seed=n, own=[pack]) for n in range(9))
    written = next(each for each in drills if each.drill.planted[0].mistake != "wrong-axis")
    check, _ = opened(written.path)
    with pytest.raises(CheckFailed, match="did not show symptom 1 as it"):
        check(edited(written.drill.key, {"(0)": "(1)"}))


@pytest.mark.parametrize("numbers", [["01"], ["02", "03"], ["05", "08"], ["10"], ["13"]])
def test_faults_come_from_the_chapters_that_are_named(numbers):
    stems = {packs.find_chapter(number).stem for number in numbers}
    for seed in range(20):
        plan = draw_plan(stock_of(PROGRAMS, stems), None, Random(seed))
        assert all(chapters_teaching(fault.mistake) & stems for fault in plan.faults)
        assert plan.source.program.after <= max("02", *numbers)


def test_the_default_follows_the_learner(monkeypatch):
    def planted():
        monkeypatch.setattr(practice.secrets, "randbits", Random(0).getrandbits)
        drills = [practice.write_drill(Path(), faults=2).drill for _ in range(30)]
        return Counter(fault.mistake for drill in drills for fault in drill.planted)

    progress = ProgressFolder.nearby()
    for number in "02", "05":
        progress.update(packs.find_chapter(number).cases[0].id, solved=True)
    before = planted()
    assert all(chapters_teaching(each) & {"02_autograd", "05_training"} for each in before)
    progress.update("clipping-does-not-stop-spikes", hints=2)
    assert planted()["clipping-does-nothing"] >= 2 * max(2, before["clipping-does-nothing"])


def test_what_is_right_varies_too():
    for source in PROGRAMS:
        stock, randoms = {source: source.program.faults}, map(Random, range(20))
        assert len({make(draw_plan(stock, 1, random), random).key for random in randoms}) == 20


def test_renaming_leaves_attributes_keywords_and_plain_words():
    code = (
        'def fit(model, lr):  # fit `model`\n    return go(model.loss, f"{model} model", lr=lr)\n'
    )
    names = draw_names(code, {"lr": ["rate"], "model": ["net"]}, {"fit"}, Random(1))
    assert "lr" not in names and names["fit"] != "fit"
    assert renamed(code, {"model": "net"}) == (
        'def fit(net, lr):  # fit `net`\n    return go(net.loss, f"{net} model", lr=lr)\n'
    )
    assert renamed_prose("a model, `f(model)`", {"model": "net"}) == "a model, `f(net)`"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"faults": 5}, "1 to 4"),
        ({"seed": "../x"}, "whole number"),
        ({"chapters": 99}, "no chapter"),
        ({"chapters": 0}, "No drill"),
    ],
)
def test_what_cannot_be_drawn_is_refused(options, message):
    with pytest.raises(ClinicError, match=message):
        torchclinic.drill(**options)
    assert not list(Path().glob("*.ipynb"))


def test_pack_check_proves_a_program_and_names_a_fault_that_does_not_show(tmp_path, capsys):
    root = new_pack(tmp_path / "robots")
    assert main(["pack", "check", str(root), "--seeds", "1"]) == 0
    source = root / "solutions" / "src" / "drills" / "gauges.py"
    source.write_bytes(source.read_bytes().replace(b"readings.mul_(", b"readings.mul("))
    capsys.readouterr()
    practice.programs_of.cache_clear()
    assert main(["pack", "check", str(root), "--seeds", "1"]) == 1
    assert "should find input-changed" in capsys.readouterr().out


def test_a_paper_installs_on_colab_what_any_of_its_programs_needs():
    chosen = [each for each in PROGRAMS if each.name in ("rents", "export", "storyteller")]
    drills = {each.name: make(Plan(each, each.as_written, ()), None) for each in chosen}
    first = papers.notebook(papers.Paper("Final", "", drills, {}))["cells"][0]
    assert len(drills) == 3 and "onnxruntime" in first["source"]
