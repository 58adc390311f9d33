"""A protocol that repeats one condition of another through simulated channels."""

import shutil
from pathlib import Path

from pykaldi_sat.corpus.augmentation import Sources
from pykaldi_sat.corpus.copies import copy_data
from pykaldi_sat.corpus.simulated_audio import Treatment, write_treated
from pykaldi_sat.errors import require
from pykaldi_sat.experiments.protocol import read_conditions
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import write_lines

_MARK = "simulated"
_TREATMENTS = (  # the tests get each; the enrolments get only those that everyone shares
    Treatment("quiet", (), gain=0.1),
    Treatment("mic", ("microphone",)),
    Treatment("noise", ("noise",)),
    Treatment("room", ("room",)),
    Treatment("phone", ("telephone", "codec")),
    Treatment("oneroom", ("room", "microphone", "noise"), is_shared=True),
)


def write_channel_protocol(protocol: Path, target: Path, name: str, sources: Sources, jobs: Jobs) -> None:
    """Of the condition `name`, or of the first. The background and the trials stay as they are."""
    condition = read_conditions(protocol, name.split())[0]
    is_free = (target / _MARK).exists() or not any(target.glob("[!.]*"))
    require(is_free and target.resolve() != protocol.resolve(), f"{target} holds other files; give a new directory")
    write_lines(target / _MARK, [f"The channels of this protocol are simulated, on the condition {condition.name}."])
    (target / "conditions").unlink(missing_ok=True)
    sets = {"enroll": DataDir(protocol / "data" / condition.enroll)}
    sets["test"] = DataDir(protocol / "data" / condition.test, labelled=False)
    copy_data(DataDir(protocol / "data" / "train"), target / "data" / "train")
    for role, data in sets.items():
        copy_data(data, target / "data" / f"{role}_clean")
        for own in _TREATMENTS:
            if role == "test" or own.is_shared:
                write_treated(data, target / "data" / f"{role}_{own.name}", own, sources, jobs)
    enrolments = {"clean": "clean"} | {own.name: own.name if own.is_shared else "clean" for own in _TREATMENTS}
    (target / "trials").mkdir(exist_ok=True)
    for test in enrolments:
        shutil.copyfile(protocol / "trials" / condition.name, target / "trials" / test)
    write_lines(target / "conditions", (f"{test} enroll_{own} test_{test}" for test, own in enrolments.items()))
