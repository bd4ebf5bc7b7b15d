"""Check every token of our DINOv2-small against the transformers library's."""

import argparse
import subprocess
import sys
from pathlib import Path

import torch
from transformers import Dinov2Model
from transformers.utils import cached_file

MIN_COSINE = 0.9999


def make_image(height: int, width: int) -> torch.Tensor:
    """Return a normalised image with random structure at several scales."""
    scales = [torch.nn.functional.interpolate(torch.randn(1, 3, n, n), (height, width)) for n in (3, 11, 50, 200)]
    return torch.stack(scales).sum(0) / 2


def encode_in_go(weights: Path, image: torch.Tensor) -> torch.Tensor:
    command = ["go", "run", "./encode", str(weights), *map(str, image.shape[2:])]
    output = subprocess.check_output(command, input=image.numpy().tobytes(), cwd=Path(__file__).parent)
    return torch.frombuffer(bytearray(output), dtype=torch.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="facebook/dinov2-small", help="a repository, or a directory of its files")
    name = parser.parse_args().model
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model = Dinov2Model.from_pretrained(name).eval()
    weights = Path(cached_file(name, "model.safetensors")).absolute()
    for height, width in (224, 224), (168, 168), (98, 182):
        image = make_image(height, width)
        expected = model(image).last_hidden_state[0]
        actual = encode_in_go(weights, image).view_as(expected)
        cosine = torch.cosine_similarity(actual.double(), expected.double()).min().item()
        print(f"{width}x{height}: the lowest cosine of any token is {cosine:.7f}")
        if not cosine >= MIN_COSINE:
            sys.exit(f"expected at least {MIN_COSINE}")


if __name__ == "__main__":
    main()
