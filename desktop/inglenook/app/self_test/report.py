"""What a test of this computer found. It names no file, folder, user or chat, so it can be pasted anywhere."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Finding:
    name: str
    outcome: Outcome
    detail: str  # in English, since it is meant for a bug report


@dataclass(frozen=True)
class SelfTestReport:
    facts: dict[str, str]  # of the program, the computer and the model
    has_gpu: bool
    findings: list[Finding]

    @property
    def has_passed(self) -> bool:
        return all(finding.outcome != "failed" for finding in self.findings)

    def text(self) -> str:
        rows = [
            *self.facts.items(),
            *((one.name, f"{one.outcome.capitalize()}. {one.detail}") for one in self.findings),
        ]
        return "\n".join(f"{name:<12} {value}" for name, value in rows)
