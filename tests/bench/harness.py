"""What the rows share: running programs, taking turns, and printing against a target."""
import contextlib
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
BURSAR = BUILD / "bursar"
LOADS = BUILD / "bench/loads"
ACT = BUILD / "workloads/act"
CPUS = sorted(os.sched_getaffinity(0))
PINNED = ["taskset", "-c", CPUS[-1]]
PINNED_ELSEWHERE = ["taskset", "-c", CPUS[0]]
ROUNDS = int(os.environ.get("ROUNDS", 5))
PATIENCE_S = 300

ROWS = {}
missed = []


class Invalid(Exception):
    """A tool failed, or did not see the events that it was timed on."""


def row(function):
    ROWS[function.__name__.rstrip("_")] = function
    return function


def require(condition, complaint):
    if not condition:
        raise Invalid(complaint)


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True,
                          stdin=subprocess.DEVNULL, timeout=PATIENCE_S, **options)
    said = (done.stderr or done.stdout)[-800:]
    require(done.returncode == status, f"{' '.join(done.args)} exited {done.returncode}: {said}")
    return done


def under_bursar(*options):
    return [BURSAR, "run", "--quiet", "--user", "root", "--json", "report.json", *options, "--"]


def report():
    return json.loads(Path("report.json").read_text())


@contextlib.contextmanager
def background(*command, ready="", stop=None):
    """Runs a command, from when it prints `ready` until its input is closed or it gets `stop`."""
    with subprocess.Popen(list(map(str, command)), text=True, errors="replace",
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            require(any(ready in line for line in process.stdout), f"{command} did not start")
            yield process
        finally:
            if stop:
                process.send_signal(stop)
            process.stdin.close()
            process.said = process.stdout.read()


def interleave(ways, rounds=ROUNDS):
    """Gives each way its turn in every round, never in the same order twice running."""
    figures = {name: [] for name in ways}
    order = list(ways)
    for _ in range(rounds):
        for name in order:
            figures[name].append(ways[name]())
        order.append(order.pop(0))
    return figures


def best_of(ways, rounds=ROUNDS):
    return {name: min(figures) for name, figures in interleave(ways, rounds).items()}


def show(what, value, unit="", at_most=None):
    verdict = ""
    if at_most is not None:
        verdict = f"target {at_most:.3g}: " + ("met" if value <= at_most else "MISSED")
        if value > at_most:
            missed.append(what)
    digits = 3 if unit == "x" else 0 if abs(value) >= 1000 else 2
    print(f"  {what:<58}{value:>10,.{digits}f} {unit:<4}{verdict}".rstrip(), flush=True)
