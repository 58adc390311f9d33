"""From a log likelihood ratio to the cheapest of three answers."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from pykaldi_sat.errors import require

Decision = Literal["same", "different", "unsure"]


@dataclass(frozen=True)
class Stakes:
    """With the defaults, an answer needs odds of 99 to 1: a score beyond 4.6 either way."""

    prior: Annotated[float, "chance that the speaker is the claimed one, or for identify one of those enrolled"] = 0.5
    cost_false_accept: Annotated[float, "of saying 'same' wrongly"] = 1.0
    cost_false_reject: Annotated[float, "of saying 'different' wrongly"] = 1.0
    cost_unsure: Annotated[float, "of saying 'unsure'; as much as the other two forces an answer"] = 0.01

    def __post_init__(self) -> None:
        require(0 < self.prior < 1, "--prior must lie between 0 and 1")
        require(min(self.cost_false_accept, self.cost_false_reject, self.cost_unsure) > 0, "costs must be positive")

    def decide(self, scores: np.ndarray, candidates: int = 1) -> np.ndarray:
        """For each score, the `Decision` of least expected cost. The prior is shared evenly among `candidates`."""
        prior = self.prior / candidates
        chance = 0.5 + 0.5 * np.tanh((scores + np.log(prior / (1 - prior))) / 2)  # the logistic, without overflow
        accept, reject = self.cost_false_accept * (1 - chance), self.cost_false_reject * chance
        answers = np.where(accept < reject, "same", "different")
        return np.where(self.cost_unsure <= np.minimum(accept, reject), "unsure", answers)
