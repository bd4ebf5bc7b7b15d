"""The rows that run one network on one image."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from harness import Bench, MissingInputError, Row
from results import Comparison, Metric, Run

COSINE = Metric("cosine {:.7f}", lambda ours, _: ours >= 0.9999)
MOBILEFACENET_FILE, YUNET_FILE = "MobileFaceNet.onnx", "face_detection_yunet_2023mar.onnx"


def find_model(bench: Bench, name: str) -> Path:
    if not (path := bench.get_directory("models") / name).is_file():
        raise MissingInputError(f"it needs {path}")
    return path


def save_image(bench: Bench, width: int, height: int, mean: float, deviation: float) -> Path:
    """Write three planes with random structure at several scales."""
    rng, path = np.random.default_rng(0), bench.directory / "image.npy"
    scales = [Image.fromarray(rng.standard_normal((3 * n, n), np.float32)) for n in (3, 11, 50, 200)]
    planes = np.sum([np.asarray(scale.resize((width, 3 * height))) for scale in scales], axis=0)
    np.save(path, (mean + planes * deviation / planes.std()).astype(np.float32))
    return path


def compute_min_cosine(actual: Path, expected: Path) -> float:
    """Return the lowest cosine of any output. A .npy file holds them concatenated, and a .npz file separately."""
    outputs = [output.ravel().astype(np.float64) for output in np.load(expected).values()]
    values = np.load(actual)
    row = values.ravel() if actual.suffix == ".npy" else np.concatenate([part.ravel() for part in values.values()])
    parts = np.split(row, np.cumsum([len(output) for output in outputs])[:-1])
    return float(np.min([a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in zip(parts, outputs, strict=True)]))


def compare_network(
    bench: Bench, work: str, model: Path, image: Path, peers: Mapping[str, tuple[Path, float | None]]
) -> Iterator[Comparison]:
    """Compare with peers, which gives each one's model and target. The first installed is the reference."""
    names = bench.find_peers(*peers)
    outputs = [bench.directory / "ours.npy", *(bench.directory / f"{name}.npz" for name in names)]

    def run_side(index: int, thread_count: int) -> Run:
        if index == 0:
            return bench.run_program(thread_count, "timer", "network", model, image, outputs[0]).use_reported_time()
        args = (names[index - 1], thread_count, peers[names[index - 1]][0], image, outputs[index])
        return bench.run_peer("peer_networks.py", "infer", *args, blas_threads=thread_count).use_reported_time()

    for count in bench.thread_counts:
        runs = bench.alternate(*(partial(run_side, index, count) for index in range(len(outputs))))
        cosines = [compute_min_cosine(output, outputs[1]) for output in outputs]
        our_run, *peer_runs = map(Run.with_quality, runs, cosines, strict=True)
        for name, peer_run in zip(names, peer_runs, strict=True):
            yield Comparison(work, count, name, our_run, peer_run, COSINE, peers[name][1])


def compare_onnx(bench: Bench, work: str, model: Path, image: Path) -> Iterator[Comparison]:
    return compare_network(bench, work, model, image, {"ONNX Runtime": (model, 1.2), "OpenCV DNN": (model, 1)})


def compare_mobilefacenet(bench: Bench) -> Iterator[Comparison]:
    model = find_model(bench, MOBILEFACENET_FILE)
    return compare_onnx(bench, "MobileFaceNet, one crop", model, save_image(bench, 112, 112, 0, 1))


def compare_sface(bench: Bench) -> Iterator[Comparison]:
    bench.find_peers("ONNX Runtime")
    from random_graphs import save_sface

    model = save_sface(bench.directory / "sface.onnx")
    return compare_onnx(bench, "SFace's architecture, one crop", model, save_image(bench, 112, 112, 128, 50))


def compare_iresnet(bench: Bench) -> Iterator[Comparison]:
    bench.find_peers("ONNX Runtime")
    from random_graphs import save_iresnet

    model, image = save_iresnet(bench.directory / "iresnet.onnx"), save_image(bench, 112, 112, 0, 0.5)
    peers = dict.fromkeys(["ONNX Runtime", "OpenCV DNN"], (model, None))
    return compare_network(bench, "iresnet18's architecture, one crop", model, image, peers)


def compare_yunet(bench: Bench) -> Iterator[Comparison]:
    """The peers get a copy that declares 640x480, so that they can optimise for that size."""
    original, resized = find_model(bench, YUNET_FILE), bench.directory / "yunet.onnx"
    bench.find_peers("ONNX Runtime")
    import onnx

    model = onnx.load(original)
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value = 480
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.shape.dim[1].dim_value = output.type.tensor_type.shape.dim[1].dim_value * 480 // 640
    onnx.save(model, resized)
    peers = {"ONNX Runtime": (resized, 1.2), "OpenCV DNN": (resized, 1.0)}
    return compare_network(bench, "YuNet, 640x480", original, save_image(bench, 640, 480, 128, 50), peers)


def compare_dinov2(bench: Bench) -> Iterator[Comparison]:
    weights, exported = find_model(bench, "model.safetensors"), bench.directory / "dinov2.onnx"
    directory, image = find_model(bench, "config.json").parent, save_image(bench, 224, 224, 0, 1)
    bench.run_peer("peer_networks.py", "export", *bench.find_peers("PyTorch"), directory, image, exported)
    peers = {"PyTorch": (directory, 1.0), "ONNX Runtime": (exported, 1.0)}
    return compare_network(bench, "DINOv2-small, 224x224", weights, image, peers)


ROWS: dict[str, Row] = {
    "mobilefacenet": compare_mobilefacenet,
    "sface": compare_sface,
    "iresnet": compare_iresnet,
    "yunet": compare_yunet,
    "dinov2": compare_dinov2,
}
