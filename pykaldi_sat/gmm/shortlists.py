"""A coarse division of the features that tells, for each frame, which Gaussians of a large GMM are worth scoring.

Shapes: C Gaussians, K regions.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from pykaldi_sat.gmm.model import Densities, DiagGmm
from pykaldi_sat.gmm.posteriors import Regions, Shortlists, align

FEWEST_GAUSSIANS = 512  # below this, finding the region costs about what it saves
_REGIONS = 48
_SHARE = 7 / 32
_STEPS = 12  # of k-means


def shortlists_for(gmm: DiagGmm, prune: float, scale: float = 1.0) -> Shortlists | None:
    """They follow from the GMM alone, so they are the same in every job, and Kaldi's UBMs have them too.

    None where posteriors are to be exact, or are spread too widely for a shortlist.
    """
    if gmm.num_gauss < FEWEST_GAUSSIANS or not prune or scale < 1:
        return None
    regions = _regions_of(gmm)
    mass = gmm.weights * _shares(gmm, regions).T
    gaussians = np.sort(np.argsort(-mass, axis=1, kind="stable")[:, : int(_SHARE * gmm.num_gauss)]).astype(np.int32)
    densities = [Densities(gmm.densities.centre, gmm.densities.coefficients[own]) for own in gaussians]
    return Shortlists(regions, gaussians, densities)


def _regions_of(gmm: DiagGmm) -> Regions:
    """By k-means on the means."""
    centres, variances = gmm.means[np.linspace(0, gmm.num_gauss - 1, _REGIONS).astype(int)], gmm.weights @ gmm.variances
    for _ in range(_STEPS):
        nearest = Regions.around(centres, variances).of(gmm.means)
        members = gmm.weights * np.eye(_REGIONS)[:, nearest]
        totals = members.sum(axis=1, keepdims=True)
        np.divide(members @ gmm.means, totals, out=centres, where=totals > 0)
    return Regions.around(centres, variances)


def _shares(gmm: DiagGmm, regions: Regions) -> np.ndarray:
    """(C, K) about how much of each Gaussian falls into each region, by how far its mean is from their border."""
    closeness, slopes = regions.closeness(gmm.means), regions.slopes.astype(float)
    homes = slopes.T[closeness.argmax(axis=1)]
    weighted = gmm.variances * homes
    variances = gmm.variances @ slopes**2 - 2 * weighted @ slopes + np.vecdot(weighted, homes)[:, None]
    distances = (closeness.max(axis=1, keepdims=True) - closeness) / np.sqrt(np.maximum(variances, 1e-12))
    tails = np.exp(-0.717 * distances - 0.416 * distances**2)  # twice the normal tail, after Lin (1989)
    return tails / tails.sum(axis=1, keepdims=True)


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
