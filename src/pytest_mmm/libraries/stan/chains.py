"""One chain's CSV, as CmdStan or RStan heads it, and whether several are one run."""

from __future__ import annotations

import codecs
import itertools
import math
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_mmm.errors import TraceError
from pytest_mmm.io.base import reading

KIND = "Stan CSV"
RUN_AGAIN = "Run the sampler again, or give a glob that matches the chains of one finished run."
_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(.*?)\s*(?:\(Default\))?\s*$")
_END_OF_WARMUP = b"# Adaptation terminated"
# Files and folders as Python, mktemp, R and CmdStanR name them at random.
_TEMPORARY = re.compile(r"\b(tmp[a-z0-9_]{8}|tmp\.\w{10}|Rtmp\w{6}|standata-[0-9a-f]+)\b")
_RSTAN_NAMES = {"chain_id": "id", "warmup": "num_warmup", "max_treedepth": "max_depth"}


def _lines(path: Path) -> Generator[bytes, None, None]:
    """Those that aren't blank. As bytes, long lines are read ten times as fast as text is."""
    with path.open("rb", buffering=2**20) as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        yield from itertools.filterfalse(bytes.isspace, file)


def commas(text: bytes) -> NDArray[np.bool_]:
    """Which bytes are commas."""
    return np.equal(np.frombuffer(text, np.uint8), ord(","))


class Chain(NamedTuple):
    path: Path
    label: str
    settings: dict[str, str]
    columns: list[str]
    interface: str

    def _saved(self, phase: str) -> int:
        return math.ceil(int(self.settings[phase]) / int(self.settings.get("thin", 1)))

    @property
    def draws(self) -> int:
        return self._saved("num_samples")

    @property
    def warmup(self) -> int:
        saved = self.settings.get("save_warmup", "0").lower() in ("1", "true")
        adapts = self.settings.get("algorithm") != "fixed_param"
        return self._saved("num_warmup") if saved and adapts else 0

    @property
    def data_file(self) -> str | None:
        """None where its name is random, and so says nothing about what it held."""
        name = self.settings.get("file", "")
        return None if _TEMPORARY.search(name) else name

    def refuse(self, cause: str) -> TraceError:
        return TraceError(f"{self.label} {cause}.", RUN_AGAIN)

    def rows(self) -> Iterator[bytes]:
        """The lines of the draws after warm-up, exactly as many as the header promises."""
        seen, warmup, expected = -1, self.warmup, self.warmup + self.draws
        for line in _lines(self.path):
            if line.startswith(_END_OF_WARMUP) and seen != warmup:
                raise self.refuse(f"has {seen:,} warm-up rows, not {warmup:,}")
            if line.startswith(b"#"):
                continue
            seen += 1
            if not line.endswith(b"\n"):
                raise self.refuse(f"is cut short in row {seen:,} of {expected:,}")
            if np.count_nonzero(commas(line)) != len(self.columns) - 1:
                raise self.refuse(f"has the wrong number of values in row {seen:,}")
            if warmup < seen <= expected:
                yield line
        if seen != expected:
            fault = "is cut short: it has" if seen < expected else "has"
            raise self.refuse(f"{fault} {seen:,} rows, and its header promises {expected:,}")


def _as_cmdstan(settings: dict[str, str], after_columns: bytes) -> dict[str, str]:
    """RStan's settings under CmdStan's names."""
    found = {_RSTAN_NAMES.get(key, key): value for key, value in settings.items()}
    if "elbo_samples" in settings:
        found["method"] = "variational"
    elif "save_iterations" in settings:
        found["method"] = "optimize"
    elif {"iter", "warmup"} <= settings.keys():
        found["num_samples"] = str(int(settings["iter"]) - int(settings["warmup"]))
    if settings.get("sampler_t") == "Fixed_param":
        found["algorithm"] = "fixed_param"
    # Its header says save_warmup=1 whatever was asked for.
    if after_columns.startswith(_END_OF_WARMUP):
        found["save_warmup"] = "0"
    return found


def read_header(path: Path, label: str) -> Chain:
    settings: dict[str, str] = {}
    columns: list[str] = []
    with reading(label, KIND), closing(_lines(path)) as lines:
        for line in map(bytes.decode, lines):
            if not line.startswith("#"):
                columns = [name.strip() for name in line.split(",")]
                break
            if setting := _SETTING.match(line[:500]):
                settings.setdefault(*setting.groups())
        interface = "rstan" if "chain_id" in settings else "cmdstan"
        if interface == "rstan":
            settings = _as_cmdstan(settings, next(lines, b""))
    chain = Chain(path, label, settings, columns, interface)
    if (method := settings.get("method", "sample")) != "sample":
        raise TraceError(
            f"{label} is the output of Stan's {method} method, not MCMC draws, so its "
            "convergence can't be checked.",
            "Sample with NUTS and four chains.",
        )
    if "lp__" not in columns or "num_samples" not in settings:
        raise chain.refuse("is cut short or was edited: Stan's header is incomplete")
    if len(set(columns)) < len(columns):
        raise chain.refuse("names a column twice")
    with reading(label, KIND):
        # Each value takes two bytes or more, so this bounds what a false header can allocate.
        if not 0 < chain.draws * len(columns) <= path.stat().st_size:
            raise chain.refuse(f"is cut short or empty: its header promises {chain.draws:,} draws")
    return chain


def require_one_run(chains: Sequence[Chain], label: str) -> None:
    first = chains[0]
    named = [chain for chain in chains if chain.data_file is not None]
    for chain in chains[1:]:
        model, first_model = chain.settings.get("model"), first.settings.get("model")
        if model != first_model or chain.columns != first.columns:
            raise chain.refuse(f"comes from a different model file than {first.label}")
        if chain.data_file is not None and chain.data_file != named[0].data_file:
            raise chain.refuse(f"comes from a different data file than {named[0].label}")
        if chain.draws != first.draws:
            raise chain.refuse(f"has {chain.draws:,} draws, and {first.label} {first.draws:,}")
    ids = {chain.settings.get("id") for chain in chains}
    promised = int(first.settings.get("num_chains", 1))
    if 1 < len(ids) < len(chains) or 1 < promised < len(chains):
        raise TraceError(f"{label} holds more than one run.", RUN_AGAIN)
    if 1 < len(chains) < promised:
        raise TraceError(f"{label} holds {len(chains)} of {promised} chains.", RUN_AGAIN)
