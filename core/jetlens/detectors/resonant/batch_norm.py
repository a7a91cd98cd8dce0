"""Batch normalisation as a layer of a flow, which zuko lacks (arXiv:1705.07057, appendix B)."""

import torch
from torch import Tensor
from torch.distributions import AffineTransform, Transform, constraints
from zuko.lazy import LazyTransform

_MOMENTUM = 0.05
_VARIANCE_FLOOR = 1e-5


class BatchNorm(LazyTransform):
    """While training it standardises by the batch's own moments, and afterwards by their running means."""

    def __init__(self, features: int):
        super().__init__()
        self.log_gain, self.offset = (torch.nn.Parameter(torch.zeros(features)) for _ in range(2))
        self.moments = torch.nn.Buffer(torch.stack([torch.zeros(features), torch.ones(features)]))

    def forward(self, c: Tensor | None = None) -> Transform:
        return _ByBatch(self) if self.training else self.affine(self.moments)

    def affine(self, moments: Tensor) -> AffineTransform:
        scale = self.log_gain.exp() * (moments[1] + _VARIANCE_FLOOR).rsqrt()
        return AffineTransform(self.offset - moments[0] * scale, scale, event_dim=1)


class _ByBatch(Transform):
    domain = codomain = constraints.real_vector

    def __init__(self, layer: BatchNorm):
        super().__init__()
        self.layer = layer

    def call_and_ladj(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean = x.mean(dim=0)
        moments = torch.stack([mean, (x - mean).square().mean(dim=0)])
        self.layer.moments.lerp_(moments.detach(), _MOMENTUM)
        affine = self.layer.affine(moments)
        y = affine(x)
        return y, affine.log_abs_det_jacobian(x, y)
