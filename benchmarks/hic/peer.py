"""Runs in the peer's environment: `insulation COOL WINDOW...` or `hicrep COOL COOL`, as JSON."""

import json
import sys

import cooler

match sys.argv[1:]:
    case ["insulation", path, *windows]:
        import cooltools

        cooler.balance_cooler(cooler.Cooler(path), store=True)
        table = cooltools.insulation(cooler.Cooler(path), list(map(int, windows)))
        table["middle"] = (table["start"] + table["end"]) / 2
        found = {}
        for window in windows:
            columns = ["chrom", "middle", f"is_boundary_{window}"]
            ranked = table.dropna(subset=(strength := f"boundary_strength_{window}"))
            found[window] = ranked.sort_values(strength, ascending=False)[columns].values.tolist()
        print(json.dumps(found))
    case ["hicrep", first, second]:
        from hicrep import hicrepSCC

        a, b = cooler.Cooler(first), cooler.Cooler(second)
        print(json.dumps(hicrepSCC(a, b, 5, 40 * a.binsize, False).tolist()))
