"""Write the image sets that bench/photos measures, as OUTPUT/SET/PERSON/FILE."""

import argparse
import shutil
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from peers import Image, detect_dominant_face, read_image

# A condition returns the modified image and the JPEG quality at which to save it.
type Condition = Callable[[Image, np.random.Generator], tuple[Image, int]]

LFW_FACE_WIDTH = 93  # the median width in pixels of YuNet's boxes
MASK_COLORS = [(235, 235, 235), (225, 200, 160), (30, 28, 28), (200, 215, 170), (245, 240, 235)]  # BGR


def to_image(levels: Image) -> Image:
    return np.clip(levels, 0, 255).astype(np.uint8)


def degrade(face_width: int, image: Image, _: np.random.Generator) -> tuple[Image, int]:
    scale = face_width / LFW_FACE_WIDTH
    reduced = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(reduced, (0, 0), 0.8), 40


def squeeze(image: Image, _: np.random.Generator) -> tuple[Image, int]:
    """Scale the width as when a 16:9 frame is shown at 4:3."""
    return cv2.resize(image, None, fx=0.75, fy=1, interpolation=cv2.INTER_AREA), 85


def darken(image: Image, random: np.random.Generator) -> tuple[Image, int]:
    return to_image(0.15 * image + random.normal(0, 2, image.shape)), 75


def imitate_infrared(image: Image, random: np.random.Generator) -> tuple[Image, int]:
    """Return a grey, red-weighted, washed-out, blurred and noisy copy."""
    grey = cv2.GaussianBlur(255 * (image / 255 @ [0.05, 0.25, 0.7]) ** 0.6, (0, 0), 1.5)
    return to_image(grey + random.normal(0, 6, grey.shape)), 60


def draw_mask(models: Path, image: Image, random: np.random.Generator) -> tuple[Image, int]:
    """Draw a mask of random outline, colour and shading. It is not one of sparsight's occluders."""
    face = detect_dominant_face(models, image)
    if face is None:
        return image, 85
    left, _, width, _ = face[:4]
    right_eye, left_eye, nose, *mouth_corners = face[4:14].reshape(5, 2)
    eyes, mouth = (right_eye + left_eye) / 2, np.mean(mouth_corners, 0)
    down = mouth - eyes
    across = np.array([down[1], -down[0]])
    bridge, chin = eyes + (nose - eyes) * random.uniform(0.15, 0.7), mouth + down * random.uniform(0.7, 1)
    strap = down[1] * random.uniform(0.25, 0.6)

    def trace_side(eye: Image, x: float, sign: int) -> list[Image]:
        ear = np.array([x, eye[1] + strap])
        cheek, jaw = eye + down * random.uniform(0.25, 0.42), ear + 0.75 * down - 0.08 * sign * across
        return [bridge + 0.1 * sign * across, cheek, ear, jaw, chin + 0.45 * sign * across - 0.08 * down]

    outline = [*trace_side(left_eye, left + width + 1, 1), chin, *trace_side(right_eye, left - 1, -1)[::-1]]
    coverage = cv2.fillPoly(np.zeros(image.shape[:2], np.float32), [np.array(outline, np.int32)], (1,))
    opacity = cv2.GaussianBlur(coverage, (0, 0), 0.9)[..., None]

    y, x = (np.indices(image.shape[:2]) - nose[::-1, None, None]) * 2 / width
    wrinkles = cv2.resize(random.normal(size=(28, 14)), image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    curvature = 1 - random.uniform(0.1, 0.35) * x**2 + random.uniform(-0.2, 0.2) * x - 0.15 * y**2 + 0.04 * wrinkles
    pleats = 1 + random.uniform(0, 0.14) * ((y - 0.25 * x**2) * random.uniform(3, 5) % 1 - 0.5)
    color = random.choice(np.array([*MASK_COLORS, random.uniform(20, 230, 3)])) * random.uniform(0.75, 1)
    return to_image(image * (1 - opacity) + opacity * (curvature * pleats)[..., None] * color), 85


def write_sets(output: Path, name: str, files: dict[Path, str], conditions: dict[str, Condition]) -> None:
    """Copy files, which maps paths to people, to the set name, and write a set for each condition."""
    for path, person in files.items():
        for set_name in [name, *conditions]:
            (output / set_name / person).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, output / name / person / path.name)
        image = read_image(path)
        for set_name, condition in conditions.items():
            modified, quality = condition(image, np.random.default_rng(zlib.crc32(f"{person}/{path.name}".encode())))
            cv2.imwrite(str(output / set_name / person / path.name), modified, [cv2.IMWRITE_JPEG_QUALITY, quality])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--models", type=Path, required=True, help="directory that holds YuNet")
    parser.add_argument("--lfw", type=Path, help="directory with a subdirectory for each person")
    parser.add_argument("--ar", type=Path, help="directory of AR's cropped BMP files")
    parser.add_argument("--georgia-tech", type=Path, help="directory with a subdirectory for each person")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    conditions: dict[str, Condition]
    if args.lfw:
        conditions = {f"lfw-{width}": partial(degrade, width) for width in (55, 40)}
        conditions["lfw-mask"] = partial(draw_mask, args.models)
        write_sets(args.output, "lfw", {p: p.parent.name for p in args.lfw.glob("*/*.jpg")}, conditions)
    if args.ar:
        write_sets(args.output, "ar", {p: p.name[:5] for p in args.ar.glob("*.bmp")}, {})
    if args.georgia_tech:
        conditions = {"gt-squeezed": squeeze, "gt-dark": darken, "gt-infrared": imitate_infrared}
        write_sets(args.output, "gt", {p: p.parent.name for p in args.georgia_tech.glob("*/*.jpg")}, conditions)


if __name__ == "__main__":
    main()
