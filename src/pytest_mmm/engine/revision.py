"""Files as they were at a git revision."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from pytest_mmm.errors import PolicyError, TraceError
from pytest_mmm.files import MEGABYTE, decoded, shorten
from pytest_mmm.spelling import respelt

_OPTION = "--mmm-since"


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    except OSError as fault:
        cause = f"{respelt(_OPTION)} needs git, which can't be run: {fault.strerror}."
        raise PolicyError(cause, "Install git, or leave the option out.") from None


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: ")


class Revision:
    """Of the repository around `folder`."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        if (found := _git(folder, "rev-parse", "--show-toplevel")).returncode:
            cause = f"{respelt(_OPTION)} needs a git repository, and git says: {_complaint(found)}."
            raise PolicyError(cause, "Run in a checkout, or leave the option out.")
        self.root = Path(os.path.realpath(os.fsdecode(found.stdout.rstrip(b"\r\n"))))
        found = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if found.returncode:
            raise PolicyError(
                f"{respelt(_OPTION)} names {name!r}, which is no revision in this checkout.",
                "Check its name, or fetch it: CI often checks out only one commit.",
            )
        self._commit = found.stdout.decode().strip()

    def place_of(self, path: Path) -> str | None:
        """Within the repository, where it is in it."""
        real = Path(os.path.realpath(path))
        return real.relative_to(self.root).as_posix() if real.is_relative_to(self.root) else None

    def _output(self, *arguments: str) -> bytes:
        if (done := _git(self.root, *arguments)).returncode:
            raise TraceError(f"git can't read {self.name}: {_complaint(done)}.", "Fetch it whole.")
        return done.stdout

    def sizes(self, path: Path) -> dict[Path, int]:
        """Of the file, or of those in the folder."""
        if (place := self.place_of(path)) is None:
            return {}
        listed = self._output("ls-tree", "-r", "-l", "-z", self._commit, "--", place)
        entries = (os.fsdecode(entry).split("\t", 1) for entry in listed.split(b"\0") if entry)
        return {
            self.root / name: int(facts.split()[-1]) for facts, name in entries if "blob" in facts
        }

    def label(self, path: Path) -> str:
        return f"{shorten(path)} at {self.name}"

    def text(self, path: Path, megabytes: int) -> str | None:
        """None where the file didn't exist."""
        if (size := self.sizes(path).get(Path(os.path.realpath(path)))) is None:
            return None
        if size > megabytes * MEGABYTE:
            raise TraceError(f"{self.label(path)} is over the limit of {megabytes} MB.")
        # With a checkout's filters, so that a baseline that git encrypts can be read.
        content = self._output("cat-file", "--filters", f"{self._commit}:{self.place_of(path)}")
        return decoded(content, self.label(path))

    def is_unchanged(self, path: Path) -> bool:
        place = self.place_of(path) or ""
        return not _git(
            self.root, "diff", "--quiet", "--no-ext-diff", self._commit, "--", place
        ).returncode
