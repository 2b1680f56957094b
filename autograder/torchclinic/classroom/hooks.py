"""What a class's `nbgrader_config.py` calls. Class folders name it, so it stays where it is."""

from typing import Any

from sqlalchemy import event
from sqlalchemy.orm import Session

_OURS = "torchclinic.classroom.plugins"
_GENERATE = f"""IncludeHeaderFooter InstantiateTests LockCells {_OURS}.RestoreStarters ClearOutput
CheckCellMetadata ComputeChecksums {_OURS}.SaveChangedCells ClearHiddenTests ClearMarkScheme
ComputeChecksums CheckCellMetadata"""


def plug_in(config: Any) -> None:
    config.GenerateAssignment.preprocessors = [
        name if "." in name else f"nbgrader.preprocessors.{name}" for name in _GENERATE.split()
    ]
    config.Autograde.exporter_class = f"{_OURS}.Autograder"
    config.Autograde.pre_convert_hook = f"{_OURS}.accept_any_name"
    config.GenerateFeedback.exporter_class = "torchclinic.classroom.feedback.plugins.Feedback"
    config.ExportApp.setdefault("plugin_class", f"{_OURS}.Export")
    config.HTMLExporter.sanitize_html = True
    config.HTMLExporter.filters = {"markdown2html": f"{_OURS}.markdown_without_scripts"}
    if not event.contains(Session, "before_flush", _before_a_write):
        event.listen(Session, "before_flush", _before_a_write)


def _before_a_write(session: Session, *_: object) -> None:
    if session.dirty:
        from torchclinic.classroom.feedback.plugins import withdraw_on_edit

        withdraw_on_edit(session)
