"""Sum accumulators, ours or Kaldi's, and estimate a GMM or HMM from them."""

from pykaldi_sat.gmm.training import Floors
from pykaldi_sat.store.model_dir import write_hmm
from pykaldi_sat.systems.background import sum_accumulators, updated_model


def run(model_out: str, *accumulators: str, floors: Floors, binary: bool = True) -> None:
    write_hmm(model_out, updated_model(sum_accumulators(accumulators), floors), binary)
