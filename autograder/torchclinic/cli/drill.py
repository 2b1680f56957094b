"""`torchclinic drill`"""

import json
from argparse import Namespace
from pathlib import Path

from torchclinic import course, packs
from torchclinic.drills.practice import write_drill


def run(arguments: Namespace) -> int:
    folder = arguments.dir or Path.cwd()
    if not arguments.dir and folder == course.ROOT:
        folder /= "workspace"
    chapters = arguments.chapters
    own = [packs.use(root) for root in arguments.pack]
    written = write_drill(folder, chapters, arguments.faults, arguments.seed, arguments.solved, own)
    path, drill = written.path, written.drill
    if arguments.json:
        facts = {"program": drill.program, "faults": len(drill.planted), "seed": written.seed}
        print(json.dumps({"path": str(path), **facts}, indent=1))
    else:
        print(f"Wrote {path}: {drill.title}. Open it in JupyterLab.")
    return 0
