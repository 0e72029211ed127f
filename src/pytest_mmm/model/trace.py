"""A loaded fit: its groups, what they mean, and what has been worked out from them."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any, TypeVar

import xarray as xr
from numpy.typing import NDArray

from pytest_mmm.errors import MmmError, TraceError
from pytest_mmm.findings import TraceInfo
from pytest_mmm.io.base import MAX_DIMENSION, Fit
from pytest_mmm.io.locations import Location, distinct_names, locate_one
from pytest_mmm.io.memory import to_arviz
from pytest_mmm.io.opening import open_fit
from pytest_mmm.io.table import read_table
from pytest_mmm.io.tiles import SAMPLE_DIMS, cell_count
from pytest_mmm.model.effects import is_sampled
from pytest_mmm.model.layout import Layout
from pytest_mmm.policy.parsing import PolicySource, load_policy
from pytest_mmm.policy.tables import Policy
from pytest_mmm.registry import manager

Value = TypeVar("Value")
Arrays = dict[str, NDArray[Any]]


class Memo:
    """Computes each thing once, and fails the same way each time that it can't."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}
        self.share: Callable[[Hashable, Callable[[], Arrays]], Arrays] = lambda _, compute: (
            compute()
        )

    def __contains__(self, key: Hashable) -> bool:
        return key in self._known

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._known:
            try:
                self._known[key] = compute()
            except MmmError as error:
                self._known[key] = error
        if isinstance(self._known[key], MmmError):
            raise self._known[key]
        value: Value = self._known[key]
        return value

    def arrays(self, key: Hashable, compute: Callable[[], Arrays]) -> Arrays:
        """The costly results, which `share` may take from another process."""
        return self.get(key, lambda: self.share(key, compute))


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


class Trace:
    """Made by `load_trace`. Arrays stay on disk until a diagnostic reads them."""

    def __init__(
        self, fit: Fit, known_as: TraceInfo, policy: Policy, prior: object, data: object
    ) -> None:
        self.fit, self.name, self.label, self.policy = fit, known_as.name, known_as.source, policy
        self.prior_source, self.data_source = prior, data
        self.memo = Memo()
        _require_posterior(fit, self.label)
        self._prior_fit = None if prior is None else open_fit(prior)
        table = None if data is None else partial(read_table, data, policy.table)
        kind: type[Layout] = manager().hook.mmm_layout(fit=fit)
        self.layout = kind(fit, policy.model, self._prior_draws(), table)

    def _prior_draws(self) -> xr.Dataset | None:
        if self._prior_fit is None:
            return None
        for name in ("prior", "posterior"):
            if (group := self._prior_fit.group(name)).data_vars:
                return group
        cause = f"There are no prior draws in {identify(self.prior_source).source}."
        raise TraceError(cause, "Save them as its prior or its posterior group.")

    @property
    def posterior(self) -> xr.Dataset:
        return self.layout.posterior

    @property
    def channels(self) -> tuple[str, ...]:
        return self.layout.channels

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
        libraries = [f"{name} {version}".strip() for name, version in self.versions.items()]
        chains, draws = (self.posterior.sizes[dim] for dim in SAMPLE_DIMS)
        assumed = tuple(sorted(self.layout.assumptions))
        return TraceInfo(self.name, self.label, next(iter(libraries), None), chains, draws, assumed)

    @cached_property
    def idata(self) -> Any:
        """ArviZ's own object: an InferenceData under ArviZ 0.x, and a DataTree from 1.0."""
        return to_arviz(self.fit.groups, self.fit.attrs)

    def close(self) -> None:
        self.fit.close()
        if self._prior_fit is not None:
            self._prior_fit.close()

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Trace {self.name}: {self.label}>"


def load_trace(
    source: object, policy: PolicySource = None, *, prior: object = None, data: object = None
) -> Trace:
    """Open a path, a URL, an InferenceData, a DataTree or a fitted model.

    `prior` holds prior draws saved apart, and `data` a table of the model's inputs.
    """
    if isinstance(source, Trace):
        if policy in (None, source.policy) and prior is None and data is None:
            return source
        rules = source.policy if policy is None else load_policy(policy)
        prior = rules.prior or source.prior_source if prior is None else prior
        data = rules.data or source.data_source if data is None else data
        return Trace(source.fit, identify(source), rules, prior, data)
    rules = load_policy(policy)
    prior, data = rules.prior if prior is None else prior, rules.data if data is None else data
    known_as, fit = identify(source), open_fit(source)
    try:
        return Trace(fit, known_as, rules, prior, data)
    except MmmError:
        fit.close()
        raise
