"""Embed faces as other tools do. Reads an image path a line, and prints a JSON line for each."""

import argparse
import json
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

type Image = NDArray[Any]  # BGR
type Embedder = Callable[[Image], NDArray[Any] | None]

LANDMARK_TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
IMAGENET_MEAN, IMAGENET_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def read_image(path: Path) -> Image:
    image = cv2.imread(str(path))
    if image is None:
        raise OSError(f"{path}: cannot decode the image")
    return np.asarray(image)


def select_dominant(boxes: NDArray[Any], image: Image) -> int:
    """Return the index of the (x, y, width, height) box that is nearest the centre, in box widths."""
    offsets = boxes[:, :2] + boxes[:, 2:4] / 2 - np.array(image.shape[1::-1]) / 2
    return int(np.argmin(np.linalg.norm(offsets, axis=1) / boxes[:, 2]))


@cache
def load_yunet(models: Path) -> cv2.FaceDetectorYN:
    return cv2.FaceDetectorYN.create(str(models / "face_detection_yunet_2023mar.onnx"), "", (320, 320), 0.6, 0.3)


def detect_dominant_face(models: Path, image: Image) -> NDArray[Any] | None:
    """Return the face's box (4 values), landmarks (10) and confidence."""
    detector = load_yunet(models)
    detector.setInputSize(image.shape[1::-1])
    faces = detector.detect(image)[1]
    return None if faces is None else faces[select_dominant(faces, image)]


def create_opencv_embedder(models: Path) -> Embedder:
    """YuNet and MobileFaceNet on OpenCV's DNN module."""
    network = cv2.dnn.readNetFromONNX(str(models / "MobileFaceNet.onnx"))

    def embed(image: Image) -> NDArray[Any] | None:
        face = detect_dominant_face(models, image)
        if face is None:
            return None
        # Least squares for the similarity p -> scale * p + offset of the complex plane.
        design = np.c_[face[4:14].reshape(5, 2) @ [1, 1j], np.ones(5)]
        scale, offset = np.linalg.lstsq(design, LANDMARK_TEMPLATE @ [1, 1j])[0]
        transform = np.array([[scale.real, -scale.imag, offset.real], [scale.imag, scale.real, offset.imag]])
        rgb = cv2.warpAffine(image, transform, (112, 112))[..., ::-1] / 255
        network.setInput(((rgb - IMAGENET_MEAN) / IMAGENET_DEVIATION).transpose(2, 0, 1)[None].astype(np.float32))
        embedding = network.forward()[0]
        return np.asarray(embedding / np.linalg.norm(embedding))

    return embed


def create_dlib_embedder(models: Path) -> Embedder:
    """The calls that face_recognition's face_encodings makes by default."""
    import dlib  # only this peer needs it

    detector = dlib.get_frontal_face_detector()
    predictor = dlib.shape_predictor(str(models / "shape_predictor_5_face_landmarks.dat"))
    network = dlib.face_recognition_model_v1(str(models / "dlib_face_recognition_resnet_model_v1.dat"))

    def embed(image: Image) -> NDArray[Any] | None:
        rgb = np.ascontiguousarray(image[..., ::-1])
        faces = detector(rgb, 1)
        if not faces:
            return None
        face = faces[select_dominant(np.array([[f.left(), f.top(), f.width(), f.height()] for f in faces]), image)]
        return np.array(network.compute_face_descriptor(rgb, predictor(rgb, face), 1))

    return embed


def main() -> None:
    factories = {"opencv": create_opencv_embedder, "dlib": create_dlib_embedder}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=factories)
    parser.add_argument("models", type=Path, help="directory of the peer's model files")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    embed = factories[args.peer](args.models)
    for line in sys.stdin:
        path = line.rstrip("\n")
        image = read_image(Path(path))
        if max(image.shape) < 200:  # both detectors miss a face that fills the frame
            image = cv2.copyMakeBorder(image, 32, 32, 32, 32, cv2.BORDER_CONSTANT)
        embedding = embed(image)
        print(json.dumps({"path": path, "embedding": None if embedding is None else embedding.tolist()}), flush=True)


if __name__ == "__main__":
    main()
