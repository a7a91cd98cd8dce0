"""The simulated samples, as Pythia 8 settings."""

from dataclasses import dataclass

from jetlens.errors import JetlensError
from jetlens.simulate.dark_sector import DarkSector

PARENT_MASS = 3000.0
_DIJET_MASS = 3500.0
_MOST_BIAS = 10.0  # Pythia's limit
PT_RANGE = (1000.0, 1450.0)
"""The pT of the jets of the shipped atlases, in GeV."""
DIJET_RANGE = (3100.0, 3900.0)
"""The masses of dijet events, in GeV, unless others are asked for."""

VINCIA = ("PartonShowers:model = 2",)


@dataclass(frozen=True)
class EarlyCut:
    """A loose dijet cut on the partons, once the shower has come down to `scale`. All in GeV.

    It drops nine QCD events in ten before their costly soft shower, and 2% of those that would pass.
    """

    min_mass: float
    max_mass: float
    scale: float = 80.0
    leading_pt: float = 1120.0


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
LONG_LIVED_STAY = "ParticleDecays:limitTau0 = on"


def dijet_qcd(mass_range: tuple[float, float]) -> Process:
    """QCD for dijets in this range of mass, with a margin on both sides for radiation and the detector."""
    low, high = mass_range
    # Tighter cuts on the hard process would lose the events with the heaviest jets; the early cut does not.
    settings = (
        "HardQCD:all = on",
        "PhaseSpace:pTHatMin = 800",
        f"PhaseSpace:mHatMin = {round(low - 900)}",
        f"PhaseSpace:mHatMax = {round(high + 2100)}",
        LONG_LIVED_STAY,
    )
    return Process("QCD", settings, is_signal=False, early_cut=EarlyCut(low - 150, high + 500))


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
    LONG_LIVED_STAY,
)

DIJET_CLASSES = (
    dijet_qcd(DIJET_RANGE),
    Process("Wprime", _W_PRIME),
)
"""The background and the W' -> XY signal of the LHC Olympics R&D set."""


def _at_dijet_mass(name: str, process: Process, parent: int) -> Process:
    return Process(name, (*process.settings, *_narrow(parent, _DIJET_MASS), LONG_LIVED_STAY))


def _dark_shower(name: str, meson_mass: float, invisible: float) -> Process:
    sector = DarkSector(meson_mass, meson_mass, invisible, decays=((1, -1), (2, -2), (3, -3)))
    parent = (*_narrow(4900023, _DIJET_MASS), *_decays(4900023, "4900101"))
    return Process(name, ("HiddenValley:ffbar2Zv = on", *parent, *sector.settings, LONG_LIVED_STAY))


def _only_to(particle: int, mass: float, products: str) -> tuple[str, ...]:
    """A narrow resonance with one decay, which is even in phase space."""
    return *_narrow(particle, mass), f"{particle}:oneChannel = 1 1 100 {products}"


def _scalar_to(name: str, products: str, *settings: str) -> Process:
    parent = ("Higgs:useBSM = on", "HiggsBSM:gg2H2 = on", *_narrow(35, _DIJET_MASS))
    channel = ("35:onMode = off", f"35:addChannel = 1 1 101 {products}")
    return Process(name, (*parent, *channel, *settings, LONG_LIVED_STAY))


_TOP = (*_decays(6, "5"), *_decays(24, "1 3"))
_EXCITED_QUARK = (
    "ExcitedFermion:ug2uStar = on",
    f"ExcitedFermion:Lambda = {_DIJET_MASS}",
    *_narrow(4000002, _DIJET_MASS),
    *_decays(4000002, "24"),
)

OTHER_DIJET_SIGNALS = (
    _at_dijet_mass("Threeprong", _three_prong(400), 32),
    _at_dijet_mass("Fourprong", _four_prong(250), 35),
    _dark_shower("Darkshower", meson_mass=30, invisible=0),
    _at_dijet_mass("Bosons", _two_prong(80), 32),
    _at_dijet_mass("Twoprong", _two_prong(250), 32),
    _at_dijet_mass("Tops", _three_prong(170), 32),
    _scalar_to(
        "Fourandtwo",
        "25 36",
        *(*_only_to(25, 400, "24 -24"), *_w_to_light_quarks(80), *_only_to(36, 170, "1 -1")),
    ),
    _scalar_to(
        "Fiveprong",
        "6 -6",
        *(*_only_to(6, 450, "5 37"), *_only_to(37, 280, "24 23"), *_decays(24, "1 3"), *_decays(23, "1 2 3")),
    ),
    _scalar_to("Sixprong", "25 25", *_only_to(25, 450, "6 -6"), *_TOP),
    _scalar_to("Gluons", "25 36", *_only_to(25, 300, "21 21"), *_only_to(36, 120, "21 21")),
    Process("Quarkandboson", (*_EXCITED_QUARK, *_w_to_light_quarks(300), LONG_LIVED_STAY)),
    _dark_shower("Semivisible", meson_mass=10, invisible=0.05),
)
"""Resonances at the W' mass with other jets, against which a search can be tried. Made only on request."""


def find(name: str, among: tuple[Process, ...]) -> Process:
    for process in among:
        if process.name.lower() == name.lower():
            return process
    raise JetlensError(f"Unknown sample {name!r}. Choose from {', '.join(p.name for p in among)}.")
