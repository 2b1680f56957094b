"""`torchclinic pack build`"""

from argparse import Namespace

from torchclinic import packs
from torchclinic.authoring.build import build
from torchclinic.authoring.source import read_sources


def run(arguments: Namespace) -> int:
    pack = packs.use(arguments.dir)
    for step in build(read_sources(pack)):
        print(step)
    print(f"Hand out the notebooks in {arguments.dir / pack.notebooks.name}.")
    return 0
