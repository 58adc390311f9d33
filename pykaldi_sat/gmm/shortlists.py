"""A small first-level model that tells, for each frame, which third of a large GMM is worth scoring."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from pykaldi_sat.gmm.hmm import Frames
from pykaldi_sat.gmm.model import Densities, DiagGmm
from pykaldi_sat.gmm.posteriors import Shortlists, align
from pykaldi_sat.gmm.training import Floors, Shape, grow

FEWEST_GAUSSIANS = 512  # below this, the first level costs about what it saves
_REGIONS = 32
_SHARE = 1 / 3
_SAMPLES_A_GAUSSIAN = 24


def shortlists_for(gmm: DiagGmm, prune: float, scale: float = 1.0) -> Shortlists | None:
    """Learned on seeded samples of the GMM itself, so they are the same in every job, and Kaldi's UBMs have them too.

    None where posteriors are to be exact, or are spread too widely for a shortlist.
    """
    if gmm.num_gauss < FEWEST_GAUSSIANS or not prune or scale < 1:
        return None
    noise = np.random.default_rng(0).standard_normal((_SAMPLES_A_GAUSSIAN, *gmm.means.shape), np.float32)
    samples = (gmm.means + gmm.deviations * noise).reshape(-1, gmm.dimension).astype(np.float32)
    regions = grow([Frames.of([samples[: len(samples) // 3]])], Shape(_REGIONS), Floors(), 2).emissions
    # Spread posteriors let a few samples rank the rarely needed Gaussians too.
    mass = (align(regions, samples, 0.05)[0] @ align(gmm, samples, 0.02, 0.5)[0].T).toarray()
    gaussians = np.sort(np.argsort(-mass, axis=1, kind="stable")[:, : int(_SHARE * gmm.num_gauss)]).astype(np.int32)
    densities = [Densities(gmm.densities.centre, gmm.densities.coefficients[own]) for own in gaussians]
    return Shortlists(regions.densities, gaussians, densities)


def aligner(
    gmm: DiagGmm, prune: float, scale: float = 1.0, shortlist: bool = True
) -> Callable[[np.ndarray], sparse.csc_array]:
    """The function from frames (T, D) to posteriors (C, T), for use on many batches."""
    shortlists = shortlists_for(gmm, prune, scale) if shortlist else None
    return partial(_posteriors, gmm, prune, scale, shortlists)


def _posteriors(
    gmm: DiagGmm, prune: float, scale: float, shortlists: Shortlists | None, frames: np.ndarray
) -> sparse.csc_array:
    return align(gmm, frames, prune, scale, shortlists)[0]
