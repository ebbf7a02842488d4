"""Simulated genes, for the splice recipes."""

import numpy as np

from support import reverse_complement


def simulate(folder, seed=0, records=30):
    """Two genes a record, one on each strand, with splice signals unlike any real ones."""
    random = np.random.default_rng(seed)

    def bases(length, weights=(0.3, 0.2, 0.2, 0.3)):
        return "".join(random.choice(list("ACGT"), length, p=weights))

    def gene():
        text, exons = bases(300), []
        for index in range(5):
            if index:
                text += "GT" + bases(4, (0.05, 0.8, 0.1, 0.05)) + bases(random.integers(80, 400))
                text += bases(8, (0.6, 0.05, 0.3, 0.05)) + "AG"
            exons.append(
                (
                    len(text),
                    len(text := text + bases(random.integers(60, 150), (0.2, 0.35, 0.35, 0.1))),
                )
            )
        return text + bases(300), exons

    fasta, gtf, table = [], [], ["record\tchrom\n"]
    for n in range(records):
        (first, plus), (second, minus) = gene(), gene()
        size = len(first + second)
        fasta.append(f">r{n}\n{first}{reverse_complement(second)}\n")
        table.append(f"r{n}\tchr{n % 6 + 1}\n")
        for strand, exons in (("+", plus), ("-", [(size - b, size - a) for a, b in minus])):
            gtf += [
                f'r{n}\t.\texon\t{a + 1}\t{b}\t.\t{strand}\t.\ttranscript_id "{n}{strand}";\n'
                for a, b in exons
            ]
    paths = [folder / f"sim{seed}.{suffix}" for suffix in ("fa", "gtf", "tsv")]
    for path, rows in zip(paths, (fasta, gtf, table), strict=True):
        path.write_text("".join(rows))
    return paths
