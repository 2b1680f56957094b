"""`torchclinic init`"""

from argparse import Namespace

from torchclinic.authoring import workspace
from torchclinic.classroom.outputs import expect_free


def run(arguments: Namespace) -> int:
    expect_free(arguments.dir)
    if arguments.reset is not None:
        print(workspace.reset(arguments.dir, arguments.reset))
    else:
        print(*workspace.update(arguments.dir), f"Your workspace is {arguments.dir}", sep="\n")
    return 0
