"""Read and edit the text of systemd's unit files, and of the environment files that hold flags."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._host import systemd

# A directive runs on while a line ends with a backslash, and comments may stand in between.
_DIRECTIVE = re.compile(
    r"^[ \t]*(?:\[(?P<section>\w+)\]|(?P<name>\w+)[ \t]*=[ \t]*(?P<value>(?:\\\r?\n(?:[ \t]*[#;].*\n)*|.)*))",
    re.MULTILINE,
)
_CONTINUATION = re.compile(r"\\\r?\n(?:[ \t]*[#;].*\n)*")
_VARIABLE = re.compile(r"\$\$|\$\{(\w+)\}")
_PLAIN = re.compile(r"[\w@+=:,./#*-]*", re.ASCII)


class Span(NamedTuple):
    """A value as it is written in a file."""

    path: str
    start: int
    end: int

    def text(self, files: Mapping[str, str]) -> str:
        return files[self.path][self.start : self.end]


def directives(files: Mapping[str, str], name: str) -> list[Span]:
    """Return the values of a directive in [Service] that count. An empty one cancels those before it."""
    found: list[Span] = []
    for path, text in files.items():
        section = None
        for match in _DIRECTIVE.finditer(text):
            section = match["section"] or section
            if section == "Service" and match["name"] == name:
                value = re.sub(r"(\s|\\\r?\n(?:[ \t]*[#;].*\n)*)+\Z", "", match["value"])
                found = [*found, Span(path, match.start("value"), match.start("value") + len(value))] if value else []
    return found


def words(value: str) -> list[str]:
    """Split a directive's value. A specifier such as %H becomes $(%H), which the plan treats as unknown."""
    split = shlex.split(_CONTINUATION.sub(" ", value))
    return [re.sub(r"%.", lambda match: "%" if match[0] == "%%" else f"$({match[0]})", word) for word in split]


def expanded(command: Sequence[str], environment: Mapping[str, str]) -> Iterator[str]:
    """Replace the variables. $NAME as a whole word is split into words, and ${NAME} is not."""
    for word in command:
        if re.fullmatch(r"\$\w+", word):
            yield from shlex.split(environment.get(word[1:], ""))
        else:
            yield _VARIABLE.sub(lambda match: environment.get(match[1], "") if match[1] else "$", word)


def assignment(path: str, text: str, name: str) -> list[Span]:
    """Return the value of a variable in an environment file, without the quotes around it."""
    last = [match for match in systemd.assignments(text) if match[1] == name][-1:]
    return [
        Span(path, match.start(2) + quoted, match.end(2) - quoted)
        for match in last
        for quoted in [match[2].startswith(('"', "'"))]
    ]


def with_flag(
    files: Mapping[str, str], command: Span, others: Sequence[Span], name: str, value: str | None
) -> dict[str, str]:
    """Change a flag where it stands, in the command or in one of its variables. A new one goes at the command's end."""
    spelt = re.sub("-", "[-_]", name.replace(".", r"\."))
    rest = r"""(?:"[^"]*"|'[^']*'|[^\s"'\\])"""
    pattern = re.compile(
        rf"""(?P<gap>(?:\s|\\\r?\n)*)(?<!\S)(?:"--?{spelt}=(?:[^"\\]|\\.)*"|'--?{spelt}=[^']*'"""
        rf"""|--?{spelt}(?:={rest}*|[ \t]+(?![-$]){rest}+|(?![^\s\\])))"""
    )
    places = [
        (span, match)
        for span in (command, *others)
        for match in pattern.finditer(span.text(files))
        if not _is_comment(files[span.path], span.start + match.end("gap"))
    ]
    word = None if value is None else _word(f"--{name}={value}")
    edits = [(Span(span.path, span.start + match.start(), span.start + match.end()), "") for span, match in places]
    if word and places and (places[0][0] == command or _PLAIN.fullmatch(word)):
        edits[0] = edits[0][0], places[0][1]["gap"] + word
    elif word:
        gaps = re.findall(r"[ \t]*\\\r?\n[ \t]*(?=[-$])", command.text(files))
        edits.append((command._replace(start=command.end), (gaps[-1] if gaps else " ") + word))
    edited = dict(files)
    for (path, start, end), text in sorted(edits, reverse=True):
        edited[path] = edited[path][:start] + text + edited[path][end:]
    return edited


def environment_file(variables: Mapping[str, str]) -> str:
    return "".join(
        f'{name}="{re.sub(r"""(["\\`$])""", r"\\\1", value)}"\n' for name, value in sorted(variables.items())
    )


def _word(text: str) -> str:
    escaped = re.sub(r"([%$])", r"\1\1", re.sub(r'(["\\])', r"\\\1", text))
    return text if _PLAIN.fullmatch(text) else f'"{escaped}"'


def _is_comment(text: str, position: int) -> bool:
    return text[text.rfind("\n", 0, position) + 1 :].lstrip().startswith(("#", ";"))
