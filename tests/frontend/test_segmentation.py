import numpy as np

from pykaldi_sat.experiments.synthetic import Corpus, record, speakers
from pykaldi_sat.frontend.mfcc import Mfcc
from pykaldi_sat.frontend.segmentation import fixed_length_labels, spectral_boundaries


def test_fixed_segments_count_voiced_frames_only():
    voiced = np.array([0, 1, 1, 0, 0, 1, 1, 1, 0], bool)
    assert fixed_length_labels(voiced, 2)[voiced].tolist() == [0, 0, 1, 1, 2]


def test_spectral_change_finds_the_synthesisers_phones():
    _, _, voice, random = next(speakers(Corpus()))
    samples, _, edges = record(voice, Corpus(), random, np.ones(3))
    features, _ = Mfcc(num_ceps=20, num_mel_bins=30).compute(32768 * samples)
    true = edges.ravel() / 160 - 0.75  # a frame's centre lies 1.25 frames in, and a boundary between two centres
    found = spectral_boundaries(features)
    found = found[((found[:, None] > true[::25] - 3) & (found[:, None] < true[24::25] + 3)).any(axis=1)]  # not pauses
    near = abs(found[:, None] - true) <= 2
    assert near.any(axis=0).mean() > 0.8  # recall; boundaries at random would reach 0.4
    assert near.any(axis=1).mean() > 0.8  # precision


def test_a_steady_or_tiny_utterance_is_one_segment():
    assert len(spectral_boundaries(np.ones((50, 3)))) == len(spectral_boundaries(np.eye(3))) == 0
