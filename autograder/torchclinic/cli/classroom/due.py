"""`torchclinic class due`"""

from argparse import Namespace

from torchclinic.classroom.deadlines import set_due
from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.lateness import CANVAS_DEDUCTS_TOO
from torchclinic.classroom.times import local
from torchclinic.cli.classroom.effects import showing_effects
from torchclinic.cli.terminal import say


def run(arguments: Namespace) -> int:
    folder = ClassFolder.find()
    [name] = folder.choose(arguments.assignment)
    with showing_effects(folder, name):
        penalty = set_due(folder, name, arguments.date, arguments.penalty)
        say(f"{name} is due at {local(arguments.date)}.")
        if penalty is None:
            say("Late work costs what nbgrader_config.py says: by default, nothing.")
        elif penalty == "zero":
            say(f"Late work scores 0. {CANVAS_DEDUCTS_TOO}")
        else:
            share, _, day = penalty.partition("/")
            cost = f"{share} of the points possible{' for each day begun' if day else ''}"
            say(f"Late work loses {cost}. {CANVAS_DEDUCTS_TOO if share != '0%' else ''}")
    return 0
