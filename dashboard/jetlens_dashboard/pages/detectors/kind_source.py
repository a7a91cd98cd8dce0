"""Where the kinds come from: the standard catalogue, a column of the atlas, or bins in two observables."""

from jetlens import queries as q
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import controls, html

_BINS, _COLUMN = "bins", "column:"


def kind_source(session: Session) -> html.Html:
    block, atlas = options.block("kind-source"), session.atlas
    standard, roles = atlas.store.manifest.kinds, atlas.store.manifest.columns
    observables = {name: session.display.title(name) for name in atlas.observables}
    own = f"the column {q.KIND}" if q.KIND in atlas.columns else "choose some"
    sources = {"": f"the standard ones, {standard.catalogue}" if standard else own}
    sources |= {_BINS: "two observables, binned"} if len(observables) > 1 else {}
    labels = [name for name in atlas.columns if name == "sample" or roles[name].role == "text"]
    sources |= {_COLUMN + name: f"the column {name}" for name in (*labels, *observables) if name != q.KIND}

    def choose(source: str) -> None:
        usual = sorted(observables, key=lambda name: name not in ("mass", "tau21"))[:2]
        kinds = usual if source == _BINS else [source.removeprefix(_COLUMN)] if source else []
        session.update(kinds=kinds, kind=None)

    def bin_in(place: int, name: str) -> None:
        names = list(session.state.kinds)
        if len(names) == 2 and name != names[place]:
            names = names[::-1] if name in names else names
            names[place] = name
            session.update(kinds=names, kind=None)

    def draw(state: State) -> None:
        chosen = _BINS if state.kinds[1:] else "".join(_COLUMN + name for name in state.kinds)
        tooltip = "Only the standard kinds give a breadth that can be compared with other people's"
        parts = ["Kinds", controls.dropdown("source", sources, chosen, tooltip=tooltip)]
        if chosen == _BINS:
            for side, name in zip(("across", "down"), state.kinds, strict=True):
                tooltip = f"The observable that runs {side} the grid"
                parts.append(controls.dropdown(side, observables, name, tooltip=tooltip))
            parts.append(html.field(str(state.kind_bins), "bins", tooltip="Bins in each", width="3em"))
        block.show(html.element("div", *parts, classes="line note source"))

    block.on("source", choose)
    block.on("across", lambda name: bin_in(0, name))
    block.on("down", lambda name: bin_in(1, name))
    block.on("bins", lambda bins: controls.type_in(session, "Bins", "kind_bins", bins, kind=None))
    session.watch(draw, "kind_source")
    return block
