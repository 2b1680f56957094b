"""`torchclinic class assign`"""

import os
from argparse import Namespace

from torchclinic.classroom.assigning import assign
from torchclinic.classroom.folder import ClassFolder


def run(arguments: Namespace) -> int:
    case_ids = arguments.cases
    release = assign(ClassFolder.find(), arguments.name, case_ids)
    print(f"{arguments.name}: added, with {len(case_ids)} case{'s' * (len(case_ids) > 1)}.")
    print(f"Hand out {os.path.relpath(release)}. The one in source is solved.")
    return 0
