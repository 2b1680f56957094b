"""The numbers under which a page in Moodle's feedback zip reaches its owner and nobody else.

Moodle reads the number in a file's name and ignores the rest. A download numbers groups just as
it numbers participants, though they are separate sequences. In an assignment for groups, some
versions read the number as a group's and others as a participant's. Only the grading worksheet
tells which numbers are harmless under both readings.
"""

import re
from pathlib import Path

from torchclinic.classroom.folder import FORMAT, ClassFolder, read_stored
from torchclinic.classroom.lms.matching import RowFinder
from torchclinic.classroom.lms.receipts import Receipt, Receipts
from torchclinic.classroom.lms.templates import GROUP_WORDS, Template
from torchclinic.errors import ClinicError
from torchclinic.files import write_json

_GROUP_NAME = re.compile(
    rf"\b({'|'.join(GROUP_WORDS)}|team|lab|pair|table|project|squad|[eé]quip[eo]|the|and)\d*\b"
    r"|amp;|\+|组|組|班|グループ|チーム",
    re.I,
)
_NUMBERED_PERSON = re.compile(r"\b(participant|student|user)", re.I)


def _path(folder: ClassFolder, assignment: str) -> Path:
    return folder.state / "worksheets" / f"{assignment}.json"


def _from_moodle(folder: ClassFolder, assignment: str) -> dict[str, Receipt]:
    receipts = Receipts(folder, assignment).by_student
    return {student: receipt for student, receipt in receipts.items() if "moodle" in receipt.ids}


def learn_addresses(folder: ClassFolder, assignment: str, worksheet: Template) -> bool:
    """Remembers what a worksheet tells. False if it is not this assignment's."""
    if worksheet.lms != "moodle":
        return False
    finder, receipts = RowFinder(worksheet), _from_moodle(folder, assignment)
    people: dict[str, list[str]] = {}
    groups: dict[str, list[str]] = {}
    for student, receipt in receipts.items():
        try:
            ids = [worksheet.id_of(row) for row in finder.rows(student, receipt)]
        except ClinicError:
            continue
        (groups if finder.is_group(receipt) else people)[receipt.ids["moodle"]] = ids
    if not people and not groups:
        return False
    keys, participants = {r.ids["moodle"] for r in receipts.values()}, set(finder.by_id)
    # A group that handed in nothing has an id that we never see, and it may be any number.
    knows_every_group = participants <= {member for ids in groups.values() for member in ids}
    numbers: dict[str, list[str]] = {key: [] for key in keys & participants} | people
    for key, members in groups.items():
        numbers[key] = []
        if key.isdecimal() and key not in participants - set(members):
            numbers[key] = [key, *(m for m in members if knows_every_group and m not in keys)]
    stored = {"format": FORMAT, "has_groups": finder.has_groups or bool(groups), "ids": numbers}
    write_json(_path(folder, assignment), stored)
    return True


def addresses(folder: ClassFolder, assignment: str) -> tuple[dict[str, list[str]], str]:
    """The numbers of each student who came from Moodle, and why some have none."""
    receipts = _from_moodle(folder, assignment)
    if stored := read_stored(_path(folder, assignment)):
        known, may_be_groups = stored["ids"], stored["has_groups"]
        reason = "by the worksheet, Moodle might give the page to somebody else"
    else:
        known, may_be_groups = {}, _may_be_groups(folder, assignment, list(receipts.values()))
        reason = (
            "the download may be of groups, and Moodle can take a group's id for a stranger's. "
            "To settle it, give the grading worksheet with --template"
        )
    keys = {student: receipt.ids["moodle"] for student, receipt in receipts.items()}
    return {
        student: known.get(key, [] if may_be_groups or not key.isdecimal() else [key])
        for student, key in keys.items()
    }, reason


def _may_be_groups(folder: ClassFolder, assignment: str, receipts: list[Receipt]) -> bool:
    """A download holds groups alone or people alone, so one sign counts for all of it."""
    keys, names = {r.ids["moodle"] for r in receipts}, [r.name.strip() for r in receipts]
    others = (_from_moodle(folder, name) for name in folder.assignments() if name != assignment)
    # Participants are numbered anew for each assignment, and groups are not.
    if keys & {receipt.ids["moodle"] for known in others for receipt in known.values()}:
        return True
    if not all(map(str.isdecimal, keys)) or any(map(_GROUP_NAME.search, names)):
        return True
    is_blind = len(names) > len(set(names)) == 1
    return not is_blind and 2 * sum(map(_is_like_a_person, names)) < len(names)


def _is_like_a_person(name: str) -> bool:
    """Moodle demands a first and a last name. Only some scripts put no space between them."""
    is_whole = " " in name or any(character >= "\u2e80" for character in name)
    return bool(_NUMBERED_PERSON.search(name)) or (is_whole and not re.search(r"\d", name))
