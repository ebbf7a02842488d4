"""What there is to know about a model, as JSON. The gateway knows models only by their cards."""

from functools import cache
from typing import Any

from hexad import records, references
from hexad.io.views import view_class
from hexad.io.writers import writers
from hexad.models import registry
from hexad.models.store import Bundle, Manifest


def summary(manifest: Manifest) -> dict[str, Any]:
    """A model's name, version, task and report."""
    names = {"model": manifest.name, "version": manifest.version, "task": manifest.task}
    return names | manifest.report.model_dump(exclude={"model"})


def card(bundle: Bundle) -> dict[str, Any]:
    """The `summary`, with the training data and the task's schemas, example and formats."""
    manifest = bundle.manifest
    data = [dataset.model_dump() for dataset in manifest.data]
    return summary(manifest) | {"data": data} | _task_card(manifest.task)


def description(task: str) -> str:
    """A task in a sentence."""
    return (registry.load_task(task).__doc__ or task).strip().splitlines()[0]


@cache
def _task_card(name: str) -> dict[str, Any]:
    task = registry.load_task(name)
    view = view_class(task)
    form = {x: {"reference": True} for x in references.option_names(task.options)}
    return {
        "description": description(name),
        "kind": task.kind.value,
        "streamed": getattr(task, "streamed", None),
        "rows": task.rows,
        "rows_alone": task.rows_alone,
        "input": task.input.model_json_schema(),
        "options": task.options.model_json_schema(),
        "output": task.output.model_json_schema(),
        "example": task.example,
        "example_files": task.example_files,
        "example_text": view.example_text(task),
        "example_options": task.example_options,
        "form": {x: {**view.form.get(x, {}), **form.get(x, {})} for x in {**view.form, **form}},
        "unsent": view.unsent,
        "pastes": list(view.pastes.items()),
        "reads": records.suffixes(task),
        "reads_folders": task.reads_folders,
        "writes": {form: writer.media_type for form, writer in writers(task, "", "").items()},
    }
