"""`torchclinic build`"""

from argparse import Namespace

from torchclinic.authoring import colab
from torchclinic.authoring.build import build, select, stale, write_notebooks
from torchclinic.authoring.source import read_source, read_sources
from torchclinic.packs import COURSE


def run(arguments: Namespace) -> int:
    sources = [read_source(path) for path in select(arguments.chapters)]
    if arguments.repo is not None:
        colab.set_repository(arguments.repo)
        for step in write_notebooks(read_sources(COURSE)):
            print(step)
        print(f"The Colab links {f'lead to {arguments.repo}' if arguments.repo else 'are off'}.")
        return 0
    if arguments.check:
        if problems := list(stale(sources)):
            print(*problems, "Run `torchclinic build`.", sep="\n")
            return 1
    else:
        for step in build(sources, force=arguments.force):
            print(step)
    print("The notebooks and solutions match their sources.")
    return 0
