"""A real face pasted into frames at known places, and gaze models with known answers."""

import json
from functools import cache

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper, save
from skimage import data

from gazeline.geometry.crops import CropSpec

# In `head()`: midway between each eye's corners, read off an enlargement.
HEAD_EYES_PX = np.array([[77.2, 91.8], [120.8, 94.2]])
HEAD_FACE_WIDTH_PX = 92
GREY_CROPS = CropSpec(face_px=16, face_grey=True, eye_size_wh=(16, 8), equalize_eyes=False)


@cache
def head(other=False):
    """The astronaut's head, 200 px square. The `other` has the same outline, but other skin and hair."""
    image = data.astronaut()[10:210, 126:326]
    return np.ascontiguousarray((image[:, ::-1] / 255) ** (1.8, 2.6, 2.9) * 200 if other else image).astype(np.uint8)


def placing(x_px, y_px, scale=1.0, roll_deg=0.0):
    """The 2×3 matrix that puts the point between the eyes of `head()` there."""
    between = HEAD_EYES_PX.mean(0)
    matrix = cv2.getRotationMatrix2D(between.tolist(), -roll_deg, scale)
    matrix[:, 2] += (x_px, y_px) - between
    return matrix


def eyes_at(*place):
    return HEAD_EYES_PX @ placing(*place)[:, :2].T + placing(*place)[:, 2]


def scene(*places, other=(), size_wh=(640, 360)):
    """An RGB frame with a head at each (x, y[, scale[, roll]]). Those in `other` are another person, in front."""
    frame = np.full((*size_wh[::-1], 3), (150, 160, 170), np.uint8)
    for is_other, group in (False, places), (True, other):
        for place in group:
            scale = place[2] if len(place) > 2 else 1
            image = cv2.GaussianBlur(head(is_other), (0, 0), 0.4 / scale) if scale < 0.7 else head(is_other)
            cv2.warpAffine(image, placing(*place), size_wh, frame, borderMode=cv2.BORDER_TRANSPARENT)
    return frame


def stranger(place, size_wh=(640, 360)):
    """A frame with someone whose features differ, not only their colours: a fringe, heavy glasses and a beard."""
    image, dark = head().copy(), (45, 32, 28)
    cv2.ellipse(image, (101, 42), (60, 28), 3, 0, 360, dark, -1, cv2.LINE_AA)
    for x_px, y_px in HEAD_EYES_PX.astype(int).tolist():
        cv2.rectangle(image, (x_px - 17, y_px - 13), (x_px + 17, y_px + 13), dark, 2)
    cv2.ellipse(image, (97, 122), (40, 42), 3, 15, 165, dark, 10, cv2.LINE_AA)
    cv2.line(image, (80, 126), (116, 128), dark, 4, cv2.LINE_AA)
    frame = scene(size_wh=size_wh)
    return cv2.warpAffine(image, placing(*place), size_wh, frame, borderMode=cv2.BORDER_TRANSPARENT)


def save_model(path, spec=GREY_CROPS, settings=None, **answers):
    """An ONNX model with constant answers. Without a `gaze`, it looks toward the brighter side of the face crop."""
    channels, size, _ = spec.shapes["face"]
    pixels = channels * size * size
    tilt = np.zeros((channels, size, size, 3))
    tilt[..., 0] = 0 if "gaze" in answers else np.linspace(-1, 1, size) / pixels / 50
    answers = {"gaze": (0, 0, -1)} | answers
    nodes = [helper.make_node("Cast", ["face"], ["real"], to=TensorProto.FLOAT)]
    nodes.append(helper.make_node("Flatten", ["real"], ["flat"]))
    constants = {}
    for name, answer in answers.items():
        weights = tilt.reshape(pixels, 3) if name == "gaze" else np.zeros((pixels, *np.shape(answer)))
        constants |= {f"{name}_weights": weights, f"{name}_bias": answer}
        nodes.append(helper.make_node("MatMul", ["flat", f"{name}_weights"], [f"{name}_seen"]))
        nodes.append(helper.make_node("Add", [f"{name}_seen", f"{name}_bias"], [name]))
    graph = helper.make_graph(
        nodes,
        "known",
        [helper.make_tensor_value_info(name, TensorProto.UINT8, ["n", *shape]) for name, shape in spec.shapes.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", *np.shape(answers[name])]) for name in answers],
        [numpy_helper.from_array(np.array(values, np.float32), name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    content = {"format_version": 1, "name": "known", "crop": spec.to_dict()} | (settings or {})
    helper.set_model_props(model, {"gazeline": json.dumps(content)})
    save(model, path)
    return path
