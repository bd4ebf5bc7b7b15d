"""Run sparsight beside each peer that is installed, and print a Markdown table.

A row whose data or peers are absent is skipped. docs/performance.md describes the rows.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import networks
import numeric
import recognition
from harness import PEER_MODULES, Bench, MissingInputError, Settings, log
from results import TABLE_HEADER

ROWS = networks.ROWS | recognition.ROWS | numeric.ROWS
DEFAULT_ROWS = ["mobilefacenet", "sface", "yunet", "dinov2", "photo", "cold", "batch", "omp", "lasso"]
DIRECTORIES = {
    "models": "the pretrained networks, by their published file names",
    "ar": "the AR face crops, named as M-001-01.bmp",
    "gt": "the Georgia Tech photos, a subdirectory for each person",
    "yale": "the cropped Extended Yale B faces, a subdirectory for each person",
    "caltech": "Caltech-101, a subdirectory for each category",
}


def parse_arguments() -> tuple[argparse.Namespace, Settings]:
    parser = argparse.ArgumentParser(prog="python bench/compare", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", choices=list(ROWS), help=f"%(choices)s; by default {' '.join(DEFAULT_ROWS)}")
    for name, description in DIRECTORIES.items():
        add(f"--{name}", type=Path, metavar="DIR", help=description)
    thread_counts = sorted({1, len(os.sched_getaffinity(0))})
    add("--threads", type=int, action="append", metavar="N", help=f"repeatable; by default {thread_counts}")
    add("--rounds", type=int, default=3, metavar="N", help="alternating runs of each side; by default %(default)s")
    add("--avx2", action="store_true", help="restrict both sides to AVX2")
    add("--without", action="append", default=[], choices=PEER_MODULES, metavar="PEER", help="omit a peer; repeatable")
    add("--python", nargs=2, action="append", default=[], metavar=("PEER", "PATH"), help="a peer's own interpreter")
    add("--check", action="store_true", help="fail if a row is skipped or our quality is worse")
    args = parser.parse_args()
    directories = {name: directory.resolve() for name in DIRECTORIES if (directory := getattr(args, name))}
    for directory in directories.values():
        if not directory.is_dir():
            parser.error(f"{directory} is not a directory")
    if unknown := dict(args.python).keys() - PEER_MODULES.keys():
        parser.error(f"no peer is named {', '.join(sorted(unknown))}")
    return args, Settings(
        directories, args.threads or thread_counts, args.rounds, args.avx2, args.without, dict(args.python)
    )


def run_row(bench: Bench, name: str, check: bool) -> bool:
    """Print a row's comparisons, and return whether it passed."""
    passed = True
    try:
        for comparison in ROWS[name](bench):
            print(comparison.format_row(), flush=True)
            passed &= not (check and comparison.is_worse())
    except MissingInputError as error:
        log(f"skipped {name}: {error}")
        return not check
    except subprocess.CalledProcessError as error:
        log(f"{name} failed: {error}")
        return False
    return passed


def main() -> None:
    args, settings = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="sparsight-compare") as directory:
        bench = Bench(Path(directory), settings)
        print(bench.build_programs(), TABLE_HEADER, sep="\n\n", flush=True)
        failed = [name for name in args.rows or DEFAULT_ROWS if not run_row(bench, name, args.check)]
    if failed:
        raise SystemExit(f"these rows failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
