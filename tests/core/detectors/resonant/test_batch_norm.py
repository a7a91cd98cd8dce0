import torch

from jetlens.detectors.resonant.batch_norm import BatchNorm


def test_it_trains_as_torchs_own_layer_and_is_then_a_fixed_invertible_map():
    x = 3 + 2 * torch.randn(500, 2, generator=torch.Generator().manual_seed(0))
    layer = BatchNorm(2)
    expected = torch.nn.BatchNorm1d(2)(x)
    for _ in range(300):
        y, log_determinant = layer().call_and_ladj(x)
    assert torch.allclose(y, expected, atol=1e-5)
    assert torch.allclose(log_determinant, -x.std(dim=0, correction=0).log().sum(), atol=1e-4)

    fixed = layer.eval()()
    assert torch.allclose(fixed(x[:1]), expected[:1], atol=1e-4)
    assert torch.allclose(fixed.inv(fixed(x)), x, atol=1e-5)
