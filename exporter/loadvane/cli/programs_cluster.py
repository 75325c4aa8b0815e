"""`loadvane programs cluster`."""

import csv
from collections.abc import Sequence
from pathlib import Path

import click

from loadvane.cli.options import FILE, json_option
from loadvane.cli.output import check_outputs, print_json, print_table, progress, warn
from loadvane.common.errors import InputError
from loadvane.common.text import csv_text, printable

MAX_PROGRAMS = 3000
MAX_CONTENT_BYTES = 512 * 2**20


@click.command(epilog="Example: loadvane programs cluster /opt/tools/bin/* --jackknife --html tree.html")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--content",
    type=click.Choice(["strings", "sections", "whole"]),
    default="strings",
    show_default=True,
    help="Compare the string sections' commonest words, those sections as they are, or whole files of any kind.",
)
@click.option("--compressor", type=click.Choice(["zstd", "zlib", "bzip2", "xz"]), default="zstd", show_default=True)
@click.option("--jackknife", "resample", is_flag=True, help="Give each group's support, from 0 to 1.")
@click.option("--matrix", type=FILE, help="Write the distances as CSV.")
@click.option("--newick", type=FILE, help="Write the tree in Newick.")
@click.option("--html", type=FILE, help="Draw the tree, coloured by group or by label (the file's folder).")
@json_option
def command(
    files: tuple[Path, ...],
    content: str,
    compressor: str,
    resample: bool,
    matrix: Path | None,
    newick: Path | None,
    html: Path | None,
    as_json: bool,
) -> None:
    """Group programs by DAMICORE: compression distance, neighbour joining, then fast Newman.

    A folder stands for all the files in it. No file is executed.
    """
    from loadvane.programs.distance import distance_matrix
    from loadvane.programs.tree import (
        JACKKNIFE_ROUNDS,
        find_groups,
        jackknife,
        neighbour_joining,
        rooted_at_midpoint,
        tree_page,
    )

    contents, left_out = _read(files, content)
    paths, count = list(contents), len(contents)
    check_outputs((matrix, newick, html), paths)
    with progress("Compressing", count * (count - 1) // 2) as advance:
        distances = distance_matrix(list(contents.values()), compressor, advance)
    unrooted = neighbour_joining(distances)
    tree, groups = rooted_at_midpoint(unrooted), find_groups(unrooted, distances)
    with progress("Resampling", min(JACKKNIFE_ROUNDS, count)) as advance:
        support: Sequence[float | None] = jackknife(distances, groups, advance) if resample else [None] * len(groups)

    full_names = [printable(str(path)) for path in paths]
    names = [printable(path.name) for path in paths] if len({path.name for path in paths}) == count else full_names
    rows = distances.round(6)
    if matrix:
        with matrix.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["program", *map(csv_text, names)])
            writer.writerows([csv_text(name), *row.tolist()] for name, row in zip(names, rows, strict=True))
    if newick:
        newick.write_text(tree.newick(names) + "\n", encoding="utf-8")
    if html:
        labels = [printable(path.absolute().parent.name) for path in paths]
        method = f"Compression distance (--content {content}, --compressor {compressor}), rooted at the midpoint."
        html.write_text(tree_page(tree, names, labels, groups, support, method, left_out), encoding="utf-8")

    numbered = list(enumerate(zip(groups, support, strict=True), 1))
    if as_json:
        described = [
            {"group": number, "paths": [full_names[leaf] for leaf in group], "support": value}
            for number, (group, value) in numbered
        ]
        print_json({"paths": full_names, "groups": described, "newick": tree.newick(names), "distances": rows.tolist()})
    else:
        lines = (
            (number, None if value is None else f"{value:.2f}", " ".join(names[leaf] for leaf in group))
            for number, (group, value) in numbered
        )
        print_table(("group", "support", "programs"), lines, align=">><")


def _read(files: Sequence[Path], content: str) -> tuple[dict[Path, bytes], list[tuple[str, str]]]:
    """The contents, and each file that was left out with the reason."""
    from loadvane.programs.distance import CONTENTS
    from loadvane.programs.elf import Unreadable, files_in

    paths = list(dict.fromkeys(files_in(files)))
    if len(paths) > MAX_PROGRAMS:
        raise InputError(f"{len(paths)} files are more than the limit of {MAX_PROGRAMS}: choose fewer")
    contents, total, skipped = {}, 0, []
    with progress("Reading", len(paths)) as advance:
        for path in paths:
            try:
                contents[path] = CONTENTS[content](path)
                total += len(contents[path])
            except Unreadable as reason:
                skipped.append((printable(str(path)), printable(str(reason))))
            if total > MAX_CONTENT_BYTES:
                limit = f"more than the limit of {MAX_CONTENT_BYTES >> 20} MiB to compare"
                raise InputError(f"{limit}: choose fewer files, or --content strings")
            advance(1)
    for name, cause in skipped:
        warn(f"left out {name}: {cause}")
    if len(contents) < 3:
        remedy = "; --content whole takes files of any kind" if skipped and content != "whole" else ""
        raise InputError(f"a tree needs 3 or more files, and {len(contents)} could be used{remedy}")
    return contents, skipped
