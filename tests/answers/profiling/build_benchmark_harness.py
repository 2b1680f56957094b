import time
import timeit

import numpy as np
import torch

from tests.trials import right, wrong

STARTER = "not-written"


@right
def with_events_and_a_changing_order(candidates, *, warmup, repeats, number, drains=True):
    names, marks = list(candidates), {name: [] for name in candidates}
    for name in names * warmup:
        candidates[name]()
    for _ in range(repeats):
        names.reverse()
        for name in names:
            start, end = (torch.sim.Event(enable_timing=True) for _ in range(2))
            if drains:
                torch.sim.synchronize()
            start.record()
            for _ in range(number):
                candidates[name]()
            end.record()
            end.synchronize()
            marks[name].append(start.elapsed_time(end) / 1000 / number)
    quartiles = {name: np.percentile(marks[name], [25, 50, 75]) for name in names}
    return {name: [q[1], q[2] - q[0]] for name, q in quartiles.items()}


def harness(slip=None):
    def race(candidates, *, warmup, repeats, number):
        seen = {name: [] for name in candidates}
        if slip == "one list":
            seen = dict.fromkeys(candidates, [])
        turns = list(candidates) * repeats
        for name in sorted(turns) if slip == "one after another" else turns:
            f = candidates[name]
            if slip == "warms up always" or (not seen[name] and slip != "cold"):
                for _ in range(warmup):
                    f()
            if slip != "no first wait":
                torch.accelerator.synchronize()
            start = time.perf_counter()
            if slip == "timeit":
                timeit.timeit(f, number=number)
            for _ in range(number if slip not in ("timeit", "no call") else 0):
                f()
                if slip == "waits always":
                    torch.accelerator.synchronize()
            if slip != "no last wait":
                torch.accelerator.synchronize()
            seen[name].append((time.perf_counter() - start) / (1 if slip == "total" else number))
        middle = np.mean if slip == "mean" else np.median
        ends = [0, 1] if slip == "whole range" else [0.25, 0.75]
        return {name: (middle(x), np.ptp(np.quantile(x, ends))) for name, x in seen.items()}

    race.__name__ = slip or "warms_up_at_the_first_turn"
    return race


right(harness())
wrong("ready-made")(harness("timeit"))
wrong("not-one-call")(harness("total"))
wrong("cold-calls-counted")(harness("cold"))
wrong("calls-miscounted")(harness("warms up always"))
wrong("not-the-median")(harness("mean"))
wrong("wrong-spread")(harness("whole range"))
wrong("times-the-launch")(harness("no last wait"))
wrong("earlier-work-billed")(harness("no first wait"))
wrong("no-overlap")(harness("waits always"))
wrong("no-turns")(harness("one after another"))
wrong("calls-miscounted")(harness("no call"))
wrong("not-one-call")(harness("one list"))


@wrong("host-work-hidden")
def events_on_a_busy_device(candidates, **settings):
    return with_events_and_a_changing_order(candidates, drains=False, **settings)


@right
def warms_all_up_first(candidates, *, warmup, repeats, number):
    for f in candidates.values():
        for _ in range(warmup):
            f()
    seen = {k: [] for k in candidates}
    for _ in range(repeats):
        for k, f in candidates.items():
            torch.accelerator.synchronize()
            t = time.perf_counter()
            for _ in range(number):
                f()
            torch.accelerator.synchronize()
            seen[k].append((time.perf_counter() - t) / number)
    out = {}
    for k, v in seen.items():
        v = torch.tensor(v)
        out[k] = (v.quantile(0.5).item(), (v.quantile(0.75) - v.quantile(0.25)).item())
    return out
