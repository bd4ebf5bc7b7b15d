"""The peers' coders, learners and matrix product. Matrices are float32 .npy files, a vector a row.

    peer_numeric.py omp|lasso PEER THREADS ATOMS SIGNALS OUT SPARSITY|LAMBDA
    peer_numeric.py learn     PEER THREADS SIGNALS OUT ATOMS SPARSITY
    peer_numeric.py gemm      PEER THREADS A B OUT [-transpose]

It prints the minimum time of the work, without importing, reading or converting.
"""

import sys
from collections.abc import Callable

import numpy as np

from peer_timing import measure_minimum


def run_omp(peer: str, threads: int, atoms: str, signals: str, out: str, sparsity: str) -> None:
    d, y, s = np.load(atoms), np.load(signals), int(sparsity)
    if peer == "SPAMS":
        import spams

        np.save(
            out, measure_minimum(lambda: spams.omp(y.T, d.T, L=s, eps=0.0, lambda1=0.0, numThreads=threads)).T.toarray()
        )
    else:
        from sklearn.decomposition import sparse_encode

        sparse_encode(y[:threads], d, algorithm="omp", n_jobs=threads)  # starts its worker processes
        np.save(out, measure_minimum(lambda: sparse_encode(y, d, algorithm="omp", n_nonzero_coefs=s, n_jobs=threads)))


def run_lasso(_: str, threads: int, atoms: str, signals: str, out: str, penalty: str) -> None:
    import spams

    d, y = np.load(atoms), np.load(signals)
    np.save(
        out, measure_minimum(lambda: spams.lasso(y.T, D=d.T, lambda1=float(penalty), numThreads=threads)).T.toarray()
    )


def learn_atoms(peer: str, threads: int, signals: str, out: str, atoms: str, sparsity: str) -> None:
    y, k, batch = np.load(signals), int(atoms), 512
    if peer == "SPAMS":
        import spams

        # One pass. Mode 3 codes by OMP, which is how the atoms are evaluated.
        options = {"K": k, "mode": 3, "lambda1": int(sparsity), "batchsize": batch, "iter": len(y) // batch}
        np.save(out, measure_minimum(lambda: spams.trainDL(y.T, numThreads=threads, verbose=False, **options)).T)
    else:
        from sklearn.decomposition import MiniBatchDictionaryLearning

        # A whole pass takes minutes. A twentieth leaves a higher error, so our speed-up is understated.
        learner = MiniBatchDictionaryLearning(
            k, alpha=0.15, max_iter=1, batch_size=batch, fit_algorithm="cd", n_jobs=threads, random_state=0
        )
        np.save(out, measure_minimum(lambda: learner.fit(y[: len(y) // 20])).components_)


def run_gemm(_: str, __: int, left: str, right: str, out: str, transpose: str = "") -> None:
    a, b = np.load(left), np.load(right).T if transpose else np.load(right)
    c = a @ b
    np.save(out, measure_minimum(lambda: np.matmul(a, b, out=c)))


JOBS: dict[str, Callable[..., None]] = {"omp": run_omp, "lasso": run_lasso, "learn": learn_atoms, "gemm": run_gemm}

if __name__ == "__main__":
    JOBS[sys.argv[1]](sys.argv[2], int(sys.argv[3]), *sys.argv[4:])
