"""The `hexad` command. Each subcommand imports what it needs only when it runs."""

import logging
import os
import signal
import sys
from importlib import import_module

from hexad.cli.arguments import SETTINGS, parser
from hexad.errors import HexadError
from hexad.progress import say


def _hang_up(*_: object) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a closing terminal and its shell each send one
    raise KeyboardInterrupt


def main() -> int:
    if "_HEXAD_COMPLETE" in os.environ:  # 0.1.0's script asks so; its half-typed words must not run
        return 1
    if "_ARGCOMPLETE" in os.environ:
        from argcomplete import autocomplete

        autocomplete(parser(), always_complete_options=False)  # it answers the shell and exits
    arguments = parser().parse_args()
    # Flags become variables, so that one reader serves both and child processes inherit them.
    for name in SETTINGS:
        if (value := getattr(arguments, name, None)) is not None:
            os.environ[f"HEXAD_{name.upper()}"] = str(value)
    if os.environ.get("HEXAD_DEBUG"):
        logging.basicConfig()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, _hang_up)
    try:
        module, _, function = arguments.run.partition(":")
        module = module if "." in module else f"hexad.cli.{module}"
        status: int = getattr(import_module(module), function)(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        say("hexad: interrupted")
        return 130
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        say(f"hexad: {error.filename or 'error'}: {error.strerror or error}")
    except HexadError as error:
        say(f"hexad: {error}")
    except Exception as error:
        from hexad.models.loaded import as_hexad_error

        say(f"hexad: {as_hexad_error(error)}")
    return 1
