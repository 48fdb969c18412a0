"""What it costs to learn the line of a heap leak."""
import os
import re
import time

from harness import BUILD, BURSAR, best_of, report, require, row, run, show

ITERATIONS = 5000
WORKER = [BUILD / "workloads/heap_leaks", "malloc", 40, 1, "nothing", 125]
# heaptrack prints on the worker's stdout, so the answers take another fd.
UNDER_HEAPTRACK = ["sh", "-c", 'ANSWER_FD=7 exec heaptrack --output profile "$@" 7>&1 >&2', "sh"]


def soak(*arguments, status=123):
    began = time.monotonic()
    done = run(BURSAR, "soak", "--iterations", ITERATIONS, "--send", "go", "--json", "report.json",
               *arguments, status=status)
    seconds = time.monotonic() - began
    scenario = report()["soak"]["scenarios"][0]
    require(scenario["iterations"] == ITERATIONS, "the soaks differ in length")
    return seconds, scenario["heap"], done.stderr


def with_second_pass():
    seconds, heap, _ = soak("--", *WORKER)
    require(heap["lines"] and heap["lines"][0]["bytes_per_iteration"] == 40, "no line was named")
    return seconds


def with_heaptrack():
    # heaptrack's own processes grow unevenly, which would make the soak run on.
    seconds, _, said = soak("--tolerance", "rss=4G", "--", *UNDER_HEAPTRACK, *WORKER, status=0)
    written = re.search(r'written to "(.*)"', said)
    require(written and os.path.exists(written[1]), "heaptrack did not run")
    return seconds


@row
def heap():
    """soak of a worker that leaks 40 bytes among 1,000 allocations an iteration"""
    best = best_of({"second pass": with_second_pass, "heaptrack": with_heaptrack,
                    "no line": lambda: soak("--no-probes", "--", *WORKER)[0]})
    show("without looking for the line", best["no line"], "s")
    show("with the second pass", best["second pass"], "s")
    show("under heaptrack, without reading its profile", best["heaptrack"], "s")
    show("second pass against heaptrack", best["second pass"] / best["heaptrack"], "x", at_most=0.5)
