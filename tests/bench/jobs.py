"""Whole jobs: starting, memory, real programs, reports and budgets."""
import re
import signal
import socket
import statistics
import time
from pathlib import Path

from events import FLOOR, on_the_floor
from harness import (ACT, BURSAR, LOADS, PINNED, PINNED_ELSEWHERE, ROOT, ROUNDS, background,
                     best_of, interleave, report, require, row, run, show, under_bursar)

MS = 1e6
WITH_STACKS = "run --leaks-in '*'"  # which judges the toolchain too


def medians(ways, rounds):
    return {name: statistics.median(times) for name, times in interleave(ways, rounds).items()}


def elapsed_ms(command, says):
    began = time.monotonic_ns()
    done = run(*command, "true")
    ended = time.monotonic_ns()
    require(says in done.stderr, f"{command[0]} did not report")
    return (ended - began) / MS


@row
def start():
    """start, run `true`, report and exit"""
    def bursar(*options):
        return lambda: elapsed_ms([BURSAR, "run", *options, "--"], "1 process")

    def cold(way):
        return lambda: time.sleep(0.2) or way()

    def back_to_back(way):
        return lambda: way() and way()

    def valgrind():
        return elapsed_ms(["valgrind", "--tool=none", "--track-fds=yes"], "FILE DESCRIPTORS")

    ways = {"valgrind": valgrind, "run, cold": cold(bursar()),
            "run, back to back": back_to_back(bursar())}
    for options in "--track cpu", "--cpu 1m --blocked 1m", "--leaks":
        ways[f"run {options}, cold"] = cold(bursar(*options.split()))
    times = medians(ways, 2 * ROUNDS + 1)
    for name in times:
        show(name, times[name], "ms")
    for label, way in (("with budgets", "run --cpu 1m --blocked 1m, cold"), ("cold", "run, cold"),
                       ("back to back", "run, back to back")):
        show(f"start: {label} / valgrind", times[way] / times["valgrind"], "x", 0.8)


def field(path, name):
    found = re.search(rf"^{name}:\s+(\d+)", path.read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


@row
def memory():
    """a default run: its own processes at their peak, and what it holds in the kernel"""
    with background(*under_bursar(), LOADS, "hold", 1, 0) as bursar:
        time.sleep(0.1)
        folder = Path(f"/proc/{bursar.pid}")
        children = (folder / f"task/{bursar.pid}/children").read_text().split()
        loader = field(folder / "status", "VmHWM") / 1024
        after_load = field(folder / "status", "VmRSS") / 1024
        helpers = sum(field(Path(f"/proc/{pid}/smaps_rollup"), name) for pid in children
                      for name in ("Private_Clean", "Private_Dirty")) / 1024
        # Each copy of the BPF object has an fd of its own for every map.
        kernel = sum({(field(info, "map_id"), field(info, "prog_id")): field(info, "memlock")
                      for info in (folder / "fdinfo").iterdir()}.values()) / 2**20
    require(kernel and children, "found no maps or no guardian")
    show("bursar, peak resident", loader, "MiB")
    show("bursar, resident after the load", after_load, "MiB")
    show("its guardian and helpers, private", helpers, "MiB")
    show("maps and programs", kernel, "MiB")
    show("memory: in all", loader + helpers + kernel, "MiB", 32)
    show("memory: in all, after the load", after_load + helpers + kernel, "MiB", 32)


def show_slowdown(name, times, unit, at_most):
    """By the first quartile: the fastest round is often luck, and the slow ones disturbance."""
    def usual(figures):
        return statistics.quantiles(figures, n=4)[0]

    rounds = times.pop("bare")
    bare = usual(rounds)
    show("bare", bare, unit)
    show("noise: odd and even bare rounds differ by",
         100 * abs(usual(rounds[::2]) - usual(rounds[1::2])) / bare, "%")
    for way in times:
        show(f"{name}: slower under {way}", 100 * (usual(times[way]) / bare - 1), "%",
             None if way in (FLOOR, WITH_STACKS) else at_most)


@row
def compile_():
    """gcc -O2 on user/base, timed from inside the run"""
    sources = sorted(ROOT.glob("user/base/*.c"))
    command = ["bash", "-c", 'TIMEFORMAT=%3R; time "$@"', "bash", *PINNED, "gcc", "-O2", "-g",
               "-c", "-D_GNU_SOURCE", f"-I{ROOT}/user", *sources]

    def bursar(*options):
        figure = float(run(*under_bursar(*options), *command).stderr)
        require(report()["procs"]["created"] > 2 * len(sources), "bursar missed processes")
        return figure * 1000

    ways = {"bare": lambda: float(run(*command).stderr) * 1000, "run": bursar,
            "run --leaks": lambda: bursar("--leaks"),
            WITH_STACKS: lambda: bursar("--leaks-in", "*", "--ignore", "path=*")}
    show_slowdown("compile", interleave(ways, 4 * ROUNDS), "ms", 1)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@row
def server():
    """Redis answering GET from 50 clients on loopback"""
    def serve(*prefix):
        port = free_port()
        with background(*prefix, *PINNED, "redis-server", "--bind", "127.0.0.1", "--port", port,
                        "--save", "", ready="Ready to accept", stop=signal.SIGTERM):
            done = run(*PINNED_ELSEWHERE, "redis-benchmark", "-h", "127.0.0.1", "-p", port,
                       "-t", "get", "-n", 15000, "--csv")
        return 1e9 / float(done.stdout.splitlines()[-1].split('"')[3])

    def bursar(*options):
        figure = serve(*under_bursar(*options))
        books = report()
        require(books["cpu_ns"] > 15 * MS and ("cpu" in options or books["fds"]["opened"] > 50),
                "bursar missed the server's work")
        return figure

    ways = {"bare": serve, FLOOR: lambda: on_the_floor(serve), "run": bursar,
            "run --leaks": lambda: bursar("--leaks"),
            "run --track cpu": lambda: bursar("--track", "cpu")}
    show_slowdown("server", interleave(ways, 4 * ROUNDS), "ns", 3)


@row
def leaks():
    """from the exit of a process with 10,000 leaks from 100 stacks to that of bursar"""
    def bursar():
        done = run(BURSAR, "run", "--leaks", "--json", "report.json", "--", LOADS, "leak", 100, 100,
                   status=123)
        figure = (time.monotonic_ns() - int(done.stdout)) / MS
        stacks = [str(leak["stack"]) for leak in report()["leaks"]["fds"]]
        require((len(stacks), len(set(stacks))) == (10000, 100), "bursar missed leaks or stacks")
        return figure

    show("leaks: text and JSON", best_of({"": bursar})[""], "ms", 500)


@row
def overshoot():
    """CPU used past --cpu 200ms, up to the last switch of the last member"""
    def past(steps):
        run(*under_bursar("--cpu", "200ms"), ACT, *steps.split(), status=124)
        figure = report()["cpu_ns"] / MS - 200
        require(figure >= 0, f"'{steps}' was stopped early")
        return figure

    loads = {"one spinner": ("spin 5000", 1), "one that makes no syscall": ("loop", 1),
             "four threads": ("thread 4 [ loop ] wait", 2),
             "four processes": ("fork 4 [ loop ] wait", 2),
             "children that live 2 ms": ("repeat 2000 [ fork 1 [ spin 2 ] wait ]", 2)}
    for name, (steps, at_most) in loads.items():
        figures = [past(steps) for _ in range(2 * ROUNDS)]
        show(f"{name}, median", statistics.median(figures), "ms")
        show(f"overshoot: {name}, worst", max(figures), "ms", at_most)
