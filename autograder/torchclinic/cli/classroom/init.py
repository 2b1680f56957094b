"""`torchclinic class init`"""

from argparse import Namespace
from pathlib import Path

from torchclinic import packs
from torchclinic.errors import ClinicError


def run(arguments: Namespace) -> int:
    chapters = [packs.find_chapter(name) for name in arguments.chapters]
    if not chapters and not arguments.pack:
        chapters = list(packs.COURSE.chapters)
    from torchclinic.authoring.source import read_source, read_sources
    from torchclinic.classroom.creating import create

    sources = [read_source(c.pack.sources / f"{c.stem}.py") for c in dict.fromkeys(chapters)]
    own = [packs.use(root) for root in dict.fromkeys(map(Path.resolve, arguments.pack))]
    if len({pack.name for pack in own}) < len(own):
        raise ClinicError("Two of these packs have one name. Give one of them another.")
    sources += [source for pack in own for source in read_sources(pack)]
    for line in create(arguments.dir, sources):
        print(line)
    print(f"Hand out the notebooks in {arguments.dir / 'release'}. Those in source are solved.")
    return 0
