import itertools

import pytest
import torch

from gazeline.models import attention
from gazeline.models.attention import Attention, RelativeAttention


def looped(module, query, key, value):
    """Bello et al.'s equation 3, one query and one key at a time."""
    key_width, value_width = key.shape[1] // module.heads, value.shape[1] // module.heads
    key_places = list(itertools.product(*map(range, key.shape[2:])))
    output = torch.zeros(len(query), value.shape[1], *query.shape[2:], dtype=query.dtype)
    for head, y, x in itertools.product(range(module.heads), *map(range, query.shape[2:])):
        keyed, valued = (slice(head * width, (head + 1) * width) for width in (key_width, value_width))
        logits = []
        for key_y, key_x in key_places:
            target = key[:, keyed, key_y, key_x]
            if isinstance(module, RelativeAttention):
                target = target + entry(module.rows, key_y - y) + entry(module.columns, key_x - x)
            logits.append((query[:, keyed, y, x] * target).sum(1) / key_width**0.5)
        shares = torch.stack(logits).softmax(0)
        output[:, valued, y, x] = sum(
            share[:, None] * value[:, valued, key_y, key_x]
            for share, (key_y, key_x) in zip(shares, key_places, strict=True)
        )
    return output


def entry(table, offset):
    reach = len(table) // 2
    return table[reach + max(-reach, min(offset, reach))]


def output_and_gradients(function, module, maps):
    output = function(*maps)
    weights = torch.linspace(-1, 2, output.numel()).reshape(output.shape)
    return output, *torch.autograd.grad((output * weights).sum(), [*maps, *module.parameters()])


def random_maps(*shapes, spread=1.0):
    return [(spread * torch.randn(2, *shape)).requires_grad_() for shape in shapes]


@pytest.mark.parametrize(
    ("heads", "key_width", "value_width", "size_hw", "built_for_hw"),
    [
        (2, 2, 2, (3, 5), (3, 5)),
        (1, 3, 5, (4, 3), (4, 3)),
        (8, 1, 2, (1, 4), (1, 4)),
        (4, 2, 1, (1, 1), (1, 1)),
        (1, 2, 2, (5, 2), (2, 4)),
    ],
)
def test_every_form_equals_the_loops(heads, key_width, value_width, size_hw, built_for_hw, monkeypatch):
    torch.manual_seed(0)
    module = RelativeAttention(heads, key_width, built_for_hw)
    maps = random_maps(*((heads * width, *size_hw) for width in (key_width, key_width, value_width)))
    expected = output_and_gradients(lambda *parts: looped(module, *parts), module, maps)
    # A large map takes the Numba kernel when fast, and goes head by head when exported.
    for form, large_map in itertools.product(("fast", "textbook", "export"), (1000, 1)):
        module.form = form
        monkeypatch.setattr(attention, "_LARGE_MAP", large_map)
        monkeypatch.setattr(attention, "_HUGE_MAP", large_map)
        torch.testing.assert_close(output_and_gradients(module, module, maps), expected, atol=1e-5, rtol=1e-4)

    # In float64 the CPU takes the path of a GPU: torch's fused kernel.
    module.double().form = "fast"
    fused = output_and_gradients(module, module, [part.detach().double().requires_grad_() for part in maps])
    torch.testing.assert_close(fused, expected, atol=1e-5, rtol=1e-4, check_dtype=False)


@pytest.mark.parametrize("spread", [1.0, 6.0])
def test_the_cpu_kernel_holds_on_large_maps_and_sharp_logits(spread):
    torch.manual_seed(1)
    module = RelativeAttention(4, 2, (15, 11))
    maps = random_maps(*[(8, 15, 11)] * 3, spread=spread)
    fast = output_and_gradients(module, module, maps)
    module.double().form = "textbook"
    exact = output_and_gradients(module, module, [part.detach().double().requires_grad_() for part in maps])
    for ours, theirs in zip(fast, exact, strict=True):
        assert (ours - theirs).abs().max() < 5e-5 * theirs.abs().max()


def test_the_cpu_kernel_passes_nan_on():
    query, key, value = (torch.randn(1, 2, 10, 10) for _ in range(3))
    key[0, 0, 3, 4] = torch.nan
    assert RelativeAttention(1, 2, (10, 10))(query, key, value).isnan().all()


@pytest.mark.parametrize("form", ["fast", "textbook"])
def test_queries_may_outnumber_keys(form, monkeypatch):
    monkeypatch.setattr(attention, "_LARGE_MAP", 1)
    torch.manual_seed(2)
    module = Attention(2)
    module.form = form
    maps = random_maps((6, 5, 3), (6, 2, 3), (4, 2, 3))
    expected = output_and_gradients(lambda *parts: looped(module, *parts), module, maps)
    torch.testing.assert_close(output_and_gradients(module, module, maps), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["numba", "fused"])
def test_the_fast_form_keeps_no_logits_for_the_backward_pass(dtype):
    module, largest = RelativeAttention(2, 2, (20, 20)).to(dtype), {}
    for form in ("fast", "textbook"):
        module.form, sizes = form, []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda kept, sizes=sizes: sizes.append(kept.numel()), lambda _: None
        ):
            module(*(part.to(dtype) for part in random_maps(*[(4, 20, 20)] * 3)))
        largest[form] = max(sizes)
    assert largest["textbook"] == 2 * 2 * 400 * 400
    assert largest["fast"] < largest["textbook"] / 5
