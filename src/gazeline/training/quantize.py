"""Static 8-bit quantisation of an exported network's convolutions."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static


class _Reader(CalibrationDataReader):
    def __init__(self, batches: Iterator[dict[str, np.ndarray]]) -> None:
        self._batches = batches

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def quantize(model: onnx.ModelProto, batches: Iterable[dict[str, np.ndarray]]) -> onnx.ModelProto:
    """The batches of crops set each layer's range. Pixel scaling, attention and the head stay in floating point."""
    logging.disable(logging.WARNING)  # ONNX Runtime advises, on the root logger, steps that the exporter has taken.
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
            source.write_bytes(model.SerializeToString())
            quantize_static(
                source,
                target,
                _Reader(iter(batches)),
                QuantFormat.QDQ,
                op_types_to_quantize=["Conv", "Relu", "Add"],
                nodes_to_quantize=_convolutional_nodes(model),
                per_channel=True,
                # Weights of 7 bits: without VNNI, x86 sums pairs of products in 16 bits, where 8 would saturate.
                reduce_range=True,
                activation_type=QuantType.QUInt8,
                weight_type=QuantType.QInt8,
            )
            return onnx.load(target)
    finally:
        logging.disable(logging.NOTSET)


def _convolutional_nodes(model: onnx.ModelProto) -> list[str]:
    """The convolutions, and the activations and skip connections that join them."""
    names: list[str] = []
    results: set[str] = set()
    channels = {weight.name: weight.dims[1] for weight in model.graph.initializer if len(weight.dims) == 4}
    for node in model.graph.node:
        if node.op_type == "Conv" and channels.get(node.input[1], 0) <= 3:
            continue  # A stem has too few channels to gain, and keeps the pixels exact.
        if node.op_type == "Conv" or (node.op_type in ("Relu", "Add") and results.issuperset(node.input)):
            names.append(node.name)
            results.update(node.output)
    return names
