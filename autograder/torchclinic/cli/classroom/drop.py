"""`torchclinic class drop`"""

from argparse import Namespace

from torchclinic.classroom.editing import drop
from torchclinic.classroom.folder import ClassFolder


def run(arguments: Namespace) -> int:
    folder = ClassFolder.find()
    [name] = folder.choose(arguments.assignment)
    drop(folder, name, arguments.cases)
    dropped = ", ".join(arguments.cases)
    print(f"{name}: dropped {dropped}. `torchclinic class grade` updates the marks.")
    return 0
