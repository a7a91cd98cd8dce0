"""What the command and the dashboard both say of a hunt's looks and of its confirmation."""

from jetlens.search.peak import among_many
from jetlens.search.result import HuntResult, HuntWindow, global_in_words, tests_for
from jetlens.search.validation.tables import SIGMA, Table


def looks_table(hunt: HuntResult, window: HuntWindow) -> Table:
    """Each look's best test in a window. The global significances allow for every window and look."""
    rows = []
    for look in window.looks:
        values = ["-", "-"]
        if look.significance is not None and not hunt.is_refused:
            overall = among_many(look.significance, tests_for(look.name, hunt.windows, hunt.n_looks))
            values = [f"{look.significance:.1f}{SIGMA}", global_in_words(overall)]
        rows.append([look.name, f"{100 * look.efficiency:g}%", *values, look.description])
    return ["Look", "Kept", "Local", "Global", "Looked for"], rows


def confirmation(hunt: HuntResult) -> str:
    held = hunt.confirmation
    if held is None:
        return ""
    if held.significance is None:
        return f"Of the {held.events:,} events that were held back, the same cut keeps too few for a test."
    return (
        f"In the {held.events:,} events that were held back, the same cut keeps {held.cut.observed:,} in the "
        f"window over a background of {held.cut.expected:,.1f}, and the same peak has "
        f"{held.significance:.1f}{SIGMA}. That is one test, so it needs no allowance for others."
    )
