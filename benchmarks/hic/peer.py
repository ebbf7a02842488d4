"""Runs in the peer's environment, and answers in JSON.

insulation COOL WINDOW...                 the boundaries of a map, strongest first
differences WINDOW,WINDOW... COOL COOL... for each window and pair, the change at each boundary
hicrep COOL COOL
"""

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
    case ["differences", windows, *paths]:
        import cooltools

        tables, found = [], []
        for path in paths:
            cooler.balance_cooler(cooler.Cooler(path), store=True, mad_max=0, max_iters=20)
            sizes = list(map(int, windows.split(",")))
            tables.append(cooltools.insulation(cooler.Cooler(path), sizes))
        for window in windows.split(","):
            score, called = f"log2_insulation_score_{window}", f"is_boundary_{window}"
            pairs = zip(tables[::2], tables[1::2], strict=True)
            changes = ((b[score] - a[score])[a[called] | b[called]].dropna() for a, b in pairs)
            found.append([list(change.items()) for change in changes])
        print(json.dumps(found))
    case ["hicrep", first, second]:
        from hicrep import hicrepSCC

        a, b = cooler.Cooler(first), cooler.Cooler(second)
        print(json.dumps(hicrepSCC(a, b, 5, 40 * a.binsize, False).tolist()))
