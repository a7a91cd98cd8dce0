"""`jetlens simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.slips import existing_file
from jetlens.errors import JetlensError

if TYPE_CHECKING:
    from jetlens.simulate.acceptance import Acceptance

simulate = typer.Typer(help="Simulate jets or dijet events into Parquet files.", no_args_is_help=True)
app.add_typer(simulate, name="simulate")

Output = Annotated[Path, typer.Option("--output", "-o", help="Folder of shards. Run again to resume.")]
Samples = Annotated[
    list[str] | None, typer.Option("--sample", help="NAME or NAME=COUNT; repeatable. Default: every class.")
]
Count = Annotated[int, typer.Option("--count", "-n", min=1, help="Size of each sample that names none.")]
Seed = Annotated[int, typer.Option(min=0)]
UseDelphes = Annotated[bool, typer.Option("--delphes", help="Pass the events through Delphes' CMS card.")]
Card = Annotated[
    Path | None,
    typer.Option(
        help="A Delphes card of your own, in place of the CMS one. Implies --delphes.", callback=existing_file
    ),
]
Multiparton = Annotated[
    bool, typer.Option("--mpi", help="Multiparton interactions, at a third of the speed.")
]
ShardSize = Annotated[int, typer.Option(min=1, max=100_000, help="Jets or events per file.")]
Workers = Annotated[int, typer.Option(min=1, help="Processes to run side by side.")]


@simulate.command()
def jets(
    output: Output,
    sample: Samples = None,
    count: Count = 1000,
    seed: Seed = 0,
    delphes: UseDelphes = False,
    card: Card = None,
    mpi: Multiparton = False,
    shard_size: ShardSize = 5000,
    workers: Workers = 1,
) -> None:
    """QCD and ten classes of 2-, 3- and 4-prong jets, with Pythia 8. Counts are jets."""
    from jetlens.simulate.acceptance import MatchedJets

    acceptance = MatchedJets()
    _run(acceptance, _sizes(acceptance, sample, count), output, seed, delphes, card, mpi, shard_size, workers)


@simulate.command()
def dijets(
    output: Output,
    sample: Samples = None,
    count: Count = 1000,
    mass: Annotated[
        tuple[float, float], typer.Option(metavar="LOW HIGH", help="The range of the dijet mass, in GeV.")
    ] = (3100.0, 3900.0),
    seed: Seed = 0,
    delphes: UseDelphes = False,
    card: Card = None,
    mpi: Multiparton = False,
    shard_size: ShardSize = 5000,
    workers: Workers = 1,
) -> None:
    """QCD and W' events like the LHC Olympics', with Pythia 8. Counts are events.

    --sample also takes twelve other signals at 3.5 TeV, such as Threeprong, Sixprong and Darkshower.
    """
    from jetlens.simulate.acceptance import Dijets

    acceptance = Dijets(mass)
    _run(acceptance, _sizes(acceptance, sample, count), output, seed, delphes, card, mpi, shard_size, workers)


@simulate.command()
def probes(
    output: Output,
    sample: Samples = None,
    count: Count = 1000,
    pt: Annotated[
        tuple[float, float], typer.Option(metavar="LOW HIGH", help="The range of the jets' pT, in GeV.")
    ] = (1000.0, 1450.0),
    radius: Annotated[float, typer.Option(help="The anti-kT radius.")] = 0.8,
    seed: Seed = 0,
    delphes: Annotated[
        bool, typer.Option(help="Pass the events through Delphes, or keep the generated particles.")
    ] = True,
    vincia: Annotated[
        bool,
        typer.Option(
            "--vincia", help="Use Pythia's other parton shower. Makes no dark showers or soft bombs."
        ),
    ] = False,
    card: Card = None,
    mpi: Multiparton = False,
    shard_size: ShardSize = 5000,
    workers: Workers = 1,
) -> None:
    """QCD and the families of the atlas `probes`, at your own pT, radius and detector. Counts are jets.

    Unless --sample says otherwise, QCD gets six times --count, since the thresholds are set on it.
    """
    from jetlens.simulate.acceptance import Probes

    acceptance = Probes(pt, radius, vincia)
    sizes = _sizes(acceptance, sample, count) | ({} if sample else {"QCD": 6 * count})
    _run(acceptance, sizes, output, seed, delphes, card, mpi, shard_size, workers)


def _sizes(acceptance: "Acceptance", samples: list[str] | None, count: int) -> dict[str, int]:
    sizes = {}
    for entry in samples or [each.name for each in acceptance.processes if each not in acceptance.on_request]:
        name, _, size = entry.partition("=")
        if size and not (size.isdecimal() and int(size) > 0):
            raise JetlensError(f"--sample {entry}: the count must be a positive whole number.")
        sizes[name] = int(size or count)
    return sizes


def _run(
    acceptance: "Acceptance",
    sizes: dict[str, int],
    output: Path,
    seed: int,
    delphes: bool,
    card: Path | None,
    mpi: bool,
    shard_size: int,
    workers: int,
) -> None:
    from jetlens.simulate import campaign
    from jetlens.simulate.delphes import Delphes

    detector = Delphes.locate(card) if delphes or card else None
    with progress_bar() as bar:
        task = bar.add_task(f"Simulating {acceptance.name}", total=sum(sizes.values()))
        files = campaign.simulate(
            acceptance,
            sizes,
            output,
            seed=seed,
            delphes=detector,
            multiparton=mpi,
            shard_size=shard_size,
            workers=workers,
            on_progress=lambda done: bar.advance(task, done),
        )
    console.print(f"{len(files)} shards are in {output}. Next: jetlens build {output} -o my.atlas")
