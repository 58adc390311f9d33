"""Write the protocol of Matsui and Aikawa's study from one whose speakers enrol on several sessions."""

from pathlib import Path

from pykaldi_sat.experiments.matsui_protocol import write_matsui_protocol


def run(protocol: Path, study_protocol: Path) -> None:
    write_matsui_protocol(protocol, study_protocol)
