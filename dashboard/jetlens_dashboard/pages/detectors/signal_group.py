"""Which group of signal samples the breadths and the grid by kind are of."""

from jetlens import JetlensError
from jetlens import queries as q
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import html

_OWN = "Groups of your own, as in: few=2p,3p; many=4p*. Press Enter. Clear it for the standard groups"


def signal_group(session: Session) -> html.Html:
    block = options.block("signal-group")

    def regroup(text: str) -> None:
        def changed(state: State) -> State:
            after = state.but(groups=q.parse_groups(filter(str.strip, text.split(";"))) or {}, group=None)
            reason = q.why_no_group(q.ResolvedView(session.atlas.store, after))
            if reason:
                raise JetlensError(reason)
            return after

        session.edit(changed)

    def draw(state: State) -> None:
        resolved = session.resolved
        if len(resolved.index.signal_samples) < 2:
            block.show()
            return
        choices = [(name, name, ", ".join(samples)) for name, samples in resolved.groups.items()]
        typed = "; ".join(f"{name}={','.join(samples)}" for name, samples in state.groups.items())
        own = html.element(
            "input", value=typed, placeholder="name=sample,sample", title=_OWN, data_action="groups"
        )
        switch = options.switch("group", resolved.group, choices, "shrinks")
        block.show(html.element("div", "Signal", switch, own, classes="line note source groups"))

    block.on("group", lambda name: session.update(group=name))
    block.on("groups", regroup)
    session.watch(draw, *options.GROUP, "scope")
    return block
