"""The zip for Moodle's "Upload multiple feedback files in a zip"."""

import re
from collections.abc import Collection, Mapping

from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.lms.addresses import addresses
from torchclinic.classroom.lms.names import file_name
from torchclinic.classroom.lms.receipts import Receipts
from torchclinic.zipping import zipped


def feedback_zip(
    folder: ClassFolder, assignment: str, pages: Mapping[str, Mapping[str, bytes]]
) -> bytes | None:
    """`pages` is by student and file name. None if no page has an address in Moodle."""
    files, receipts = {}, Receipts(folder, assignment).by_student
    for student, numbers in addresses(folder, assignment)[0].items():
        # Moodle ignores the name, but takes what follows the first underscore for the id.
        name = re.sub(r"[_~]", " ", file_name(receipts[student].name)).strip(". ") or "Participant"
        for number in numbers:
            for file, page in pages.get(student, {}).items():
                files[f"{name}_{number}_assignsubmission_file_feedback-{file}"] = page
    return zipped(files) if files else None


def left_out(folder: ClassFolder, assignment: str, students: Collection[str]) -> list[str]:
    """Sentences on those of `students` whose pages the zip lacks, if the class uses Moodle."""
    numbers, reason = addresses(folder, assignment)
    reasons = {
        reason: [student for student in students if numbers.get(student) == []],
        "their work did not come from Moodle": [s for s in students if s not in numbers],
    }
    return [
        f"Not in a zip for Moodle, so return by hand: {', '.join(who)}: {why}."
        for why, who in reasons.items()
        if who and numbers
    ]
