"""`torchclinic class init`"""

from argparse import Namespace

from torchclinic.packs import COURSE, find_chapter


def run(arguments: Namespace) -> int:
    chapters = list(COURSE.chapters)
    if arguments.chapters is not None:
        chapters = [find_chapter(name.strip()) for name in arguments.chapters.split(",")]
    from torchclinic.classroom.creating import create

    for line in create(arguments.dir, list(dict.fromkeys(chapters))):
        print(line)
    print(f"Hand out the notebooks in {arguments.dir / 'release'}. Those in source are solved.")
    return 0
