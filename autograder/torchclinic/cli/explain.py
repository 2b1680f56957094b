"""`torchclinic explain`"""

import json
import sys
from argparse import Namespace
from dataclasses import asdict

from torchclinic.cards import show
from torchclinic.errors import ClinicError
from torchclinic.triage.explaining import matches
from torchclinic.triage.views import explanation


def run(arguments: Namespace) -> int:
    text = _read_input() if arguments.text == ["-"] else " ".join(arguments.text)
    if not text.strip():
        raise ClinicError("There is no text to explain. Give an error, or a symptom in words.")
    found = matches(text)
    if arguments.json:
        print(json.dumps({"matches": [asdict(match) for match in found]}, indent=1))
    else:
        show(explanation(found))
    return 0


def _read_input() -> str:
    from torchclinic.decoding import decode  # only a pipe waits for this import

    return decode(sys.stdin.buffer.read()).text
