"""Whether a model has seen the files that it is scored on."""

import hashlib
from collections.abc import Sequence

from hexad.files import Source
from hexad.models.store import Bundle
from hexad.recipe import TrainingJob


def known_files(bundle: Bundle | None, data: Sequence[Source]) -> int:
    known, count = {x.sha256 for x in bundle.manifest.data} if bundle else set(), 0
    for source in data if known else ():
        with source.path.open("rb") as stream:
            count += hashlib.file_digest(stream, "sha256").hexdigest() in known
    return count


def seen_words(bundle: Bundle, data: Sequence[Source]) -> str:
    seen = known_files(bundle, data)
    return f"{seen} of these files trained the model" if seen else "no file trained the model"


def base_caveat(job: TrainingJob) -> str:
    seen = known_files(job.base, job.data)
    return f", but {seen} of the files had trained the base model" if seen else ""
