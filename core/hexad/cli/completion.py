"""`hexad completion`. The shell asks `hexad` for the words that may come next, or else files."""

import argparse
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from hexad.cli.arguments import parser
from hexad.errors import HexadError

SCRIPTS = {
    "bash": """_hexad() {
  COMPREPLY=($(_HEXAD_COMPLETE=1 hexad "${COMP_WORDS[@]:1:COMP_CWORD}"))
  [[ ${COMPREPLY[0]} == *= ]] && compopt -o nospace
}
complete -o default -F _hexad hexad""",
    "zsh": """_hexad() {
  local -a found=(${(f)"$(_HEXAD_COMPLETE=1 hexad "${(@)words[2,CURRENT]}")"})
  if (( $#found )); then compadd -- ${found:#*=}; compadd -S '' -- ${(M)found:#*=}; else _files; fi
}
compdef _hexad hexad""",
    "fish": """complete -c hexad -a \
'(_HEXAD_COMPLETE=1 hexad (commandline -opc)[2..] (commandline -ct | string collect -a))'""",
}


def script(arguments: argparse.Namespace) -> int:
    print(SCRIPTS[arguments.shell])
    return 0


def complete(words: Sequence[str]) -> int:
    *before, begun = words or [""]
    with suppress(HexadError):
        for word in _candidates(before, begun):
            if word.startswith(begun):
                print(word)
    return 0


def _candidates(before: list[str], begun: str) -> Iterable[str]:
    from hexad import references
    from hexad.cli.models import ACTIONS
    from hexad.models import registry
    from hexad.models.store import Store

    commands: Any = parser()._actions[-1].choices
    if not before or before[0] not in commands:
        return [] if before else commands
    flags = commands[before[0]]._option_string_actions
    plain = [
        word
        for previous, word in zip(["", *before], before, strict=False)
        if word not in flags and not (previous in flags and flags[previous].nargs != 0)
    ]
    match before[-1], plain:
        case "--set", ["score", model, *_]:
            options = registry.load_task(Store().open(model).manifest.task).options
            return [f"{name}=" for name in options.model_fields]
        case flag, _ if flag in flags and flags[flag].nargs != 0:
            return flags[flag].choices or []
        case _ if begun.startswith("-"):
            return flags
        case _, (["score" | "evaluate"] | ["models", "show" | "export" | "remove"]):
            return Store().names()
        case _, ["models", "pull", *_]:
            return Store().names()
        case _, ["models"]:
            return [*ACTIONS, *Store().names()]
        case _, ["train"]:
            return registry.names("recipes")
        case _, ["serve", *_]:
            return registry.names("services")
        case _, ["references"]:
            return ["add", "remove"]
        case _, ["references", "remove"]:
            return references.names()
        case _, ["completion"]:
            return SCRIPTS
    return []
