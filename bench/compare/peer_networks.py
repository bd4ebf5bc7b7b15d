"""The peers' inference of one image, which is a .npy file of three planes, one below the other.

    peer_networks.py infer  PEER THREADS MODEL IMAGE OUTPUTS.npz
    peer_networks.py export PyTorch DIRECTORY IMAGE OUTPUT.onnx

infer prints the minimum time of an inference, without importing or loading. PyTorch's MODEL is DINOv2's directory.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peer_timing import measure_minimum

Image = NDArray[np.float32]
Inference = Callable[[], Any]


def load_onnx_runtime(thread_count: int, model: str, image: Image) -> Inference:
    import onnxruntime

    options = onnxruntime.SessionOptions()  # by default with every graph optimisation
    options.intra_op_num_threads, options.log_severity_level = thread_count, 3
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    inputs = {session.get_inputs()[0].name: image}
    return lambda: session.run(None, inputs)


def load_opencv(thread_count: int, model: str, image: Image) -> Inference:
    import cv2
    import onnx

    cv2.setNumThreads(thread_count)
    network, names = cv2.dnn.readNetFromONNX(model), [output.name for output in onnx.load(model).graph.output]
    return lambda: network.setInput(image) or network.forward(names)


def load_dinov2(directory: str) -> Any:
    import torch
    from transformers import Dinov2Model

    torch.set_grad_enabled(False)
    return Dinov2Model.from_pretrained(directory).eval()


def load_pytorch(thread_count: int, directory: str, image: Image) -> Inference:
    import torch

    torch.set_num_threads(thread_count)
    model, tensor = load_dinov2(directory), torch.from_numpy(image)
    return lambda: [model(tensor).last_hidden_state.numpy()]


def export_dinov2(directory: str, image: Image, path: str) -> None:
    """Write a graph whose only output is the tokens."""
    import onnx
    import torch

    torch.onnx.export(load_dinov2(directory), (torch.from_numpy(image),), path, dynamo=False)
    model = onnx.load(path)
    del model.graph.output[1:]
    onnx.save(model, path)


def main() -> None:
    job, peer, *settings, image_path, output = sys.argv[1:]
    planes = np.load(image_path)
    image = planes.reshape(1, 3, -1, planes.shape[1])
    if job == "export":
        export_dinov2(settings[0], image, output)
    else:
        load = {"ONNX Runtime": load_onnx_runtime, "OpenCV DNN": load_opencv, "PyTorch": load_pytorch}[peer]
        np.savez(output, *measure_minimum(load(int(settings[0]), settings[1], image)))


if __name__ == "__main__":
    main()
