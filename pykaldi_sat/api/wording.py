"""Errors as a Python caller can act on them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pykaldi_sat.errors import InputError
from pykaldi_sat.systems.definitions import in_terms_of_settings


@contextmanager
def in_terms_of_keywords() -> Iterator[None]:
    """The steps name a cure as an option or as `--set name=value`. Here it is a keyword argument."""
    try:
        with in_terms_of_settings():
            yield
    except InputError as error:
        message = re.sub(r" \(--set \w+=VALUE\)", "", str(error))
        raise InputError(re.sub(r"--set (?=\w+=)", "pass ", message).replace("--set sets", "the call sets")) from None
