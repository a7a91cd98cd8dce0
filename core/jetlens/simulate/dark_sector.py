"""A dark sector, as settings for Pythia's Hidden Valley."""

from dataclasses import dataclass

from jetlens.simulate.cascades import DARK_QUARK, GLUON

_DARK_MESONS = (4900111, 4900113)


@dataclass(frozen=True)
class DarkSector:
    """A confining sector whose quarks shower and bind into dark mesons, which decay promptly or escape."""

    meson_mass: float
    scale: float  # of confinement, in GeV
    invisible: float  # the share of mesons that escape
    decays: tuple[tuple[int, int], ...]  # equally likely pairs of PDG ids

    @property
    def quark_mass(self) -> float:
        return self.meson_mass / 2

    @property
    def settings(self) -> tuple[str, ...]:
        hidden_valley = (
            *("Ngauge = 3", "nFlav = 1", "FSR = on", "alphaOrder = 1", "setLambda = on", "fragment = on"),
            *(f"Lambda = {self.scale}", f"pTminFSR = {1.1 * self.scale}"),
            # Only in mode 1 does Pythia scale QCD's fragmentation up to LambdaNPHV.
            *("setabsigma = 1", f"LambdaNPHV = {self.scale}"),
        )
        settings = [
            *(f"HiddenValley:{each}" for each in hidden_valley),
            f"{DARK_QUARK}:m0 = {self.quark_mass}",
        ]
        share = (1 - self.invisible) / len(self.decays)
        for meson in _DARK_MESONS:
            # Neutrinos stand for the stable mesons. Mode 91 tells Pythia that the products are partons.
            settings += [f"{meson}:m0 = {self.meson_mass}", f"{meson}:mayDecay = on"]
            settings.append(f"{meson}:oneChannel = 1 {self.invisible} 0 12 -12")
            for first, second in self.decays:
                mode = 91 if first <= 5 or first == GLUON else 0
                settings.append(f"{meson}:addChannel = 1 {share} {mode} {first} {second}")
        return tuple(settings)
