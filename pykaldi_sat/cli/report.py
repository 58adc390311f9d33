"""Compare score files on one trial list: REPORT.md, results.csv, results.tex, det.png and histograms.png.

Each system is NAME=SCORES, where SCORES is a score file or a folder that has one called scores.
Differences are from the first system.
"""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.errors import require
from pykaldi_sat.experiments.report import report
from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.scoring.metrics import Costs


def run(
    trials: Path,
    out_dir: Path,
    *systems: str,
    utt2spk: Annotated[Path | None, "the speaker of each test and model; unset, the keys or labels tell"] = None,
    target_prior: Annotated[float, "of the normalised DCF"] = 0.01,
) -> None:
    require(0 < target_prior < 1, f"--target-prior must lie between 0 and 1, not {target_prior}")
    require(not out_dir.is_file(), f"{out_dir} is a file; give the trials, a folder to write to, and NAME=SCORES")
    paths: dict[str, Path] = {}
    for word in systems:
        splits = [(word[:at], word[at + 1 :]) for at in range(1, len(word) - 1) if word[at] == "="] + [(word, word)]
        name, place = next((own for own in splits if Path(own[1]).expanduser().exists()), splits[0])  # both may hold =
        require(name not in paths, f"two systems are called {name}; give each its own name")
        path = Path(place).expanduser()
        paths[name] = path / "scores" if path.is_dir() else path
    write_lines("-", [report(trials, out_dir, paths, utt2spk, Costs(target_prior))])
