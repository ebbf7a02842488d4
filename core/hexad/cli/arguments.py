"""The command line and its help."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hexad.cli import completion
from hexad.models import registry

SETTINGS: tuple[str, ...] = (
    "device",
    "url",
    "host",
    "port",
    "grpc_port",
    "preload",
    "upstreams",
    "replicas",
)
SETTINGS += ("tls_cert", "tls_key", "tls_ca")


class Assign(argparse.Action):
    """Gathers KEY=VALUE pairs; a value in brackets or braces is JSON."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        import json

        key, equals, value = (part.strip() for part in str(values).partition("="))
        if not equals:
            parser.error(f"--set takes KEY=VALUE, not {values!r}")
        try:
            parsed = json.loads(value) if value.startswith(("[", "{")) else value
        except ValueError as error:
            parser.error(f"--set {key}: the value is not JSON ({error})")
        namespace.options = namespace.options | {key.replace("-", "_"): parsed}


def _completes(action: argparse.Action, completer: Callable[..., Iterable[str]]) -> None:
    action.completer = completer  # type: ignore[attr-defined]  # argcomplete looks for it


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="hexad",
        description="Run, train and serve methods for genomes, brain signals and language.",
        epilog="Flags such as --device and --port are also variables: HEXAD_DEVICE, HEXAD_PORT. "
        "Your models are kept in HEXAD_HOME, by default ~/.hexad.",
    )
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: str, summary: str, *examples: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            epilog="examples:\n" + "\n".join(f"  hexad {name} {x}".rstrip() for x in examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        sub.set_defaults(run=run)
        return sub

    score = command(
        "score",
        "score:score",
        "run a model on your files; run it again to resume",
        "splice-sites gene.fa",
        "splice-sites genome.fa.gz -o sites.bed --set min_score=0.2",
        "splice-sites - --url http://127.0.0.1:8000 < gene.fa",
    )
    _completes(
        score.add_argument(
            "model", metavar="MODEL", help="a name from `hexad models`, or NAME@VERSION"
        ),
        completion.models,
    )
    score.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="files, folders, globs, s3:// or gs:// URLs, or - for standard input",
    )
    score.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="a file whose suffix picks the format, or FOLDER/; without it a terminal gets a "
        "readable view and a pipe JSON Lines",
    )
    score.add_argument("--format", help="the format, where no suffix says it")
    where = score.add_mutually_exclusive_group()
    where.add_argument("--url", help="score on this gateway instead of in this process")
    where.add_argument("--ray", metavar="ADDRESS", help="score on this Ray cluster, or on `local`")
    score.add_argument("--tls-ca", metavar="FILE", help="the authority to trust for an https URL")

    train = command(
        "train",
        "train:train",
        "train a model on your data; run it again to resume",
        "splice-sites genome.fa genes.gtf --name worm",
        "splice-sites genome.fa genes.gff3 --name fly --set base=splice-sites --set test=2L",
    )
    _completes(
        train.add_argument("recipe", metavar="RECIPE", help="each task's name is also a recipe"),
        completion.recipes,
    )
    train.add_argument("data", metavar="DATA", nargs="+", help="the files to learn from")
    train.add_argument("--name", required=True, help="the new model's name")

    evaluate = command(
        "evaluate",
        "train:evaluate",
        "measure a model on labelled data, beside a baseline",
        "splice-sites genome.fa genes.gtf",
    )
    _completes(
        evaluate.add_argument(
            "model", metavar="MODEL", help="a stored one, or a text classifier's hub name or folder"
        ),
        completion.models,
    )
    evaluate.add_argument("data", metavar="DATA", nargs="+", help="labelled files, as for training")

    models = command(
        "models",
        "models:models",
        "list, show, export, import, remove, pull or prune models",
        "",
        "show splice-sites            its options, formats and scores",
        "export mine mine.zip",
        "import mine.zip [--name NAME]",
        "remove mine[@VERSION]",
        "pull [MODEL...]              download and convert all that they need, to work offline",
        "prune                        delete the conversions that nothing needs from HEXAD_CACHE",
    )
    _completes(
        models.add_argument("words", metavar="ACTION", nargs="*", help="see the examples"),
        completion.model_actions,
    )
    models.add_argument("--name", help="for import: another name than the archive's")

    command(
        "completion", "completion:script", "print a shell's completion script", "bash >> ~/.bashrc"
    ).add_argument("shell", choices=("bash", "zsh", "fish"))

    references = command(
        "references",
        "references:show_all",
        "list, add or remove the genomes that requests may name",
        "",
        "add hg38 GRCh38.fa.gz gencode.gtf.gz",
    ).add_subparsers(metavar="ACTION")
    add = references.add_parser("add", help="copy a genome, and its genes, into HEXAD_HOME")
    remove = references.add_parser("remove", help="delete that copy")
    for action, sub in (("add", add), ("remove", remove)):
        sub.set_defaults(run=f"references:{action}")
    add.add_argument("name", metavar="NAME")
    _completes(remove.add_argument("name", metavar="NAME"), completion.references)
    add.add_argument("fasta", metavar="FASTA")
    add.add_argument("gtf", metavar="GTF", nargs="?", help="GTF or GFF3")

    serve = command(
        "serve",
        "serve:serve",
        "serve the models by HTTP and gRPC until Ctrl-C",
        "",
        "splice --preload",
    )
    _completes(
        serve.add_argument(
            "services", metavar="SERVICE", nargs="*", help="default: all that are installed"
        ),
        completion.services,
    )
    serve.add_argument("--host", help="default: 127.0.0.1")
    serve.add_argument("--port", type=int, help="default: 8000; 0 picks a free one")
    serve.add_argument("--grpc-port", type=int, help="default: 8001; 0 picks a free one")
    serve.add_argument(
        "--preload", action="store_const", const=1, help="load every model at the start"
    )
    serve.add_argument("--replicas", metavar="N|SERVICE=N,...", help="processes of each service")
    serve.add_argument(
        "--make-key",
        action="store_true",
        help="without HEXAD_API_KEYS, make a key at the first start and keep it in HEXAD_HOME",
    )
    serve.add_argument("--tls-cert", metavar="FILE", help="serve TLS with this PEM certificate")
    serve.add_argument("--tls-key", metavar="FILE", help="and its private key")
    serve.add_argument(
        "--tls-ca", metavar="FILE", help="the authority to trust for https upstreams"
    )
    alone = serve.add_mutually_exclusive_group()
    alone.add_argument("--no-gateway", action="store_true", help="run one service alone, on --port")
    alone.add_argument(
        "--upstreams", metavar="NAME=URL,...", help="run the gateway alone, before these services"
    )

    for sub in (score, train, evaluate):
        option = sub.add_argument(
            "--set",
            dest="options",
            metavar="KEY=VALUE",
            action=Assign,
            default={},
            help="an option; `hexad models MODEL` lists them"
            if sub is score
            else "an option; an unknown KEY gets the list, and the service's manual explains them",
        )
        if sub is score:
            _completes(option, completion.options)
    for sub in (score, train, evaluate, serve):
        sub.add_argument("--device", choices=("auto", "cpu", "cuda"), help="default: auto")
    for name in registry.names(
        "commands"
    ):  # a service's own, whose module imports no more than this
        registry.entry("commands", name).load()(commands.add_parser)
    return top
