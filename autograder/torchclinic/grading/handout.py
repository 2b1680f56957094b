"""What a chapter held when a notebook was handed out. The course may have gained cases since."""

from nbformat import NotebookNode

from torchclinic.grading.master import Master
from torchclinic.notebookio.matching import case_cells, cases_seen, chapter_of
from torchclinic.notebookio.reading import about, read_notebook
from torchclinic.packs import COURSE, Chapter, read_pack
from torchclinic.packs.carrying import carried_by, unpacked


def as_handed_out(notebook: NotebookNode) -> tuple[Chapter, Master] | None:
    """A pack that the notebook carries is only read here. Its code runs in the kernel alone."""
    carriers = {packed: cell for cell in notebook.cells if (packed := carried_by(cell.source))}
    carried = [chapter for root in unpacked(*carriers) for chapter in read_pack(root).chapters]
    if (chapter := chapter_of(notebook, [*carried, *COURSE.chapters])) is None:
        return None
    original, given = read_notebook(chapter.notebook), _cases_given(notebook, chapter)
    later = {id for case in case_cells(original) if case.id not in given for id in case.cell_ids}
    original.cells = [*carriers.values(), *(c for c in original.cells if c.get("id") not in later)]
    return chapter, Master(chapter.stem, original)


def _cases_given(notebook: NotebookNode, chapter: Chapter) -> set[str]:
    """As its metadata lists them. Without that, all that are as old as the newest that it has."""
    editions = {case.id: case.edition for case in chapter.cases}
    seen, listed = set(cases_seen(notebook, editions)), about(notebook).get("cases")
    listed = [c for c in listed if isinstance(c, dict)] if isinstance(listed, list) else []
    if given := editions.keys() & {str(case.get("id")) for case in listed}:
        return seen | given
    newest = max(map(editions.__getitem__, seen), default=1)
    return {case_id for case_id, edition in editions.items() if edition <= newest}
