"""`python run.py gpu`: all that needs a GPU, and a report of it that can be sent as it is."""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

from torchclinic.triage.report import report
from torchclinic.triage.survey import survey

ROOT = Path(__file__).resolve().parents[1]
REPORT = ROOT / "gpu-report.txt"
LINES_OF_A_FAILURE = 25


def run_tests(arguments: Sequence[str]) -> list[ElementTree.Element]:
    """Those that ended. After Ctrl+C, pytest still writes what it has."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.xml")
        options = "-v", "--tb=no", f"--junitxml={results}", "-o", "junit_logging=system-out"
        command = [sys.executable, "-m", "pytest", *options, *arguments]
        with subprocess.Popen(command, cwd=ROOT) as process:
            try:
                process.wait()
            except KeyboardInterrupt:
                process.wait()
        tests = ElementTree.parse(results).iter("testcase") if results.exists() else []
        return [test for test in tests if test.get("name")]


def outcome(test: ElementTree.Element) -> str:
    if test.find("skipped") is not None:
        return "skipped"
    return "failed" if any(part.tag in ("failure", "error") for part in test) else "passed"


def describe(tests: list[ElementTree.Element]) -> Iterator[str]:
    counts = Counter(map(outcome, tests))
    yield ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped"))
    for test in (test for test in tests if outcome(test) == "failed"):
        yield f"\nFAILED {test.get('classname')}.{test.get('name')}"
        for part in test:  # what it raised, and what it printed
            said = (part.get("message") or part.text or "").strip().splitlines()
            yield from (f"    {line[:200]}" for line in said[-LINES_OF_A_FAILURE:])


def without_private_paths(text: str) -> str:
    text = text.replace(str(ROOT), ".").replace(str(Path.home()), "~")
    return re.sub(r"pytest-of-[^/\\]+", "pytest", text)


def main(arguments: Sequence[str]) -> int:
    machine = survey()
    if not any(device.startswith("cuda") for device in machine.torch.devices):
        print(report(machine), "These tests need CUDA, and torch finds none.", sep="\n")
        return 2
    tests = run_tests(["--gpu", "tests/gpu", "-n", "2", "--seeds", "1", *arguments])
    parts = f"Torch Clinic {version('torchclinic')} on a GPU", report(machine), *describe(tests)
    REPORT.write_text(text := without_private_paths("\n".join(parts)) + "\n", encoding="utf-8")
    print(
        f"\n{text}\nThis report is in {REPORT.name}. Please send it to whoever gave you the course."
    )
    return int(not tests or "failed" in map(outcome, tests))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
