"""How far a job with much shared memory gets past --max-rss."""
from pathlib import Path

from harness import BUILD, ROUNDS, row, run, show, under_bursar

WAYS = [
    ("the parent allocates", "parent private 600", 550),
    ("one fork allocates", "child private 600", 550),
    ("all forks allocate", "all private 600", 550),
    ("one fork writes to what it inherited", "child copy 300", 550),
    ("one fork maps shared memory", "child shared 600", 550),
    ("all forks write to what they inherited", "all copy 600", None),
]


def mib_at_kill(arguments):
    run(*under_bursar("--max-rss", "500M"), BUILD / "workloads/forks", *arguments.split(),
        status=124)
    return int.from_bytes(Path("taken").read_bytes(), "little") / 256


@row
def rss():
    """a 300 MiB parent and 100 forks under --max-rss 500M: the most held at the kill"""
    for what, arguments, target in WAYS:
        show(what, max(mib_at_kill(arguments) for _ in range(ROUNDS)), "MiB", at_most=target)
