"""A folder of results. One command at a time writes in it, and replaces only files that qkdlib wrote."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import filelock

from .files import replacing

LEDGER, LOCK = ".qkdlib-files", ".qkdlib-lock"  # the first has a hash and a name for each file written


class Folder:
    """Use it in a `with` block, which makes the folder and holds its lock."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._lock = filelock.FileLock(self.path / LOCK, timeout=0)

    def __enter__(self) -> Self:
        try:  # find out before a long run whether its results can be written
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
            self._lock.acquire()
        except filelock.Timeout as error:
            raise ValueError(
                f"Another qkdlib command is working in {self.path}. Wait for it, or choose another folder."
            ) from error
        except OSError as error:
            raise ValueError(
                f"Cannot write to the folder {self.path}: {error.strerror}. Choose another."
            ) from error
        ledger = self.path / LEDGER
        known = (
            ledger.read_text("utf-8").splitlines() if ledger.exists() else map(self._line, self.recognised())
        )
        self._written = set(known)
        return self

    def __exit__(self, *_: Any) -> None:
        with suppress(OSError):  # Windows cannot remove an open file
            (self.path / LOCK).unlink()
        self._lock.release()

    def recognised(self) -> Iterable[str]:
        """In a folder with no ledger, as format 1 has none: the files that are known to be qkdlib's."""
        return ()

    def holds(self, name: str) -> bool:
        """Whether a file is there, just as qkdlib wrote it."""
        return (self.path / name).is_file() and self._line(name) in self._written

    def claim(self, names: Iterable[str]) -> None:
        """Refuse to go on if writing these would replace somebody's file."""
        for name in names:
            if (self.path / name).exists() and not self.holds(name):
                raise ValueError(
                    f"qkdlib did not write {self.path / name}, or it has been changed since, so it will not "
                    "be replaced. Move it, or choose another folder."
                )

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Give a draft, which takes the file's place once it is complete."""
        with replacing(self.path / name) as draft:
            yield draft
            self.claim([name])
            self._written.add(self._line(name, draft))
            with replacing(self.path / LEDGER) as ledger:
                ledger.write_text("".join(f"{line}\n" for line in sorted(self._written)), "utf-8")

    def remove(self, name: str) -> None:
        if self.holds(name):
            (self.path / name).unlink()

    def _line(self, name: str, draft: Path | None = None) -> str:
        with open(draft or self.path / name, "rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}"
