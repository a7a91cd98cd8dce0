"""The families of signal among the probes: which cascades each holds, and the dark sectors."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from jetlens.simulate.cascades import DARK_QUARK, GLUON, HEAVY_QUARK, PHOTON, TAU, Particle
from jetlens.simulate.dark_sector import DarkSector
from jetlens.simulate.les_houches import PARENT
from jetlens.simulate.processes import Process

_NEUTRAL, _CHARGED = 35, 37  # the ids under which Pythia showers a colourless resonance


@dataclass(frozen=True)
class Family(Process):
    """Jets from any of `cascades`, which are equally likely. A dark family draws its sector by `dark`."""

    settings: tuple[str, ...] = ()
    parent_id: int = PARENT
    cascades: tuple[Particle, ...] = ()
    dark: Callable[[np.random.Generator], DarkSector] | None = field(default=None, repr=False)

    @property
    def is_dark(self) -> bool:
        return self.dark is not None


def log_uniform(low: float, high: float, random: np.random.Generator) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _quark_pairs(meson_mass: float) -> tuple[tuple[int, int], ...]:
    thresholds = {1: 0.0, 2: 0.0, 3: 0.0, 4: 5.0, 5: 12.0}
    return tuple((quark, -quark) for quark, least in thresholds.items() if meson_mass > least)


def _semivisible(random: np.random.Generator) -> DarkSector:
    mass = log_uniform(4, 40, random)
    return DarkSector(mass, mass * random.uniform(0.3, 1), random.uniform(0.1, 0.6), _quark_pairs(mass))


def _dark_hadrons(random: np.random.Generator) -> DarkSector:
    mass = log_uniform(3, 40, random)
    decays = _quark_pairs(mass) if random.random() < 0.7 else ((GLUON, GLUON),)
    return DarkSector(mass, mass * random.uniform(0.3, 1), 0.0, decays)


def _dark_leptons(random: np.random.Generator) -> DarkSector:
    mass = log_uniform(0.7, 15, random)
    like_a_dark_photon = ((11, -11), (13, -13), (211, -211))
    decays = like_a_dark_photon if random.random() < 0.7 else ((PHOTON, PHOTON),)
    return DarkSector(mass, mass * random.uniform(0.3, 1), 0.0, decays)


def _to(*products: Particle | int, pdg_id: int = _NEUTRAL) -> Particle:
    return Particle(pdg_id, tuple(Particle(each) if isinstance(each, int) else each for each in products))


def _top_like(quark: int, *others: Particle) -> Particle:
    return _to(quark, *others, pdg_id=HEAVY_QUARK)


def _top_pair(quark: int, boson: Particle) -> Particle:
    return _to(_top_like(quark, boson), _to(-quark, boson, pdg_id=-HEAVY_QUARK))


UU, DD, SS, CC, BB = (_to(quark, -quark) for quark in (2, 1, 3, 4, 5))
GG, GGG, QQG = _to(GLUON, GLUON), _to(GLUON, GLUON, GLUON), _to(2, GLUON, -2)
EE, MUMU, TAUTAU, AA = _to(11, -11), _to(13, -13), _to(TAU, -TAU), _to(PHOTON, PHOTON)
_UD = _to(1, -2, pdg_id=-_CHARGED)
_ENU, _MUNU, _TAUNU = (_to(-lepton, lepton + 1, pdg_id=_CHARGED) for lepton in (11, 13, TAU))
_DARK_JET, _DARK_PAIR = Particle(DARK_QUARK), _to(DARK_QUARK, -DARK_QUARK)


def _family(name: str, *cascades: Particle) -> Family:
    return Family(name, cascades=cascades)


FAMILIES = (
    _family("2p", UU, DD, SS),
    _family("3p", _top_like(1, UU), _top_like(3, DD), QQG),
    _family("4p", _to(UU, DD), _to(SS, UU), _to(1, -1, UU), _top_like(1, QQG)),
    _family("5p", _to(DD, QQG), _top_like(1, _to(UU, SS)), _top_like(1, UU, DD)),
    _family("6p", _to(UU, DD, SS), _top_pair(1, UU), _to(QQG, QQG)),
    _family("gluons", GG, GG, GGG, _to(GG, GG), _to(GG, GGG), _to(GG, GG, GG)),
    _family("heavy_flavour", BB, CC, _top_like(5, UU), _to(BB, BB), _to(BB, CC), _top_pair(5, DD)),
    _family(
        "taus", TAUTAU, TAUTAU, _to(TAUTAU, TAUTAU), _to(TAUTAU, BB), _to(_TAUNU, _UD), _top_like(1, TAUTAU)
    ),
    _family(
        "leptons",
        *(EE, MUMU, _to(EE, MUMU), _to(EE, UU), _to(MUMU, DD), _to(_ENU, _UD), _to(_MUNU, _UD)),
        *(_top_like(1, EE), _top_like(1, MUMU), _to(EE, MUMU, UU)),
    ),
    _family("photons", AA, _to(PHOTON, AA), _to(AA, AA), _to(PHOTON, UU), _to(AA, GG), _to(AA, AA, AA)),
    Family("semivisible", cascades=(_DARK_JET, _DARK_JET, _DARK_PAIR), dark=_semivisible),
    Family("dark_hadrons", cascades=(_DARK_JET, _DARK_PAIR), dark=_dark_hadrons),
    # Pythia fragments a second dark string only if mesons decay to partons, so two pairs give one jet.
    Family("dark_leptons", cascades=(_DARK_JET, _DARK_PAIR, _DARK_PAIR), dark=_dark_leptons),
    _family("soft_bomb", *(_to(*[211, -211, 111] * triples) for triples in (3, 6, 12, 24))),
)
