from jetlens.atlas.limits import InjectionScan, injection_scan

__all__ = ["InjectionScan", "injection_scan"]
