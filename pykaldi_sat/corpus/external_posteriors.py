"""Frame posteriors from a Kaldi Posterior table, so that a full-covariance UBM or a DNN can align the frames."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from pykaldi_sat.corpus.frames import Utterance
from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.alignments import decode_posterior
from pykaldi_sat.kaldi.tables import Lookup


class ExternalPosteriors:
    def __init__(self, rspecifier: str, keys: Collection[str], num_gauss: int) -> None:
        self._table, self._num_gauss = Lookup(rspecifier, decode_posterior, keys), num_gauss

    def of(self, utterances: Sequence[Utterance]) -> sparse.csc_array:
        """(C, voiced frames of all the utterances)"""
        return sparse.csc_array(sparse.vstack([self._voiced_rows(utterance) for utterance in utterances]).T)

    def _voiced_rows(self, utterance: Utterance) -> sparse.csr_array:
        posterior, voiced = self._table.pop(utterance.key), len(utterance.frames)
        if not voiced:  # Kaldi's select-voiced-frames drops such an utterance
            return sparse.csr_array((0, self._num_gauss), dtype=np.float32)
        where = f"{self._table.name}: {utterance.key}"
        require(posterior is not None, f"{where} is missing; compute posteriors for every utterance")
        count = len(posterior.sizes)
        require(
            count in (voiced, len(utterance.voiced)),
            f"{where} has {count} frames but the utterance has {len(utterance.voiced)}, {voiced} of them voiced;"
            " compute posteriors for all frames or for the voiced ones",
        )
        require(
            ((posterior.indices >= 0) & (posterior.indices < self._num_gauss)).all(),
            f"{where} has an index outside the UBM's {self._num_gauss} Gaussians; give the UBM that goes with them",
        )
        weights = posterior.weights
        require((np.isfinite(weights) & (weights >= 0)).all(), f"{where} has a negative or NaN weight; write it again")
        rows = sparse.csr_array(
            (weights, posterior.indices, np.r_[0, posterior.sizes.cumsum()]), (count, self._num_gauss)
        )
        return rows if count == voiced else rows[np.flatnonzero(utterance.voiced)]
