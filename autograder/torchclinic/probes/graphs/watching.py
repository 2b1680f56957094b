"""Listening to Dynamo while it captures, with our backend in the place of the real one."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo import convert_frame, output_graph, symbolic_convert, utils
from torch.fx import GraphModule

from torchclinic.probes.graphs.capture import BreakOrRecompile, Capture
from torchclinic.probes.graphs.isolation import default_settings, empty_caches
from torchclinic.probes.graphs.messages import compile_id, place_in, read_recompile

Kernels = Callable[[GraphModule], Callable[..., Any]]


@contextmanager
def watch(kernels: Kernels = lambda graph: graph.forward) -> Iterator[Capture]:
    """Record a block as if nothing had been compiled yet, and leave no trace of it in Dynamo.

    `kernels` turns each captured graph into the function that runs in its place.
    """
    seen = Capture()
    pinned: dict[CodeType, str] = {}  # where a function's latest graph fixed a symbolic size
    call_backend = output_graph.OutputGraph.call_user_compiler
    find_reasons = convert_frame.get_and_maybe_log_recompilation_reasons

    def counting_backend(graph: GraphModule, inputs: Any) -> Callable[..., Any]:
        index, run = len(seen.graphs), kernels(graph)
        seen.graphs.append(graph)

        def counted(*args: Any) -> Any:
            seen.runs.append(index)
            return run(*args)

        return counted

    def call_ours(output: Any, *args: Any, **kwargs: Any) -> Any:
        seen.backends.add(getattr(output.compiler_fn, "__name__", "unknown"))
        sizes = output.shape_env
        pinned[output.root_tx.f_code] = "\n".join(
            str(sizes.replacements_slocs.get(symbol, ""))
            for symbol, value in sizes.replacements.items()
            if value.is_number
        )
        with patch.object(output, "compiler_fn", counting_backend):
            return call_backend(output, *args, **kwargs)

    def note_recompile(entries: Any, frame: Any, *args: Any, **kwargs: Any) -> list[str]:
        reasons = find_reasons(entries, frame, *args, **kwargs)
        if reasons and not kwargs.get("skip_logging"):
            report = max(reasons, key=compile_id)
            if "size mismatch" in report:  # this guard does not name a line itself
                report += "\n" + pinned.get(frame.f_code, "")
            seen.recompiles.append(read_recompile(report, frame.f_code))
        return reasons

    def note_break(message: str) -> None:
        if reason := re.search(r"Graph Break Reason: (.+)", message):
            # The specific reason stands on the line above its explanation.
            specific = re.search(r"(\S.*)\n\s*Explanation:", message[reason.start(1) :])
            event = BreakOrRecompile((specific or reason)[1].strip(), place_in(message))
            if not any(old.place == event.place for old in seen.breaks):
                seen.breaks.append(event)

    def note_limit(message: str) -> None:
        seen.gave_up |= "recompile_limit" in message

    with (
        default_settings(),
        empty_caches(),
        torch.compiler.set_stance("default"),
        patch.object(output_graph.OutputGraph, "call_user_compiler", call_ours),
        patch.object(convert_frame, "get_and_maybe_log_recompilation_reasons", note_recompile),
        patch.object(utils.graph_break_dup_warning_checker, "add", lambda key: True),
        _divert(symbolic_convert.graph_break_log, logging.DEBUG, note_break),
        _divert(convert_frame.log, logging.WARNING, note_limit),
        _divert(logging.getLogger("torch._dynamo.variables.tensor"), logging.ERROR, print),
    ):
        yield seen


@contextmanager
def _divert(logger: logging.Logger, level: int, receive: Callable[[str], None]) -> Iterator[None]:
    with (
        patch.object(logger, "isEnabledFor", lambda asked: asked >= level),
        patch.object(logger, "handle", lambda record: receive(record.getMessage())),
    ):
        yield
