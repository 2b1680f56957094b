"""A sign of life in a notebook, while a check takes long."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from torchclinic.cards import in_ipython, prose
from torchclinic.cell_marks import PASSING
from torchclinic.settings import is_grading

PATIENCE = 0.7  # seconds
_NOTICE = prose(
    "Still checking… The first check that compiles, trains or starts ranks takes some seconds.",
    "opacity:0.8",
)


@contextmanager
def sign_of_life() -> Iterator[None]:
    """The notice goes away when the block ends."""
    if is_grading() or not in_ipython():
        yield
        return
    from IPython.display import DisplayHandle

    handle, shown = DisplayHandle(), threading.Event()

    def show() -> None:
        bundle = {"text/plain": _NOTICE.text, "text/html": _NOTICE.html}
        handle.display(bundle, raw=True, metadata={PASSING: True})
        shown.set()

    timer = threading.Timer(PATIENCE, show)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if shown.is_set():
            handle.update({"text/plain": "", "text/html": ""}, raw=True)
