"""Map LHC jets by Energy Mover's Distance and see what each anomaly detector selects."""

import lazy_loader

# The stub beside this file lists the public names; each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
