"""The peers' face recognisers, a process for each job. Only the library that is used is imported.

    peer_faces.py enrol|classify PEER THREADS MODEL_DIRECTORY LIST crops|photos

It prints the predicted labels, and the time without importing, loading or saving.
"""

import csv
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.int32]
inherited_work: list[Callable[[str], Any]] = []


def call_inherited_work(path: str) -> Any:
    return inherited_work[-1](path)


def map_files(work: Callable[[str], Any], paths: Sequence[str], process_count: int) -> list[Any]:
    """Divide files among forked processes, which inherit the loaded model and do not share Python's lock."""
    if min(process_count, len(paths)) == 1:
        return [work(path) for path in paths]
    from multiprocessing import get_context

    inherited_work.append(work)
    with get_context("fork").Pool(process_count) as pool:
        return pool.map(call_inherited_work, paths, chunksize=4)


class LBPH:
    """OpenCV's LBPH with its defaults. It trains on one thread, so each thread trains a shard of the gallery."""

    def __init__(self, thread_count: int) -> None:
        import cv2

        cv2.setNumThreads(1)
        self.thread_count, self.create_model = thread_count, cv2.face.LBPHFaceRecognizer_create
        self.read_image: Callable[[str], Any] = lambda path: cv2.imread(path, cv2.IMREAD_GRAYSCALE)

    def enrol(self, paths: list[str], labels: Labels) -> None:
        def train_shard(index: int) -> Any:
            model, shard = self.create_model(), slice(index, None, self.thread_count)
            model.train([self.read_image(path) for path in paths[shard]], labels[shard].copy())
            return model

        with ThreadPoolExecutor(self.thread_count) as pool:
            self.shards = list(pool.map(train_shard, range(self.thread_count)))

    def save(self, directory: Path) -> None:
        for index, model in enumerate(self.shards):
            model.write(f"{directory}/{index}.yml?base64")  # loads faster than decimal text

    def load(self, directory: Path) -> None:
        self.shards = []
        for path in directory.glob("*.yml"):
            self.shards.append(self.create_model())
            self.shards[-1].read(str(path))

    def predict(self, path: str) -> list[int]:
        image = self.read_image(path)
        return [min((model.predict(image) for model in self.shards), key=lambda answer: answer[1])[0]]


class Dlib:
    """face_recognition, by nearest neighbour. It does not upsample a photo, and is given the box of a crop."""

    TOLERANCE = 0.6  # its default
    MARGIN = 40

    def __init__(self, thread_count: int, has_crops: bool) -> None:
        import face_recognition

        self.library, self.has_crops, self.thread_count = face_recognition, has_crops, thread_count

    def embed_faces(self, path: str) -> Any:
        image, m = self.library.load_image_file(path), self.MARGIN
        if not self.has_crops:
            return self.library.face_encodings(image, self.library.face_locations(image, 0))
        height, width = image.shape[:2]
        box = (m + height - width, m + width, m + height, m)  # the square below the forehead
        return self.library.face_encodings(np.pad(image, ((m, m), (m, m), (0, 0)), "edge"), [box])

    def enrol(self, paths: list[str], labels: Labels) -> None:
        faces = map_files(self.embed_faces, paths, self.thread_count)
        self.gallery = np.array([found[0] for found in faces if found], np.float32)
        self.labels = labels[[bool(found) for found in faces]]

    def save(self, directory: Path) -> None:
        np.savez(directory / "gallery", self.gallery, self.labels)

    def load(self, directory: Path) -> None:
        self.gallery, self.labels = np.load(directory / "gallery.npz").values()

    def predict(self, path: str) -> list[int]:
        faces = self.embed_faces(path)
        distances = [self.library.face_distance(self.gallery, face.astype(np.float32)) for face in faces]
        return [int(self.labels[d.argmin()]) for d in distances if self.has_crops or d.min() <= self.TOLERANCE]


class OpenCVDNN:
    """FaceDetectorYN, then MobileFaceNet in the DNN module, then the cosine with each class's mean embedding."""

    TEMPLATE = np.array(
        [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
    )
    MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
    FALSE_ACCEPT_RATE = 0.01

    def __init__(self, thread_count: int, file_count: int) -> None:
        import cv2

        cv2.setNumThreads(thread_count if file_count == 1 else 1)  # a batch is divided among processes
        models = os.environ["SPARSIGHT_MODELS"]
        self.cv2, self.thread_count = cv2, thread_count
        self.detector = cv2.FaceDetectorYN.create(f"{models}/face_detection_yunet_2023mar.onnx", "", (640, 480))
        self.embedder = cv2.dnn.readNetFromONNX(f"{models}/MobileFaceNet.onnx")

    def embed_face(self, image: Any, face: Any) -> Any:
        points = face[4:14:2] + 1j * face[5:14:2]
        rotation = np.vdot(points - points.mean(), self.TEMPLATE) / (len(points) * points.var())  # least squares
        shift = self.TEMPLATE.mean() - rotation * points.mean()
        transform = np.array([[rotation.real, -rotation.imag, shift.real], [rotation.imag, rotation.real, shift.imag]])
        blob = self.cv2.dnn.blobFromImage(self.cv2.warpAffine(image, transform, (112, 112)), 1 / 255, swapRB=True)
        self.embedder.setInput((blob - self.MEAN) / self.DEVIATION)
        embedding = self.embedder.forward().ravel()
        return embedding / np.linalg.norm(embedding)

    def embed_faces(self, path: str) -> list[Any]:
        image = self.cv2.imread(path)
        if self.detector.getInputSize() != image.shape[1::-1]:
            self.detector.setInputSize(image.shape[1::-1])
        faces = self.detector.detect(image)[1]
        return [] if faces is None else [self.embed_face(image, face) for face in faces]

    def enrol(self, paths: list[str], labels: Labels) -> None:
        """Set the threshold on each sample's best cosine with another class."""
        faces = map_files(self.embed_faces, paths, self.thread_count)
        embeddings, labels = np.array([found[0] for found in faces if found]), labels[[bool(found) for found in faces]]
        is_member = labels[:, None] == np.arange(labels.max() + 1)
        sums = is_member.T.astype(np.float32) @ embeddings
        self.means = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)
        impostor_scores = np.where(is_member, -1, embeddings @ self.means.T).max(axis=1)
        self.threshold = np.quantile(impostor_scores, 1 - self.FALSE_ACCEPT_RATE)

    def save(self, directory: Path) -> None:
        np.save(directory / "means", self.means)
        np.save(directory / "threshold", self.threshold)

    def load(self, directory: Path) -> None:
        self.means, self.threshold = np.load(directory / "means.npy"), np.load(directory / "threshold.npy")

    def predict(self, path: str) -> list[int]:
        scores = [self.means @ embedding for embedding in self.embed_faces(path)]
        return [int(row.argmax()) for row in scores if row.max() > self.threshold]


def main() -> None:
    job, peer, threads, model_directory, list_path, kind = sys.argv[1:]
    thread_count, directory = int(threads), Path(model_directory)
    rows = list(csv.reader(Path(list_path).read_text().splitlines()))
    paths = [path for path, _ in rows]
    constructors: dict[str, Callable[[], LBPH | Dlib | OpenCVDNN]] = {
        "LBPH": lambda: LBPH(thread_count),
        "face_recognition": lambda: Dlib(thread_count, kind == "crops"),
        "OpenCV DNN": lambda: OpenCVDNN(thread_count, len(paths)),
    }
    recogniser, predictions = constructors[peer](), []
    if job == "enrol":
        classes, labels = np.unique([label for _, label in rows], return_inverse=True)
        start = time.perf_counter()
        recogniser.enrol(paths, labels.astype(np.int32))
        seconds = time.perf_counter() - start
        recogniser.save(directory)
        np.save(directory / "classes.npy", classes)
    else:
        recogniser.load(directory)
        classes = np.load(directory / "classes.npy")
        start = time.perf_counter()
        answers = map_files(recogniser.predict, paths, thread_count)
        seconds = time.perf_counter() - start
        predictions = [(path, str(classes[i])) for path, found in zip(paths, answers, strict=True) for i in found]
    print(json.dumps({"seconds": seconds, "predictions": predictions}))


if __name__ == "__main__":
    main()
