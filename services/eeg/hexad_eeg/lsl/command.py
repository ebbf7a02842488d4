"""The arguments of `hexad lsl`. Every `hexad` command imports this, so it imports little."""

import argparse
from collections.abc import Callable

from hexad.cli.arguments import Assign

EXAMPLES = """examples:
  hexad lsl replay run.edf
  hexad lsl decode eeg-motor --set labels=1:left,2:right
  hexad lsl decode me --stream Unicorn --markers PsychoPy --url http://127.0.0.1:8000"""


def _positive(text: str) -> float:
    if not 0 < (number := float(text)) < 1e9:
        raise argparse.ArgumentTypeError("give a number above 0")
    return number


def add(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    """Add the command, through the `add_parser` of hexad's own subcommands."""
    actions = add_parser(
        "lsl",
        help="decode EEG from Lab Streaming Layer, or replay a file to it",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    ).add_subparsers(metavar="ACTION", required=True)

    decode = actions.add_parser("decode", help="publish a model's decisions on a stream of EEG")
    decode.add_argument("model", metavar="MODEL", help="an EEG model from `hexad models`")
    decode.add_argument("--stream", metavar="NAME", help="default: the one of the type EEG")
    decode.add_argument(
        "--markers",
        metavar="NAME",
        help="default: the one of the type Markers; with `none` or without one, a window slides",
    )
    decode.add_argument(
        "--name", default="hexad-decisions", help="of the stream out; default: %(default)s"
    )
    decode.add_argument("--url", help="decode on this gateway instead of in this process")
    decode.add_argument("--tls-ca", metavar="FILE", help="the authority to trust for an https URL")
    decode.add_argument(
        "--idle",
        type=_positive,
        default=10,
        metavar="SECONDS",
        help="stop after so long without a sample; default: %(default)s",
    )

    replay = actions.add_parser("replay", help="publish a recording as EEG and marker streams")
    replay.add_argument("files", metavar="FILE", nargs="+", help="one recording, with its tables")
    replay.add_argument(
        "--name", default="hexad-replay", help="the markers are NAME-markers; default: %(default)s"
    )
    replay.add_argument("--speed", type=_positive, default=1, help="times real time; default: 1")

    for name, action in (("decode", decode), ("replay", replay)):
        action.set_defaults(run=f"hexad_eeg.lsl.{name}:run")
        action.add_argument(
            "--wait",
            type=_positive,
            default=30,
            metavar="SECONDS",
            help="for the other end to appear; default: %(default)s",
        )
        action.add_argument(
            "--network",
            action="store_true",
            help="find and announce streams on the local network, and not only on this machine",
        )
        action.add_argument(
            "--set",
            dest="options",
            metavar="KEY=VALUE",
            action=Assign,
            default={},
            help="an option, as for `hexad score`",
        )
