"""Estimating the three kinds of variability. Each is shrunk towards a sphere, in which scores rank as cosines do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pykaldi_sat.embedding.model import VectorModel, directions
from pykaldi_sat.errors import require

# With this many speakers for each dimension, a covariance's own shape counts as much as the sphere. Networks are
# trained to spread speakers and to ignore words evenly; it is of channels that a background has most to teach.
_SPEAKERS_A_DIMENSION = {"speaker": 5.0, "session": 1.5, "within": 5.0}
_SPEAKERS_FOR_MEAN = 10.0  # with this many, half of their mean is taken to be everyone's
_USUAL_SECONDS = 8.0  # the basis is exact for sessions of this length
# Where the data do not show x or w at all, their variances as multiples of y's. CAM++ has about these.
_USUAL_SESSION, _USUAL_WITHIN = 0.6, 2.0


@dataclass(frozen=True)
class Session:
    vectors: np.ndarray  # (N, D) of its parts
    seconds: np.ndarray  # (N,)


def train_vector_model(speakers: Sequence[Sequence[Session]]) -> VectorModel:
    """Takes each speaker's sessions, among which simulated copies count. One vector for each speaker is enough."""
    require(len(speakers) >= 2, "a model of vectors needs two background speakers with speech; give more data")
    speaker_means, of_sessions, of_parts = [], [], []
    for sessions in speakers:
        means = np.array([np.average(directions(own.vectors), 0, own.seconds) for own in sessions])
        speaker_means.append(means.mean(axis=0))
        of_sessions.append(means - speaker_means[-1])
        for own, mean in zip(sessions, means, strict=True):
            of_parts.append((directions(own.vectors) - mean) * np.sqrt(own.seconds)[:, None])

    count, centre = len(speakers), np.mean(speaker_means, axis=0)
    of_speakers = [np.array(speaker_means) - centre]
    spread = np.square(of_speakers[0]).mean()
    require(spread > 1e-12, "all background speakers have the same vector; check the network or the vectors")
    speaker = _covariance(of_speakers, count, "speaker", spread)
    session = _covariance(of_sessions, sum(len(own) > 1 for own in of_sessions), "session", _USUAL_SESSION * spread)
    within = _covariance(of_parts, count, "within", _USUAL_WITHIN * spread)

    whitening = np.linalg.inv(np.linalg.cholesky(speaker)).T
    transform = whitening @ np.linalg.eigh(whitening.T @ (session + within / _USUAL_SECONDS) @ whitening)[1]
    variances = [np.diag(transform.T @ own @ transform) for own in (session, within)]
    return VectorModel(centre * count / (count + _SPEAKERS_FOR_MEAN), transform, *variances)


def _covariance(groups: Sequence[np.ndarray], num_speakers: int, kind: str, usual: float) -> np.ndarray:
    """(D, D) from deviations (N, D) around each group's mean. The `usual` variance counts as one more deviation."""
    deviations = np.concatenate(groups)
    identity = np.eye(deviations.shape[1])
    own = (deviations.T @ deviations + usual * identity) / (len(deviations) - len(groups) + 1)
    trust = num_speakers / (num_speakers + _SPEAKERS_A_DIMENSION[kind] * len(identity))
    return trust * own + (1 - trust) * np.diag(own).mean() * identity
