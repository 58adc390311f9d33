"""What verify, enroll and identify share."""

from typing import Annotated

from pykaldi_sat.api.system import Verdict

Channel = Annotated[int | None, "of audio that has several, counting from 0"]


def answer(verdict: Verdict) -> str:
    """The score, and the decision if the system is calibrated."""
    return f"{verdict.score:.7g} {verdict.decision or ''}".rstrip()
