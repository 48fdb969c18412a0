"""How long `compare` takes on large reports."""
import json
import random
import time
from pathlib import Path

from harness import BUILD, BURSAR, ROUNDS, report, require, row, run, show, under_bursar

REPORTS, SPANS = 20, 10000


@row
def compare() -> None:
    """compare on 20 reports of 10,000 spans"""
    run(*under_bursar(), BUILD / "bench/many_spans", SPANS)
    recorded, draw = report(), random.Random(1)
    Path("reports").mkdir()
    for index in range(REPORTS):
        for number, span in enumerate(recorded["spans"]):
            span["name"] = f"tests/test_module_{number // 50}.py::TestGroup::test_case_{number}"
            span["cpu_ns"] = int(1e6 * (1 + number % 100) * draw.lognormvariate(0, 0.03))
        if index == 0:
            recorded["spans"][99]["cpu_ns"] *= 2
        Path(f"reports/{index}.json").write_text(json.dumps(recorded))
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        said = run(BURSAR, "compare", "reports", "--to", "reports/0.json", status=123).stdout
        times.append(time.perf_counter() - start)
        require("test_case_99\n" in said and "Compared 10,000 tests" in said, said)
    show("size of the reports", REPORTS * Path("reports/0.json").stat().st_size / 2**20, "MiB")
    show("compare", min(times), "s", 2)
