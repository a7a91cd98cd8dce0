import torch
from resonances import toy

from jetlens.detectors.resonant.networks import ConditionalFlow, FlowSpace, Schedule, Shape


def test_weights_that_decay_end_at_zero_and_the_flow_still_learns():
    X, m, _ = toy(2000, 0, relevant=2)
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    schedule = Schedule(10, 32, 4e-3, 1, 0.1, weight_decay=1e-6)
    flow = ConditionalFlow(FlowSpace(X, m), X, m, Shape(2, 16, 2, False), schedule, seed=0)
    sizes = torch.cat([each.flatten() for each in flow.flows[0].parameters()]).abs()
    assert (sizes == 0).float().mean() > 0.1
    assert sizes[sizes > 0].min() > 1e-15
    # Independent unit Gaussians have a mean log density of -2.84.
    assert flow.log_density(X, m).mean() > -1.5
