"""Print digests of a step's inputs and of its outputs, which tell whether it must run again."""

from pykaldi_sat.jobs.fingerprint import fingerprint


def run(*words: str, num_outputs: int = 0) -> None:
    print(fingerprint(words[num_outputs:]), fingerprint(words[:num_outputs]))
