"""`loadvane programs classify`."""

from pathlib import Path

import click

from loadvane.cli.options import json_option
from loadvane.cli.output import print_json, print_table, progress, warn
from loadvane.common.text import printable

_EXISTING = click.Path(exists=True, readable=False, path_type=Path)


@click.command(epilog="Example: loadvane programs classify /usr/bin/xz /usr/bin/rsync")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_EXISTING)
@click.option(
    "--examples",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Learn from this folder, with a subfolder per label, instead of the bundled model.",
)
@click.option(
    "--runs", "logs", metavar="LOG", multiple=True, type=_EXISTING, help="Also learn from `loadvane run`. Repeatable."
)
@json_option
def command(files: tuple[Path, ...], folder: Path | None, logs: tuple[Path, ...], as_json: bool) -> None:
    """Say whether each program is CPU-bound (cpu) or IO-bound (io), from its words and imported symbols.

    A folder stands for all the files in it. No file is executed. What can't be judged is `unknown`, with the reason.
    """
    import msgspec

    from loadvane.programs import examples
    from loadvane.programs.classifier import Classifier
    from loadvane.programs.elf import files_in

    known = examples.from_folder(folder, warn) if folder else examples.load()
    if logs:
        from loadvane.jobs.formats import Skipped, read_logs

        skipped = Skipped()
        measured = examples.from_runs(read_logs(logs, skipped), warn)
        for line in skipped.warnings():
            warn(line)
        superseded = {example.name for example in measured}
        known = [example for example in known if example.name not in superseded] + measured
    classifier = Classifier(known)

    paths, verdicts = files_in(files), []
    with progress("Reading", len(paths)) as advance:
        for path in paths:
            verdicts.append((printable(str(path)), classifier.classify(path)))
            advance(1)
    if as_json:
        for name, verdict in verdicts:
            print_json({"path": name, **msgspec.structs.asdict(verdict)})
        return
    rows = (
        (
            name,
            verdict.label,
            verdict.confidence and f"{verdict.confidence:.0%}",
            verdict.reason or ", ".join(f"{program.name} ({program.label})" for program in verdict.nearest),
        )
        for name, verdict in verdicts
    )
    print_table(("file", "label", "confidence", "nearest known programs, or reason"), rows, align="<<><")
