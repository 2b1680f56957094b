"""What grading a notebook comes to. The field names are those of the JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from torchclinic.checking.diagnosis import Diagnosis

Status = Literal["passed", "unattempted", "timeout", "crashed", "missing", "failed", "manual"]
MAX_MESSAGE = 5000


@dataclass(frozen=True)
class CaseResult:
    """A case, or a graded cell of an instructor's own, which may be left for a person: `manual`."""

    id: str
    status: Status
    score: float
    max_score: float
    remarks: list[str] = field(default_factory=list)  # the grader's own, such as on a time limit
    diagnosis: Diagnosis | None = None  # the check's
    mistake: str | None = None  # the id of the diagnosis, or the kind of error that a test raised
    title: str = ""
    grade_id: str = ""  # nbgrader's name for the cell that holds the points

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "CaseResult":
        """A result from before diagnoses were kept has only its message."""
        plain = "id", "status", "score", "max_score", "mistake", "title", "grade_id"
        return CaseResult(
            **{name: data[name] for name in plain},
            remarks=data["remarks"] if "remarks" in data else [data["message"]],
            diagnosis=Diagnosis.from_json(data.get("diagnosis")),
        )

    @property
    def headline(self) -> str:
        """The one sentence that says most."""
        return self.diagnosis.headline if self.diagnosis else "".join(self.remarks[:1])

    @property
    def mistakes(self) -> dict[str, str]:
        """The id and the wording of each mistake. A capstone's faults are one each."""
        if self.diagnosis and self.diagnosis.faults:
            return self.diagnosis.faults
        return {self.mistake or "": self.headline} if self.status == "failed" else {}

    @property
    def message(self) -> str:
        """All of it as plain text."""
        parts = [*self.remarks, self.diagnosis.text] if self.diagnosis else self.remarks
        return "\n".join(parts)[:MAX_MESSAGE]

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "message": self.message}


@dataclass(frozen=True)
class NotebookResult:
    path: str
    chapter: str
    notes: list[str]
    cases: list[CaseResult]

    @property
    def score(self) -> float:
        return sum(case.score for case in self.cases)

    @property
    def max_score(self) -> float:
        return sum(case.max_score for case in self.cases)

    def as_json(self) -> dict[str, Any]:
        cases = [case.as_json() for case in self.cases]
        return {**asdict(self), "cases": cases, "score": self.score, "max_score": self.max_score}
