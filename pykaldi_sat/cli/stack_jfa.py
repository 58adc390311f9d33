"""Join the session subspaces of two JFA models that share the rest (Vogt et al., section 5)."""

from pathlib import Path

from pykaldi_sat.store.jfa_dir import KIND, JfaDir, write_jfa


def run(jfa_dir: Path, other_jfa_dir: Path, stacked_dir: Path) -> None:
    first, second = JfaDir.read(jfa_dir), JfaDir.read(other_jfa_dir)
    first.info.check_same_ubm(second.info)
    first.copy_ubm_to(stacked_dir, KIND)
    write_jfa(stacked_dir / "final.jfa", first.jfa.stacked(second.jfa))
