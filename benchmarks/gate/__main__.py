"""python -m benchmarks.gate [--quick] [--tuning] [PART ...]"""

import argparse
from collections.abc import Sequence

from benchmarks.gate import campaigns, guarantees
from benchmarks.gate.worlds import MIXES, REPORTED, TUNING

PARTS = (*MIXES, "nulls", "power", "unions", "seals")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="The gate beside other rules, in simulated campaigns.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="one world and few campaigns")
    parser.add_argument("--tuning", action="store_true", help="the worlds that the defaults were tuned on")
    parser.add_argument(
        "--campaigns", type=int, help="per world and rule; the guarantees run 8 times as many"
    )
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    levels, packs = TUNING if options.tuning else REPORTED, campaigns.PACKS
    if options.quick:
        levels, packs = levels[:1], packs[:1]
    count = options.campaigns or (3 if options.quick else 16)
    if count < 2:
        parser.error("a Monte Carlo error needs at least 2 campaigns")
    parts = options.parts or PARTS

    print(f"A simulation: no model took part. {count} campaigns a world; ± is one standard error.\n")
    campaigns.report(levels, packs, [mix for mix in MIXES if mix in parts], count)
    if "nulls" in parts:
        guarantees.report_nulls(8 * count)
    if "power" in parts:
        guarantees.report_power(levels, packs, 8 * count)
    if "unions" in parts:
        guarantees.report_unions(8 * count)
    if "seals" in parts:
        guarantees.report_seals(8 * count)


if __name__ == "__main__":
    main()
