"""What there is to know about a model, as JSON. The gateway knows models only by their cards."""

from functools import cache
from typing import Any

from hexad import records
from hexad.io.writers import writers
from hexad.models import registry
from hexad.models.store import Bundle, Manifest

VIEWS = ("html", "svg", "png")  # the console shows the first of these that a task writes


def summary(manifest: Manifest) -> dict[str, Any]:
    """A model's name, version, task and report."""
    names = {"model": manifest.name, "version": manifest.version, "task": manifest.task}
    return names | manifest.report.model_dump(exclude={"model"})


def card(bundle: Bundle) -> dict[str, Any]:
    """The `summary`, with the training data and the task's schemas, example and formats."""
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
        "rows": task.rows,
        "rows_alone": task.rows_alone,
        "input": task.input.model_json_schema(),
        "options": task.options.model_json_schema(),
        "output": task.output.model_json_schema(),
        "example": task.example,
        "example_files": task.example_files,
        "view": next((form for form in VIEWS if form in task.writers), "txt"),
        "view_options": task.view_options,
        "reads": records.suffixes(task),
        "reads_folders": task.reads_folders,
        "writes": {form: writer.media_type for form, writer in writers(task, "", "").items()},
    }
