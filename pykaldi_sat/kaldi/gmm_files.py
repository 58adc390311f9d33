"""Kaldi's DiagGmm and AccumDiagGmm, and the HMMs and accumulators that extend them."""

import numpy as np

from pykaldi_sat.gmm.hmm import Hmm
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.moments import Moments
from pykaldi_sat.gmm.training import Accumulator
from pykaldi_sat.kaldi.encoding import Decoder, Encoder
from pykaldi_sat.kaldi.records import decode_record, encode_record

_ALL_FLAGS = 7  # means 1, variances 2, weights 4


def encode_gmm(encoder: Encoder, gmm: DiagGmm) -> None:
    encoder.token("<DiagGMM>")
    for token, values in (
        ("<GCONSTS>", gmm.log_constants(np.zeros(gmm.dimension))),
        ("<WEIGHTS>", gmm.weights),
        ("<MEANS_INVVARS>", gmm.means / gmm.variances),
        ("<INV_VARS>", 1 / gmm.variances),
    ):
        encoder.token(token)
        encoder.array(values.astype(np.float32))
    encoder.token("</DiagGMM>")


def decode_gmm(decoder: Decoder, opened: bool = False) -> DiagGmm:
    if not opened:
        decoder.expect("<DiagGMM>")
    if decoder.expect("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
        decoder.vector()
        decoder.expect("<WEIGHTS>")
    weights = decoder.vector().astype(np.float64)
    decoder.expect("<MEANS_INVVARS>")
    scaled_means = decoder.matrix().astype(np.float64)
    decoder.expect("<INV_VARS>")
    precisions = decoder.matrix().astype(np.float64)
    decoder.expect("</DiagGMM>")
    if not (scaled_means.shape == precisions.shape and len(weights) == len(precisions) and weights.size):
        raise decoder.error("has weights, means and variances of different sizes")
    finite = all(np.isfinite(values).all() for values in (weights, scaled_means, precisions))
    if not (finite and precisions.min() > 0 and weights.min() >= 0 and weights.max() > 0):
        raise decoder.error("has a weight, mean or variance that is negative or not finite")
    return DiagGmm(weights, scaled_means / precisions, 1 / precisions)


def encode_hmm(encoder: Encoder, hmm: Hmm) -> None:
    """A model of one state is written as the plain DiagGmm that it is."""
    if hmm.num_states > 1:
        encode_record(encoder, "SatHmm", {"Initial": hmm.initial, "Transitions": hmm.transitions})
    encode_gmm(encoder, hmm.emissions)


def decode_hmm(decoder: Decoder) -> Hmm:
    if decoder.expect("<DiagGMM>", "<SatHmm>") == "<DiagGMM>":
        return Hmm.of(decode_gmm(decoder, opened=True))
    chain = decode_record(decoder, "SatHmm", opened=True)
    return Hmm(decode_gmm(decoder), chain["Initial"], chain["Transitions"])


def encode_moments(encoder: Encoder, moments: Moments) -> None:
    num_gauss, dimension = moments.first.shape
    encoder.token("<GMMACCS>")
    for token, value, layout in (
        ("<VECSIZE>", dimension, "i"),
        ("<NUMCOMPONENTS>", num_gauss, "i"),
        ("<FLAGS>", _ALL_FLAGS, "H"),
    ):
        encoder.token(token)
        encoder.integer(value, layout)
    for token, values in (
        ("<OCCUPANCY>", moments.counts),
        ("<MEANACCS>", moments.first),
        ("<DIAGVARACCS>", moments.second),
    ):
        encoder.token(token)
        encoder.array(values)
    encoder.token("</GMMACCS>")


def decode_moments(decoder: Decoder) -> Moments:
    """Blocks that Kaldi's `--update-flags` left out come back as zeros."""
    decoder.expect("<GMMACCS>")
    sizes = []
    for token in ("<VECSIZE>", "<NUMCOMPONENTS>", "<FLAGS>"):
        decoder.expect(token)
        sizes.append(decoder.integer())
    shape = sizes[1], sizes[0]
    decoder.expect("<OCCUPANCY>")
    counts = decoder.vector()
    blocks = []
    for token in ("<MEANACCS>", "<DIAGVARACCS>"):
        decoder.expect(token)
        blocks.append(decoder.matrix())
    decoder.expect("</GMMACCS>")
    if len(counts) != shape[0] or shape[1] < 1 or any(block.size and block.shape != shape for block in blocks):
        raise decoder.error("has sums that do not fit its header")
    first, second = (block.astype(np.float64) if block.size else np.broadcast_to(0.0, shape) for block in blocks)
    return Moments(counts.astype(np.float64), first, second)


def encode_accumulator(encoder: Encoder, accumulator: Accumulator) -> None:
    """Kaldi's programs read the moments and stop before what follows."""
    encode_moments(encoder, accumulator.moments)
    extras = {
        "Initial": accumulator.initial,
        "Transitions": accumulator.transitions,
        "LogLikelihood": np.array([] if np.isnan(accumulator.log_likelihood) else [accumulator.log_likelihood]),
    }
    encode_record(encoder, "SatHmmAccs", extras)


def decode_accumulator(decoder: Decoder) -> Accumulator:
    moments = decode_moments(decoder)
    if not decoder.expect("<SatHmmAccs>", ""):  # Kaldi's own: one state, and no likelihood
        return Accumulator(moments, np.ones(1), np.ones((1, 1)), float("nan"))
    extras = decode_record(decoder, "SatHmmAccs", opened=True)
    return Accumulator(
        moments, extras["Initial"], extras["Transitions"], float(next(iter(extras["LogLikelihood"]), "nan"))
    )
