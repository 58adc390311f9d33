"""Write the recipe into a directory. Inside a Kaldi recipe, add only sat/: the steps and systems."""

from pathlib import Path

from pykaldi_sat.experiments.recipe import write_recipe


def run(directory: Path) -> None:
    write_recipe(directory)
