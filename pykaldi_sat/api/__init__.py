"""Both papers' systems on arrays in memory, for notebooks. What they save, the steps can read, and the reverse.

A recording is a `Speech`, or a bare array (frames, dimensions) of features that are all voiced. Each is one session.
"""

from pykaldi_sat.api.compact import CompactSystem
from pykaldi_sat.api.jfa import JfaSystem
from pykaldi_sat.api.speech import Speech, analyse
from pykaldi_sat.errors import InputError

__all__ = ["CompactSystem", "InputError", "JfaSystem", "Speech", "analyse"]
