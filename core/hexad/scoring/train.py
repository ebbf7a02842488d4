"""Run a recipe and store what it makes."""

import hashlib
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hexad.errors import BadInput, needs, unknown
from hexad.files import Source, file_digest, staged
from hexad.models import registry
from hexad.models.store import Bundle, Dataset, Manifest, Report, Store, check_name, new_version
from hexad.recipe import Recipe, TrainingJob
from hexad.runtime.cuda import choose_device
from hexad.settings import settings

RUN_FORMAT = 1
FILE_NAME = re.compile(r"\S+\.[A-Za-z]\w*")  # unlike "CC-BY-4.0" or "https"


def train(
    recipe_name: str, data: Sequence[Source], name: str, given: Mapping[str, Any]
) -> Bundle | Report:
    """Run a recipe with `given` options. Returns the stored model, or an experiment's report."""
    check_name(name)
    recipe: Recipe[Any] = registry.load_recipe(recipe_name)()
    if name != recipe.task and name in registry.names("tasks"):
        raise BadInput(f"{name} is the name of another task's default model; choose another")
    if not recipe.stored and Path(name).is_file():
        raise BadInput(f"{name} is a file, and the results need a folder; choose another --name")
    options = recipe.options.parse(given)
    store = Store()
    outside = recipe.outside_bases and not store.versions((options.base or "").partition("@")[0])
    base = store.open(options.base) if options.base and not outside else None
    if base and base.manifest.task != recipe.task:
        raise BadInput(f"{options.base} is a {base.manifest.task} model, not a {recipe.task} model")
    base_name = base and f"{base.manifest.name}@{base.manifest.version}"
    data = recipe.sources(data, options)
    datasets = [*map(_describe, data, licences(options.licence, [x.name for x in data]))]
    chosen = options.model_dump(mode="json", exclude={"licence"})

    contents = [x.sha256 + source.part for x, source in zip(datasets, data, strict=True)]
    identity = repr((recipe_name, base_name, sorted(chosen.items()), contents))
    run = f"v{RUN_FORMAT}-{recipe_name}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    job = TrainingJob(
        name, data, base, choose_device(settings().device), settings().home / "runs" / run
    )
    trained = recipe.train(job, options)
    if not recipe.stored:
        for file, content in trained.files.items():
            with staged(Path(name, file)) as draft:
                draft.write_bytes(content)
        shutil.rmtree(job.checkpoints, ignore_errors=True)
        return trained.report
    used = [*(base.manifest.data if base else []), *trained.inherited, *datasets]
    manifest = Manifest(
        name=name,
        version=new_version(),
        task=recipe.task,
        recipe=recipe_name,
        recipe_options=chosen,
        base=base_name or trained.base,
        config=trained.config,
        data=[x for index, x in enumerate(used) if x not in used[:index]],
        report=trained.report,
    )
    bundle = store.save(manifest, trained.files)
    shutil.rmtree(job.checkpoints, ignore_errors=True)
    return bundle


def evaluate(model: str, data: Sequence[Source], given: Mapping[str, Any]) -> Report:
    """Score a model on labelled files, beside its recipe's baseline.

    `model` is a stored one, or else a folder or a hub name (ORG/NAME) for a recipe to wrap.
    """
    store, device = Store(), choose_device(settings().device)
    recipe: Recipe[Any]
    if "/" in model or (Path(model).is_dir() and model not in store.names()):
        with needs("train"):
            recipe = registry.entry("wrappers", "transformers").load()()
        return recipe.evaluate_outside(model, data, recipe.evaluate_options.parse(given), device)
    bundle = store.open(model)
    recipe = registry.load_recipe(bundle.manifest.recipe)()
    return recipe.evaluate(bundle, data, recipe.evaluate_options.parse(given), device)


def licences(given: str, names: Sequence[str]) -> list[str]:
    """Each file's licence, from parts like FILE:LICENCE and a general one, joined by semicolons.

    Only a file's name opens such a part, since a licence may hold a colon too, as a URL does.
    """
    own, general = {}, []
    for part in filter(None, map(str.strip, given.split(";"))):
        head, colon, licence = map(str.strip, part.partition(":"))
        if colon and Path(head).name in names:
            own[Path(head).name] = licence
        elif colon and FILE_NAME.fullmatch(head):
            raise BadInput(f"option licence: {unknown('file', head, names)}")
        else:
            general.append(part)
    return [own.get(name) or "; ".join(general) or "not stated" for name in names]


def _describe(source: Source, licence: str) -> Dataset:
    if source.path.is_dir():
        raise BadInput(f"{source.name} is a folder; name the files in it")
    return Dataset(name=source.label, sha256=file_digest(source.path), licence=licence)
