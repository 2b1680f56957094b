"""`torchclinic pack new`"""

import shlex
from argparse import Namespace

from torchclinic.authoring.new_pack import new_pack
from torchclinic.classroom.outputs import expect_free


def run(arguments: Namespace) -> int:
    expect_free(arguments.dir)
    chapter, case, answers = new_pack(arguments.dir)
    print(
        "Made a pack of one chapter with one case.",
        f"  the lesson, the starter and the solution: {chapter}",
        f"  the check and the hints:                  {case}",
        f"  the trial answers:                        {answers}",
        f"Next: torchclinic pack check {shlex.quote(str(arguments.dir))}",
        sep="\n",
    )
    return 0
