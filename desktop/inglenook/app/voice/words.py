"""What a listener tells of the user's speech."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Words:
    text: str  # of the present phrase; it takes the place of any that were not settled
    is_settled: bool
    ends_turn: bool = False
