"""`papermill IN OUT --engine torchclinic`: from papermill's arguments to `grade_chapter`.

papermill loads this file whenever it is imported, and grading imports papermill. So nothing
imports this file, and it imports grading only when it is used.
"""

import json
import os
from pathlib import Path
from textwrap import indent
from typing import Any

from nbformat import NotebookNode
from papermill.engines import Engine
from papermill.iorw import get_pretty_path, papermill_io
from papermill.log import logger

from torchclinic.errors import ClinicError
from torchclinic.settings import DEVICE_VARIABLE, DEVICES, SEED_VARIABLE, TIMEOUT

_VARIABLES = {"seed": SEED_VARIABLE, "device": DEVICE_VARIABLE}
_INJECTED_PATHS = "PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH"  # of --inject-paths


class Plugin(Engine):
    @classmethod
    def nb_kernel_name(cls, nb: NotebookNode, name: str | None = None) -> str:
        if name not in (None, "python3"):
            raise ClinicError(
                f"The torchclinic engine starts its own kernel, not {name!r}. Leave out --kernel."
            )
        return "python3"

    @classmethod
    def nb_language(cls, nb: NotebookNode, language: str | None = None) -> str:
        return "python"

    @classmethod
    def execute_notebook(cls, nb: NotebookNode, kernel_name: str, **options: Any) -> NotebookNode:
        from torchclinic.execution.launching import launcher_for
        from torchclinic.grading.grade import grade_chapter
        from torchclinic.grading.options import Settings
        from torchclinic.notebookio.reading import about, parse_notebook

        given, timeout = options["input_path"], options.get("execution_timeout")
        if timeout is not None and timeout <= 0:
            raise ClinicError(f"--execution-timeout must be above 0 seconds, not {timeout}.")
        parameters = nb.metadata.papermill.get("parameters", {})
        settings = Settings(timeout or TIMEOUT, every_cell=True, env=_environment(parameters))
        name = get_pretty_path(given)
        notebook = parse_notebook(json.dumps(nb).encode(), name)
        _comment_out_injected(notebook, parameters)
        about(notebook).pop("result", None)  # an interrupted run must not leave an earlier one's
        result = grade_chapter(notebook, name, _file(given), settings, **options)
        notebook.metadata.torchclinic = {**about(notebook), "result": result.as_json()}
        if warning := launcher_for(settings.rules()).warning():
            logger.warning(warning)
        logger.info(f"{name}: {result.score} of {result.max_score}")
        return notebook


def _environment(parameters: dict[str, Any]) -> dict[str, str]:
    """The variables that take the seed and the device to the checks."""
    for name in parameters:
        if name not in (*_VARIABLES, *_INJECTED_PATHS):
            raise ClinicError(f"There is no parameter {name!r}. There are `seed` and `device`.")
    if not (seed := str(parameters.get("seed", 0))).isdecimal():
        raise ClinicError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    device = parameters.get("device", os.environ.get(DEVICE_VARIABLE) or "auto")
    if device not in DEVICES:
        raise ClinicError(f"The device must be one of {', '.join(DEVICES)}, not {device!r}.")
    if device not in ("auto", "cpu", "sim"):
        from torchclinic.probes.devices import expect_present

        expect_present(device)
    return {_VARIABLES[name]: str(parameters[name]) for name in _VARIABLES if name in parameters}


def _comment_out_injected(notebook: NotebookNode, parameters: dict[str, Any]) -> None:
    """papermill's cell would bind `seed` and `device`, which lessons and answers use themselves."""
    injected = (c for c in notebook.cells if "injected-parameters" in c.metadata.tags)
    if parameters and (cell := next(injected, None)):
        cell.source = indent(cell.source, "# ", lambda line: not line.startswith("#"))


def _file(given: object) -> Path | None:
    """A notebook from a pipe or a URL has none."""
    handler = papermill_io.get_handler("local")
    started_in = handler.cwd(None)  # --cwd has taken us elsewhere since
    handler.cwd(started_in)
    path = os.path.join(started_in or "", given) if isinstance(given, str) else ""
    return Path(path) if os.path.isfile(path) else None
