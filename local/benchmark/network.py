"""The peer of `verify`: what a user would write around a speaker network. It does no speech detection or calibration.

usage: network.py <model.onnx> <enrolment.wav> <test.wav>...
With one test it prints the cosine. With several it prints the median seconds that one takes.
"""

import statistics
import sys
import time

import numpy as np
import onnxruntime
import soundfile

from pykaldi_sat.frontend.fbank import Fbank

model, enrolment, *tests = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session, fbank = onnxruntime.InferenceSession(model, options), Fbank(num_mel_bins=80)


def embed(path: str) -> np.ndarray:
    features = fbank.compute(soundfile.read(path, dtype="int16")[0])[0]
    vector = session.run(None, {session.get_inputs()[0].name: (features - features.mean(axis=0))[None]})[0].ravel()
    return vector / np.linalg.norm(vector)


speaker, seconds = embed(enrolment), []
for test in tests:
    start = time.perf_counter()
    cosine = speaker @ embed(test)
    seconds.append(time.perf_counter() - start)
print(f"cosine {cosine}" if len(tests) == 1 else f"{statistics.median(seconds):f}")
