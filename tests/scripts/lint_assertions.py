#!/usr/bin/env python3
"""lint_assertions.py FILE...: finds assertions in bats files that cannot fail a test.

Under `set -e` bash ignores the failure of all but the last command of `a && b`, and the status of
`! a`. Either counts only as a condition, or as the last statement of a function.
"""
import json
import subprocess
import sys

AND = 10  # shfmt's number for &&
JUMPS = {"break", "continue", "exit", "return"}


def is_jump(statement):
    words = statement["Cmd"].get("Args")
    return bool(words) and words[0]["Parts"][0].get("Value") in JUMPS


def ignored(statement, is_result):
    """Yields the faults in a statement. `is_result` says that something reads its status."""
    command = statement.get("Cmd", {})
    kind = command.get("Type")
    if not is_result and not statement.get("Background"):
        if statement.get("Negated"):
            yield statement, "`! a` cannot fail the test; write `run ! a`"
        elif kind == "BinaryCmd" and command["Op"] == AND and not is_jump(command["Y"]):
            yield statement, "in `a && b` a failure of `a` is ignored; give each a line"
    if kind in ("FuncDecl", "TestDecl"):
        yield from ignored(command["Body"], kind == "FuncDecl")
    elif kind == "BinaryCmd":
        yield from ignored(command["X"], True)
        yield from ignored(command["Y"], is_result)
    for body in bodies(command):
        for inner in body:
            last = inner is body[-1] and "Do" not in command
            yield from ignored(inner, last and (is_result or kind == "Subshell"))


def bodies(command):
    yield from (command[key] for key in ("Stmts", "Then", "Do") if key in command)
    for branch in command.get("Items", []) + ([command["Else"]] if "Else" in command else []):
        yield from bodies(branch)


def faults(text):
    tree = subprocess.run(["shfmt", "--language-dialect=bats", "--to-json"], input=text,
                          stdout=subprocess.PIPE, check=True).stdout
    for statement, why in ignored({"Cmd": json.loads(tree)}, False):
        yield statement["Pos"]["Line"], why


SAMPLE = b"""@test "sample" {
    a && b
    ! a
    a && b || c
    if ! a && b; then c; else a && b; fi
    for i in 1; do a && continue; ! b; done
}
f() { a; ! b && c; }
"""


def main():
    if [line for line, _ in faults(SAMPLE)] != [2, 3, 5, 6]:
        sys.exit("this shfmt's syntax tree is not the one that this script reads")
    found = False
    for path in sys.argv[1:]:
        with open(path, "rb") as file:
            for line, why in faults(file.read()):
                print(f"{path}:{line}: {why}")
                found = True
    sys.exit(found)


main()
