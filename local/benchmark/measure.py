"""Runs a command, and appends its seconds and the peak memory of its largest process to a table.

usage: measure.py <table> <round> <work>[;<work>...] <side> <command>...
A command that prints a number has timed itself. This file imports little, since a child inherits its peak memory.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

table, number, works, side, *command = sys.argv[1:]
start = time.perf_counter()
printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.strip()
seconds = float(printed) if printed.replace(b".", b"", 1).isdigit() else time.perf_counter() - start
megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
with Path(table).open("a") as stream:
    for work in works.split(";"):
        print(work, side, number, seconds, megabytes, sep="\t", file=stream)
