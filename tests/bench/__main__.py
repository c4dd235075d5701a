"""./dev bench: runs the benchmarks and prints one table."""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

from bench import (alloc, annotate, blame, cost, crash, events, gate, inject, java, kernel_events,
                   memory, mono, node, page, python, report, sample, service, startup, tasks, wall)
from bench.figures import Figure, print_table
from bench.runs import Settings, adopt_orphans
from support.stock import STOCK_PROGRAMS

BENCHMARKS = {
    "cost": cost, "sample": sample, "startup": startup, "memory": memory, "wall": wall,
    "blame": blame,
    "events": events, "kernel-events": kernel_events, "alloc": alloc, "inject": inject,
    "mono": mono, "crash": crash, "service": service,
    "python": python, "java": java, "node": node, "report": report, "page": page,
    "tasks": tasks,
    "annotate": annotate, "gate": gate,
}


def parse_arguments() -> tuple[list[str], Settings]:
    parser = argparse.ArgumentParser(
        prog="./dev bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="benchmarks:\n" + "\n".join(f"  {name:16}{str(module.__doc__).splitlines()[0]}"
                                           for name, module in BENCHMARKS.items()))
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument("--seconds", type=float, default=10, help="of each recording (10)")
    parser.add_argument("--rounds", type=int, default=3, help="to take the median of (3)")
    parser.add_argument("--programs", default=",".join(STOCK_PROGRAMS), help="(%(default)s)")
    parser.add_argument("--script-limit", type=float, default=30, metavar="SECONDS",
                        help="after which perf script is cut short (30)")
    parser.add_argument("--earlier-profd", type=lambda path: Path(path).resolve(), metavar="PATH",
                        help="another build, whose cost on a C program `python` compares")
    arguments = parser.parse_args()

    programs = arguments.programs.split(",")
    for given, known in (arguments.names, list(BENCHMARKS)), (programs, list(STOCK_PROGRAMS)):
        for name in set(given) - set(known):
            parser.error(f"{name} is not one of {', '.join(known)}")
    if min(arguments.seconds, arguments.rounds, arguments.script_limit) <= 0:
        parser.error("--seconds, --rounds and --script-limit must be above 0")
    return arguments.names or list(BENCHMARKS), Settings(
        arguments.seconds, arguments.rounds, programs, arguments.script_limit,
        arguments.earlier_profd)


def main() -> None:
    names, settings = parse_arguments()
    if os.geteuid() != 0:
        sys.exit("The benchmarks load BPF programs and read their statistics. Run them as root.")
    os.environ.pop("DEBUGINFOD_URLS", None)
    adopt_orphans()

    figures: list[Figure] = []
    try:
        for name in names:
            figures += BENCHMARKS[name].run(settings)
    finally:
        perf = subprocess.check_output(["perf", "--version"], text=True).strip()
        print(f"\nLinux {platform.release()}, {os.cpu_count()} CPUs, {perf}; "
              f"--seconds {settings.seconds:g} --rounds {settings.rounds}\n")
        print_table(figures)


main()
