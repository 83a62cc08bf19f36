"""Prints one table of every feature through every interface, as Markdown, row by row."""

import argparse
import sys
import warnings

from benchmarks.harness import print_table
from benchmarks.table import calibrator, decisions, kafka, refit, replay, sets, wrappers
from benchmarks.table.rows import HEADER, LEGEND, cells, named
from scripts.kafka_broker import missing_tool

PARTS = calibrator, sets, refit, decisions, wrappers, replay, kafka


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help='words that a row\'s feature and interface must all hold, like replay or "aci arrays"',
    )
    parser.add_argument("--without", metavar="NAME", action="append", default=[], help="skip rows")
    parser.add_argument("--list", action="store_true", help="only name the rows")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, which measure nothing")
    parser.allow_abbrev = False  # The harness looks for --quick as it is spelt.
    options = parser.parse_args()

    rows = [row for part in PARTS for row in part.rows()]
    for name in options.names + options.without:
        if not named(rows, [name]):
            parser.error(f"no row is called {name!r}; --list names them")
    wanted, unwanted = named(rows, options.names) or rows, named(rows, options.without)
    rows = [row for row in wanted if row not in unwanted]
    if options.list:
        print(*(f"{row.feature}, {row.interface}" for row in rows), sep="\n")
        return
    if named(rows, ["kafka"]) and (reason := missing_tool()):
        sys.exit(f"{reason}. `--without kafka` prints the other rows.")
    warnings.simplefilter("ignore")  # The peers' would break up the table.
    print_table(HEADER, map(cells, rows))
    print(LEGEND)


if __name__ == "__main__":
    main()
