"""Building, running and timing both sides' programs."""

import importlib.util
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from results import Comparison, Run, select_fastest

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
EXIT_PARTIAL = 3  # our exit code when an input is unusable, which lowers our accuracy instead

# The module that each peer imports.
PEER_MODULES = {
    "ONNX Runtime": "onnxruntime",
    "OpenCV DNN": "cv2",
    "PyTorch": "torch",
    "LBPH": "cv2",
    "face_recognition": "face_recognition",
    "scikit-learn": "sklearn",
    "SPAMS": "spams",
    "OpenBLAS": "numpy",
    "gonum": "numpy",
}

# ONNX Runtime has no such variable, and SPAMS's own loops are fixed when it is compiled.
AVX2_VARIABLES = {
    "SPARSIGHT_KERNEL": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENCV_CPU_DISABLE": "AVX512F,AVX512-COMMON,AVX512-SKX,AVX512-CLX",
    "OPENCV_IPP": "avx2",
}

type Argument = str | int | float | Path
type Row = Callable[[Bench], Iterator[Comparison]]


class MissingInputError(Exception):
    """A row lacks its data or all of its peers."""


def log(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Settings:
    directories: dict[str, Path]
    thread_counts: list[int]
    round_count: int
    avx2: bool
    omitted_peers: list[str]
    interpreters: dict[str, str]  # by peer


def create_environment(settings: Settings) -> dict[str, str]:
    """Return the environment without inherited limits on either side."""
    limits = ("OPENBLAS_", *AVX2_VARIABLES)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(limits)}
    environment |= {"ORT_DISABLE_TELEMETRY": "1", "OPENCV_LOG_LEVEL": "ERROR", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    if models := settings.directories.get("models"):
        environment["SPARSIGHT_MODELS"] = str(models)
    if "avx512vl" in Path("/proc/cpuinfo").read_text():  # otherwise both sides are at AVX2 already
        # OpenBLAS falls back to old kernels on a CPU that is newer than itself.
        environment |= AVX2_VARIABLES if settings.avx2 else {"OPENBLAS_CORETYPE": "SkylakeX"}
    return environment


class Bench:
    """The programs, data and temporary directory of one comparison."""

    def __init__(self, directory: Path, settings: Settings) -> None:
        self.directory, self.thread_counts = directory, settings.thread_counts
        self._settings, self._environment = settings, create_environment(settings)

    def build_programs(self) -> str:
        """Build our programs as `go install` does, and return the version."""
        command = ["go", "build", "-o", f"{self.directory}/", "./cmd/sparsight", "./bench/timer", "./bench/scenes"]
        subprocess.run(command, cwd=SCRIPT_DIRECTORY.parents[1], check=True)
        return self.run_program(1, "sparsight", "--version").output.strip()

    def get_directory(self, name: str) -> Path:
        if name not in self._settings.directories:
            raise MissingInputError(f"it needs --{name}")
        return self._settings.directories[name]

    def find_peers(self, *names: str) -> list[str]:
        def is_installed(name: str) -> bool:
            return name in self._settings.interpreters or importlib.util.find_spec(PEER_MODULES[name]) is not None

        peers = [name for name in names if name not in self._settings.omitted_peers and is_installed(name)]
        if not peers:
            raise MissingInputError(f"it needs {' or '.join(names)}")
        for name in set(names) - set(peers):
            log(f"skipped {name}")
        return peers

    def alternate(self, *sides: Callable[[], Run]) -> list[Run]:
        """Run the sides in turn, and return the fastest run of each. A side repeats for a second in each round."""
        max_seconds = 20  # of a side in total, after which it starts no further round
        runs: list[list[Run]] = [[] for _ in sides]
        elapsed = [0.0] * len(sides)
        for _ in range(self._settings.round_count):
            for index, side in enumerate(sides):
                start = time.perf_counter()
                while elapsed[index] < max_seconds and time.perf_counter() < start + 1:
                    runs[index].append(side())
                elapsed[index] += time.perf_counter() - start
        return [select_fastest(side_runs) for side_runs in runs]

    def run_program(self, thread_count: int, program: str, *args: Argument) -> Run:
        return self._run_command([self.directory / program, *args], {"GOMAXPROCS": str(thread_count)})

    def run_sparsight(self, thread_count: int, *args: Argument) -> Run:
        return self.run_program(thread_count, "sparsight", *args, "--format", "json", "--quiet")

    def run_peer(self, script: str, job: str, peer: str, *args: Argument, blas_threads: int = 1) -> Run:
        interpreter = self._settings.interpreters.get(peer, sys.executable)
        limits = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], str(blas_threads))
        return self._run_command([interpreter, "-W", "ignore", SCRIPT_DIRECTORY / script, job, peer, *args], limits)

    def _run_command(self, command: Sequence[Argument], variables: dict[str, str]) -> Run:
        # A child's peak memory starts from its parent's, so the parent is GNU time, which is small.
        usage = self.directory / "usage"
        words = [str(word) for word in ("time", "-f", "%M", "-o", usage, *command)]
        start = time.perf_counter()
        process = subprocess.run(words, env=self._environment | variables, stdout=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        if process.returncode != EXIT_PARTIAL:
            process.check_returncode()
        return Run(seconds, int(usage.read_text().split()[-1]) * 1024 / 1e6, process.stdout)
