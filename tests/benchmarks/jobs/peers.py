"""What the jobs are compared with: another library's nearest work on the same input, or a floor."""

import os
import subprocess
import sys
from functools import partial

from jobs import Job

TORCH, AUC, FASTJET, BOOSTING = (
    "import torch",
    "scikit-learn's AUC",
    "FastJet's reclustering",
    "one boosted fit",
)


def process(*arguments, environment=None, status=0):
    """Work that is a whole Python process, with its start."""

    def run():
        command, variables = [sys.executable, *map(str, arguments)], os.environ | (environment or {})
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        if done.returncode != status:
            raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}")

    return run


def aucs(is_signal, weights, *scores):
    from sklearn.metrics import roc_auc_score

    return lambda: [roc_auc_score(is_signal, each, sample_weight=weights) for each in scores]


def _fastjet(inputs):
    import fastjet

    from jetlens.jets.clustering import momenta

    fastjet._swig.ClusterSequence.set_fastjet_banner_stream(None)
    particles, definition = momenta(inputs.jets), fastjet.JetDefinition(fastjet.cambridge_algorithm, 1.5)
    return lambda: fastjet.ClusterSequence(particles, definition).inclusive_jets()


def _boosting(inputs):
    from sklearn.ensemble import HistGradientBoostingClassifier

    low, high = inputs.signal_region
    classifier = HistGradientBoostingClassifier(early_stopping=False)
    return partial(classifier.fit, inputs.X, (inputs.m > low) & (inputs.m < high))


PEERS = [
    Job(TORCH, lambda inputs: process("-c", "import torch")),
    Job(AUC, lambda inputs: aucs(inputs.is_signal, inputs.weights, inputs.scores)),
    Job(FASTJET, _fastjet),
    Job(BOOSTING, _boosting),
]
