"""bench.py [ROW...]: measures bursar beside its peers. ROUNDS=N sets how often each is run.

Exits 1 if a figure could not be trusted. A missed target is printed, and is no failure.
"""
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

import comparing  # noqa: F401
import counters  # noqa: F401
import events  # noqa: F401
import jobs  # noqa: F401
import growth  # noqa: F401
import heap  # noqa: F401
import max_rss  # noqa: F401
import neighbours  # noqa: F401
import peaks  # noqa: F401
import python_frames  # noqa: F401
from harness import CPUS, ROOT, ROWS, Invalid, missed, row, run


def script_row(name, about):
    def by_make():
        for line in run("make", "-s", "-C", ROOT, f"bench-{name}").stdout.splitlines():
            print(" ", line)

    by_make.__name__, by_make.__doc__ = name.replace("census", "hogs"), about
    row(by_make)


def main(names):
    script_row("spans", "begin and end of a span")
    script_row("census", "census against real CPU hogs")
    script_row("agent", "the resident agent")
    if not set(names) <= set(ROWS):
        sys.exit(f"The rows are: {' '.join(ROWS)}")
    if os.geteuid():
        sys.exit("The benchmarks need root: run 'sudo make bench'.")
    os.environ["PATH"] += ":/usr/sbin"
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    print(f"{len(CPUS)} CPUs, {model}, Linux {platform.release()}, load {os.getloadavg()[0]:.2f}")
    invalid = []
    for name in names or ROWS:
        print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(prefix="bursar-bench.") as folder:
            os.chdir(folder)
            try:
                ROWS[name]()
            except (Invalid, FileNotFoundError) as error:
                print(f"  INVALID: {error}")
                invalid.append(name)
    print("\nMissed:", "; ".join(missed) or "none")
    if invalid:
        sys.exit(f"Not measured: {' '.join(invalid)}. 'sudo make bench-deps' installs the peers.")


main(sys.argv[1:])
