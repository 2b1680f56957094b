"""HTML that reads on light and dark pages: text inherits its colour and tints are translucent."""

import html
import re

RED, GREEN, BLUE, GREY = "224,72,72", "40,160,90", "60,130,220", "128,128,128"
MONO = "font-family:var(--jp-code-font-family,monospace);font-size:0.95em"


def tint(colour: str, strength: float) -> str:
    return f"rgba({colour},{strength:.2f})"


def inline(text: str) -> str:
    """Escape `text`, and set what is between backticks as code."""
    style = f"{MONO};background:{tint(GREY, 0.16)};color:inherit;padding:0 3px;border-radius:3px"
    return re.sub(r"`([^`]+)`", rf'<code style="{style}">\1</code>', html.escape(text))


def paragraph(text: str, style: str = "") -> str:
    return f'<div style="margin:6px 0;{style}">{inline(text)}</div>'


def listing(text: str) -> str:
    style = (
        f"{MONO};margin:4px 0;padding:6px 10px;white-space:pre-wrap;overflow-wrap:anywhere;"
        "word-break:normal;"
        f"color:inherit;background:{tint(GREY, 0.12)};border-radius:4px"
    )
    return f'<pre style="{style}">{html.escape(text)}</pre>'


def fold(summary: str, body: str) -> str:
    label = f'<summary style="cursor:pointer;opacity:0.8">{inline(summary)}</summary>'
    return f'<details style="margin:6px 0">{label}{body}</details>'


def card(colour: str, label: str, body: str) -> str:
    style = (
        f"border-left:4px solid {tint(colour, 1)};background:{tint(colour, 0.07)};"
        "padding:8px 14px;margin:4px 0;border-radius:4px;max-width:58em;line-height:1.45;"
        "word-break:normal;overflow-wrap:break-word"
    )
    top = paragraph(label, "margin-top:0;font-size:0.9em;opacity:0.8")
    # The two classes stop MathJax from reading a learner's dollar signs as a formula.
    classes = "torchclinic tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="{style}">{top}{body}</div>'
