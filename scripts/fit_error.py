"""Fits a trained model's error_deg again, on renders and on unlabelled real faces. The gaze does not change.

python scripts/fit_error.py MODEL RENDERS PHOTOS -o FILE.safetensors [--copies 16]

Training teaches error_deg on augmented renders alone. Real photos have no true gaze here, but they do show how far the
answer moves when a photo is spoiled, slips of the landmarks included.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from gazeline import Camera, read_photo
from gazeline.datasets.store import PreparedData
from gazeline.estimation.observation import Observation, observe, place
from gazeline.faces.finder import FaceFinder
from gazeline.faces.follower import Motion
from gazeline.faces.picture import Picture
from gazeline.faces.tracker import TrackedFace
from gazeline.geometry.angles import angle_between_deg
from gazeline.geometry.crops import CropSpec
from gazeline.geometry.head_pose import EYE_GAP_MM, fit_head_pose
from gazeline.media.inputs import find_inputs
from gazeline.models.network import GazeNetwork, direction
from gazeline.models.weights import load_model, save_model
from gazeline.synthesis.sensor import degrade
from gazeline.training.losses import error_loss

RENDERS = 20_000
# The pull toward what training learned, which saw many more covered eyes than this fit does.
RIDGE = 0.02
Examples = tuple[Tensor, Tensor]  # what the error's layer is given, and the error in radians


@torch.no_grad()
def read(network: GazeNetwork, crops: dict[str, np.ndarray]) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """The embeddings, the gaze vectors, and the mean errors that the network expects, in radians."""
    embedding = network.embedding({name: torch.from_numpy(images) for name, images in crops.items()})
    outputs = network.read_out(embedding)
    return embedding, direction(outputs["gaze"]).numpy(), 2 * outputs["error_deg"].exp().numpy()


def rendered_examples(network: GazeNetwork, data: PreparedData, rng: np.random.Generator) -> Iterator[Examples]:
    rows = np.sort(rng.permutation(np.flatnonzero(~data.shut))[:RENDERS])
    for part in np.split(rows, range(256, len(rows), 256)):
        embedding, gaze_norm, _ = read(network, data.crops(part, network.spec.crop, 1))
        yield embedding, torch.tensor(np.radians(angle_between_deg(gaze_norm, data.gaze_norm[part])))


def look(finder: FaceFinder, image_rgb: np.ndarray, spec: CropSpec) -> Observation | None:
    picture, camera = Picture(image_rgb), Camera.guess(*image_rgb.shape[1::-1])
    if not (faces := finder(picture)):
        return None
    placed = place(TrackedFace(0, faces[0], Motion()), fit_head_pose(faces[0].landmarks_px, camera), camera)
    return observe(placed, image_rgb if spec.needs_colour else picture.luma, picture, camera, spec)


def spoil(image_rgb: np.ndarray, eyes_px: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The photo with a face 30 to 280 px wide, through a random camera, and now and then with a bar near the eyes."""
    gap_px = float(np.linalg.norm(eyes_px[1] - eyes_px[0]))
    if rng.random() < 0.15:
        start, end = (eyes_px + rng.normal(0, 0.15 * gap_px, (2, 2))).astype(int).tolist()
        width_px = max(round(rng.uniform(0.05, 0.5) * gap_px), 1)
        image_rgb = cv2.line(image_rgb.copy(), start, end, rng.uniform(0, 230, 3).tolist(), width_px)
    px_per_mm = float(np.exp(rng.uniform(np.log(0.2), np.log(2))))
    zoom = min(px_per_mm * EYE_GAP_MM / gap_px, 1)
    return degrade(cv2.resize(image_rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), px_per_mm, rng)


def real_examples(network: GazeNetwork, photos: Path, copies: int, rng: np.random.Generator) -> Iterator[Examples]:
    finder, spec = FaceFinder(), network.spec.crop
    for photo in (found for found in find_inputs([photos]) if found.kind == "photo"):
        image_rgb = read_photo(photo.source).rgb
        if (clean := look(finder, image_rgb, spec)) is None:
            continue
        spoiled = (look(finder, spoil(image_rgb, clean.placed.eyes_px, rng), spec) for _ in range(copies))
        seen = [clean, *filter(None, spoiled)]
        crops = {name: np.array([one.crops[name] for one in seen]) for name in spec.shapes}
        embedding, gaze_norm, expected_rad = read(network, crops)
        gaze_cam = np.array([one.view.gaze_to_cam(gaze) for one, gaze in zip(seen, gaze_norm, strict=True)])
        moved_rad = np.radians(angle_between_deg(gaze_cam[1:], gaze_cam[0]))
        # The clean answer is wrong too, by about what the network expects, and independently.
        yield embedding[1:], torch.tensor(np.hypot(moved_rad, expected_rad[0]))


def fit_error(network: GazeNetwork, *sets: Examples) -> None:
    """Each set of examples counts the same, whatever its size."""
    layer = network.outputs["error_deg"]
    start = layer.get_parameter("weight").detach().clone()
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = RIDGE * (layer.get_parameter("weight") - start).square().sum()
        for embedding, error_rad in sets:
            total = total + error_loss(network.read_out(embedding)["error_deg"], error_rad).mean() / len(sets)
        total.backward()
        return total

    optimizer.step(loss)


def joined(examples: Iterator[Examples]) -> Examples:
    embeddings, errors_rad = zip(*examples, strict=True)
    return torch.cat(embeddings), torch.cat(errors_rad).float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("renders", type=PreparedData)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--copies", type=int, default=16, help="spoiled copies of each photo")
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    network, rng = load_model(options.model), np.random.default_rng(0)
    real = joined(real_examples(network, options.photos, options.copies, rng))
    rendered = joined(rendered_examples(network, options.renders, rng))
    fit_error(network, rendered, real)
    save_model(options.output, network.spec, network.state_dict())
    print(f"{options.output}: error_deg fitted to {len(rendered[1])} renders and {len(real[1])} spoiled photos")


if __name__ == "__main__":
    main()
