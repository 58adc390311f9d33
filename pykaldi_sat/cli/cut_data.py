"""Cut each session into stretches of so many seconds of active speech, each a session of a new data directory.

Several lengths are taken in turn.
"""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.corpus.copies import cut_sessions
from pykaldi_sat.kaldi.data_dir import DataDir


def run(
    data: Path,
    new_data: Path,
    *seconds: float,
    max_pieces: Annotated[int, "stretches from one session; 0 for all"] = 0,
    min_sessions: Annotated[int, "leave out speakers with fewer sessions"] = 1,
    max_sessions: Annotated[int, "use a seeded choice of this many sessions; 0 for all"] = 0,
    utt2session: Path | None = None,
) -> None:
    cut_sessions(DataDir(data, utt2session), new_data, seconds, max_pieces, min_sessions, max_sessions)
