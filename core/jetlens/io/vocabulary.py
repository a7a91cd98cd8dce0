"""The names that experiments give to weights, event ids, labels and masks, in jet files and tables alike.

Letter case and separators do not matter, so `eventNumber`, `event_number` and `Event.Number` are one name.
A field of a structured table, such as `jets.eventNumber`, also goes by its own name without the table's.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from jetlens.errors import JetlensError
from jetlens.io.containers.base import folded, listing

# The standard name of each column, and its usual spellings. Where a file has several, the first one wins.
USUAL_NAMES = {
    "sample": ("sample", "sample_name", "process_name", "dataset_name"),
    "is_signal": ("is_signal", "is_signal_new", "is_sig", "is_anomaly"),
    "weight": (
        *("weight", "weights", "event_weight", "genWeight", "mcEventWeight", "EventInfo_mcEventWeight"),
        *("nominal_weight", "weight_nominal", "weights_nominal", "weight_nom", "weight_central"),
        *("total_weight", "evt_weight", "mc_weight", "weight_mc", "weight_mc_NOSYS", "generator_weight"),
        *("wgt", "event_wgt", "evt_wgt", "EventInfo_mcEventWeights_0", "mcEventWeights_0"),
    ),
    "event": (
        *("event", "event_id", "event_number", "event_no", "evt", "event_num", "event_nr", "event_index"),
        *("event_idx", "evt_id", "evt_number", "evt_num", "evt_no", "mcEventNumber"),
        *("EventInfo_eventNumber", "EventInfo_mcEventNumber"),
    ),
    "jet": ("jet", "jet_id", "jet_index", "jet_idx", "jet_number", "jet_rank", "ijet"),
    "run": ("run", "run_number", "run_id", "run_no", "run_num", "run_nr", "EventInfo_runNumber"),
    "lumi": (
        *("lumi", "luminosityBlock", "lumi_block", "lumi_section", "lumi_sec", "lumi_id", "lumi_number"),
        *("lumi_no", "lbn", "ls", "EventInfo_lumiBlock"),
    ),
}
# Every jet that is read has these. It has `run` and `lumi` only where its file does.
RESERVED = ("sample", "is_signal", "weight", "event", "jet")
IS_BACKGROUND = ("is_background", "is_bkg", "is_bg")
# A class is a number, with 0 for background. The later names are taken for one only if they hold 0 and 1.
CLASS_NAMES = ("label", "labels")
POSSIBLE_CLASS_NAMES = (
    *("truth_label", "true_label", "mc_label", "class_label", "signal_label", "y_true"),
    *("signal", "sig", "truth", "mc_truth", "target", "class"),
)
VALID_NAMES = ("valid", "is_valid", "mask", "valid_mask", "is_real")
PADDING_NAMES = ("padding", "is_padding", "is_pad", "is_padded", "padded")

# These match a name in lower case and without separators. Event numbers start again in each such origin.
_ORIGIN = re.compile(r"(input|source)*file(id|no|nr|num|number|idx|index|name)?|mcchannel(number)?|dsid")
_COUNTER = re.compile(
    r"(input)*(event|evt|run|lumi|lumiblock|entry|row|jet|sample|process|dataset|fold)"
    r"(id|no|nr|num|number|idx|index)?|id|idx|index|indexlevel\d+|level0|unnamed\d+|ttv|jetradius|"
)
_WEIGHT = re.compile(r".*(weight(?!ed)|wgt).*")
_TRUTH = re.compile(
    r".*(truth|label|pdgid|flavou?r(?!tag)|genmatch|genjet|genpart).*|is(data|mc|qcd)"
    r"|.*(hadron|parton)flav|mcmatch.*|n[bc]hadrons"
)
# These match its words, joined by underscores: `gen_pt` and `genPt` are truth, and `generalised` is not.
_TRUTH_WORDS = re.compile(r"(.*_)?(gen|true|aux|lhe)(_.*)?|gen(pt|eta|phi|mass|met|ht)|(.*_)?n_[bc]_?hadrons")
_VARIATION_WORDS = re.compile(
    r"(.*_)?(\d*(up|down|dn)|mu_?[rf][\d_p]*|pdf\d*|scale|isr|fsr|var|variations?|syst?|systematics?|ps)(_.*)?"
)
_BACKGROUND_CLASS = re.compile(r"(is_?)?(qcd.*|(background|bkg|bg)(_.*)?)")
_MASK_WORDS = re.compile(r"(.*_)?(mask|masks|masked|valid|invalid|padding)(_.*)?")


@lru_cache(maxsize=1 << 16)
def bare(name: str) -> str:
    """A name in lower case and without separators."""
    return re.sub(r"[\W_]+", "", name.lower())


def find_name(names: Iterable[str], spellings: Sequence[str]) -> str | None:
    """The one of `names` that has the earliest of these spellings, with whole names before fields of tables.

    >>> find_name(["jets.pt", "jets.MCEventWeight", "truth.weight"], USUAL_NAMES["weight"])
    'jets.MCEventWeight'
    """
    ranks = {spelling: rank for rank, spelling in enumerate(map(bare, spellings))}
    found: dict[tuple[int, int], list[str]] = {}
    for name in names:
        table, own = _split(name)
        if bare(own) == "jetid" and folded(own) != "jet_id":  # CMS's jetId is a jet's quality
            continue
        if bare(name) in ranks:
            found.setdefault((0, ranks[bare(name)]), []).append(name)
        elif table and bare(own) in ranks and not (is_truth(table) or is_variation(table)):
            found.setdefault((1 if "jet" in table.lower() else 2, ranks[bare(own)]), []).append(name)
    if not found:
        return None
    best = found[min(found)]
    exact = [name for name in best if name in spellings]
    if len(best) > 1 and not exact:
        raise JetlensError(f"{listing(best)} could each be meant. Choose one with --columns, or rename one.")
    return (exact or best)[0]


def standard_names(names: Iterable[str], known: Collection[str] = ()) -> dict[str, str]:
    """Which column holds each of sample, is_signal, weight, event, jet, run and lumi, except the `known`.

    >>> standard_names(["pt", "weight_up", "genWeight", "runNumber", "EVENT_ID"])
    {'weight': 'genWeight', 'event': 'EVENT_ID', 'run': 'runNumber'}
    """
    names = list(names)
    wanted = {key: usual for key, usual in USUAL_NAMES.items() if key not in known}
    return {key: name for key, usual in wanted.items() if (name := find_name(names, usual))}


def id_columns(names: list[str]) -> list[str]:
    """Those of these columns that number the events, and then those that number the jets."""
    return [name for key in ("event", "jet") for name in names if bare(name) in map(bare, USUAL_NAMES[key])]


def event_key(names: Iterable[str]) -> list[str]:
    """Those of these columns that together say which event a row belongs to. Without an event id, none do.

    >>> event_key(["pt", "event", "jet", "luminosityBlock", "run", "file"])
    ['file', 'run', 'luminosityBlock', 'event']
    """
    names = list(names)
    if (event := find_name(names, USUAL_NAMES["event"])) is None:
        return []
    parts = [find_name(names, USUAL_NAMES["run"]), find_name(names, USUAL_NAMES["lumi"]), event]
    return [*filter(is_origin, names), *filter(None, parts), *(["input_event"] * ("input_event" in names))]


def class_flags(names: Iterable[str]) -> list[str]:
    """The columns that flag each jet's class, as JetClass has them, if one class is a background.

    >>> class_flags(["pt", "label_QCD_bb", "label_H_bb"]), class_flags(["label_b", "label_c"])
    (['label_QCD_bb', 'label_H_bb'], [])
    """
    flags = [name for name in names if name.startswith("label_")]
    return flags if len(flags) > 1 and any(map(is_background_class, flags)) else []


def is_background_class(name: str) -> bool:
    """Whether a class is QCD of any flavour, or is called background."""
    return bool(_BACKGROUND_CLASS.fullmatch(name.removeprefix("label_").lower()))


def is_origin(name: str) -> bool:
    """Whether a column says which file or simulated data set a row came from."""
    return _matches(_ORIGIN, name)


def is_weight(name: str) -> bool:
    """Whether a column looks like a weight of any kind, nominal or not."""
    return bool(_WEIGHT.fullmatch(bare(name)))


def is_weight_list(name: str) -> bool:
    """Whether a name is that of ATLAS's list of weights: the nominal one, and then its variations."""
    return bare(name).endswith("mceventweights")


def is_variation(name: str) -> bool:
    """Whether a name is that of a systematic variation, such as `weight_pileup_up` or `LHEScaleWeight`."""
    return bool(_VARIATION_WORDS.fullmatch(_words(name)))


def is_mask(name: str) -> bool:
    """Whether a column looks as if it told real entries from padding."""
    return bool(_MASK_WORDS.fullmatch(_words(name)))


def is_label(name: str) -> bool:
    """Whether a column has a name under which files tell signal from background."""
    return not _LABELS.isdisjoint(map(bare, (name, _split(name)[1])))


def is_truth(name: str) -> bool:
    """Whether a column holds what only a simulation knows, such as a label or a generator-level value."""
    if is_score(name):
        return False
    named = is_label(name.removeprefix("input_"))
    return named or bool(_TRUTH.fullmatch(bare(name)) or _TRUTH_WORDS.fullmatch(_words(name)))


def is_bookkeeping(name: str) -> bool:
    """Whether a column is truth, a weight, an id, a mask or a sample, and so must be no default feature.

    >>> [is_bookkeeping(name) for name in ("label_QCD", "genjet_pt", "runNumber", "tau21", "pt_weighted")]
    [True, True, True, False, False]
    """
    if is_score(name):
        return False
    named = not _STANDARD.isdisjoint(map(bare, (name, _split(name)[1])))
    return named or _matches(_COUNTER, name) or any(test(name) for test in _KINDS)


def is_score(name: str) -> bool:
    return folded(name).startswith("score_")


def conventional(name: str) -> str:
    """The spelling under which a column means something to jetlens.

    >>> [conventional(name) for name in ("Is Signal", "SCORE_AE", "pT")]
    ['is_signal', 'score_AE', 'pT']
    """
    if folded(name) in (*RESERVED, "score"):
        return folded(name)
    return "score_" + name.strip()[len("score_") :] if is_score(name) else name


def _split(name: str) -> tuple[str, str]:
    """The table that a structured column is in, or "", and the column's own name."""
    table, _, own = name.replace("/", ".").rpartition(".")
    return (table, own) if own[:1].isalpha() else ("", name)


def _matches(pattern: re.Pattern[str], name: str) -> bool:
    return any(pattern.fullmatch(bare(each)) for each in (name, _split(name)[1]))


def _words(name: str) -> str:
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", apart.lower())


_LABELS = set(map(bare, (*USUAL_NAMES["is_signal"], *IS_BACKGROUND, *CLASS_NAMES, *POSSIBLE_CLASS_NAMES)))
_STANDARD = {bare(name) for names in USUAL_NAMES.values() for name in names}
_KINDS = (is_truth, is_weight, is_mask, is_origin)
