"""The manual's links lead somewhere, and its commands are ones that the program accepts."""

import re
import shlex

import pytest

from torchclinic import course
from torchclinic.cli.arguments import parser

DOCS = course.ROOT / "docs"
PAGES = [*course.ROOT.glob("*.md"), *DOCS.glob("*.md"), course.ROOT / "data" / "README.md"]
every_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.stem)


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_in(page):
    return re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page))


@every_page
def test_each_link_leads_somewhere(page):
    for file, anchor in links_in(page):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors_in(target)), (file, anchor)


def test_the_index_leads_to_every_page():
    linked = {file for file, _ in links_in(DOCS / "README.md")}
    assert {page.name for page in DOCS.glob("*.md")} - linked == {"README.md"}


def test_each_example_is_a_command_that_parses():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    lines = re.findall(r"^(?:\$ )?(?:torchclinic|python run\.py) +(\w.*)", text, re.MULTILINE)
    examples = [line for line in lines if not re.search(r"^(test|gpu)|\[|DATE", line)]
    assert len(examples) > 30
    for line in examples:
        parser().parse_args(shlex.split(line, comments=True))
