"""Timing a fresh process, and printing the figures as Markdown."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import gazeline

GAZELINE = [sys.executable, "-c", "from gazeline.cli.app import main; main()"]

# A child inherits the peak memory of the process that starts it, so a bare interpreter does the starting.
_METER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
out = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, check=True).stdout
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(json.dumps([seconds, used.ru_utime + used.ru_stime, megabytes, out[-200:].decode(errors="replace")]))
"""
_LIBRARY = """
import json, sys, time, av, onnxruntime, ai_edge_litert.interpreter
from pathlib import Path
{names}
{imports}
source, out, count = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
start, start_cpu = time.perf_counter(), time.process_time()
{statement}
print(json.dumps([time.perf_counter() - start, time.process_time() - start_cpu]))
"""


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    peak_mb: float  # of the largest process


def meter(*command: object, checkout: Path | None = None) -> tuple[Cost, str]:
    """What a process costs, and the last line that it prints. With a `checkout`, gazeline is imported from there."""
    words = list(map(str, command))
    # As on a user's machine: threads are not limited, and the source is compiled once.
    unset = "_NUM_THREADS", "PYTHONDONTWRITEBYTECODE"
    environment = {name: value for name, value in os.environ.items() if not name.endswith(unset)}
    if checkout:
        environment["PYTHONPATH"] = str(checkout.absolute() / "src")
    done = subprocess.run([sys.executable, "-S", "-c", _METER, *words], capture_output=True, text=True, env=environment)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(words)}\n{done.stderr}")
    *figures, printed = json.loads(done.stdout)
    return Cost(*figures), printed.strip().rpartition("\n")[2]


def time_command(*arguments: object, checkout: Path | None = None) -> Cost:
    """From the start of `gazeline` to its exit."""
    return meter(*GAZELINE, *arguments, checkout=checkout)[0]


def time_library(statement: str, source: Path, out: Path, count: int = 0, imports: str = "") -> Cost:
    """A statement about `source`, `out` and `count`. Imports are not timed, but loading the networks is."""
    names = "\n".join(f"from gazeline import {name}" for name in gazeline.__all__ if name in statement)
    program = _LIBRARY.format(names=names, imports=imports, statement=statement)
    whole, printed = meter(sys.executable, "-c", program, source, out, count)
    return Cost(*json.loads(printed), whole.peak_mb)


def version_in(checkout: Path) -> str:
    texts = ((checkout / name).read_text("utf-8") for name in ("pyproject.toml", "src/gazeline/__init__.py"))
    return re.findall(r'^_*version_* = "(.+)"', "".join(texts), re.MULTILINE)[0]


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *map(str, arguments)], check=True)


def print_header(*cells: str, left: int = 1) -> None:
    """The first `left` columns hold words, and the others figures."""
    print()
    print_row(*cells)
    print("|" + "---|" * left + "--:|" * (len(cells) - left))


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
