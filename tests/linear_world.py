"""Linear models whose exact posterior, and so whose every refit, is known in closed form."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

CHANNELS, SAMPLES, SHAPE = ["tv", "search"], ("chain", "draw"), (4, 250)
POLICY = {
    "model": {
        "effect": "beta",
        "controls": ["price"],
        "contribution": "contribution",
        "expected": "mu",
        "noise": "sigma",
    }
}


def wander(rng, shape, memory):
    """Autocorrelated along the last axis, with a variance of 1."""
    noise = rng.normal(size=(*shape[:-1], shape[-1] + 50))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[..., 50:]


@dataclass(frozen=True)
class World:
    """Arrays are (geo, week). The design has the channels, the price, `extra` and intercepts."""

    spend: np.ndarray
    price: np.ndarray
    sales: np.ndarray
    noise: np.ndarray
    prior_sd: float = 50.0
    extra: tuple = ()

    @classmethod
    def sound(cls, seed=0, geos=1, weeks=104):
        rng = np.random.default_rng(seed)
        spend, price = (
            np.exp(0.5 * wander(rng, (2, geos, weeks), 0.6)),
            rng.normal(size=(geos, weeks)),
        )
        noise = np.linspace(1, 2, geos)[:, None] * np.ones(weeks)
        sales = 30 + 8 * np.tanh(spend[0] / 3) + 5 * np.tanh(spend[1] / 3) - price
        return cls(spend, price, sales + noise * rng.normal(size=noise.shape), noise)

    def changed(self, **parts):
        return replace(self, **parts)

    @property
    def media(self):
        return np.tanh(self.spend / 3)

    @property
    def dates(self):
        return pd.date_range("2023-01-02", periods=self.sales.shape[1], freq="7D")

    @property
    def design(self):
        geos, weeks = self.sales.shape
        columns = [column.ravel() for column in (*self.media, self.price, *self.extra)]
        return np.column_stack([*columns, np.repeat(np.eye(geos), weeks, axis=0)])

    def posterior(self, kept=True):
        """The mean and covariance of the coefficients, from the rows that are `kept`."""
        weights = (kept * np.ones(self.sales.shape) / self.noise**2).ravel()
        sds = np.r_[[self.prior_sd] * 2, np.full(self.design.shape[1] - 2, 1e4)]
        covariance = np.linalg.inv(self.design.T * weights @ self.design + np.diag(sds**-2))
        return covariance @ (self.design.T @ (weights * self.sales.ravel())), covariance

    def roi(self, coefficients, kept=True):
        return coefficients[:2] * (self.media * kept).sum((1, 2)) / (self.spend * kept).sum((1, 2))

    def draws(self, rng):
        """With exactly the posterior's mean and covariance."""
        mean, covariance = self.posterior()
        white = rng.normal(size=(np.prod(SHAPE), len(mean)))
        white = np.linalg.qr(white - white.mean(axis=0))[0] * np.sqrt(len(white) - 1)
        return (mean + white @ np.linalg.cholesky(covariance).T).reshape(*SHAPE, -1)

    def fit(self, seed=0):
        """The trace's groups, and its table."""
        rng, (geos, weeks) = np.random.default_rng(seed), self.sales.shape
        drawn, cells = self.draws(rng), ("geo", "date")
        labels = {"geo": [f"g{i}" for i in range(geos)], "date": self.dates}
        by_channel = labels | {"channel": CHANNELS}
        beta = xr.DataArray(drawn[..., :2], {"channel": CHANNELS}, (*SAMPLES, "channel"))
        posterior = {
            "beta": beta,
            "mu": ((*SAMPLES, *cells), (drawn @ self.design.T).reshape(*SHAPE, geos, weeks)),
            "sigma": (
                (*SAMPLES, "geo"),
                self.noise[:, 0] * (1 + 1e-9 * rng.normal(size=(*SHAPE, geos))),
            ),
            "contribution": beta * xr.DataArray(self.media, by_channel, ("channel", *cells)),
        }
        prior = rng.normal(0, self.prior_sd, (1, 4000, 2))
        groups = {
            "posterior": xr.Dataset(posterior, by_channel),
            "prior": xr.Dataset({"beta": ((*SAMPLES, "channel"), prior)}, {"channel": CHANNELS}),
            "sample_stats": xr.Dataset({"diverging": (SAMPLES, np.zeros(SHAPE, bool))}),
            "observed_data": xr.Dataset({"y": (cells, self.sales)}, labels),
        }
        columns = dict(zip([*CHANNELS, "price"], [*self.spend, self.price], strict=True))
        table = xr.Dataset({name: (cells, own) for name, own in columns.items()}, labels)
        if geos == 1:
            groups = {
                n: own.isel(geo=0, drop=True, missing_dims="ignore") for n, own in groups.items()
            }
            table = table.isel(geo=0, drop=True)
        return groups, table.to_dataframe().reset_index().sample(frac=1, random_state=0)


def confounded(geos=1):
    """Price moves with tv."""
    world = World.sound(geos=geos).changed(prior_sd=1e4)
    price = world.price + 3 * world.media[0]
    return world.changed(price=price, sales=world.sales + world.price - 0.5 * price)


def with_noise_fitted(world):
    residuals = world.sales - (world.design @ world.posterior()[0]).reshape(world.sales.shape)
    return world.changed(noise=residuals.std(axis=1, keepdims=True) * np.ones_like(world.noise))
