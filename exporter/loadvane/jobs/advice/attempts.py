"""What each attempt of a workflow's task asks for: our advice, then the original request, then multiples of it."""

from dataclasses import dataclass

from loadvane.common.text import counted
from loadvane.common.units import GIB, HOUR, round_up
from loadvane.jobs.advice.precedents import ENOUGH
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.resources import RESOURCES

RETRIES = 3  # our smaller first attempt uses one up, and workflows commonly allow one or two of their own
# Where the original request is unknown, a second attempt gets this many times the first, and at least a usual request.
_BLIND_GROWTH = 4
_USUAL_REQUEST: dict[str, int] = {"memory": 16 * GIB, "run_time": 8 * HOUR}


@dataclass(frozen=True)
class Rounding:
    """From what a task's own command needs to a request, in bytes or seconds."""

    step: int
    overhead: int = 0  # what the workflow engine uses in the same job, and leaves out of its log

    def request(self, amount: float) -> int:
        return max(round_up((amount + self.overhead) / self.step), 1) * self.step


def plan_attempts(answer: Answer, resource: str, rounding: Rounding) -> tuple[float, float] | None:
    """`first` and `second`: attempt 1 gets `first`, and attempt n gets `second` * (n - 1). None is no advice."""
    need = answer.needs.get(resource)
    if need is None or need.request is None or _is_one_share(answer, resource):
        return None
    first = rounding.request(need.request) if need.given is None else need.given
    if not need.limit:
        return first, max(first * _BLIND_GROWTH, _USUAL_REQUEST[resource])
    if need.request > need.limit:  # after kills, for a larger input, or by the user's wish
        return first, 2 * first
    return min(first, need.limit), need.limit


def evidence(answer: Answer, resource: str) -> str:
    """The runs, peak and original request, as text for a comment."""
    need = answer.needs[resource]
    human = RESOURCES[resource].write
    parts = [counted(answer.user_runs if need.own_runs >= ENOUGH else answer.runs, "run")]
    if need.peak is not None:
        parts.append(f"peak {human(need.peak)}")
    parts.append(f"was {human(need.limit)}" if need.limit else "original request unknown")
    if need.given is not None:
        parts.append("set by you")
    return ", ".join(parts)


def why_unchanged(answer: Answer, resource: str) -> str:
    need = answer.needs.get(resource, Need())
    if need.request is None:
        return comment_text(need.reason) or "the log has no figure for it"
    if _is_one_share(answer, resource):
        return "the log has only one part of each job's memory"
    return f"no smaller request fits ({evidence(answer, resource)})"


def comment_text(text: str) -> str:
    """Text that cannot end a comment. Groovy decodes a backslash and `u000a` as a line break, even there."""
    return "".join(letter if letter.isprintable() and letter != "\\" else "?" for letter in text)


def _is_one_share(answer: Answer, resource: str) -> bool:
    """A workflow asks for a whole job's memory, but a scheduler's log may have that of one task, CPU or node."""
    return resource == "memory" and answer.memory_shares > 1
