"""A member's data before and after one restore. Every step is a rename, and may be repeated after a crash."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

from .._host.errors import NpuopsError
from .._host.files import rename

PREFIX = "npuops-restore-"


@dataclass(frozen=True)
class Generation:
    """`live` is etcd's `member` directory, or a WAL directory of its own. `work` is beside it, on the same disk."""

    live: Path
    work: Path

    @classmethod
    def of(cls, live: Path, restore: str) -> Generation:
        return cls(live, live.with_name(f"{PREFIX}{restore}.{live.name}"))

    @property
    def staging(self) -> Path:
        return self.work / "new"

    @property
    def new(self) -> Path:
        return self.staging / "member"

    @property
    def old(self) -> Path:
        """It exists from the swap until it is put back, and is empty if there was no data."""
        return self.work / "old"

    def swap(self) -> None:
        if not self.new.is_dir():
            raise NpuopsError(f"{self.new} is gone", "Let any other restore finish, then run again.")
        if not self.old.exists():
            self.live.mkdir(exist_ok=True)
            rename(self.live, self.old)
        rename(self.new, self.live)
        self.staging.rmdir()

    def put_back(self) -> None:
        if self.old.exists():
            if self.live.exists():
                rename(self.live, self.work / "abandoned")
            rename(self.old, self.live)
            if not any(self.live.iterdir()):
                self.live.rmdir()

    def discard(self) -> None:
        """Remove what the restore made, unless the old data is there."""
        if self.work.exists() and not self.old.exists():
            shutil.rmtree(self.work)


def unused(live: Path) -> list[Path]:
    """Return the data that interrupted restores prepared and never put in place."""
    return list(live.parent.glob(f"{PREFIX}*.{live.name}/new"))
