"""Print the enrolment set's name if a pooled model may be trained on it, and `train` if it holds test audio."""

from pathlib import Path

from pykaldi_sat.experiments.choices import may_pool_enrolment


def run(enroll_data: Path, test_data: Path, trials: Path) -> None:
    print(enroll_data.name if may_pool_enrolment(enroll_data, test_data, trials) else "train")
