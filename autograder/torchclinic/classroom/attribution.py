"""Whose work each of an assignment's folders in `submitted/` is, by the roster and its groups."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from torchclinic.classroom.folder import ClassFolder
from torchclinic.classroom.lms.receipts import Receipt, Receipts
from torchclinic.classroom.lms.spelling import as_downloaded, name_key
from torchclinic.classroom.people import Person, only
from torchclinic.classroom.roster import Roster

_NO_GROUP = "defaultgroup"  # where Moodle puts all who are in none


def shared_names(receipts: Iterable[Receipt]) -> set[str]:
    """The keys of the names under which several of an LMS's users handed in."""
    users = {(s, key, name_key(r.name)) for r in receipts for s, key in r.ids.items()}
    counts = Counter((source, name) for source, _, name in users if source != "folder")
    return {name for (_, name), count in counts.items() if count > 1}


class Attribution:
    """Without a roster, all of it is empty."""

    def __init__(self, folder: ClassFolder, assignment: str, roster: Roster | None = None) -> None:
        self.roster = roster = roster or Roster(folder)
        self.own = dict[str, list[str]]()  # by person: the folders that they handed in
        self.through_group = dict[str, list[str]]()  # by person with none: their group's folders
        self.strangers = dict[str, list[Person]]()  # folders with no owner, and whose they may be
        self.unshared = list[str]()  # people with no work, in a group whose work is not shared
        self._is_for_groups = assignment in roster.groups
        usual = {person.id: person.group for person in roster.people.values()}
        groups = {} if folder.is_exam(assignment) else roster.groups.get(assignment, usual)
        self.group_of = {id: group for id, group in groups.items() if group and id in roster.people}
        self.receipts = dict[str, Receipt]()
        if roster.people:
            receipts = Receipts(folder, assignment).by_student
            self.receipts = {s: receipts.get(s, Receipt()) for s in folder.students(assignment)}
            self._share(self._sort())

    def folders_of(self, person: str) -> list[str]:
        return self.own.get(person) or self.through_group.get(person, [])

    def owner_of(self, student: str) -> str | None:
        """The id of the person who handed in a folder."""
        return self._owners.get(student)

    def person_called(self, student: str) -> Person | None:
        """By their id in the class, by a folder that they handed in, or by any other id."""
        by_id = self.roster.everyone.by_id
        if student in by_id or student in self.receipts:
            return by_id.get(student) or by_id.get(self._owners.get(student, ""))
        return self.roster.find(student)

    def folders_called(self, student: str) -> list[str]:
        """The work that counts for whoever goes by this id."""
        person = self.person_called(student)
        return self.folders_of(person.id) if person else [student]

    @cached_property
    def _owners(self) -> dict[str, str]:
        return {student: person for person, folders in self.own.items() for student in folders}

    def _sort(self) -> dict[str, list[str]]:
        """Returns the folders that bear a group's name, by group."""
        groups = defaultdict[str, set[str]](set)
        for group in set(self.group_of.values()):
            for spelling in as_downloaded(group):
                groups[name_key(spelling)].add(group)
        shared, named = shared_names(self.receipts.values()), defaultdict[str, list[str]](list)
        for student, receipt in self.receipts.items():
            candidates = self.roster.candidates(student, receipt, shared)
            called = receipt.name or receipt.ids.get("blackboard") or receipt.ids.get("folder")
            fitting = groups.get(name_key(called or student), set())
            if person := only(candidates):
                self.own.setdefault(person.id, []).append(student)
            elif len(fitting) == 1 and not candidates:
                named[min(fitting)].append(student)
            else:
                is_shared = name_key(receipt.name) in shared
                namesakes = self.roster.everyone.named(receipt.name) if is_shared else []
                self.strangers[student] = candidates or namesakes
        return named

    def _share(self, named: dict[str, list[str]]) -> None:
        by_members = defaultdict[str, dict[str, list[str]]](dict)
        for person, group in self.group_of.items():
            if person in self.own and name_key(group) != _NO_GROUP:
                by_members[group][person] = self.own[person]
        is_shared = self._is_for_groups or self._looks_like_group_work(by_members, named)
        for person, group in self.group_of.items():
            theirs = [s for folders in by_members[group].values() for s in folders]
            if person in self.own:
                continue
            if group in named or (theirs and is_shared):
                self.through_group[person] = named.get(group) or theirs
            elif theirs and self.roster.groups_from != "moodle":
                self.unshared.append(person)

    def _looks_like_group_work(
        self, by_members: dict[str, dict[str, list[str]]], named: dict[str, list[str]]
    ) -> bool:
        """Whether at least half of all groups handed in one piece of work, and few several.

        Where each works alone, about half of the pairs at most have one piece at any time, and
        by then a quarter have two.
        """
        if self.roster.groups_from == "moodle":  # whose download names a group where there is one
            return False
        sizes, alone, several = Counter(self.group_of.values()), len(named), 0
        for group, members in by_members.items():
            versions = {self.version(folders[0]) for folders in members.values()}
            alone += sizes[group] > 1 and len(versions) == 1
            several += len(versions) > 1
        groups = sum(size > 1 for size in sizes.values())
        return 2 * alone >= groups and alone > 3 * several

    def version(self, student: str) -> str:
        """Equal for folders that were imported with the same files."""
        return (self.receipts[student].digests or [student])[-1]
