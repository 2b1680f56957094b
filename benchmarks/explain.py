"""How often `explain` is right on a file of labelled reports, and how long the command takes.

python benchmarks/explain.py REPORTS.jsonl [--misses]

The file is UTF-8, with one JSON object on each line:

text     the error as it was pasted
pytorch  whether the text alone shows PyTorch: by its words, a frame, an object or its install
fits     the answers, as "entry" or "entry/variant", that name the problem and lead towards its
         cause. Any other answer counts as wrong, or not yet labelled
url      where the report came from, which --misses prints. It may be left out
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from torchclinic.triage.explaining import matches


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


def read_reports(path: Path) -> list[dict[str, Any]]:
    reports = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            report = json.loads(line)
        except ValueError:
            report = None
        match report:
            case {"text": str(), "pytorch": bool(), "fits": list()}:
                reports.append({"url": f"line {number}", **report})
            case _:
                sys.exit(f"{path}, line {number}: not an object with text, pytorch and fits.")
    if not any(report["pytorch"] for report in reports):
        sys.exit(f"{path} has no report of a PyTorch error.")
    return reports


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("reports", type=Path)
    parser.add_argument("--misses", action="store_true", help="list the reports that it gets wrong")
    arguments = parser.parse_args()
    if not arguments.reports.is_file():
        parser.error(f"{arguments.reports} is not a file")
    reports = read_reports(arguments.reports)
    counts = Counter(map(outcome, reports))
    for name, count in counts.most_common():
        print(f"{name:36}{count:4}")
    print(f"hit rate {counts['right'] / sum(report['pytorch'] for report in reports):.1%}")
    for report in reports if arguments.misses else []:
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
