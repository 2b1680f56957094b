"""`torchclinic init`"""

from argparse import Namespace

from torchclinic.authoring import workspace
from torchclinic.classroom.outputs import expect_free


def run(arguments: Namespace) -> int:
    folder = arguments.dir or workspace.default_folder()
    expect_free(folder)
    if arguments.reset is not None:
        print(workspace.reset(folder, arguments.reset))
    else:
        print(*workspace.update(folder), f"Your workspace is {folder}", sep="\n")
    return 0
