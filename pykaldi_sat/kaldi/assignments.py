"""Files of shell assignments, `name=value`, as Kaldi's scripts take with `--config`."""

import os
import subprocess
from pathlib import Path

from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.options import Setting
from pykaldi_sat.kaldi.text import read_lines, to_bytes, to_text

# With nothing exported and `set -a`, the exported variables are exactly those that the file assigns.
_LIST_ASSIGNED = """set -e; export -n $(compgen -e); set -a; eval "$1" >&2; set +a
for _name in $(compgen -e); do printf '%s\\0%s\\0' "$_name" "${!_name}"; done"""


def read_assignments(path: Path) -> dict[str, Setting]:
    """What the file sets, by name. Bash reads it, so quotes, `export` and expansions mean what they do there."""
    lines = [to_text(line) for _, line in read_lines(path)]
    require(
        not any(line.startswith("--") for line in lines),
        f"{path} holds --name=value lines, but --config takes name=value; give it to --mfcc-config or --vad-config",
    )
    text = to_bytes("\n".join(lines))
    done = subprocess.run(["bash", "-c", _LIST_ASSIGNED, "bash", text], capture_output=True, check=False)
    complaint = to_text(done.stderr).strip().rpartition("\n")[2].rpartition("line ")[2].partition(": ")[2]
    require(not done.returncode, f"{path}: {complaint}; write name=value, and quote a value that has spaces")
    words = [os.fsdecode(word) for word in done.stdout.split(b"\0")]
    return {name: Setting(name, text, str(path)) for name, text in zip(words[:-1:2], words[1::2], strict=True)}
