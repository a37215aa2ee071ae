"""Splits a container's command into words, as the kubelet and then a shell do, and notes where each is written."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .._kube.api import Json

_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")
_PLAIN = re.compile(r"[\w@%+=:,./-]*", re.ASCII)
_VARIABLE = r"\$\([^()'\"]*\)|\$\{[^{}'\"]*\}|\$(?:\w+|[@*#?!$-])|`[^`]*`"
_PIECE = (
    rf"""'(?P<single>[^']*)'|"(?P<double>(?:\\.|[^"\\])*)"|\\(?P<escaped>.)|(?P<variable>{_VARIABLE})"""
    r"""|(?P<bare>[^ \t\n;&|()<>'"\\`$]|\$(?![({'"]))"""
)
_WORD = re.sub(r"\?P<\w+>", "?:", _PIECE)
_TOKEN = re.compile(
    r"(?P<gap>(?:[ \t]|\\\n)+|#[^\n]*)|(?P<redirect>\d*(?:>>|[<>]&|>\||>|<(?!<))|&>>?)|(?P<end>[;&|()\n])"
    rf"|(?P<word>(?:{_WORD})++)",
    re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(rf"\\(?P<escaped>[$`\"\\\n])|(?P<variable>{_VARIABLE}|\$\(|`)")


@dataclass(frozen=True)
class Word:
    # As the program gets it. A variable whose value is unknown stands as $(NAME).
    text: str
    # The item of `command` and `args` that it is in, and its place in that item.
    item: int
    start: int
    end: int
    # Where in `text` the first such variable is.
    unknown_from: int | None = None


def variables_of(container: Json) -> dict[str, str]:
    """Return the variables whose values the manifest shows."""
    known: dict[str, str] = {}
    for variable in container.get("env") or ():
        word = whole_word(str(variable.get("value") or ""), 0, known)
        known.pop(variable["name"], None)
        if not variable.get("valueFrom") and word.unknown_from is None:
            known[variable["name"]] = word.text
    return known


def whole_word(written: str, item: int, known: Mapping[str, str]) -> Word:
    """Read an item that goes to the program as it is."""
    text, unknown_from = "", None
    for piece, _start, _end, is_known in _expanded(written, known):
        unknown_from = len(text) if unknown_from is None and not is_known else unknown_from
        text += piece
    return Word(text, item, 0, len(written), unknown_from)


def shell_commands(written: str, item: int, known: Mapping[str, str]) -> list[list[Word]] | None:
    """Return the words of each command of a script, without redirections. None if it cannot be followed."""
    pieces = list(_expanded(written, known))
    if any(is_known and end - start > 2 and not _PLAIN.fullmatch(text) for text, start, end, is_known in pieces):
        return None  # the kubelet puts more of the script there
    script = "".join(text for text, *_rest in pieces)
    # Where each character of the script is written. One that the kubelet may still replace is marked.
    places = [(start, end, is_known) for text, start, end, is_known in pieces for _character in text]
    commands: list[list[Word]] = [[]]
    at, is_target = 0, False
    while at < len(script):
        token = _TOKEN.match(script, at)
        if token is None:
            return None
        if token["end"]:
            commands.append([])
        elif token["word"] and not is_target:
            text, unknown_from = _unquoted(token["word"])
            if unknown_from is None and not all(is_known for *_span, is_known in places[at : token.end()]):
                unknown_from = max(0, text.find("$("))  # the shell's quotes do not stop the kubelet
            commands[-1].append(Word(text, item, places[at][0], places[token.end() - 1][1], unknown_from))
        at, is_target = token.end(), bool(token["redirect"] or (is_target and token["gap"]))
    return [command for command in commands if command]


def spelt(text: str, for_shell: bool) -> str:
    """Write text so that the program gets exactly that."""
    if for_shell and not (text and _PLAIN.fullmatch(text)):
        text = "'" + text.replace("'", "'\\''") + "'"
    return text.replace("$", "$$")


def _expanded(written: str, known: Mapping[str, str]) -> Iterator[tuple[str, int, int, bool]]:
    """Yield what the kubelet makes of each part, where that part starts and ends, and whether that is certain."""
    at = 0
    while at < len(written):
        match = _REFERENCE.match(written, at)
        end = match.end() if match else at + 1
        if match is None or match[1] is None:
            yield written[at], at, end, True
        else:
            yield known.get(match[1], match[0]), at, end, match[1] in known
        at = end


def _unquoted(word: str) -> tuple[str, int | None]:
    pieces: list[tuple[str, bool]] = []
    for piece in re.finditer(_PIECE, word, re.DOTALL):
        if piece["double"] is None:
            pieces.append(_meaning(piece))
            continue
        at = 0
        for inner in _IN_DOUBLE_QUOTES.finditer(piece["double"]):
            pieces += [(piece["double"][at : inner.start()], True), _meaning(inner)]
            at = inner.end()
        pieces.append((piece["double"][at:], True))
    unknown = next((at for at, (_text, is_known) in enumerate(pieces) if not is_known), None)
    texts = [text for text, _is_known in pieces]
    return "".join(texts), None if unknown is None else len("".join(texts[:unknown]))


def _meaning(piece: re.Match[str]) -> tuple[str, bool]:
    if piece["variable"]:
        return f"$({piece['variable'].strip('$`(){}')})", False
    return "" if piece["escaped"] == "\n" else piece[str(piece.lastgroup)], True
