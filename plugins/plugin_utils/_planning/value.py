"""One planned value, with its reason."""

from dataclasses import dataclass

from ...module_utils._host.text import human_bytes

EXPLICIT = "set by you"
RELEASED = "no longer planned, so it goes back to what it was before this collection set it"


@dataclass(frozen=True)
class Value:
    """`section` is flags, requests or limits. None stands for absent."""

    section: str
    name: str
    present: str | None
    planned: str | None
    reason: str

    @property
    def changes(self) -> bool:
        return self.present != self.planned

    @property
    def label(self) -> str:
        return f"--{self.name}" if self.section == "flags" else f"{self.section}.{self.name}"


def spoken(resource: str, value: int) -> str:
    if resource == "memory":
        return human_bytes(value)
    if resource == "cpu":
        return "1 core" if value == 1000 else f"{value / 1000:g} cores"
    return str(value)
