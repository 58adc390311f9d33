"""Fetching LibriSpeech's development and test sets (Panayotov et al., CC BY 4.0)."""

import hashlib
import logging
import shutil
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

from tqdm import tqdm

from pykaldi_sat.errors import InputError, require

log = logging.getLogger(__name__)

LIBRISPEECH_URL = "https://www.openslr.org/resources/12"
LIBRISPEECH_MD5 = {
    "dev-clean": "42e2234ba48799c1f50f24a7926300a1",
    "dev-other": "c8d0bcc9cca99d4f8b62fcc847357931",
    "test-clean": "32fa31d27d2e1cad72775fee3f4849a9",
    "test-other": "fb5a50374b501bb3bac4815ee91d3135",
}
_TIMEOUT_SECONDS = 60


def download_librispeech(directory: Path, url: str, checksums: Mapping[str, str] = LIBRISPEECH_MD5) -> None:
    """Only into an empty directory. The corpus appears whole, and archives that were finished are not fetched twice."""
    work = directory / ".download"
    if any(not path.name.startswith(".") for path in directory.glob("*")):
        return
    work.mkdir(parents=True, exist_ok=True)
    for subset, checksum in checksums.items():
        archive = work / f"{subset}.tar.gz"
        if not archive.exists():
            _fetch(f"{url}/{archive.name}", archive, checksum)
        shutil.unpack_archive(archive, work, filter="data")
    (work / "LibriSpeech").rename(directory / "LibriSpeech")
    shutil.rmtree(work)
    log.info("done %d archives into %s", len(checksums), directory)


def _fetch(url: str, path: Path, checksum: str) -> None:
    partial, digest = path.with_suffix(".partial"), hashlib.md5(usedforsecurity=False)
    try:
        with (
            urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
            partial.open("wb") as stream,
            tqdm(desc=path.name, total=response.length, unit="B", unit_scale=True, disable=None) as bar,
        ):
            while chunk := response.read(1 << 20):
                digest.update(chunk)
                bar.update(stream.write(chunk))
    except (URLError, HTTPException, TimeoutError, ConnectionError) as error:
        raise InputError(f"{url} cannot be fetched ({error}); try again, or unpack it by hand") from None
    require(digest.hexdigest() == checksum, f"{url} has the MD5 {digest.hexdigest()}, not {checksum}; try again")
    partial.rename(path)
