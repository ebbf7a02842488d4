"""What there is to know about a model, as JSON. The gateway knows models only by their cards."""

from functools import cache
from typing import Any

from hexad import records, registry, tables
from hexad.store import Bundle, Manifest
from hexad.writers import writers


def summary(manifest: Manifest) -> dict[str, Any]:
    names = {"model": manifest.name, "version": manifest.version, "task": manifest.task}
    return names | manifest.report.model_dump(exclude={"model"})


def card(bundle: Bundle) -> dict[str, Any]:
    manifest = bundle.manifest
    data = [dataset.model_dump() for dataset in manifest.data]
    return summary(manifest) | {"data": data} | _task_card(manifest.task)


@cache
def _task_card(name: str) -> dict[str, Any]:
    task = registry.load_task(name)
    return {
        "description": (task.__doc__ or name).strip().splitlines()[0],
        "kind": task.kind.value,
        "streamed": getattr(task, "streamed", None),
        "input": task.input.model_json_schema(),
        "options": task.options.model_json_schema(),
        "output": task.output.model_json_schema(),
        "example": task.example,
        "reads": [*task.readers, *records.JSON_SUFFIXES, *tables.SUFFIXES],
        "writes": {form: writer.media_type for form, writer in writers(task, "", "").items()},
    }
