"""The rows that code signals, learn atoms and multiply matrices."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from harness import Argument, Bench, Row
from results import Comparison, Metric, Run, select_fastest

# Rounding breaks ties between atoms either way, which moves OMP's mean residual a little.
RESIDUAL = Metric("residual {:.5f}", lambda ours, peer: ours <= peer * (1 + 1e-3))
OBJECTIVE = Metric("objective {:.7f}", lambda ours, peer: ours <= peer * (1 + 1e-4))
HELD_OUT_ERROR = Metric("held-out {:.4f}", lambda ours, peer: ours <= peer)
ROUNDING_ERROR = Metric("error {:.0e}", lambda ours, _: ours < 1e-5)

# Rows, depth, columns, and whether the right side is transposed.
GEMM_SHAPES = [
    (1000, 1000, 1000, False),
    (900, 450, 1064, True),  # signals against atoms
    (50000, 64, 256, False),
    (64, 19800, 540, False),  # random faces, for a batch and for one image
    (1, 19800, 540, False),
    (96, 165, 120, False),  # about the smallest that is worth two threads
]


def save_unit_rows(bench: Bench, name: str, rows: NDArray[Any]) -> Path:
    path = bench.directory / f"{name}.npy"
    np.save(path, np.ascontiguousarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32))
    return path


def save_gaussian(bench: Bench, name: str, row_count: int, column_count: int) -> Path:
    rng = np.random.default_rng([*name.encode(), row_count, column_count])
    return save_unit_rows(bench, name, rng.standard_normal((row_count, column_count)))


@cache
def save_random_faces(bench: Bench) -> tuple[Path, Path]:
    """Project Yale B to 450 dimensions. Return 28 faces of each person as atoms, and 900 others as signals."""
    rng = np.random.default_rng(0)
    projection = rng.standard_normal((192 * 168, 450), np.float32)
    atoms, signals = [], []
    for person in sorted(bench.get_directory("yale").glob("yaleB*")):
        faces = [np.asarray(Image.open(path), np.float32).ravel() for path in sorted(person.glob("*A[+-]*.pgm"))]
        features = rng.permutation(np.stack(faces) @ projection)
        atoms.append(features[:28])
        signals.append(features[28:])
    sample = rng.permutation(np.vstack(signals))[:900]
    return save_unit_rows(bench, "yale-atoms", np.vstack(atoms)), save_unit_rows(bench, "yale-signals", sample)


def save_patches(bench: Bench) -> tuple[Path, Path]:
    """Return 100,000 zero-mean 8x8 patches, and 10,000 of other photos."""
    rng, photos = np.random.default_rng(0), sorted(bench.get_directory("caltech").glob("*/*.jpg"))
    patches = []
    for i in rng.permutation(len(photos))[:700]:
        grey = np.asarray(Image.open(photos[i]).convert("L"), np.float32) / 255
        windows = np.lib.stride_tricks.sliding_window_view(grey, (8, 8))
        patches.append(windows[rng.integers(windows.shape[0], size=250), rng.integers(windows.shape[1], size=250)])
    rows = np.vstack(patches).reshape(-1, 64)
    rows -= rows.mean(axis=1, keepdims=True)
    rows = rows[np.linalg.norm(rows, axis=1) > 0.02]  # a flat patch has no direction
    training = save_unit_rows(bench, "patches", rng.permutation(rows[:100_000]))
    return training, save_unit_rows(bench, "held-out", rows[-10_000:])


def compute_cost(atoms: Path, signals: Path, codes: Path, penalty: float = 0) -> float:
    """Return the mean residual of the codes, or with a penalty LASSO's median objective."""
    d, y, x = (np.load(path).astype(np.float64) for path in (atoms, signals, codes))
    residuals = np.linalg.norm(y - x @ d, axis=1)
    if not penalty:
        return float(np.mean(residuals))
    # In float32 SPAMS can diverge on a signal, and then any codes would beat its mean.
    return float(np.median(residuals**2 / 2 + penalty * np.abs(x).sum(axis=1)))


def run_our_coder(bench: Bench, thread_count: int, atoms: Path, signals: Path, codes: Path, *flags: Argument) -> Run:
    files = ("--dictionary", atoms, "--signals", signals, "--out", codes)
    return bench.run_sparsight(thread_count, "dict", "code", *files, *flags).use_reported_time()


def run_peer(bench: Bench, job: str, peer: str, thread_count: int, *args: Argument) -> Run:
    # SPAMS has threads of its own, and BLAS's threads may help or hinder them. scikit-learn has processes.
    blas_counts = {"OpenBLAS": {thread_count}, "SPAMS": {1, thread_count}, "scikit-learn": {1}}[peer]
    run = partial(bench.run_peer, "peer_numeric.py", job, peer, thread_count, *args)
    return select_fastest([run(blas_threads=count).use_reported_time() for count in blas_counts])


def compare_coders(bench: Bench, coder: str, setting: float, atoms: Path, signals: Path) -> Iterator[Comparison]:
    """Compare one of our coders with SPAMS's omp or lasso. setting is the sparsity or lambda."""
    job, flag, penalty, metric, target = (
        ("lasso", "lambda", setting, OBJECTIVE, 4) if coder == "lasso" else ("omp", "sparsity", 0.0, RESIDUAL, 2)
    )
    [peer], (atom_count, dims) = bench.find_peers("SPAMS"), np.load(atoms).shape
    outputs = bench.directory / "our-codes.npy", bench.directory / "peer-codes.npy"
    work = f"`{coder}`: {atom_count:,} atoms of {dims}, {len(np.load(signals)):,} signals, {flag} {setting}"
    for count in bench.thread_counts:
        runs = bench.alternate(
            partial(run_our_coder, bench, count, atoms, signals, outputs[0], "--coder", coder, f"--{flag}", setting),
            partial(run_peer, bench, job, peer, count, atoms, signals, outputs[1], setting),
        )
        costs = [compute_cost(atoms, signals, output, penalty) for output in outputs]
        yield Comparison(
            work, count, peer, runs[0].with_quality(costs[0]), runs[1].with_quality(costs[1]), metric, target
        )


def compare_omp(bench: Bench) -> Iterator[Comparison]:
    """SPAMS's OMP is order-recursive, so ormp is the coder that gives its codes."""
    return compare_coders(bench, "ormp", 25, *save_random_faces(bench))


def compare_omp_on_gaussian(bench: Bench) -> Iterator[Comparison]:
    for atom_count, dims, signal_count, sparsity in (256, 64, 50_000, 8), (1024, 256, 5000, 32):
        files = save_gaussian(bench, "atoms", atom_count, dims), save_gaussian(bench, "signals", signal_count, dims)
        yield from compare_coders(bench, "ormp", sparsity, *files)


def compare_lasso(bench: Bench) -> Iterator[Comparison]:
    for penalty in 0.01, 0.001:
        yield from compare_coders(bench, "lasso", penalty, *save_random_faces(bench))


def compare_learners(bench: Bench) -> Iterator[Comparison]:
    """Let each peer learn, and take as many passes as we need to match its held-out error."""
    peers, (signals, held_out) = bench.find_peers("SPAMS", "scikit-learn"), save_patches(bench)
    learned, codes = bench.directory / "learned.npy", bench.directory / "codes.npy"

    def evaluate_atoms(run: Run) -> Run:
        atoms = save_unit_rows(bench, "unit", np.load(learned))
        run_our_coder(bench, max(bench.thread_counts), atoms, held_out, codes, "--coder", "ormp", "--sparsity", 8)
        return run.with_quality(compute_cost(atoms, held_out, codes))

    @cache
    def learn_atoms(thread_count: int, pass_count: int) -> Run:
        flags = ("--learner", "online", "--atoms", 256, "--sparsity", 8, "--iterations", pass_count)
        learn = partial(
            bench.run_sparsight, thread_count, "dict", "learn", "--signals", signals, "--out", learned, *flags
        )
        return evaluate_atoms(*bench.alternate(lambda: learn().use_reported_time()))

    for count in bench.thread_counts:
        for peer in peers:
            peer_run = evaluate_atoms(run_peer(bench, "learn", peer, count, signals, learned, 256, 8))
            pass_count = next((n for n in range(1, 5) if learn_atoms(count, n).quality <= peer_run.quality), 5)
            work = "Learn 256 atoms from 100,000 patches"
            yield Comparison(work, count, peer, learn_atoms(count, pass_count), peer_run, HELD_OUT_ERROR, 2)


def compare_product(bench: Bench, shape: tuple[int, int, int, bool], peers: list[str]) -> Iterator[Comparison]:
    rows, depth, columns, is_transposed = shape
    a, output = save_gaussian(bench, "a", rows, depth), bench.directory / "c.npy"
    b = save_gaussian(bench, "b", *((columns, depth) if is_transposed else (depth, columns)))
    flags = ["-transpose"] if is_transposed else []
    expected = np.load(a).astype(np.float64) @ (np.load(b).T if is_transposed else np.load(b))

    def multiply(side: str, thread_count: int) -> Run:
        if side == "OpenBLAS":
            run = run_peer(bench, "gemm", side, thread_count, a, b, output, *flags)
        else:
            timer_flags = flags + ["-gonum"] * (side == "gonum")
            run = bench.run_program(thread_count, "timer", "gemm", *timer_flags, a, b, output).use_reported_time()
        return run.with_quality(float(np.linalg.norm(np.load(output) - expected) / np.linalg.norm(expected)))

    work = f"GEMM {rows}x{depth} by {depth}x{columns}" + (", transposed" if is_transposed else "")
    for count in bench.thread_counts:
        our_run, *peer_runs = bench.alternate(*(partial(multiply, side, count) for side in ["sparsight", *peers]))
        for peer, peer_run in zip(peers, peer_runs, strict=True):
            yield Comparison(work, count, peer, our_run, peer_run, ROUNDING_ERROR, 8 if peer == "gonum" else 0.85)


def compare_gemm(bench: Bench) -> Iterator[Comparison]:
    yield from compare_product(bench, GEMM_SHAPES[0], bench.find_peers("OpenBLAS", "gonum"))
    for shape in GEMM_SHAPES[1:]:
        yield from compare_product(bench, shape, bench.find_peers("OpenBLAS"))


ROWS: dict[str, Row] = {
    "omp": compare_omp,
    "omp-gaussian": compare_omp_on_gaussian,
    "lasso": compare_lasso,
    "learn": compare_learners,
    "gemm": compare_gemm,
}
