"""Training speed and memory of the fast attention beside the textbook form, CADSE's projections, and ONNX latency.

python benchmarks/training.py [--device cuda] [--parts attention projections onnx] [--batch N]
"""

import argparse
import gc
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import onnxruntime
import torch

from gazeline.models.attention import Form, set_form
from gazeline.models.network import GazeNetwork, create_model
from gazeline.models.projections import PatchConv, PatchDeconv
from gazeline.models.spec import Cadse
from gazeline.training.devices import make_fabric
from gazeline.training.export import to_onnx
from gazeline.training.learner import Learner
from gazeline.training.recipe import load_recipe

PARTS = ("attention", "projections", "onnx")


def median_ms(action: Callable[[], object], device: str, repeats: int) -> float:
    """After one run that is not timed."""
    times_s = []
    for _ in range(repeats + 1):
        started_s = time.perf_counter()
        action()
        if device == "cuda":
            torch.cuda.synchronize()
        times_s.append(time.perf_counter() - started_s)
    return 1000 * statistics.median(times_s[1:])


def peak_bytes(device: str) -> int:
    if device == "cuda":
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def training_step(network: GazeNetwork, recipe_name: str, device: str, batch: int, speedup: str) -> Callable[[], None]:
    """One whole step of the real loop, optimiser included, on random crops."""
    recipe = load_recipe(recipe_name, [f"device={device}", f"speedup={speedup}"])
    learner = Learner(make_fabric(recipe), network, recipe)
    samples = {name: crop.random_(256) for name, crop in network.blank_crops(batch).items()}
    samples["gaze"] = torch.rand(batch, 2, device=device) - 0.5

    def step() -> None:
        learner.accumulate(samples, last=True)
        learner.update(1e-4, 0)

    return step


def measure_ares(form: Form, device: str, batch: int, speedup: str = "none") -> tuple[float, float]:
    """Images a second, and peak GB: torch's on CUDA; on the CPU, what the process gains after its imports."""
    if device == "cuda":
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    before = peak_bytes(device)
    network = create_model("ares-gaze")
    set_form(network, form)
    step_ms = median_ms(
        training_step(network, "ares-gaze", device, batch, speedup), device, 10 if device == "cuda" else 3
    )
    return 1000 * batch / step_ms, (peak_bytes(device) - before) / 1e9


def compare_attention(device: str, batch: int) -> None:
    print(f"\nares-gaze, training at batch {batch}")
    for speedup in ("none", "cuda-graph") if device == "cuda" else ("none",):
        results = {}
        for form in ("textbook", "fast"):
            if device == "cuda":
                results[form] = measure_ares(form, device, batch, speedup)
            else:
                # A process's peak memory never falls, so each form gets its own.
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    results[form] = pool.submit(measure_ares, form, device, batch).result()
            print(f"  {form:<9} speedup={speedup:<11}{results[form][0]:9.1f} images/s {results[form][1]:6.2f} GB")
        (slow, large), (fast, small) = results.values()
        print(f"  {fast / slow:.1f}x as fast, in {small / large:.0%} of the memory")


def profile_projections(device: str, batch: int) -> None:
    print(f"\nCADSE's 11x11 projections, forward and backward at batch {batch}")
    config, on_cuda, total_ms = Cadse(), device == "cuda", 0.0
    layout = {"device": device, "memory_format": torch.channels_last}

    def both_passes(layer: torch.nn.Module, *arguments: object) -> None:
        with torch.autocast(device, torch.bfloat16, enabled=on_cuda):
            output = layer(*arguments)
        output.backward(output.detach())

    torch.backends.cudnn.benchmark = True
    for width, tokens, blocks, size in zip(
        config.widths, config.token_widths, config.blocks, (112, 56, 28), strict=True
    ):
        grid = -(-size // config.stride)
        features = torch.randn(batch, width, size, size, device=device).to(**layout).requires_grad_()
        attended = torch.randn(batch, tokens, grid, grid, device=device).to(**layout).requires_grad_()
        for layer, arguments in (
            (PatchConv(width, 3 * tokens, config.kernel, config.stride), (features,)),
            (PatchDeconv(tokens, width, config.kernel, config.stride), (attended, (size, size))),
        ):
            layer_ms = median_ms(partial(both_passes, layer.to(**layout), *arguments), device, 3)
            total_ms += blocks * layer_ms
            print(f"  {type(layer).__name__:<12}{width:4} channels at {size:3} px {layer_ms:8.1f} ms x {blocks}")

    step_ms = median_ms(training_step(create_model("cadse"), "cadse", device, batch, "cuda-graph"), device, 3)
    print(f"  cadse trains on {1000 * batch / step_ms:.1f} images/s; projections are {total_ms / step_ms:.0%} of it")


def time_onnx() -> None:
    print("\nONNX Runtime, ms for one face on one thread")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    cases: list[tuple[str, Form]] = [
        *((name, "export") for name in ("ares-gaze-small", "cadse-small", "ares-gaze-baseline", "cadse", "ares-gaze")),
        ("ares-gaze", "textbook"),
    ]
    for name, form in cases:
        network = create_model(name).eval()
        model = to_onnx(network, form).SerializeToString()
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        crops = {key: crop.random_(256).numpy() for key, crop in network.blank_crops(1).items()}
        latency_ms = median_ms(partial(session.run, None, crops), "cpu", 200 if "small" in name else 15)
        print(f"  {name + (', textbook attention' if form == 'textbook' else ''):<30}{latency_ms:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--parts", nargs="+", choices=PARTS, help="default: all, but on CUDA not onnx")
    parser.add_argument("--batch", type=int, help="default: the papers' 48 and 128 on CUDA, 16 and 8 on the CPU")
    arguments = parser.parse_args()
    on_cuda = arguments.device == "cuda"
    parts = arguments.parts or (PARTS[:2] if on_cuda else PARTS)
    hardware = torch.cuda.get_device_name() if on_cuda else f"{torch.get_num_threads()} CPU threads"
    print(f"torch {torch.__version__}, {hardware}")
    if "attention" in parts:
        compare_attention(arguments.device, arguments.batch or (48 if on_cuda else 16))
    if "projections" in parts:
        profile_projections(arguments.device, arguments.batch or (128 if on_cuda else 8))
    if "onnx" in parts:
        time_onnx()


if __name__ == "__main__":
    main()
