"""regressions.py POOL: how often `compare` is right about a real suite on a busy runner.

Records a pool of runs in the folder POOL, unless they are there already, and draws comparisons from
it. SEED picks the hogs, the planted tests and the draws. Each of BATCHES has two runs of the
unchanged suite and one with planted changes, which share their hogs to save CPU time.
"""
from __future__ import annotations

import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from harness import BURSAR, PINNED, ROOT, require, run, show

SEED = int(os.environ.get("SEED", 1))
BATCHES = int(os.environ.get("BATCHES", 25))
BASES, DRAWS, HOGS_MOST = 5, 1000, 8

PACKAGE = "/usr/lib/python3/dist-packages/networkx"
SUITE = ["algorithms/tree", "algorithms/bipartite", "algorithms/coloring",
         "algorithms/components",
         "algorithms/community/tests/test_quality.py", "generators/tests/test_classic.py",
         "generators/tests/test_lattice.py"]
SLOWED = ("generators/tests/test_classic.py::TestGeneratorClassic::"
          "test_dorogovtsev_goltsev_mendes_graph")
ENVIRONMENT = {"PYTHONPATH": f"{ROOT}/user/adapters/pytest:{ROOT}/tests/bench",
               "PYTHONDONTWRITEBYTECODE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def load(path: Path) -> Any:
    return json.loads(path.read_text())


def passed_tests(path: Path) -> dict[str, Any]:
    return {span["name"]: span for span in load(path)["spans"] if not span.get("skipped")}


def start(path: Path, planted: dict[str, str], options: list[str]) -> subprocess.Popen[bytes]:
    command = ["unshare", "--net", BURSAR, "run", "--quiet", "--user", "root", "--json", path,
               *options, "--", *PINNED, "/usr/bin/python3", "-m", "pytest", "-q", "--rootdir", ".",
               "-p", "pytest_bursar", "-p", "planted", "-p", "no:cacheprovider", *SUITE]
    return subprocess.Popen(list(map(str, command)), cwd=PACKAGE, stdout=subprocess.DEVNULL,
                            env={**os.environ, **ENVIRONMENT, "PLANTED": json.dumps(planted)})


def record(batch: dict[Path, dict[str, str]], *options: str) -> None:
    """Runs of the suite, side by side on one CPU with a random number of hogs."""
    if all(path.exists() for path in batch):
        return
    hog = [*map(str, PINNED), "sh", "-c", "while :; do :; done"]
    with contextlib.ExitStack() as hogs:
        for _ in range(random.Random(f"{SEED} {min(batch).name}").randint(0, HOGS_MOST)):
            hogs.callback(hogs.enter_context(subprocess.Popen(hog)).kill)
        for suite in [start(path, planted, [] if planted else list(options))
                      for path, planted in batch.items()]:
            suite.wait()


def by_bursar(bases: list[Path], new: Path) -> set[tuple[str, str]]:
    done = subprocess.run([BURSAR, "compare", *bases, "--to", new, "--json", "-"],
                          capture_output=True, text=True)
    require(done.returncode in (0, 123), done.stderr)
    found = {(it["measure"], it["name"]) for it in json.loads(done.stdout)["heavier"]}
    require(bool(found) == (done.returncode == 123), "the status and the findings disagree")
    return found


def by_wall_time(bases: list[dict[str, int]], new: dict[str, int]) -> set[str]:
    """The peer: more than 10% over the median of the base runs. The whole run is named ""."""
    return {name for name, wall in new.items()
            if wall > 1.1 * statistics.median(base[name] for base in bases)}


def judge(batches: list[dict[Path, dict[str, str]]]) -> None:
    walls = {path: {"": load(path)["wall_ns"]} |
             {name: span["wall_ns"] for name, span in passed_tests(path).items()}
             for batch in batches for path in batch}
    draw = random.Random(SEED)
    tally: Counter[str] = Counter()
    for i in range(DRAWS):
        # Runs of one batch share their noise, so a comparison takes at most one of each.
        batch = batches[i % len(batches)]
        others = draw.sample([other for other in batches if other is not batch], BASES)
        bases = [draw.choice(list(other)[:2]) for other in others]
        new = list(batch)[i // len(batches) % 2]
        peer = by_wall_time([walls[path] for path in bases], walls[new])
        tally.update({"unchanged": bool(by_bursar(bases, new)), "peer": bool(peer),
                      "peer on the total": "" in peer})

        new, planted = list(batch.items())[2]
        found = by_bursar(bases, new)
        peer = by_wall_time([walls[path] for path in bases], walls[new])
        innocent = {name for _, name in found if name in walls[new]} - set(planted.values())
        tally.update({"innocent": bool(innocent)})
        for measure, name in planted.items():
            tally.update({measure: (measure, name) in found, f"peer {measure}": name in peer})

    def rate(what: str, count: int, at_most: float | None = None) -> None:
        show(what, 100 * count / DRAWS, "%", at_most)

    rate("unchanged code fails", tally["unchanged"], 1)
    rate("  10% on each test's wall time", tally["peer"])
    rate("  10% on the run's wall time", tally["peer on the total"])
    for measure, what in {"cpu": "half as slow again", "memory": "20 MiB more",
                          "procs": "one more process"}.items():
        rate(f"{what}: not named", DRAWS - tally[measure], 5)
        rate("  10% on each test's wall time", DRAWS - tally[f"peer {measure}"])
    rate("an unchanged test is named beside those", tally["innocent"])


def main(pool: Path) -> None:
    pool.mkdir(parents=True, exist_ok=True)
    first = [pool / f"first-{i}.json" for i in range(BASES)]
    for path in first:
        record({path: {}})
    tests = passed_tests(first[0])
    require(len(tests) >= 300 and SLOWED in tests, "networkx's tests did not run")
    policy = pool / "bursar.ini"
    if not policy.exists():
        policy.write_text(run(BURSAR, "suggest", *first).stdout)

    draw = random.Random(SEED)
    batches = []
    for i in range(BATCHES):
        memory, procs = draw.sample(sorted(set(tests) - {SLOWED}), 2)
        planted = {"cpu": SLOWED, "memory": memory, "procs": procs}
        batches.append({pool / f"{i}-clean-a.json": {}, pool / f"{i}-clean-b.json": {},
                        pool / f"{i}-planted.json": planted})
        record(batches[-1], "--config", str(policy))

    clean = [path for batch in batches for path in list(batch)[:2]]
    show("tests", len(tests))
    show("CPU time of a run", statistics.median(load(it)["cpu_ns"] for it in clean) / 1e9, "s")
    show("CPU time of the test that is slowed",
         statistics.median(passed_tests(it)[SLOWED]["cpu_ns"] for it in clean) / 1e6, "ms")
    show(f"of {len(clean)} runs under the suggested budgets, not ok",
         sum(load(it)["verdict"] != "ok" for it in clean), at_most=0)
    judge(batches)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
