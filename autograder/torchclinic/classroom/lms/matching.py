"""Which rows of an LMS's sheet belong to a student. Nobody is guessed."""

import html
import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

from torchclinic.classroom.lms.names import folded
from torchclinic.classroom.lms.receipts import Receipt
from torchclinic.classroom.lms.sheet import Row
from torchclinic.classroom.lms.templates import Template, squashed
from torchclinic.errors import ClinicError

_SCIENTIFIC = re.compile(r"\d(?:[.,]\d{1,20})?e\+?\d\d?")


def _rounded(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _SCIENTIFIC.fullmatch(text.lower()) else None


def _restored(text: str) -> str:
    """An id without what spreadsheets add to one: `'7`, `="7"`, `7.00`, `1,234`, `1.234E+3`."""
    text = folded(re.sub(r"""^'|^="(.*)"$""", r"\1", text))
    if (value := _rounded(text)) and value.as_tuple().exponent in range(-20, 1):
        text = f"{value:.0f}"
    text = re.sub(r"^([\d,.\s']+)[.,]00?$", r"\1", text)
    return re.sub(r"\D", "", text) if re.fullmatch(r"\d{1,3}([,.\s']\d{3})+", text) else text


def _unpadded(text: str) -> str:
    return text.lstrip("0") or text if text.isdecimal() else text


def _as_downloaded(name: str) -> set[str]:
    """How Moodle may spell a name in a download. It escapes a group's for HTML first."""
    spellings = name, html.escape(html.unescape(name), quote=False)
    cleaned = (re.sub(r"""[\x00-\x1f&<>"`|':\\/]""", "", text) for text in spellings)
    return {unicodedata.normalize("NFC", text).replace("_", " ").strip() for text in cleaned}


def _words(name: str) -> set[str]:
    """Also without the letters that a sheet loses when it is saved in a code page."""
    words = {squashed(word) for word in name.split()}
    plain = {word.encode("ascii", "ignore").decode() for word in words}
    return {*words, *(word for word in plain if len(word) > 1), squashed(name)} - {""}


def _lines(rows: list[Row]) -> str:
    return ", ".join(str(row.line) for row in rows[:5])


class RowFinder:
    def __init__(self, template: Template) -> None:
        self.template, self.students = template, template.students()
        self.by_id = defaultdict[str, list[Row]](list)
        self._by_group = defaultdict[str, dict[Row, str]](dict)  # with the group's exact name
        self._by_login = defaultdict[str, list[Row]](list)
        self._by_part = defaultdict[str, list[Row]](list)
        self._names = template.name_columns()
        self.has_groups = bool(template.group_columns())
        for row in self.students:
            self.by_id[_unpadded(_restored(template.id_of(row)))].append(row)
        for column in template.group_columns() or template.possible_group_columns():
            for row in self.students:
                for spelling in _as_downloaded(row[column]) - {""}:
                    self._by_group[spelling][row] = row[column]
        for column in template.login_columns():
            self._index_logins(column)

    def _index_logins(self, column: int) -> None:
        for row in (row for row in self.students if row[column]):
            login = _restored(row[column])
            for spelling in {login, folded(row[column])}:
                self._by_login[spelling].append(row)
            if column != self.template.id_column:  # whose numbers never have zeros to lose
                self._by_part[_unpadded(login.partition("@")[0])].append(row)

    def rows(self, student: str, receipt: Receipt) -> list[Row]:
        """Raises the reason if there are none."""
        lms = self.template.lms
        if lms in receipt.ids:
            return self._moodle(receipt) if lms == "moodle" else self._canvas(receipt)
        if "anonymous" in receipt.ids:
            raise ClinicError("anonymous; once Canvas shows the names, import its download again")
        if receipt.ids and "folder" not in receipt.ids:
            raise ClinicError(f"their work did not come from {lms.title()}")
        login = folded(receipt.ids.get("folder", student))
        rows = self._by_login[login] or self._by_part[_unpadded(login)]
        if not (rows := list(dict.fromkeys(rows))):
            raise ClinicError("no row has this as an id, a login or an email address")
        if len({self.template.id_of(row) or row.line for row in rows}) > 1:
            raise ClinicError(f"it fits lines {_lines(rows)} alike")
        return rows

    def name_of(self, row: Row) -> str:
        return " ".join(row[column] for column in self._names)

    def is_group(self, receipt: Receipt) -> bool:
        """Whether the number in a Moodle download is a group's, and so no participant's."""
        return receipt.name.strip() in self._by_group and not self._named_participant(receipt)

    def _named_participant(self, receipt: Receipt) -> list[Row]:
        """By id and whole name. Until 4.1, Moodle gave each member of a group `Group-Name_id`."""
        name, found = receipt.name.strip(), []
        for row in self.by_id.get(receipt.ids["moodle"], []):
            blind = self.template.participant_word(row)
            for own in _as_downloaded(self.name_of(row)) | _as_downloaded(blind):
                group = name.removesuffix(f"-{own}")
                is_member = group != name and row in self._by_group.get(group, {})
                if is_member or (own == name and name not in self._by_group):
                    found.append(row)
        return list(dict.fromkeys(found))

    def _moodle(self, receipt: Receipt) -> list[Row]:
        key = receipt.ids["moodle"]
        if rows := self._named_participant(receipt):
            return rows
        if members := self._by_group.get(receipt.name.strip()):
            if len(groups := sorted(set(members.values()))) > 1:
                raise ClinicError(f"Moodle downloads the groups {' and '.join(groups)} alike")
            return list(members)
        if self.has_groups or not key.isdecimal():
            raise ClinicError(f"no row is in a group named {receipt.name}")
        if not (rows := self.by_id.get(_unpadded(key), [])):
            raise ClinicError(f"no row has the id {key}")
        if self._names and not _words(self.name_of(rows[0])) & _words(receipt.name):
            raise ClinicError(
                f"line {rows[0].line} has the id {key}, but another name. Use this assignment's "
                "worksheet as Moodle gives it, and a fresh download if a name has changed"
            )
        return rows

    def _canvas(self, receipt: Receipt) -> list[Row]:
        key = receipt.ids["canvas"]
        if not receipt.readings:
            if rows := self.by_id.get(_unpadded(key)) or self._by_id_and_name(key, receipt.name):
                return rows
            raise ClinicError(f"no row has the id {key}")
        rows = [row for pair in receipt.readings.items() for row in self._by_id_and_name(*pair)]
        if len({self.template.id_of(row) for row in rows}) != 1:
            ids = " or ".join(receipt.readings)
            raise ClinicError(f"their id may be {ids}, and the names in the sheet do not settle it")
        return rows

    def _by_id_and_name(self, key: str, name: str) -> list[Row]:
        """Excel saves a long id as `1.23457E+11`, which only the name can make sure."""
        rounded = [
            row
            for text, rows in self.by_id.items()
            if (value := _rounded(text)) and Decimal(key).quantize(value) == value
            for row in rows
        ]

        def named(rows: list[Row]) -> list[Row]:
            letters = sorted(squashed(name))  # whichever of first and last name leads
            return [row for row in rows if sorted(squashed(self.name_of(row))) == letters]

        if exact := named(self.by_id.get(key, [])):
            return exact
        return named(rounded) if len(named(rounded)) == 1 else []
