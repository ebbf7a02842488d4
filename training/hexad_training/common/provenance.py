"""Whether a model has seen the files that it is scored on."""

import hashlib
from collections.abc import Sequence

from hexad.files import Source
from hexad.models.store import Bundle
from hexad.recipe import TrainingJob


def known_files(bundle: Bundle | None, data: Sequence[Source]) -> int:
    """Count the files in `data` that the bundle was trained on, by their SHA-256."""
    known, count = {x.sha256 for x in bundle.manifest.data} if bundle else set(), 0
    for source in data if known else ():
        with source.path.open("rb") as stream:
            count += hashlib.file_digest(stream, "sha256").hexdigest() in known
    return count


def seen_words(bundle: Bundle, data: Sequence[Source]) -> str:
    """Say, for a report's `split`, how many of the files trained the model."""
    seen = known_files(bundle, data)
    return f"{seen} of these files trained the model" if seen else "no file trained the model"


def base_caveat(job: TrainingJob) -> str:
    """Return a clause for a report's `split` if any file trained the base model, or else none."""
    seen = known_files(job.base, job.data)
    return f", but {seen} of the files had trained the base model" if seen else ""
