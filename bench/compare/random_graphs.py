"""ONNX files of common face embedders' architectures, with random weights."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class GraphBuilder:
    """Each add method appends an operator on a named tensor, and returns the name of its output."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []

    def add_node(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        """Take each input that is not a name for a constant."""
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        self.nodes.append(helper.make_node(op_type, names, [f"tensor{len(self.nodes)}"], **attributes))
        return f"tensor{len(self.nodes) - 1}"

    def add_constant(self, values: Any) -> str:
        name = f"constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def draw_weights(self, *shape: int) -> Any:
        """The gain offsets PReLU's, so that the biases do not come to dominate the output."""
        return self.rng.standard_normal(shape, np.float32) * 1.2 / np.sqrt(np.prod(shape[1:]))

    def add_batch_norm(self, x: str, channels: int) -> str:
        scale, variance = self.rng.uniform(0.7, 1.3, (2, channels))
        bias, mean = self.rng.normal(0, 0.02, (2, channels))
        return self.add_node("BatchNormalization", x, scale, bias, mean, variance)

    def add_prelu(self, x: str, channels: int) -> str:
        return self.add_node("PRelu", x, self.rng.uniform(0.2, 0.9, (channels, 1, 1)))

    def add_conv(self, x: str, inputs: int, outputs: int, size: int, stride: int = 1, group: int = 1) -> str:
        """Add a convolution and its batch normalisation."""
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        x = self.add_node("Conv", x, self.draw_weights(outputs, inputs // group, size, size), group=group, **window)
        return self.add_batch_norm(x, outputs)

    def add_head(self, x: str, channels: int, dims: int) -> None:
        """Map 7x7 pixels to the embedding."""
        x = self.add_node("Flatten", self.add_node("Dropout", self.add_batch_norm(x, channels)))
        x = self.add_node("Gemm", x, self.draw_weights(dims, 49 * channels), self.rng.normal(0, 0.01, dims), transB=1)
        self.add_batch_norm(x, dims)

    def save(self, path: Path, batch_size: int | str, dims: int, list_initializers: bool) -> Path:
        def describe(name: str, *shape: int | str) -> Any:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        inputs = [describe("data", batch_size, 3, 112, 112)]
        if list_initializers:
            inputs += [describe(tensor.name, *tensor.dims) for tensor in self.initializers]
        outputs = [describe(self.nodes[-1].output[0], batch_size, dims)]
        graph = helper.make_graph(self.nodes, path.stem, inputs, outputs, self.initializers)
        # Only before IR version 4 does ONNX Runtime optimise initializers that are also inputs.
        ir_version = 3 if list_initializers else 7
        onnx.save(helper.make_model(graph, ir_version=ir_version, opset_imports=[helper.make_opsetid("", 11)]), path)
        return path


def save_sface(path: Path) -> Path:
    """Write a MobileNetV1 that normalises its input, as SFace does."""
    g = GraphBuilder()
    x = g.add_node("Mul", g.add_node("Sub", "data", [127.5]), [1 / 128])
    x, inputs = g.add_prelu(g.add_conv(x, 3, 32, 3), 32), 32
    for outputs in 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024:
        stride = 2 if outputs > inputs > 32 else 1
        x = g.add_prelu(g.add_conv(x, inputs, inputs, 3, stride, group=inputs), inputs)
        x, inputs = g.add_prelu(g.add_conv(x, inputs, outputs, 1), outputs), outputs
    g.add_head(x, inputs, 128)
    return g.save(path, 1, 128, list_initializers=True)


def save_iresnet(path: Path) -> Path:
    """Write ArcFace's iresnet18, with a dynamic batch size."""
    g = GraphBuilder()
    x, inputs = g.add_prelu(g.add_conv("data", 3, 64, 3), 64), 64
    for outputs in 64, 128, 256, 512:
        for stride in 2, 1:
            y = g.add_prelu(g.add_conv(g.add_batch_norm(x, inputs), inputs, outputs, 3), outputs)
            y = g.add_conv(y, outputs, outputs, 3, stride)
            shortcut = g.add_conv(x, inputs, outputs, 1, stride) if stride > 1 else x
            x, inputs = g.add_node("Add", y, shortcut), outputs
    g.add_head(x, inputs, 512)
    return g.save(path, "batch", 512, list_initializers=False)
