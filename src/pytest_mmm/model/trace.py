"""A loaded fit: its groups, what they mean, and what has been worked out from them."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from typing import Any

import xarray as xr

from pytest_mmm.errors import TraceError
from pytest_mmm.io.base import MAX_DIMENSION, Fit
from pytest_mmm.io.locations import Location, distinct_names, locate_one
from pytest_mmm.io.memory import to_arviz
from pytest_mmm.io.opening import open_fit
from pytest_mmm.io.stamps import Stamps
from pytest_mmm.io.table import InputTable, read_table
from pytest_mmm.io.tiles import cell_count
from pytest_mmm.io.tiling import SAMPLE_DIMS, Source, Tile, tiles_of
from pytest_mmm.model.effects import is_sampled
from pytest_mmm.model.layout import Layout
from pytest_mmm.model.memo import Memo
from pytest_mmm.model.values import LiftTest
from pytest_mmm.numerics import Array
from pytest_mmm.policy.parsing import PolicySource, load_policy
from pytest_mmm.policy.tables import Policy
from pytest_mmm.registry import manager
from pytest_mmm.results import TraceInfo


def identify(source: object) -> TraceInfo:
    """A source's name and label, without opening it."""
    if isinstance(source, Trace):
        return TraceInfo(source.name, source.label)
    if isinstance(source, str | os.PathLike):
        source = locate_one(os.fspath(source))
    if isinstance(source, Location):
        return TraceInfo(distinct_names([source])[source], source.label)
    return TraceInfo("fit", f"the {type(source).__name__} in memory")


def _require_posterior(fit: Fit, label: str) -> None:
    posterior = fit.group("posterior")
    if not posterior.data_vars:
        remedy = "Fit the model first, and save it after sampling."
        raise TraceError(f"There is no posterior in {label}.", remedy)
    if not all(posterior.sizes.get(dim) for dim in SAMPLE_DIMS):
        raise TraceError(
            f"The posterior in {label} has no draws along dimensions named chain and draw.",
            "Save the sampler's result as ArviZ lays it out, without stacking its chains.",
        )
    quantities = sum(cell_count(v) for v in posterior.variables.values() if is_sampled(v))
    draws = posterior.sizes["chain"] * posterior.sizes["draw"]
    if max(quantities, draws) > MAX_DIMENSION:
        raise TraceError(
            f"The posterior in {label} declares {quantities:,} quantities of {draws:,} draws; "
            f"the limit for each is {MAX_DIMENSION:,}.",
            "Save the fit without its largest variables.",
        )


Reader = Callable[[Iterator[Tile]], Iterator[Tile]]


class Trace:
    """A loaded fit, made by `load_trace`. Arrays stay on disk until a diagnostic reads them."""

    def __init__(
        self, fit: Fit, known_as: TraceInfo, policy: Policy, prior: object, data: object
    ) -> None:
        self.fit, self.name, self.label, self.policy = fit, known_as.name, known_as.source, policy
        self.prior_source, self.data_source = prior, data
        self.memo = Memo()
        self.co_readers: dict[Hashable, Reader] = {}
        """By variable: what takes its tiles as they go by in another's read of the posterior."""
        self.stamps: Stamps = dict(fit.stamps)
        with ExitStack() as opened:
            opened.callback(fit.close)
            _require_posterior(fit, self.label)
            given = None if prior is None else self._prior_draws(opened)
            table = None if data is None else self._table
            kind: type[Layout] = manager().hook.mmm_layout(fit=fit)
            self.layout = kind(fit, policy.model, given, table)
            self._opened = opened.pop_all()

    def _table(self) -> InputTable:
        table = read_table(self.data_source, self.policy.table)
        self.stamps.update(table.stamps)
        return table

    def _prior_draws(self, opened: ExitStack) -> xr.Dataset:
        fit = open_fit(self.prior_source)
        opened.callback(fit.close)
        self.stamps.update(fit.stamps)
        for name in ("prior", "posterior"):
            if (group := fit.group(name)).data_vars:
                return group
        cause = f"There are no prior draws in {identify(self.prior_source).source}."
        raise TraceError(cause, "Save them as its prior or its posterior group.")

    @property
    def posterior(self) -> xr.Dataset:
        """The posterior draws, read when they are used."""
        return self.layout.posterior

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the media channels."""
        return self.layout.channels

    @property
    def lift_tests(self) -> list[LiftTest]:
        """Those that the model was calibrated with."""
        return self.memo.get("lift tests", self.layout.find_lift_tests)

    @property
    def folds(self) -> dict[str, Trace]:
        """The fits of a cross-validation, by name. An ordinary fit has none."""

        def split() -> dict[str, Trace]:
            return {
                name: Trace(
                    open_fit(fit),
                    TraceInfo(f"{self.name}/{name}", f"{name} of {self.label}"),
                    self.policy,
                    self.prior_source,
                    self.data_source,
                )
                for name, fit in self.layout.find_folds().items()
            }

        return {
            name: fold.lent(self.policy) for name, fold in self.memo.get("folds", split).items()
        }

    @property
    def versions(self) -> dict[str, str]:
        """The libraries that made the fit, the modelling library first."""
        attrs, library = self.posterior.attrs, self.layout.library
        found = {library: self.layout.find_version()} if library else {}
        if sampler := attrs.get("inference_library"):
            found[str(sampler)] = str(attrs.get("inference_library_version", ""))
        return found

    @property
    def info(self) -> TraceInfo:
        """The trace's name, source, library and size, as reports give them."""
        libraries = [f"{name} {version}".strip() for name, version in self.versions.items()]
        chains, draws = (self.posterior.sizes[dim] for dim in SAMPLE_DIMS)
        assumed = tuple(sorted(self.layout.assumptions))
        return TraceInfo(self.name, self.label, next(iter(libraries), None), chains, draws, assumed)

    @property
    def idata(self) -> Any:
        """ArviZ's own object: an InferenceData under ArviZ 0.x, and a DataTree from 1.0."""
        return self.memo.get("idata", lambda: to_arviz(self.fit.groups, self.fit.attrs))

    def tiles(self, variable: Source, wanted: Array | None = None) -> Iterator[Tile]:
        """One of the posterior's variables, read once for the caller and its co-reader."""
        co_reader = self.co_readers.get(variable.name)
        return co_reader(tiles_of(variable)) if co_reader else tiles_of(variable, wanted)

    def lent(self, policy: Policy | None = None) -> Trace:
        """The same trace and results, perhaps under other limits. Closing it closes nothing."""
        loan = copy.copy(self)
        loan.policy, loan._opened = policy or self.policy, ExitStack()
        return loan

    def with_prior(self, prior: object) -> Trace:
        """The same fit, borrowed, with other prior draws or with only its own."""
        return Trace(open_fit(self.fit), identify(self), self.policy, prior, self.data_source)

    def close(self) -> None:
        """Close the files that `load_trace` opened for this trace."""
        self._opened.close()

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Trace {self.name}: {self.label}>"


def _reading(policy: Policy) -> object:
    """The settings that a trace's stored results depend on."""
    return policy.model, policy.table


def load_trace(
    source: object, policy: PolicySource = None, *, prior: object = None, data: object = None
) -> Trace:
    """Open a path, a URL, an InferenceData, a DataTree or a fitted model.

    `prior` holds prior draws saved apart, and `data` a table of the model's inputs. A `Trace` is
    borrowed: closing the result leaves it open.
    """
    lender = source if isinstance(source, Trace) else None
    rules = lender.policy if lender and policy is None else load_policy(policy)
    # A policy's paths were already weighed against the arguments that loaded the lender.
    is_new = lender is None or rules != lender.policy
    if prior is None:
        prior = rules.prior if is_new and rules.prior else lender and lender.prior_source
    if data is None:
        data = rules.data if is_new and rules.data else lender and lender.data_source
    if lender is None:
        return Trace(open_fit(source), identify(source), rules, prior, data)
    same_inputs = prior is lender.prior_source and data is lender.data_source
    if same_inputs and _reading(rules) == _reading(lender.policy):
        return lender.lent(rules)
    return Trace(open_fit(lender.fit), identify(lender), rules, prior, data)
