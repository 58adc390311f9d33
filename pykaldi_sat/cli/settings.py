"""List the settings of systems, which their files, --config and --set can change."""

from typing import Annotated

from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.systems.definitions import Catalogue
from pykaldi_sat.systems.description import describe_settings


def run(
    *, system: Annotated[str | None, "show this one's values; unset, the defaults"] = None, catalogue: Catalogue
) -> None:
    write_lines("-", describe_settings(catalogue, system))
