"""The summaries and reports of one trace, for notebooks, scripts and tests."""

from __future__ import annotations

from pytest_mmm import display
from pytest_mmm.diagnostics.by_channel import ByChannel
from pytest_mmm.diagnostics.whole_fit import WholeFit
from pytest_mmm.errors import EvidenceError
from pytest_mmm.model.trace import load_trace
from pytest_mmm.policy.parsing import PolicySource
from pytest_mmm.text import listing


class Diagnostics(WholeFit, ByChannel):
    """The summaries and reports of one fit. They measure, and give no verdict.

    Each method takes its marker's arguments as keywords. One that is left out keeps the policy's
    value.

    Args:
        source: A fit, as `load_trace` takes it.
        policy: A TOML file's path, a dictionary or a `Policy`. With None, the defaults hold.
        prior: Prior draws saved apart from the fit.
        data: A table of the model's inputs.
    """

    def __init__(
        self,
        source: object,
        policy: PolicySource = None,
        *,
        prior: object = None,
        data: object = None,
    ) -> None:
        self.trace = load_trace(source, policy, prior=prior, data=data)
        if folds := list(self.trace.folds):
            self.close()
            raise EvidenceError(
                f"{self.trace.label} holds the fits of a cross-validation: {listing(folds)}.",
                f"Choose one, as in Diagnostics(load_trace(path).folds[{folds[0]!r}]).",
            )

    def __repr__(self) -> str:
        return f"<Diagnostics of {display.clipped(self.trace.label)}>"

    def _repr_html_(self) -> str:
        """A menu, because showing an object must not start work that could take minutes."""
        methods = {n: getattr(type(self), n) for n in dir(type(self)) if not n.startswith("_")}
        rows = [
            {"method": f"{name}()", "gives": (method.__doc__ or "").partition("\n")[0]}
            for name, method in methods.items()
        ]
        return display.page(f"Diagnostics of {self.trace.label}", [display.table(rows)])

    def close(self) -> None:
        """Close the files that this opened. A `Trace` that it was given stays open."""
        self.trace.close()

    def __enter__(self) -> Diagnostics:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
