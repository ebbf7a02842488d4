"""Write trees as rstWeb's and RSTTool's .rs3, as RST-DT's .dis, and as an outline to read."""

import re
from collections.abc import Iterable, Iterator
from typing import IO, Any
from xml.etree import ElementTree

from hexad.progress import printable
from hexad.task import Result
from hexad_generation.parsing.schemas import ParseResult, Unit
from hexad_generation.parsing.trees import Node

Results = Iterable[Result[Any, ParseResult]]
_NOT_XML = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def one_line(text: str) -> str:
    """With nothing left that XML forbids."""
    return _NOT_XML.sub("\ufffd", " ".join(text.split()))


def write_rs3(results: Results, out: IO[bytes]) -> None:
    """Several documents are several trees in the one body."""
    top = ElementTree.Element("rst")
    declared = ElementTree.SubElement(ElementTree.SubElement(top, "header"), "relations")
    segments: list[tuple[dict[str, str], str]] = []
    groups: list[dict[str, str]] = []
    relations: set[tuple[str, str]] = set()
    documents = [result.output for result in results if result.output]
    total = sum(len(document.units) for document in documents)

    def add(node: Node, units: list[Unit]) -> dict[str, str]:
        """The node's attributes, to which its parent adds."""
        if not node.children:
            segments.append(({"id": str(len(segments) + 1)}, one_line(units[node.first].text)))
            return segments[-1][0]
        children = [(add(child, units), role, name) for child, role, name in node.roles()]
        nuclei = [own for own, role, _ in children if role == "N"]
        kind = "multinuc" if len(nuclei) == 2 else "span"
        groups.append({"id": str(total + len(groups) + 1), "type": kind})
        for own, role, name in children:
            # A relation is declared as one type, so the multinuclear ones have their own names.
            name += "-m" if kind == "multinuc" else ""
            own |= {"parent": (nuclei[0] if role == "S" else groups[-1])["id"], "relname": name}
            if name != "span":
                relations.add((name, "rst" if role == "S" else "multinuc"))
        return groups[-1]

    for document in documents:
        add(document.tree, document.units)
    for name, kind in sorted(relations):
        ElementTree.SubElement(declared, "rel", name=name, type=kind)
    body = ElementTree.SubElement(top, "body")
    for attributes, text in segments:
        ElementTree.SubElement(body, "segment", attributes).text = text
    for attributes in groups:
        ElementTree.SubElement(body, "group", attributes)
    ElementTree.indent(top)
    out.write(ElementTree.tostring(top, encoding="unicode").encode() + b"\n")


def _brackets(node: Node, units: list[Unit], role: str, name: str, indent: str) -> Iterator[str]:
    relation = f" (rel2par {name})" if name else ""
    if not node.children:
        text = one_line(units[node.first].text).replace("_!", "_ !")  # the format has no escape
        yield f"{indent}( {role} (leaf {node.first + 1}){relation} (text _!{text}_!) )"
        return
    yield f"{indent}( {role} (span {node.first + 1} {node.last + 1}){relation}"
    for child, own, name in node.roles():
        role = "Nucleus" if own == "N" else "Satellite"
        yield from _brackets(child, units, role, name, f"{indent}  ")
    yield f"{indent})"


def write_dis(results: Results, out: IO[bytes]) -> None:
    """Write each tree in RST-DT's bracketed format."""
    for result in results:
        if parsed := result.output:
            out.writelines(
                f"{line}\n".encode()
                for line in _brackets(parsed.tree, parsed.units, "Root", "", "")
            )


def _outline(node: Node, units: list[Unit], role: str, indent: str) -> Iterator[str]:
    yield f"{indent}{role}{node.label or one_line(units[node.first].text)}"
    for child, own, _ in node.roles():
        yield from _outline(child, units, f"{own} ", f"{indent}  ")


def write_outline(results: Results, out: IO[bytes]) -> None:
    """Write each tree as an indented outline, with N for a nucleus and S for a satellite."""
    for result in results:
        lines = [f"{result.id}: failed"]
        if parsed := result.output:
            title = f"{result.id}: {len(parsed.units):,} units"
            lines = [title, *(f"  {note}" for note in parsed.notes)]
            lines += _outline(parsed.tree, parsed.units, "", "  ")
        out.writelines(f"{printable(line)}\n".encode() for line in lines)
