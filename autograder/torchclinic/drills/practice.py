"""A drill for one learner: choosing it, and writing its notebook."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random

from torchclinic import packs
from torchclinic.cell_marks import digest
from torchclinic.checking.catalog import taught_by
from torchclinic.checking.progress import ProgressFolder
from torchclinic.drills import papers
from torchclinic.drills.making import Drill, make
from torchclinic.drills.planning import MOST_FAULTS, Stock, draw_plan, stock_of
from torchclinic.drills.sources import programs_of, sources_for
from torchclinic.errors import ClinicError
from torchclinic.files import write_json
from torchclinic.packs import COURSE, Pack

_FOR_NEWCOMERS = "01", "02", "03", "04", "05"
_CANDIDATES = 40
_OPENING = """\
The program below should meet its specification. It runs without an error, and has **{faults}**.
Some lines look odd and are right. Mend it or rewrite it, as you like.

The check lists the symptoms that it sees, and points at no line. Run the cells from the top,
and run the program's cell again after each edit.

To get this drill again: `{again}`"""


@dataclass(frozen=True)
class Written:
    path: Path
    drill: Drill
    seed: int


def write_drill(
    folder: Path,
    chapters: Sequence[str] = (),
    faults: int | None = None,
    seed: int | None = None,
    solved: bool = False,
    own: Sequence[Pack] = (),
) -> Written:
    """A `seed` gives one drill whatever the learner has done. No notebook is ever replaced."""
    if faults not in (None, *range(1, MOST_FAULTS + 1)):
        raise ClinicError(f"A drill has 1 to {MOST_FAULTS} faults, and not {faults!r}.")
    if not isinstance(seed, int | None):
        raise ClinicError(f"The seed must be a whole number, and not {seed!r}.")
    progress, stems = ProgressFolder.around(folder), [packs.find_chapter(c).stem for c in chapters]
    if seed is None and not stems and not own:
        stems = _worked_on(progress)
    stock = stock_of(sources_for(own, stems), stems)
    seed = _seed_for(progress, stock, faults) if seed is None else seed
    plan = draw_plan(stock, faults, random := Random(seed))
    drill = make(plan, random)

    options = [f"--seed {seed}"]
    options += [f"--chapters {','.join(stem[:2] for stem in stems)}"] if stems else []
    options += [f"--faults {faults}"] if faults else []
    options += [f"--pack {pack.name}" for pack in own]
    number = papers.in_words(len(drill.planted))
    opening = _OPENING.format(faults=number, again=" ".join(["torchclinic drill", *options]))
    if solved:
        opening = "This is the drill's key: the program with no fault."
    short = digest(drill.starter + drill.story) + "-key" * solved
    drills, files = {papers.case_id(f"n{short}"): drill}, papers.files_of([plan.source.pack])
    paper = papers.Paper(f"Drill: {drill.title}", opening, drills, files)

    stem = f"drill-{drill.program}-{seed}" + "-solved" * solved
    paths = (folder / (f"{stem}.ipynb" if n == 1 else f"{stem}-{n}.ipynb") for n in count(1))
    path = next(path for path in paths if not path.exists())
    write_json(path, papers.notebook(paper, solved=solved, knows_faults=not solved))
    return Written(path, drill, seed)


def _worked_on(progress: ProgressFolder) -> list[str]:
    begun = progress.everything()
    stems = [c.stem for c in COURSE.chapters if any(case.id in begun for case in c.cases)]
    try:
        stock_of(programs_of(COURSE), stems)
    except ClinicError:
        stems = []
    return stems or [packs.find_chapter(number).stem for number in _FOR_NEWCOMERS]


def _seed_for(progress: ProgressFolder, stock: Stock, faults: int | None) -> int:
    """Of some random seeds, most likely one whose drill has what the learner found hard."""
    trouble, found, taught = set[str](), progress.found_unaided(), taught_by()
    for case_id, record in progress.everything().items():
        trouble.update(record.mistakes, taught.get(case_id, ()) if record.hints else ())
    random = Random(secrets.randbits(64))
    seeds, weights = [random.randrange(100_000) for _ in range(_CANDIDATES)], []
    for seed in seeds:
        new = {fault.mistake for fault in draw_plan(stock, faults, Random(seed)).faults} - found
        if new & trouble:
            weights.append(10.0)
        else:
            weights.append(1.0 if new else 0.2)
    return random.choices(seeds, weights)[0]
