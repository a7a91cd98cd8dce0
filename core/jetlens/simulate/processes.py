"""The simulated samples, as Pythia 8 settings."""

from dataclasses import dataclass

from jetlens.errors import JetlensError
from jetlens.simulate.dark_sector import DarkSector

PARENT_MASS = 3000.0
_DIJET_MASS = 3500.0
_MOST_BIAS = 10.0  # Pythia's limit
PT_RANGE = (1000.0, 1450.0)
"""The pT of the jets of the shipped atlases, in GeV."""

VINCIA = ("PartonShowers:model = 2",)


@dataclass(frozen=True)
class EarlyCut:
    """A loose dijet cut on the partons, once the shower has come down to `scale`. All in GeV.

    It drops nine QCD events in ten before their costly soft shower, and 2% of those that would pass.
    """

    scale: float = 80.0
    leading_pt: float = 1120.0
    min_mass: float = 2950.0
    max_mass: float = 4400.0


@dataclass(frozen=True)
class Process:
    """A sample, as settings for Pythia.

    If there is a `parent_id`, a jet must hold all the prongs of one daughter of that particle.
    """

    name: str
    settings: tuple[str, ...]
    is_signal: bool = True
    parent_id: int = 0
    early_cut: EarlyCut | None = None

    @property
    def is_dark(self) -> bool:
        return any(setting.startswith("HiddenValley:") for setting in self.settings)


def _narrow(particle: int, mass: float) -> tuple[str, ...]:
    """Pythia keeps a particle's old mass window and width unless each is reset."""
    return (
        f"{particle}:m0 = {mass}",
        f"{particle}:mMin = {0.9 * mass}",
        f"{particle}:mMax = {1.1 * mass}",
        f"{particle}:mWidth = {0.005 * mass}",
        f"{particle}:doForceWidth = on",
    )


def _decays(particle: int, to_any_of: str) -> tuple[str, ...]:
    return f"{particle}:onMode = off", f"{particle}:onIfAny = {to_any_of}"


def _w_to_light_quarks(mass: float) -> tuple[str, ...]:
    return *_narrow(24, mass), *_decays(24, "1 3")


_Z_PRIME = ("NewGaugeBoson:ffbar2gmZZprime = on", "Zprime:gmZmode = 3", *_narrow(32, PARENT_MASS))


def _two_prong(mass: int) -> Process:
    settings = (*_Z_PRIME, "Zprime:coup2WW = 1", *_decays(32, "24"), *_w_to_light_quarks(mass))
    return Process(f"2p{mass}", settings, parent_id=32)


def _three_prong(mass: int) -> Process:
    top = (*_narrow(6, mass), *_decays(6, "5"))
    settings = (*_Z_PRIME, *_decays(32, "6"), *top, *_w_to_light_quarks(0.465 * mass))
    return Process(f"3p{mass}", settings, parent_id=32)


def _four_prong(mass: int) -> Process:
    parent = (*_narrow(35, PARENT_MASS), "35:onMode = off", "35:onIfMatch = 25 25")
    higgs = (*_narrow(25, mass), "25:onMode = off", "25:onIfMatch = 24 -24")
    settings = ("Higgs:useBSM = on", "HiggsBSM:gg2H2 = on", *parent, *higgs, *_w_to_light_quarks(0.35 * mass))
    return Process(f"4p{mass}", settings, parent_id=35)


def flat_qcd(pt_range: tuple[float, float]) -> Process:
    """QCD for jets in this range of pT, with a margin on both sides for radiation and the detector.

    The bias flattens the falling spectrum. Jets are then drawn to one pT spectrum, so it needs no weight.
    """
    low, high = pt_range
    settings = (
        "HardQCD:all = on",
        f"PhaseSpace:pTHatMin = {round(0.95 * low)}",
        f"PhaseSpace:pTHatMax = {round(1.138 * high)}",
        "PhaseSpace:bias2Selection = on",
        # The spectrum falls as the ninth power of pT at 1 TeV, and more steeply above.
        f"PhaseSpace:bias2SelectionPow = {min(5 + 4 * low / 1000, _MOST_BIAS)}",
        f"PhaseSpace:bias2SelectionRef = {low}",
    )
    return Process("QCD", settings, is_signal=False)


JET_CLASSES = (
    flat_qcd(PT_RANGE),
    *map(_two_prong, (25, 80, 170, 400)),
    *map(_three_prong, (25, 80, 170, 400)),
    *map(_four_prong, (170, 400)),
)
"""QCD and the ten classes of Table 2 of arXiv:2208.05484."""

INTERPOLATION = ("QCD", "2p80", "2p400", "3p80", "3p400")
EXTRAPOLATION = tuple(process.name for process in JET_CLASSES if process.name not in INTERPOLATION)

# K_S and Lambda reach the calorimeter whole. Decayed at the origin, they leave the signal's tau21 too low.
_LONG_LIVED_STAY = "ParticleDecays:limitTau0 = on"

# Tighter cuts on the hard process would lose the events with the heaviest jets; the early cut does not.
_DIJET_QCD = (
    "HardQCD:all = on",
    "PhaseSpace:pTHatMin = 800",
    "PhaseSpace:mHatMin = 2200",
    "PhaseSpace:mHatMax = 6000",
    _LONG_LIVED_STAY,
)
_W_PRIME = (
    "NewGaugeBoson:ffbar2Wprime = on",
    f"34:m0 = {_DIJET_MASS:g}",
    "Wprime:coup2WZ = 1",
    "Wprime:vq = 1e-7",
    *(f"Wprime:{coupling} = 0" for coupling in ("aq", "vl", "al")),
    *_decays(34, "23"),
    "24:m0 = 500",
    "23:m0 = 100",
    *_decays(24, "1 2 3"),
    *_decays(23, "1 2 3"),
    "PhaseSpace:pTHatMin = 500",
    _LONG_LIVED_STAY,
)

DIJET_CLASSES = (
    Process("QCD", _DIJET_QCD, is_signal=False, early_cut=EarlyCut()),
    Process("Wprime", _W_PRIME),
)
"""The background and the W' -> XY signal of the LHC Olympics R&D set."""


def _at_dijet_mass(name: str, process: Process, parent: int) -> Process:
    return Process(name, (*process.settings, *_narrow(parent, _DIJET_MASS), _LONG_LIVED_STAY))


_DARK_SHOWER = (
    "HiddenValley:ffbar2Zv = on",
    *_narrow(4900023, _DIJET_MASS),
    *_decays(4900023, "4900101"),
    *DarkSector(meson_mass=30, scale=30, invisible=0, decays=((1, -1), (2, -2), (3, -3))).settings,
    _LONG_LIVED_STAY,
)

OTHER_DIJET_SIGNALS = (
    _at_dijet_mass("Threeprong", _three_prong(400), 32),
    _at_dijet_mass("Fourprong", _four_prong(250), 35),
    Process("Darkshower", _DARK_SHOWER),
)
"""Resonances at the W' mass with other jets, against which a search can be tried. Made only on request."""


def find(name: str, among: tuple[Process, ...]) -> Process:
    for process in among:
        if process.name.lower() == name.lower():
            return process
    raise JetlensError(f"Unknown sample {name!r}. Choose from {', '.join(p.name for p in among)}.")
