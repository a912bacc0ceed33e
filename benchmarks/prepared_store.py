"""How fast a prepared folder is read, and the peak memory of preparing a normalized MPIIFaceGaze subject.

python benchmarks/prepared_store.py [--samples 3000] [--workers 1]

The subject's file has the real shape, 2.4 MB a sample, so 3,000 samples need 8 GB of scratch space. Unix only.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import h5py
import numpy as np
from skimage import data

from gazeline.datasets.store import PreparedData
from gazeline.geometry.crops import CropSpec

BATCH = 128


def write_subject(path: Path, count: int) -> None:
    face = cv2.resize(data.astronaut()[70:175, 172:277], (448, 448))[..., ::-1].transpose(2, 0, 1).astype(np.float32)
    with h5py.File(path, "w") as file:
        images = file.create_dataset("Data/data", (count, *face.shape), np.float32)
        for row in range(count):
            images[row] = face
        file["Data/label"] = np.random.default_rng(0).normal(-0.1, 0.1, (count, 16)).astype(np.float32)


def samples_per_s(read: Callable[[np.ndarray], object], count: int) -> int:
    """Shuffled batches on one thread, as a training loop asks for them."""
    order = np.random.default_rng(0).permutation(count)
    start = time.perf_counter()
    for first in range(0, count, BATCH):
        read(order[first : first + BATCH])
    return round(count / (time.perf_counter() - start))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=int, default=3000)
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        subject, output = Path(scratch, "p00.mat"), Path(scratch, "prepared")
        write_subject(subject, args.samples)
        command = ["prepare", "mpiifacegaze-normalized", scratch, "-o", str(output), "--workers", str(args.workers)]
        start = time.perf_counter()
        program = [sys.executable, "-c", "from gazeline.cli.app import main; main()"]
        subprocess.run([*program, *command], check=True, stdout=sys.stderr)
        seconds = time.perf_counter() - start
        peak_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        store = PreparedData(output)
        store.faces([0])
        figures = {
            "raw_gb": round(subject.stat().st_size / 1e9, 1),
            "prepared_per_s": round(args.samples / seconds),
            "largest_process_mb": round(peak_bytes / 1e6),
            "faces_per_s": samples_per_s(store.faces, len(store)),
            "ares_gaze_crops_per_s": samples_per_s(lambda rows: store.crops(rows, CropSpec()), len(store)),
            "cadse_crops_per_s": samples_per_s(
                lambda rows: store.crops(rows, CropSpec(face_px=224, eye_size_wh=None)), len(store)
            ),
        }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
