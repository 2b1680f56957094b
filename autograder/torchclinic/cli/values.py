"""Reading the value of an option."""

import argparse
import re
from contextlib import suppress
from datetime import UTC, date, datetime


def names(text: str) -> list[str]:
    if not (found := text.replace(",", " ").split()):
        raise argparse.ArgumentTypeError("name at least one")
    return found


def seconds(text: str) -> float:
    try:
        if 0 < float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")


def port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def size(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG]?)(?:i?B)?", text, re.IGNORECASE)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512M or 8G")
    return int(float(found[1]) * 1024 ** ("", "K", "M", "G").index(found[2].upper()))


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def points(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of points such as 2 or 0.5")
    return float(text)


def moment(text: str) -> datetime:
    """In UTC. A day with no time lasts to its end."""
    try:
        with suppress(ValueError):
            text = f"{date.fromisoformat(text)}T23:59:59"
        when = datetime.fromisoformat(re.sub(r" (?=[+-]\d|Z$)", "", text))
        return when.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a date such as 2026-03-01, 2026-03-01T17:00 or 2026-03-01T17:00+01:00"
        ) from None


def penalty(text: str) -> str:
    found = re.fullmatch(r"zero|(\d+(?:\.\d+)?)%(?:/day)?", text.lower())
    if not found or float(found[1] or 0) > 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not zero, or a share such as 20% or 10%/day")
    return found[0]
