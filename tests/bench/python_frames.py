"""What Python's frames cost a real pytest suite, of many short tests."""
import re
import subprocess

from harness import PINNED, best_of, report, require, row, run, show, under_bursar

PYTEST = ["-q", "-p", "no:cacheprovider", "--pyargs", "networkx.classes", "networkx.readwrite"]
# The suite times itself, so that bursar's start, which has a row of its own, is left out.
TIMED = """import runpy, time
start = time.perf_counter()
try:
    runpy.run_module("pytest", run_name="__main__")
finally:
    print("seconds", time.perf_counter() - start)"""


def seconds(prefix=(), options=()):
    command = [*prefix, *PINNED, "/usr/bin/python3", *options, "-c", TIMED, *PYTEST]
    done = subprocess.run(["unshare", "--net", *map(str, command)], capture_output=True, text=True)
    require(re.search(r"\d{4} passed", done.stdout), (done.stdout + done.stderr)[-800:])
    return float(done.stdout.split()[-1])


def with_leaks():
    taken = seconds(under_bursar("--leaks"))
    require(report()["leaks"]["fds"] is not None, "bursar did not look for leaks")
    return taken


@row
def python():
    """networkx's tests under pytest, with the origin of every fd"""
    run("/usr/bin/python3", "-c", "import networkx, pytest")
    times = best_of({"bare": seconds, "--leaks": with_leaks})
    traced = seconds(options=["-X", "tracemalloc=25"])
    show("bare", times["bare"], "s")
    show("-X tracemalloc=25 / bare", traced / times["bare"], "x")
    show("bursar run --leaks / bare", times["--leaks"] / times["bare"], "x", 1.02)
