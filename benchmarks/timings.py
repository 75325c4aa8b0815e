"""Runs the benchmarks of time and memory, and writes what they print into docs/benchmarks.md.

In that page, `<!-- NAME ARGUMENT... -->` stands for `python -m benchmarks.NAME ARGUMENT...`. What follows it, up to
`<!-- end -->`, is replaced. `$NAME` comes from the environment, and without it that benchmark is left out.
"""

import argparse
import compileall
import datetime
import os
import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
_RESULT = re.compile(r"<!-- (?!end )(.+?) -->\n.*?<!-- end -->", re.DOTALL)


def measure(command: str) -> str:
    name, *arguments = shlex.split(os.path.expandvars(command))
    run = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    printed = subprocess.check_output(run, cwd=PAGE.parents[1], text=True).strip()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} cores of {processor[1] if processor else platform.machine()}"
    method = (
        f"`python -m benchmarks.{command}`, on {datetime.date.today()}: Python {platform.python_version()}, {machine}"
    )
    figures = printed if printed.startswith("|") else f"```text\n{printed}\n```"
    return f"<!-- {command} -->\n{figures}\n\n{method}, load {os.getloadavg()[1]:.1f}.\n<!-- end -->"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*", help="only the benchmarks whose commands start so")
    names = tuple(parser.parse_args().names or [""])
    if not (commands := [command for command in _RESULT.findall(PAGE.read_text()) if command.startswith(names)]):
        parser.error(f"choose from {', '.join(_RESULT.findall(PAGE.read_text()))}")
    compileall.compile_dir(
        PAGE.parents[1] / "exporter", quiet=1
    )  # as pip does, or each command may compile its modules
    for command in commands:
        if "$" in os.path.expandvars(command):
            print(f"left out, for want of its input: {command}", flush=True)
            continue
        print(command, flush=True)
        result = measure(command)
        page = PAGE.read_text()
        old = next(match[0] for match in _RESULT.finditer(page) if match[1] == command)
        PAGE.write_text(page.replace(old, result))


if __name__ == "__main__":
    main()
