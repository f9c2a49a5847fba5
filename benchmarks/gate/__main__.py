"""python -m benchmarks.gate [--quick] [--tuning] [PART ...]"""

import argparse
from collections.abc import Sequence

from benchmarks.gate import guarantees
from benchmarks.gate.worlds import REPORTED, TUNING

PARTS = ("nulls", "power", "unions", "seals")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="The false KEEPs and the early stop of `single`.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="one world and few campaigns")
    parser.add_argument("--tuning", action="store_true", help="the worlds that the defaults were tuned on")
    parser.add_argument("--campaigns", type=int, help="for each row")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    levels, packs = TUNING if options.tuning else REPORTED, (74, 30)
    if options.quick:
        levels, packs = levels[:1], packs[:1]
    count = options.campaigns or (24 if options.quick else 128)
    if count < 2:
        parser.error("a Monte Carlo error needs at least 2 campaigns")
    parts = options.parts or PARTS

    print(f"A simulation: no model took part. {count} campaigns a row; ± is one standard error.\n")
    if "nulls" in parts:
        guarantees.report_nulls(count)
    if "power" in parts:
        guarantees.report_power(levels, packs, count)
    if "unions" in parts:
        guarantees.report_unions(count)
    if "seals" in parts:
        guarantees.report_seals(count)


if __name__ == "__main__":
    main()
