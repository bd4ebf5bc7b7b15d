"""The rows that enrol and classify faces."""

import csv
import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from harness import Bench, Row
from results import Comparison, Metric, Run

ACCURACY = Metric("{:.1%} correct", lambda ours, peer: ours >= peer)
AR_GALLERY_SHOTS = (1, 2, 3, 4, 14, 15, 16, 17)
BACKGROUNDS = ("bonsai", "chandelier", "ketch", "pagoda", "sunflower", "water_lilly")  # Caltech's, with no faces

type Samples = list[tuple[Path, str]]  # an impostor's label is empty


@dataclass(frozen=True)
class FileList:
    """Labelled images, and the CSV file of them that both sides read."""

    path: Path
    samples: Samples
    kind: str  # "crops", which are classified as a closed set on `patches`, or "photos"

    def compute_accuracy(self, predictions: Iterable[tuple[str, str]]) -> float:
        """Return the fraction of the files that were given their own label and no other."""
        labels: dict[Path, set[str]] = {path: set() for path, _ in self.samples}
        for path, label in predictions:
            labels[Path(path)].add(label)
        return sum(labels[path] - {""} == {label} - {""} for path, label in self.samples) / len(self.samples)


def write_list(bench: Bench, name: str, kind: str, samples: Samples) -> FileList:
    if not samples:
        raise SystemExit(f"found no images for {name}: check the data directories")
    files = FileList(bench.directory / f"{name}.csv", samples, kind)
    with files.path.open("w", newline="") as file:
        csv.writer(file).writerows((path, label or "impostor") for path, label in samples)
    return files


def find_ar_shots(directory: Path, pattern: str, shots: Iterable[int]) -> Samples:
    return sorted((path, path.name[:5]) for shot in shots for path in directory.glob(pattern.format(shot)))


def list_ar_crops(bench: Bench, name: str, shots: Iterable[int]) -> FileList:
    return write_list(bench, name, "crops", find_ar_shots(bench.get_directory("ar"), "?-???-{:02}.bmp", shots))


def find_georgia_photos(bench: Bench, people: slice, shots: slice) -> Samples:
    directories = sorted(path for path in bench.get_directory("gt").iterdir() if path.is_dir())
    return [(path, person.name) for person in directories[people] for path in sorted(person.glob("*.jpg"))[shots]]


def list_georgia_gallery(bench: Bench) -> FileList:
    bench.get_directory("models")
    return write_list(bench, "gt", "photos", find_georgia_photos(bench, np.s_[::2], np.s_[:8]))


def enrol_ours(bench: Bench, gallery: FileList, thread_count: int) -> Run:
    database = gallery.path.with_suffix(".db")
    database.unlink(missing_ok=True)
    features = ["--features", "patches"] if gallery.kind == "crops" else []
    commands = ["enroll", str(gallery.path), *features], ["train"]
    runs = [bench.run_sparsight(thread_count, *command, "--db", database) for command in commands]
    return Run(sum(run.seconds for run in runs), max(run.peak_megabytes for run in runs), "")


def classify_ours(bench: Bench, gallery: FileList, probes: FileList, thread_count: int) -> Run:
    database = gallery.path.with_suffix(".db")
    if not database.exists():
        enrol_ours(bench, gallery, max(bench.thread_counts))
    flags = ["--closed-set"] if probes.kind == "crops" else []
    run = bench.run_sparsight(thread_count, "classify", probes.path, "--db", database, *flags)
    answers = map(json.loads, run.output.splitlines())
    return run.with_quality(probes.compute_accuracy((answer["path"], answer["label"] or "") for answer in answers))


def enrol_peer(bench: Bench, peer: str, gallery: FileList, thread_count: int) -> Run:
    model = gallery.path.with_suffix(f".{peer}")
    shutil.rmtree(model, ignore_errors=True)
    model.mkdir()
    return bench.run_peer(
        "peer_faces.py", "enrol", peer, thread_count, model, gallery.path, gallery.kind
    ).use_reported_time()


def classify_peer(
    bench: Bench, peer: str, gallery: FileList, probes: FileList, thread_count: int, is_cold: bool
) -> Run:
    model = gallery.path.with_suffix(f".{peer}")
    if not model.exists():
        enrol_peer(bench, peer, gallery, max(bench.thread_counts))
    run = bench.run_peer("peer_faces.py", "classify", peer, thread_count, model, probes.path, probes.kind)
    run = run.with_quality(probes.compute_accuracy(json.loads(run.output)["predictions"]))
    return run if is_cold else run.use_reported_time()


def compare_classifiers(
    bench: Bench, work: str, gallery: FileList, probes: FileList, targets: dict[str, float | None]
) -> Iterator[Comparison]:
    """Compare the time per probe. Ours is the whole process's. So is the peer's for one probe, and else its loop's."""
    peers, probe_count = bench.find_peers(*targets), len(probes.samples)
    for count in bench.thread_counts:
        sides = [partial(classify_peer, bench, peer, gallery, probes, count, probe_count == 1) for peer in peers]
        runs = bench.alternate(partial(classify_ours, bench, gallery, probes, count), *sides)
        our_run, *peer_runs = (run.divide_time(probe_count) for run in runs)
        for peer, peer_run in zip(peers, peer_runs, strict=True):
            yield Comparison(work, count, peer, our_run, peer_run, ACCURACY, targets[peer])


def compare_enrolment(bench: Bench) -> Iterator[Comparison]:
    gallery, peers = list_ar_crops(bench, "ar", AR_GALLERY_SHOTS), bench.find_peers("LBPH", "face_recognition")
    work = f"Enrol and train {len(gallery.samples)} AR crops on `patches`"
    for count in bench.thread_counts:
        sides = [partial(enrol_peer, bench, peer, gallery, count) for peer in peers]
        our_run, *peer_runs = bench.alternate(partial(enrol_ours, bench, gallery, count), *sides)
        for peer, peer_run in zip(peers, peer_runs, strict=True):
            yield Comparison(work, count, peer, our_run, peer_run, ACCURACY, 1 if peer == "LBPH" else None)


def compare_batch(bench: Bench) -> Iterator[Comparison]:
    gallery = list_ar_crops(bench, "ar", AR_GALLERY_SHOTS)
    probes = list_ar_crops(bench, "ar-probes", set(range(1, 27)) - set(AR_GALLERY_SHOTS))
    work = f"An AR crop on `patches`, in a batch of {len(probes.samples):,}"
    return compare_classifiers(bench, work, gallery, probes, {"LBPH": 12, "face_recognition": None})


def compare_photos(bench: Bench) -> Iterator[Comparison]:
    impostors = [(path, "") for path, _ in find_georgia_photos(bench, np.s_[1::2], np.s_[:2])]
    probes = write_list(bench, "gt-probes", "photos", find_georgia_photos(bench, np.s_[::2], np.s_[8:]) + impostors)
    work, targets = "A 640x480 photo, from file to name", {"OpenCV DNN": 2.0, "face_recognition": None}
    return compare_classifiers(bench, work, list_georgia_gallery(bench), probes, targets)


def compare_cold_start(bench: Bench) -> Iterator[Comparison]:
    probe = write_list(bench, "gt-probe", "photos", find_georgia_photos(bench, np.s_[:1], np.s_[8:9]))
    work, targets = "One photo from a cold start", {"OpenCV DNN": 3.0, "face_recognition": None}
    return compare_classifiers(bench, work, list_georgia_gallery(bench), probe, targets)


def compare_occluded_photos(bench: Bench) -> Iterator[Comparison]:
    bench.get_directory("models")
    scenes, backgrounds = bench.directory / "ar-scenes", [bench.get_directory("caltech") / name for name in BACKGROUNDS]
    pattern = r"\d[1-5]-(0[1-48]|11)\.bmp$"
    bench.run_program(1, "scenes", "-out", scenes, "-match", pattern, bench.get_directory("ar"), *backgrounds)
    gallery = write_list(bench, "bare", "photos", find_ar_shots(scenes, "*-{:02}.jpg", [1, 2, 3, 4]))
    probes = write_list(bench, "occluded", "photos", find_ar_shots(scenes, "*-{:02}.jpg", [8, 11]))
    work = "A 640x480 photo with sunglasses or a scarf"
    return compare_classifiers(bench, work, gallery, probes, dict.fromkeys(["OpenCV DNN", "face_recognition"]))


def enlarge_photo(photo: Path, output: Path, is_rotated: bool) -> Path:
    """Write a 12-megapixel JPEG with sensor noise, and if is_rotated with an EXIF orientation."""
    pixels = np.asarray(Image.open(photo).resize((4000, 3000)), np.int16)
    noise = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 1), np.int16)
    image, exif = Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)), Image.Exif()
    if is_rotated:
        image, exif[0x0112] = image.transpose(Image.Transpose.ROTATE_90), 6
    image.save(output, quality=90, exif=exif)
    return output


def compare_large_photos(bench: Bench) -> Iterator[Comparison]:
    gallery, originals = list_georgia_gallery(bench), find_georgia_photos(bench, np.s_[:16:2], np.s_[8:9])
    paths = [enlarge_photo(path, bench.directory / f"{i}.jpg", i % 2 == 1) for i, (path, _) in enumerate(originals)]
    probes = write_list(bench, "large", "photos", list(zip(paths, (label for _, label in originals), strict=True)))

    def decode_photos(thread_count: int) -> Run:
        return bench.run_program(thread_count, "timer", "decode", *paths).use_reported_time()

    for count in bench.thread_counts:
        runs = bench.alternate(partial(classify_ours, bench, gallery, probes, count), partial(decode_photos, count))
        our_run, peer_run = (run.divide_time(len(paths)) for run in runs)
        yield Comparison("A 12-megapixel JPEG", count, "`image/jpeg` decoding it", our_run, peer_run, ACCURACY, None)


ROWS: dict[str, Row] = {
    "photo": compare_photos,
    "cold": compare_cold_start,
    "photo-occluded": compare_occluded_photos,
    "photo-large": compare_large_photos,
    "batch": compare_batch,
    "enrol": compare_enrolment,
}
