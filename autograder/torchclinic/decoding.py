"""Text from the bytes of a user's file."""

import json
from dataclasses import dataclass

from bs4 import UnicodeDammit


@dataclass(frozen=True)
class Decoded:
    text: str  # without a BOM
    encoding: str  # which gives back the same bytes, but for a BOM


def decode(content: bytes) -> Decoded:
    """The first that fits of: what a BOM says, a form of Unicode, Windows' code page, Latin-1.

    Ids and marks are ASCII, so any other code page comes through the last two unharmed. Nothing
    is left to statistics, by which a file could be read differently from one version to the next.
    """
    if not content:
        return Decoded("", "utf-8")
    encodings = [json.detect_encoding(content), "cp1252", "latin-1"]
    found = UnicodeDammit(content, user_encodings=encodings)
    return Decoded(found.unicode_markup or "", found.original_encoding or "utf-8")
