"""A workspace that the released version made opens whole."""

import json

import nbformat

import torchclinic
from tests.notebooks import FIRST, SECOND, add_after, cell
from tests.release import released_file, released_python
from torchclinic.checking.progress import CaseProgress, ProgressFolder
from torchclinic.cli import main
from torchclinic.packs import COURSE

STUDYING = f"""
from torchclinic import check, hint
check({FIRST!r}, lambda pixels: pixels / 255)
hint({SECOND!r})
hint({SECOND!r})
"""


def work_on(path):
    """Solve each case but the last, edit the lesson and add cells. Returns the learner's texts."""
    notebook = nbformat.read(path, 4)
    solution = nbformat.read(released_file(f"solutions/{path.name}"), 4)
    mine = [[c for c in notebook.cells if c.id.startswith("lesson-") and c.cell_type == "code"][-1]]
    mine[0].source += "\n# my remark"
    for case in notebook.metadata.torchclinic.cases[:-1]:
        answer = cell(notebook, case.id)
        answer.source = cell(solution, case.id).source + "\n# by Zoë"
        mine += answer, add_after(notebook, case.id, f"my_note = {case.id!r}")
    nbformat.write(notebook, path)
    return {each.source for each in mine}


def test_its_answers_cells_and_progress_carry_over(tmp_path, monkeypatch, capsys):
    folder = tmp_path / "workspace"
    released_python("-m", "torchclinic", "init", folder)
    released_python("-c", STUDYING, cwd=folder)
    work = {path: work_on(path) for path in folder.glob("*.ipynb")}
    before = {path.read_bytes() for path in work}
    assert len(work) == 15

    assert main(["init", str(folder)]) == 0
    assert {path.read_bytes() for path in (folder / "backups").iterdir()} == before
    for chapter in COURSE.chapters:
        cells = nbformat.read(path := folder / chapter.notebook.name, 4).cells
        assert work.get(path, set()) <= {c.source for c in cells if c.cell_type == "code"}
        assert {f"check-{case.id}" for case in chapter.cases} <= {c.id for c in cells}

    progress = {FIRST: CaseProgress(solved=True), SECOND: CaseProgress(hints=2)}
    assert ProgressFolder(folder).everything() == progress
    monkeypatch.chdir(folder)
    torchclinic.progress()
    assert "Solved 1 of" in capsys.readouterr().out
    main(["check", "00_start.ipynb", "--json"])
    [result] = json.loads(capsys.readouterr().out)["notebooks"]
    assert [case["status"] for case in result["cases"]] == ["passed", "passed", "unattempted"]
