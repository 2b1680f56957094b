"""Finding the reason and the learner's line in Dynamo's messages."""

import linecache
import re
from types import CodeType

from torchclinic.probes.graphs.capture import BreakOrRecompile
from torchclinic.probes.places import Place, is_learners, place

_TRACEBACK_LINE = re.compile(r'File "(.+?)", line (\d+), in (\S+)')
_GUARD_COMMENT = re.compile(r"# ([^#\n]+?):(\d+) in (\S+)")


def place_in(report: str) -> Place | None:
    """The learner's innermost line in the traceback that one of Dynamo's messages quotes."""
    for filename, number, function in reversed(_TRACEBACK_LINE.findall(report)):
        if is_learners(filename):
            return place(filename, _own_name(function), int(number))
    return None


def _own_name(function: str) -> str:
    """After a break, Dynamo runs the rest of a function under another name."""
    return re.sub(r"^torch_dynamo_resume_in_(.+)_at_\d+$", r"\1", function)


def compile_id(reason: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", reason.partition(":")[0])]


def read_recompile(report: str, code: CodeType) -> BreakOrRecompile:
    """The failed guard and the line that set it, or else the function's first line."""
    reason = report.splitlines()[0].partition(": ")[2].partition("  #")[0].strip()
    for tail, number, function in _GUARD_COMMENT.findall(report):
        # Dynamo cuts off the start of the path.
        for filename in (code.co_filename, *linecache.cache):
            if filename.endswith(tail):
                if is_learners(filename):
                    return BreakOrRecompile(
                        reason, place(filename, _own_name(function), int(number))
                    )
                break
    where = place_in(report)
    if where is None and is_learners(code.co_filename):
        where = place(code.co_filename, _own_name(code.co_name), code.co_firstlineno)
    return BreakOrRecompile(reason, where)
