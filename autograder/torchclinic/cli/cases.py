"""`torchclinic cases`"""

import json
from argparse import Namespace

from torchclinic.checking.catalog import load_case
from torchclinic.cli.terminal import console, table
from torchclinic.packs import COURSE, find_chapter


def run(arguments: Namespace) -> int:
    chapters = list(map(find_chapter, arguments.chapters)) or COURSE.chapters
    listed = [(chapter, case) for chapter in chapters for case in chapter.cases]
    if arguments.json:
        cases = [
            {
                "id": case.id,
                "title": case.title,
                "points": case.points,
                "chapter": chapter.name,
                "kind": load_case(case.id).kind,
                "backends": load_case(case.id).backends,
            }
            for chapter, case in listed
        ]
        print(json.dumps({"cases": cases}, indent=1))
        return 0
    rows = table("chapter", "id", "title", "points")
    for chapter, case in listed:
        rows.add_row(chapter.stem, case.id, case.title, str(case.points))
    console().print(rows, f"{len(listed)} cases")
    return 0
