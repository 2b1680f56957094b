"""How often `explain` is right on real reports, and how long the command takes.

python benchmarks/explain.py [--misses]
"""

import json
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from torchclinic.triage.explaining import matches

REPORTS = Path(__file__).with_name("reports")


def outcome(report: dict[str, Any]) -> str:
    found = matches(report["text"])
    if not report["pytorch"]:
        return "answered, though not PyTorch's" if found else "rightly unknown"
    if not found or found[0].kind == "area":
        return "area only" if found else "unknown"
    answer = "/".join(filter(None, (found[0].id, found[0].variant)))
    if answer in report["fits"]:
        return "right"
    if found[0].kind == "guess":
        return "a guess, wrong or not yet labelled"
    return "wrong, or not yet labelled"


def main() -> None:
    lines = (REPORTS / "held-out.jsonl").read_text(encoding="utf-8").splitlines()
    reports = [json.loads(line) for line in lines]
    counts = Counter(map(outcome, reports))
    for name, count in counts.most_common():
        print(f"{name:36}{count:4}")
    print(f"hit rate {counts['right'] / sum(report['pytorch'] for report in reports):.1%}")
    for report in reports if "--misses" in sys.argv else []:
        if "right" not in outcome(report):
            print(outcome(report), report["url"])
    seconds = []
    for report in reports[:20]:
        start, command = time.perf_counter(), [sys.executable, "-m", "torchclinic", "explain", "-"]
        subprocess.run(command, input=report["text"].encode(), capture_output=True, check=True)
        seconds.append(time.perf_counter() - start)
    print(f"the command: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
