"""The other commands, at a usual size and at ten times that."""
import json
import os
import shutil
import time
from pathlib import Path

from harness import (BUILD, BURSAR, LOADS, ROOT, background, report, require, row, run, show,
                     under_bursar)


def cost(*command, **options):
    """The best of three, in ms and peak MiB."""
    def once():
        began = time.monotonic_ns()
        done = run("time", "-q", "-f", "%M", "-o", "peak", *command, **options)
        figure = (time.monotonic_ns() - began) / 1e6
        Path("said").write_text(done.stdout)
        return figure, int(Path("peak").read_text()) / 1024

    return min(once() for _ in range(3))


def grows(usual, things):
    """Makes a row of a function from a size to its cost."""
    def make_row(measure):
        def both_sizes():
            small, large = measure(usual), measure(10 * usual)
            for what, unit, one, ten in zip(("time", "memory"), ("ms", "MiB"), small, large):
                show(f"{what} for {usual:,} {things}", one, unit)
                show(f"{what} for {10 * usual:,}", ten, unit)
                show(f"{measure.__name__}: growth in {what}", ten / one, "x", 10)

        both_sizes.__name__, both_sizes.__doc__ = measure.__name__, measure.__doc__
        return row(both_sizes)

    return make_row


@grows(100, "processes")
def attach(size):
    """attach to a tree whose processes hold 20 fds each, and leave at once"""
    with background(LOADS, "hold", size, 20) as tree:
        figures = cost(BURSAR, "attach", "--pid", tree.pid, "--for", "1ms", "--json", "report.json")
    require(report()["procs"]["peak"] == size, "attach missed processes")
    return figures


@grows(1000, "fds")
def check(size):
    """check a process against its baseline"""
    with background(LOADS, "hold", 1, size) as process:
        run(BURSAR, "baseline", "--pid", process.pid, "--json", "baseline.json")
        require(Path("baseline.json").read_text().count("/dev/null") >= size, "baseline missed fds")
        return cost(BURSAR, "check", "baseline.json")


@grows(2000, "iterations")
def soak(size):
    """soak a worker over its standard input"""
    figures = cost(BURSAR, "soak", "--iterations", size, "--send", "clean", "--json", "report.json",
                   "--", BUILD / "workloads/soaked")
    require(report()["soak"]["scenarios"][0]["iterations"] == size, "soak missed iterations")
    return figures


@grows(100, "reports")
def census(size):
    """census of a folder of reports with ten spans each"""
    run(*under_bursar(), "sh", "-c",
        f'for i in $(seq 10); do "{BURSAR}" span "$i" --window 1m -- true; done')
    Path(f"reports{size}").mkdir()
    for index in range(size):
        shutil.copy("report.json", f"reports{size}/{index}.json")
    figures = cost(BURSAR, "census", "--json", "report.json", f"reports{size}")
    require(len(report()["instances"]) == 10 * size, "census missed spans")
    return figures


@grows(200, "more processes")
def top(size):
    """one sample of top, over 100 ms"""
    with background(LOADS, "hold", size, 20):
        figures = cost(BURSAR, "top", "--format", "json", "--interval", "100ms", "--count", 1)
    rows = json.loads(Path("said").read_text())["rows"]
    require(sum("loads" in line.values() for line in rows) >= size, "top missed processes")
    return figures


@grows(1000, "leaks")
def render(size):
    """report: a saved run as HTML"""
    run(*under_bursar("--leaks"), LOADS, "leak", 100, size // 100, status=123)
    figures = cost(BURSAR, "report", "--html", "report.html", "report.json")
    require("open_one" in Path("report.html").read_text(), "the page has no stacks")
    return figures


def spans_cost(size, *command, **variables):
    figures = cost(*under_bursar(), *command, env={**os.environ, **variables})
    require(len(report()["spans"]) == size, "tests went without a span")
    return figures


@grows(100, "tests")
def pytest(size):
    """a run of pytest, with a span round each empty test"""
    Path("test_empty.py").write_text("".join(f"def test_{i}(): pass\n" for i in range(size)))
    return spans_cost(size, "/usr/bin/python3", "-B", "-m", "pytest", "-q", "-p", "pytest_bursar",
                      "test_empty.py", PYTHONPATH=str(ROOT / "user/adapters/pytest"))


@grows(100, "tests")
def go(size):
    """a run of a Go test binary, with a span round each empty test"""
    Path("go.mod").write_text("module empty\ngo 1.19\nrequire bursar v0.0.0\n"
                              f"replace bursar => {ROOT}/user/adapters/go\n")
    Path("empty_test.go").write_text('package empty\nimport ("testing"; "bursar")\n'
                                     "func TestEmpty(t *testing.T) { bursar.Check(t) }\n")
    run("go", "test", "-c", env={**os.environ, "GOCACHE": str(BUILD / "go-cache")})
    return spans_cost(size, "./empty.test", "-test.count", size)
