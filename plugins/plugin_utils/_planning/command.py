"""Reads and edits a program's flags, in a container's lists or inside its shell string. The rest stays as written."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from ...module_utils._host.flags import normal_name
from .._kube.api import Json
from .shell_words import Word, shell_commands, spelt, variables_of, whole_word

# A container's `command` and `args`, without the one that it lacks.
Line = dict[str, list[str]]
LISTS = ("command", "args")

_FLAG = re.compile(r"(--?([A-Za-z][\w.-]*))(?:=(.*))?", re.DOTALL)
_SHELLS = ("sh", "ash", "bash", "dash")
# What may stand before a program and leave its arguments alone.
_LAUNCHER = re.compile(
    r"(.*/)?(exec|env|nohup|tini|dumb-init)|--|[A-Za-z_]\w*=.*|if|then|else|elif|while|until|do|[{!]", re.DOTALL
)
# Upstream's manifests end their lists with this, where no shell reads it.
_STRAY = re.compile(r"\d?>&\d")
# These never take the next word as their value.
_SWITCHES = ("leader-elect", "logtostderr", "alsologtostderr", "enable-healthz", "enable-metrics")


@dataclass(frozen=True)
class _Flag:
    name: str
    # Its name as it is written, with its dashes.
    spelling: str
    value: str
    words: tuple[Word, ...]


def line_of(container: Json) -> Line:
    return {key: [str(item) for item in container[key]] for key in LISTS if container.get(key)}


class Command:
    def __init__(self, container: Json, programs: Collection[str]) -> None:
        self._container, self._programs = container, programs
        self.line = line_of(container)
        self._items = [item for items in self.line.values() for item in items]
        known = variables_of(container)
        words = [whole_word(written, item, known) for item, written in enumerate(self._items)]
        script = self._script(words)
        self.in_shell = script is not None
        commands = [words] if script is None else shell_commands(self._items[script], script, known) or []
        runs = [run for command in commands if (run := self._from_program(command))]
        self.names_program = bool(runs)
        self._program = runs[0][0] if runs else None
        # Without `command`, the image's entry point is the program.
        is_bare = script is None and "command" not in self.line and bool(words) and words[0].text.startswith("-")
        self._arguments = runs[0][1:] if len(runs) == 1 else [*command for command in commands]
        self._arguments = list(takewhile(lambda word: word.text != "--" or not runs, self._arguments))
        doubts = [at for at, word in enumerate(self._arguments) if _may_be_any_flag(word)]
        # A script or a variable may set flags that are not seen here.
        self.hides_flags = bool(doubts) or not (len(runs) == 1 or is_bare)
        # The last of a flag counts, so those after the last such variable are still certain.
        self._found = list(_flags_in(self._arguments[doubts[-1] + 1 if doubts else 0 :])) if len(runs) < 2 else []
        self.flags = {flag.name: flag.value for flag in self._found}

    def on(self, line: Line) -> Command:
        """Return the same container with another line."""
        return Command({"env": self._container.get("env"), **line}, self._programs)

    def edited(self, changes: Mapping[str, str | None], original: Line | None = None) -> Line:
        """Return the line with these flags; None removes one. What goes back to `original` is spelt as there."""
        earlier, command = self.on(original or {}), self
        for name, value in changes.items():
            if command.flags.get(name) != value:
                is_back = earlier.in_shell == self.in_shell and earlier.flags.get(name) == value
                command = command.on(command._with(name, value, earlier._written(name) if is_back else []))
        # A flag that was removed comes back in its old place.
        is_as_before = command is not self and command._parts() == earlier._parts() and command.flags == earlier.flags
        return earlier.line if is_as_before else command.line

    def _script(self, words: list[Word]) -> int | None:
        """Return the item that a shell runs."""
        texts = [word.text for word in dropwhile(lambda word: _LAUNCHER.fullmatch(word.text), words)]
        if texts[:1] == ["-c"] and "command" not in self.line:
            texts.insert(0, "sh")  # the image's entry point
        if not texts or texts[0].rpartition("/")[2] not in _SHELLS:
            return None
        options = list(takewhile(lambda text: re.fullmatch(r"[-+][a-z]+|--|pipefail", text), texts[1:]))
        has_script = any("c" in option for option in options) and len(texts) > 1 + len(options)
        return len(words) - len(texts) + 1 + len(options) if has_script else None

    def _from_program(self, command: list[Word]) -> list[Word]:
        rest = list(dropwhile(lambda word: _LAUNCHER.fullmatch(word.text), command))
        return rest if rest and rest[0].text.rpartition("/")[2] in self._programs else []

    def _raw(self, word: Word) -> str:
        return self._items[word.item][word.start : word.end]

    def _written(self, name: str) -> list[list[str]]:
        return [[self._raw(word) for word in flag.words] for flag in self._found if flag.name == name]

    def _parts(self) -> list[str]:
        """Return what is written, whatever its order and spacing."""
        return sorted(part for item in self._items for part in re.findall(r"[;&|<>]|[^\s;&|<>\\]+", item))

    def _with(self, name: str, value: str | None, written: list[list[str]]) -> Line:
        """Set every occurrence, so that no stale value is left to mislead a reader."""
        found = [flag for flag in self._found if flag.name == name]
        if value is not None and not written:
            spellings = [flag.spelling for flag in found] or [f"--{name}"]
            text = spelt(value, self.in_shell) if value else ""
            written = [[f"{spelling}={text}"] for spelling in spellings]
        if not found:
            return self._spliced({}, [word for words in written for word in words])
        replaced: dict[Word, list[str]] = {word: [] for flag in found for word in flag.words}
        for at, words in enumerate(written):
            replaced[found[min(at, len(found) - 1)].words[0]] += words
        return self._spliced(replaced, [])

    def _anchor(self) -> Word | None:
        """Return the word that a new flag follows. Go's own parser stops at the first word that is no flag."""
        of_flags = {word for flag in self._found for word in flag.words}
        return [self._program, *takewhile(of_flags.__contains__, self._arguments)][-1]

    def _spliced(self, replaced: Mapping[Word, list[str]], added: list[str]) -> Line:
        if added and (anchor := self._anchor()):
            replaced = {anchor: [self._raw(anchor), *added]}
        items = [[item] for item in self._items]
        for word in sorted(replaced, key=lambda word: word.start, reverse=True):
            if self.in_shell:
                items[word.item] = [_spliced_script(items[word.item][0], word, replaced[word])]
            else:
                items[word.item] = replaced[word]
        if added and not replaced:
            items[0][:0] = added
        count = len(self.line.get("command", ()))
        lists = dict(zip(LISTS, (items[:count], items[count:]), strict=True))
        return {key: flat for key, parts in lists.items() if (flat := [*part for part in parts])}


def _spliced_script(script: str, word: Word, words: list[str]) -> str:
    before, after = script[: word.start], script[word.end :]
    # A removed word takes its gap along, unless a number before it would then join a redirection.
    if not words and not after.startswith(("<", ">")):
        before = re.sub(r"(?:[ \t]*\\\n)?[ \t]*\Z", "", before)
    return before + " ".join(words) + after


def _may_be_any_flag(word: Word) -> bool:
    return word.unknown_from is not None and "=" not in word.text[: word.unknown_from]


def _flags_in(words: list[Word]) -> Iterator[_Flag]:
    for word, following in zip(words, [*words[1:], None], strict=False):
        if not (match := _FLAG.fullmatch(word.text)):
            continue
        name = normal_name(match[2])
        if match[3] is not None:
            yield _Flag(name, match[1], match[3], (word,))
        elif following and name not in _SWITCHES and not any(p.fullmatch(following.text) for p in (_FLAG, _STRAY)):
            yield _Flag(name, match[1], following.text, (word, following))
        else:
            yield _Flag(name, match[1], "true", (word,))
