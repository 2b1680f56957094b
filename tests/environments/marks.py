"""Which chapters to try, and what full marks are."""

import json
import os
import shutil
import subprocess

from torchclinic.packs import COURSE, find_chapter

_CHOSEN = os.environ.get("TORCHCLINIC_TEST_CHAPTERS")
CHAPTERS = list(map(find_chapter, _CHOSEN.split(",")) if _CHOSEN else COURSE.chapters)


def copy_solutions(repository, folder):
    folder.mkdir()
    for chapter in CHAPTERS:
        shutil.copy(repository / "solutions" / chapter.notebook.name, folder)
    return folder


def assert_full_marks(environment, path, chapters):
    """Every cell runs. A lesson cell that raises costs no mark, but leaves a note."""
    program = environment.program("torchclinic")
    command = [program, "check", "--json", "--timeout", "600", "--every-cell", path]
    done = subprocess.run(command, env=environment.variables, capture_output=True, encoding="utf-8")
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert not report["errors"], "\n".join(report["errors"])
    cases = [case for notebook in report["notebooks"] for case in notebook["cases"]]
    wrong = [f"{c['id']} {c['status']}: {c['message']}" for c in cases if c["status"] != "passed"]
    notes = [f"{each['path']}: {note}" for each in report["notebooks"] for note in each["notes"]]
    wrong += [note for note in notes if "Beside the notebook, but left out" not in note]
    assert not wrong, "\n".join(wrong)
    assert {c["id"]: c["score"] for c in cases} == {
        case.id: case.points for chapter in chapters for case in chapter.cases
    }
    assert done.returncode == 0, done.stderr
    print(f"Full marks in {len(cases)} cases")
