"""The papermill engine that executes a notebook for grading.

papermill's own engine stops at the first error, and runs the tests as the notebook has them. This
one follows a plan, in which the tests are the instructor's, and goes on past every failure.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from nbformat import NotebookNode
from papermill.engines import Engine, NotebookExecutionManager
from papermill.log import logger

from torchclinic.execution.outcome import Outcome
from torchclinic.execution.reviving import RevivingKernel
from torchclinic.grading.master import Master
from torchclinic.grading.restore import Step, ours
from torchclinic.grading.transcript import Transcript, has_passed, is_judged, verdict_of


class GradingEngine(Engine):
    @classmethod
    def execute_managed_notebook(
        cls,
        nb_man: NotebookExecutionManager,
        kernel_name: str,
        *,
        kernel: RevivingKernel,
        steps: list[Step],
        master: Master,
        done: Transcript,
        after_test: Callable[[Transcript], None],
        on_trial: Collection[str],
        spare: Collection[str],
        **options: Any,
    ) -> None:
        """Fill in `done` and the notebook. It stops if a test that is `on_trial` is not judged.

        Code that is `spare` runs only while a test is still to come, since it can affect no other.
        """

        def is_due(step: Step) -> bool:
            """A test that comes twice runs again unless it has passed."""
            if (name := step.tests) is None:
                return False
            return name not in done.tests or not has_passed(master, name, done.test(name))

        def is_needless(step: Step) -> bool:
            return step.code.strip() in spare and not any(map(is_due, steps[steps.index(step) :]))

        kernel.start()  # so that the first cell's duration is its own
        if not master.cases:  # nbgrader's kernel is told the notebook's path
            path = f"__import__('os').path.abspath({master.name + '.ipynb'!r})"
            kernel.run(f"__session__ = {path}", "aside")
        for index, steps_of_cell in groupby(steps, lambda step: step.cell):
            with _running_cell(nb_man, index, options) as outcomes:
                for step in steps_of_cell:
                    if (name := step.tests) is None:
                        if is_needless(step):
                            continue
                        done.outcomes[step] = kernel.run(step.code, step.role)
                    elif not is_due(step):
                        continue
                    else:
                        done.tests[name], done.outcomes[step] = step, _test(kernel, step, master)
                        after_test(done)
                        if name in on_trial and not is_judged(master, name, done.test(name)):
                            return
                    outcomes.append(done.outcomes[step])
        done.is_complete, done.is_late = True, kernel.is_late
        for cell in nb_man.nb.cells:  # text, and code that the plan leaves out
            if cell.metadata.papermill.status == nb_man.PENDING:
                cell.metadata.papermill.update(status=nb_man.COMPLETED, exception=False, duration=0)
                if nb_man.pbar is not None:
                    nb_man.pbar.update(1)


@contextmanager
def _running_cell(
    manager: NotebookExecutionManager, index: int | None, options: dict[str, Any]
) -> Iterator[list[Outcome]]:
    """Time a cell, and give it the outputs and the status of the outcomes put in the list.

    papermill raises for a cell with an error output or with `exception` set. A failure is a
    result here, so such a cell is only `failed`, and shows its error as text.
    """
    outcomes: list[Outcome] = []
    if index is None:  # a restored test that the notebook has no cell for
        yield outcomes
        return
    cell = manager.nb.cells[index]
    with suppress(IndexError):  # papermill trips over a cell that ends in `papermill_description=`
        manager.cell_start(cell, index)
    yield outcomes
    for outcome in outcomes:
        outputs = list(outcome.outputs)
        if outcome.status != "ok":
            cell.metadata.papermill.status = manager.FAILED
            said = (outcome.error and outcome.error.traceback) or outcome.problem
            outputs.append(NotebookNode(output_type="stream", name="stderr", text=f"{said}\n"))
        if cell.cell_type == "code":
            cell.execution_count, cell.outputs = outcome.count, cell.outputs + outputs
        for output in outputs:
            _echo(output, options)
    manager.cell_complete(cell, index)


def _echo(output: NotebookNode, options: dict[str, Any]) -> None:
    """For papermill's --log-output, --stdout-file and --stderr-file."""
    is_stream = output.output_type == "stream"
    if options["log_output"]:
        logger.info(output.text if is_stream else output.data.get("text/plain", ""))
    if is_stream and (file := options.get(f"{output.name}_file")):
        file.write(output.text)


def _test(kernel: RevivingKernel, step: Step, master: Master) -> Outcome:
    case = master.cases.get(str(step.tests))
    # A check leaves the process as it found it, so a new kernel need not repeat it.
    is_bare = case is not None and step.tests not in master.extended
    outcome = kernel.run(step.code, step.role, replay=not is_bare)
    if outcome.status == "ok" and outcome.shown_error and not is_bare:
        outcome = replace(outcome, status="error", error=outcome.shown_error)
    if outcome.status == "ok":
        canary = f"{ours('canary')}.canary({case.id!r})" if case else "assert False"
        if kernel.run(canary, "aside", replay=False).status == "ok":
            return Outcome("tampered")
    elif case and not is_bare and not outcome.is_fatal and not verdict_of(case.id, outcome):
        # The instructor's code failed before it came to the check, which has the diagnosis.
        check = kernel.run(f"{ours('notebook')}.{case.test}", "aside", replay=False)
        outcome.verdicts = check.verdicts
    return outcome
