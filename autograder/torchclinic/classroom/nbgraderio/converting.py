"""The two jobs that nbgrader's own steps do for us: generating a release, and its late policy."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import AssignLatePenalties
from traitlets.config import Config, LoggingConfigurable

from torchclinic.errors import ClinicError

_SILENT = logging.Logger("nbgrader", logging.CRITICAL)


class _Generate(GenerateAssignment):
    """nbgrader only logs what went wrong, and then raises an error that refers to its log."""

    failure: Exception | None = None

    def init_assignment(self, *ids: Any) -> None:
        with self._noting_failure():
            super().init_assignment(*ids)

    def convert_single_notebook(self, notebook_filename: str) -> None:
        with self._noting_failure():
            super().convert_single_notebook(notebook_filename)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failure = error
            raise


def generate(config: Config, name: str, release_directory: Path) -> Path:
    """Returns the folder that was made. `release_directory` starts from the class folder."""
    coursedir = CourseDirectory(config=config, assignment_id=name)
    coursedir.release_directory = str(release_directory)
    parent = LoggingConfigurable(config=config, log=_SILENT)
    converter = _Generate(coursedir=coursedir, parent=parent, log=_SILENT, force=True)
    try:
        converter.start()
    except NbGraderException as error:
        failure = converter.failure
        # For the failures that it knows, nbgrader has advice of its own.
        cause = error if failure is None or failure is error.__context__ else failure
        raise ClinicError(f"nbgrader cannot generate {name} from its source: {cause}") from error
    return Path(coursedir.format_path(coursedir.release_directory, ".", name))


def late_policy(config: Config) -> Callable[[str, float, float], float | None]:
    """That of `nbgrader_config.py`: from a student, a score and the seconds late to a penalty."""
    step = AssignLatePenalties(config=config, log=_SILENT)
    step.init_plugin()
    return step.plugin_inst.late_submission_penalty
