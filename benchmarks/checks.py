"""How long a check takes in a warm kernel: every case, on its starter and on its solution.

python benchmarks/checks.py [CHAPTER...]
"""

import statistics
import sys
import time

from torchclinic.authoring.build import select
from torchclinic.authoring.source import Source, read_source
from torchclinic.execution.reviving import RevivingKernel
from torchclinic.execution.rules import Rules
from torchclinic.execution.workplace import Workplace

REPEATS = 3


def time_checks(source: Source, times: dict[str, float], kernel: RevivingKernel) -> None:
    """From sending the check cell to having its reply, the rendered verdict included."""
    kernel.run(source.setup)
    for block in source.cases:
        for role, code, status in [
            ("starter", block.starter, "error"),
            ("solution", block.solution, "ok"),
        ]:
            kernel.run(code)
            runs = []
            for _ in range(1 + REPEATS):
                start = time.perf_counter()
                outcome = kernel.run(block.check)
                runs.append(time.perf_counter() - start)
                if outcome.status != status:
                    raise SystemExit(f"{block.id}, {role}: {outcome.problem}")
            times[f"{block.id} ({role})"] = statistics.median(runs[1:])


def report(label: str, times: dict[str, float]) -> None:
    slowest = max(times, key=times.__getitem__)
    median = statistics.median(times.values())
    print(f"{label:18} median {median:.3f} s   slowest {times[slowest]:.3f} s  {slowest}")


def main() -> None:
    everything: dict[str, float] = {}
    for source in map(read_source, select(sys.argv[1:])):
        times: dict[str, float] = {}
        with Workplace(Rules(120)) as workplace, workplace.kernel() as kernel:
            time_checks(source, times, kernel)
        report(source.stem, times)
        everything |= times
    report(f"all {len(everything) // 2} cases", everything)


if __name__ == "__main__":
    main()
