"""The options that `jetlens hunt`, `validate` and `limit` share."""

from typing import Annotated

import typer

from jetlens.cli.slips import existing_events

_METHODS = (
    "cwola, cwola-screened, cwola-plain, cwola-ensemble, cwola-paper, tree-anode, tree-anode-decorrelated, "
    "neural-cwola, anode or cathode"
)

Events = Annotated[
    list[str],
    typer.Argument(
        help="An atlas, jets, tables of events, LHCO files, or a shipped sample such as `dijets`.",
        callback=existing_events,
    ),
]
SignalRegion = Annotated[tuple[float, float], typer.Option(metavar="LOW HIGH", help="In the mass's units.")]
Sideband = Annotated[
    float | None, typer.Option(help="Width of each. Default: as wide as the fit can describe.")
]
PeakWidth = Annotated[
    float | None, typer.Option(help="The signal's standard deviation. Default: a quarter of the window.")
]
Method = Annotated[str | None, typer.Option(help=f"Only this one: {_METHODS}. Default: every look.")]
Mass = Annotated[str | None, typer.Option(help="The resonant column. Default: mjj.")]
Features = Annotated[
    list[str] | None,
    typer.Option(help="A column, or the set lhco or particles; repeatable. Default: all but labels and ids."),
]
Score = Annotated[
    str | None, typer.Option(help="Cut on this column or detector of your own, and train nothing.")
]
Jet = Annotated[
    str | None, typer.Option(help="Whose --score counts: either (the default), both, heavier or lighter.")
]
Samples = Annotated[list[str] | None, typer.Option(help="Only this sample of an atlas; repeatable.")]
Where = Annotated[
    list[str] | None,
    typer.Option(help="A cut such as 'delta_eta<1.3', or on both jets of an atlas; repeatable."),
]
Cuts = Annotated[
    list[float] | None,
    typer.Option(help="Share of events kept; repeatable. Default: 0.1, and 0.01 to 0.0001."),
]
Degree = Annotated[int, typer.Option(help="Of the pass rate's polynomial in the mass.")]
Folds = Annotated[int, typer.Option(min=2, max=100, help="Each is scored by a model of the others.")]
RemoveDependence = Annotated[
    bool,
    typer.Option(
        "--remove-dependence/--keep-dependence",
        help="Take out how the features follow the mass, before training.",
    ),
]
Seed = Annotated[int, typer.Option(min=0)]
Workers = Annotated[int, typer.Option(min=1, help="Local worker processes.")]
Scheduler = Annotated[str | None, typer.Option(help="A Dask scheduler's address.")]
