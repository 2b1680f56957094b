import copy
import os
import subprocess

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tests.notebooks import (
    FIRST,
    SECOND,
    THIRD,
    add_after,
    blank,
    cell,
    remove,
    save,
    solved,
    strip_marks,
)
from torchclinic.authoring import workspace
from torchclinic.authoring.merge import Draft
from torchclinic.cell_marks import digest
from torchclinic.checking.progress import ProgressFolder
from torchclinic.cli import main
from torchclinic.errors import ClinicError
from torchclinic.notebookio.matching import case_cells
from torchclinic.packs import COURSE

MINE = "def to_fractions(pixels):\n    return pixels / 255  # é"


def handed_out(notebook):
    notebook.metadata.torchclinic.cells = {c.id: digest(c.source) for c in notebook.cells}
    return notebook


def older_edition():
    notebook = blank()
    notebook.cells[0] = new_markdown_cell("# An older opening", id="lesson-old")
    cell(notebook, FIRST).source += "  # older"
    cell(notebook, SECOND).source += "  # older"
    cell(notebook, f"try-{SECOND}").source = "older_example()"
    remove(notebook, *(prefix + THIRD for prefix in ("", "story-", "try-", "check-")))
    return handed_out(notebook)


def merge(mine, new):
    draft = Draft(mine, new)
    draft.update()
    return draft.notebook()


def sources(notebook):
    return [c.source for c in notebook.cells]


@pytest.fixture
def folder(tmp_path):
    workspace.update(tmp_path / "my course")
    return tmp_path / "my course"


def read(folder):
    notebook = nbformat.read(folder / "00_start.ipynb", 4)
    nbformat.validate(notebook)
    return notebook


def test_a_new_workspace_has_every_chapter_and_git_ignores_it(folder):
    assert sorted(p.stem for p in folder.glob("*.ipynb")) == [c.stem for c in COURSE.chapters]
    subprocess.run(["git", "init", "-q"], check=True)
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


def test_a_folder_with_other_files_is_not_hidden_from_git(tmp_path):
    (tmp_path / "thesis.tex").touch()
    workspace.update(tmp_path)
    assert not (tmp_path / ".gitignore").exists()


def test_an_unchanged_course_touches_nothing(folder):
    mine = blank()
    cell(mine, FIRST).source = MINE
    before = save(mine, folder / "00_start.ipynb").read_bytes()
    assert workspace.update(folder) == []
    assert (folder / "00_start.ipynb").read_bytes() == before


def test_an_untouched_notebook_becomes_the_new_edition():
    assert merge(older_edition(), blank()) == blank()


def test_an_update_keeps_answers_edits_and_added_cells(folder):
    mine = older_edition()
    cell(mine, FIRST).source = MINE
    cell(mine, f"try-{SECOND}").source = "my_example()"
    cell(mine, f"try-{FIRST}").source = "my_other_example()"
    add_after(mine, "lesson-old", "after_the_opening = 1")
    add_after(mine, f"story-{FIRST}", "before_my_answer = 1")
    duplicate = add_after(mine, FIRST, "a_second_attempt = 1")
    duplicate.metadata = copy.deepcopy(cell(mine, FIRST).metadata)
    before = save(mine, folder / "00_start.ipynb").read_bytes()

    workspace.update(folder)
    after, new = sources(read(folder)), blank()
    at = after.index(MINE)
    assert after[at - 1 : at + 3] == [
        "before_my_answer = 1",
        MINE,
        "a_second_attempt = 1",
        "my_other_example()",
    ]
    assert after[:2] == [new.cells[0].source, "after_the_opening = 1"]
    assert after[after.index("my_example()") - 1] == cell(new, f"try-{SECOND}").source
    assert {cell(new, SECOND).source, cell(new, THIRD).source} <= set(after)
    assert len(after) == len(new.cells) + 4
    assert [p.read_bytes() for p in (folder / "backups").iterdir()] == [before]
    assert workspace.update(folder) == []


def test_the_answer_to_a_withdrawn_case_is_kept():
    mine, new = blank(), older_edition()
    new.metadata.torchclinic.cases.pop()
    cell(mine, THIRD).source = "def pick_device(): ..."
    kept = cell(merge(mine, new), THIRD)
    assert kept.source == "def pick_device(): ..." and "nbgrader" not in kept.metadata


def test_a_notebook_without_ids_or_metadata_is_matched_by_content(folder):
    mine = blank()
    cell(mine, FIRST).source = MINE
    expected = sources(mine)
    strip_marks(mine)
    save(mine, folder / "00_start.ipynb", encoding="utf-8-sig")
    workspace.update(folder)
    assert sources(read(folder)) == expected
    assert cell(read(folder), FIRST).source == MINE


@pytest.mark.parametrize("content", ['{"cells": [', '{"cells": []}'])
def test_a_damaged_or_foreign_file_is_left_until_a_reset(folder, content):
    path = folder / "00_start.ipynb"
    path.write_text(content, encoding="utf-8")
    assert "--reset 00_start" in workspace.update(folder)[0]
    assert path.read_text(encoding="utf-8") == content
    workspace.reset(folder, "00_start")
    assert read(folder) == blank()
    assert [p.read_text(encoding="utf-8") for p in (folder / "backups").iterdir()] == [content]


def test_resetting_a_case_restores_it_alone(folder):
    mine = blank()
    cell(mine, FIRST).source, cell(mine, SECOND).source = MINE, "is_recent = 1"
    add_after(mine, FIRST, "my_note = 1")
    save(mine, folder / "00_start.ipynb")
    for case_id in (FIRST, SECOND):
        ProgressFolder(folder).update(case_id, solved=True)
    workspace.reset(folder, FIRST)
    workspace.reset(folder, FIRST)
    assert cell(read(folder), FIRST).source == cell(blank(), FIRST).source
    assert {"is_recent = 1", "my_note = 1"} <= set(sources(read(folder)))
    assert [ProgressFolder(folder).get(case_id).solved for case_id in (FIRST, SECOND)] == [
        False,
        True,
    ]
    backups = [nbformat.read(p, 4) for p in (folder / "backups").iterdir()]
    assert sorted(MINE in sources(backup) for backup in backups) == [False, True]


def test_a_reset_takes_the_answer_out_of_every_cell_and_leaves_the_other_answer(folder):
    mine, second = blank(), "def is_recent(version):\n    return True  # mine"
    cell(mine, FIRST).source = f"{MINE}\n\n{second}"
    remove(mine, SECOND)
    add_after(mine, f"check-{FIRST}", f"my_note = 1\n{MINE}")
    save(mine, folder / "00_start.ipynb")
    assert "at the end" not in workspace.reset(folder, FIRST)
    after = sources(read(folder))
    assert [text for text in after if text not in sources(blank())] == [second, "my_note = 1"]
    assert cell(blank(), SECOND).source not in after


def test_a_reset_moves_its_case_behind_an_import_that_may_hold_the_answer(folder):
    mine = blank()
    add_after(mine, FIRST, "from answers import *")
    save(mine, folder / "00_start.ipynb")
    assert "at the end" in workspace.reset(folder, FIRST)
    assert read(folder).cells[-3] == cell(blank(), FIRST)


def test_new_code_that_would_change_an_answer_comes_as_raw(folder):
    mine, rebinding = blank(), next(c for c in blank().cells if c.source.startswith("floats = "))
    mine.cells.remove(rebinding)
    handed_out(mine).cells.insert(0, new_code_cell("floats = 255"))
    cell(mine, FIRST).source = "def to_fractions(pixels):\n    return pixels / floats"
    save(mine, folder / "00_start.ipynb")
    assert "1 new cell is Raw" in workspace.update(folder)[0]
    assert cell(read(folder), rebinding.id).cell_type == "raw"


@pytest.mark.parametrize("chapter", COURSE.chapters, ids=lambda chapter: chapter.stem)
def test_a_solved_chapter_gains_a_new_case_in_its_place(chapter):
    new = nbformat.read(chapter.notebook, 4)
    solution = nbformat.read(COURSE.solutions / chapter.notebook.name, 4)
    gained, *others = case_cells(new)
    mine, expected = copy.deepcopy(new), copy.deepcopy(new)
    remove(mine, *gained.cell_ids)
    handed_out(mine)
    for case in others:
        cell(mine, case.id).source = cell(expected, case.id).source = cell(solution, case.id).source
    assert merge(mine, new) == expected


def test_a_new_case_comes_last_if_an_answer_may_read_any_name_above_it(folder):
    mine, own = blank(), case_cells(blank())[0].cell_ids
    ids = [each.id for each in mine.cells if each.id in own]
    remove(mine, *ids)
    cell(handed_out(mine), THIRD).source = "%run -i answers.py"
    save(mine, folder / "00_start.ipynb")
    [said] = workspace.update(folder)
    assert said.endswith(f"The new case {FIRST} comes last in the notebook.")
    assert sources(read(folder)) == sources(mine) + [cell(blank(), id).source for id in ids]


@pytest.mark.parametrize("has_marks", [True, False])
def test_a_renamed_notebook_is_updated_and_reset(folder, has_marks):
    mine, usual = older_edition(), folder / "00_start.ipynb"
    cell(mine, FIRST).source = MINE
    if not has_marks:
        strip_marks(mine)
    renamed = save(mine, folder / "my first chapter.ipynb")
    usual.unlink()
    scratch = new_notebook(cells=[new_code_cell(MINE), cell(blank(), f"check-{FIRST}")])
    others = [save(scratch, folder / "scratch.ipynb"), save(solved(), folder / "solution.ipynb")]
    assignment = older_edition()
    cell(assignment, f"check-{FIRST}").metadata.nbgrader.checksum = "0" * 32
    others.append(save(assignment, folder / "homework.ipynb"))
    before = [path.read_bytes() for path in others]

    [said] = workspace.update(folder)
    assert said.startswith(f"Updated {renamed.name}")
    assert {MINE, cell(blank(), THIRD).source} <= set(sources(nbformat.read(renamed, 4)))
    assert renamed.name in workspace.reset(folder, FIRST)
    assert MINE not in sources(nbformat.read(renamed, 4))
    workspace.reset(folder, "00")
    assert nbformat.read(renamed, 4) == blank()
    assert workspace.notebook_to_open(folder) == renamed
    assert not usual.exists() and [path.read_bytes() for path in others] == before


@pytest.mark.parametrize("fatal_write", [1, 2])
@pytest.mark.parametrize("command", [workspace.update, lambda f: workspace.reset(f, "start")])
def test_a_command_stopped_at_any_write_loses_nothing(folder, monkeypatch, command, fatal_write):
    mine = older_edition()
    cell(mine, FIRST).source = MINE
    before = save(mine, folder / "00_start.ipynb").read_bytes()
    writes, replace = [], os.replace

    def die(source, target):
        writes.append(target)
        if len(writes) == fatal_write:
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", die)
        command(folder)
    assert (folder / "00_start.ipynb").read_bytes() == before
    workspace.update(folder)
    assert MINE in sources(read(folder))


def test_bad_requests_are_refused(folder, tmp_path):
    with pytest.raises(ClinicError, match=f"Did you mean '{FIRST}'"):
        workspace.reset(folder, FIRST[:-1])
    with pytest.raises(ClinicError, match="not a workspace"):
        workspace.reset(tmp_path / "typo", "00")
    with pytest.raises(ClinicError, match="course's own files"):
        workspace.update(COURSE.notebooks)
    (folder / ".torchclinic/workspace.json").write_text('{"format": 99}', encoding="utf-8")
    with pytest.raises(ClinicError, match="newer"):
        workspace.update(folder)


def test_init_takes_the_folder_that_lab_does(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workspace, "default_folder", lambda: tmp_path / "usual")
    assert main(["init"]) == 0
    assert capsys.readouterr().out.startswith(f"Added all {len(COURSE.chapters)} chapters.\n")
    (tmp_path / "usual" / "00_start.ipynb").unlink()
    assert main(["init"]) == 0 and capsys.readouterr().out.startswith("Added 00_start.\n")
    save(solved(), tmp_path / "usual" / "00_start.ipynb")
    assert main(["init", "--reset", "00"]) == 0
    assert cell(read(tmp_path / "usual"), FIRST).source == cell(blank(), FIRST).source
