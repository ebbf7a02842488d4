"""`hexad completion`, and the words that argcomplete offers. Each imports only when it is asked."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from hexad.errors import HexadError


def script(arguments: Namespace) -> int:
    from argcomplete import shellcode

    print(shellcode(["hexad"], shell=arguments.shell))
    return 0


def models(**_: Any) -> Iterable[str]:
    from hexad.models.store import Store

    return Store().names()


def model_actions(parsed_args: Namespace, prefix: str, **_: Any) -> Iterable[str]:
    from argcomplete.completers import FilesCompleter

    from hexad.cli.models import ACTIONS

    match parsed_args.words or []:
        case []:
            return [*ACTIONS, *models()]
        case ["show" | "export" | "remove"] | ["pull", *_]:
            return models()
    return FilesCompleter()(prefix)


def options(parsed_args: Namespace, **_: Any) -> Iterable[str]:
    from hexad.models import registry
    from hexad.models.store import Store

    try:
        task = registry.load_task(Store().open(parsed_args.model or "").manifest.task)
    except HexadError:
        return []
    return [f"{name}=" for name in task.options.model_fields]


def recipes(**_: Any) -> Iterable[str]:
    from hexad.models import registry

    return registry.names("recipes")


def services(**_: Any) -> Iterable[str]:
    from hexad.models import registry

    return registry.names("services")


def references(**_: Any) -> Iterable[str]:
    from hexad.references import names

    return names()
