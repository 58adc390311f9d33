"""The Python interface.

`System` is a trained system in its folder: it verifies, enrols and identifies from audio. `JfaSystem` and
`CompactSystem` are the two papers' models on features in memory, and read and write the steps' directories.
"""

from pykaldi_sat.api.compact import CompactSystem
from pykaldi_sat.api.jfa import JfaSystem
from pykaldi_sat.api.speech import analyse
from pykaldi_sat.api.system import Speakers, System, Verdict
from pykaldi_sat.corpus.frames import Speech
from pykaldi_sat.errors import InputError
from pykaldi_sat.scoring.decisions import Stakes

__all__ = ["CompactSystem", "InputError", "JfaSystem", "Speakers", "Speech", "Stakes", "System", "Verdict", "analyse"]
