"""A coarse division of the features that tells, for each frame, which quarter of a large GMM is worth scoring."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from pykaldi_sat.gmm.model import Densities, DiagGmm
from pykaldi_sat.gmm.posteriors import Regions, Shortlists, align

FEWEST_GAUSSIANS = 512  # below this, finding the region costs about what it saves
_REGIONS = 48
_SHARE = 1 / 4
_STEPS, _SAMPLES_A_STEP = 8, 6  # of k-means, and of each Gaussian
_RANKING_SAMPLES = 48  # of each Gaussian
_SPREAD = 0.4  # lets a few samples rank the rarely needed Gaussians too


def shortlists_for(gmm: DiagGmm, prune: float, scale: float = 1.0) -> Shortlists | None:
    """Learned on seeded samples of the GMM itself, so they are the same in every job, and Kaldi's UBMs have them too.

    None where posteriors are to be exact, or are spread too widely for a shortlist.
    """
    if gmm.num_gauss < FEWEST_GAUSSIANS or not prune or scale < 1:
        return None
    rng = np.random.default_rng(0)
    regions = _regions_of(gmm, rng)
    closeness = regions.closeness(_samples(gmm, _RANKING_SAMPLES, rng))  # (samples, C, K)
    shares = np.exp(_SPREAD * (closeness - closeness.max(axis=2, keepdims=True)))
    mass = gmm.weights * (shares / shares.sum(axis=2, keepdims=True)).sum(axis=0).T
    gaussians = np.sort(np.argsort(-mass, axis=1, kind="stable")[:, : int(_SHARE * gmm.num_gauss)]).astype(np.int32)
    densities = [Densities(gmm.densities.centre, gmm.densities.coefficients[own]) for own in gaussians]
    return Shortlists(regions, gaussians, densities)


def _regions_of(gmm: DiagGmm, rng: np.random.Generator) -> Regions:
    """By k-means, on fresh samples in each step."""
    centres = gmm.means[np.linspace(0, gmm.num_gauss - 1, _REGIONS).astype(int)]
    variances, weights = gmm.weights @ gmm.variances, np.tile(gmm.weights, _SAMPLES_A_STEP)
    for _ in range(_STEPS):
        samples = _samples(gmm, _SAMPLES_A_STEP, rng).reshape(-1, gmm.dimension)
        nearest = Regions.around(centres, variances).closeness(samples).argmax(axis=1)
        members = sparse.csr_array((weights, (nearest, np.arange(len(samples)))), (_REGIONS, len(samples)))
        totals = members.sum(axis=1)[:, None]
        np.divide(members @ samples, totals, out=centres, where=totals > 0)
    return Regions.around(centres, variances)


def _samples(gmm: DiagGmm, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, C, D)"""
    noise = rng.standard_normal((count, *gmm.means.shape), np.float32)
    return gmm.means.astype(np.float32) + gmm.deviations.astype(np.float32) * noise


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
