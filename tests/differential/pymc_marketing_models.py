"""Random PyMC-Marketing models of whichever version is installed, with prior draws as their fit."""

import inspect
from unittest import mock

import pandas as pd
import pymc as pm
import pymc_marketing
import xarray as xr
from pymc_marketing import mmm as library
from pymc_marketing.mmm import transformers
from pymc_marketing.mmm.components import adstock as adstocks
from pymc_marketing.mmm.components import saturation as saturations

try:
    from pymc_marketing.prior import Prior
except ImportError:
    from pymc_extras.prior import Prior

RELEASE = tuple(int(part) for part in pymc_marketing.__version__.split(".")[:2])
CHANNELS, WEEKS, DRAWS = ["tv", "search"], 16, 6
PLACES = {"geo": ["south", "north", "east"], "brand": ["b", "a"]}


def built_in(module, base):
    classes = (kind for _, kind in inspect.getmembers(module, inspect.isclass))
    return [k for k in classes if issubclass(k, base) and k is not base and k.__name__[0] != "_"]


ADSTOCKS = built_in(adstocks, adstocks.AdstockTransformation)
SATURATIONS = built_in(saturations, saturations.SaturationTransformation)


def table(rng, dims, weeks=WEEKS):
    dates = pd.date_range("2025-01-06", periods=weeks, freq="W-MON")
    index = pd.MultiIndex.from_product([dates, *map(PLACES.get, dims)], names=["date", *dims])
    rows, n = index.to_frame(index=False), len(index)
    for name, size in zip(CHANNELS, (500, 40), strict=True):
        rows[name] = rng.gamma(2, size, n) * (rng.random(n) < 0.85)
    return rows.assign(price=rng.normal(size=n), heat=rng.random(n), y=rng.gamma(30, 200, n))


def choose(rng, seed):
    """Every adstock and saturation comes up in turn, and the other options by chance."""

    def one(*choices):
        return choices[rng.integers(len(choices))]

    legacy = RELEASE < (1, 0) and one(True, False)
    log = RELEASE >= (1, 0) and one(False, False, False, True)
    effects = [None, None, "fourier", "trend"] if RELEASE >= (0, 15) and not legacy else [None]
    return {
        "legacy": legacy,
        "dims": () if legacy else one((), ("geo",), ("geo",), ("geo", "brand")),
        "adstock": ADSTOCKS[seed % len(ADSTOCKS)].__name__,
        "saturation": SATURATIONS[(seed + seed // 30) % len(SATURATIONS)].__name__,
        "l_max": one(2, 3, 4, 7),
        "normalize": one(True, False),
        "mode": one("After", "After", "Before", "Overlap"),
        "halflife": RELEASE >= (1, 3) and one(True, False),
        "adstock_first": one(True, False),
        "prefix": one(None, "own"),
        "parameter": one("default", "default", "fixed", "pooled"),
        "scaling": one(None, "max", "mean") if RELEASE >= (0, 15) and not legacy else None,
        "link": "log" if log else "identity",
        "likelihood": None if log else one(None, None, "StudentT", "TruncatedNormal", "Laplace"),
        "controls": one(None, ["price"], ["price", "heat"]),
        "yearly_seasonality": one(None, 1, 3),
        "time_varying_intercept": one(False, False, False, False, True),
        "time_varying_media": one(False, False, False, False, True),
        "effect": one(*effects, *(["media", "media", "control"] if RELEASE >= (1, 3) else [])),
    }


def transformations(options):
    kind, priors = getattr(saturations, options["saturation"]), {}
    first, *others = kind.default_priors
    if options["parameter"] == "fixed" and others:
        priors[first] = 0.7
    elif options["parameter"] == "pooled":
        priors[first] = Prior("Gamma", alpha=4, beta=5, dims="channel")
    if "r" in others:
        priors["r"] = Prior("Beta", alpha=2, beta=3)  # Some versions' default can exceed 1.
    decay = {key: options[key] for key in ("l_max", "normalize")}
    if options["halflife"] and options["adstock"] in ("GeometricAdstock", "DelayedAdstock"):
        decay["parametrization"] = "halflife"
    adstock = getattr(adstocks, options["adstock"])(
        mode=transformers.ConvMode(options["mode"]), **decay
    )
    return {"adstock": adstock, "saturation": kind(priors=priors, prefix=options["prefix"])}


def likelihood(name, dims):
    extra = {"StudentT": {"nu": Prior("Gamma", alpha=20, beta=2)}, "TruncatedNormal": {"lower": 0}}
    spread = {"b" if name == "Laplace" else "sigma": Prior("HalfNormal", sigma=1)}
    return Prior(name, **spread, **extra.get(name, {}), dims=("date", *dims))


def add_effect(model, name, dims):
    from pymc_marketing.mmm import additive_effect as added

    if name == "fourier":
        effect = added.FourierEffect(fourier=library.MonthlyFourier(n_order=1, prefix="month"))
    elif name == "trend":
        effect = added.LinearTrendEffect(trend=library.LinearTrend(n_changepoints=2), prefix="line")
    elif name == "control":
        effect = added.ControlMuEffect(data_vars=["social"], prefix="extra")
    else:
        from pymc_marketing.mmm.media_transformation import MediaTransformation

        curves = MediaTransformation(
            adstocks.DelayedAdstock(l_max=3, normalize=False, prefix="social_decay"),
            saturations.MichaelisMentenSaturation(prefix="social_curve"),
            adstock_first=True,
            dims=(*dims, "platform"),
        )
        effect = added.MediaMuEffect(
            data_vars=["social"], channel_dim="platform", media_transformation=curves, prefix="soc"
        )
    model.mu_effects.append(effect)


def with_social(rows, dims, rng):
    """The inputs as a Dataset, which an effect's own data need."""
    data = rows.set_index(["date", *dims]).to_xarray()
    platforms = xr.DataArray([1.0, 2.0], {"platform": ["meta", "tiktok"]})
    social = (data["y"] * platforms).copy(data=rng.gamma(2, 1, (*data["y"].shape, 2)))
    parts = {"media": data[CHANNELS].to_dataarray("channel").transpose(..., "channel")}
    if controls := [name for name in ("price", "heat") if name in data]:
        parts["control"] = data[controls].to_dataarray("control").transpose(..., "control")
    parts = {f"_{name.replace('media', 'channel')}": array for name, array in parts.items()}
    return xr.Dataset({**parts, "social": social}), data["y"]


def build(options, rng):
    """The unfitted model, its inputs and its target."""
    dims, kind = options["dims"], library.MMM
    keys = ("adstock_first", "yearly_seasonality", "time_varying_intercept", "time_varying_media")
    arguments = {key: options[key] for key in keys} | transformations(options)
    if not options["legacy"]:
        if RELEASE < (1, 0):
            from pymc_marketing.mmm.multidimensional import MMM as kind
        arguments |= {"dims": dims, "target_column": "y"}
    if options["scaling"]:
        scaling = {"method": options["scaling"], "dims": ()}
        arguments["scaling"] = {"channel": scaling, "target": dict(scaling)}
    if options["link"] == "log":
        arguments["link"] = "log"
    if options["likelihood"]:
        arguments["model_config"] = {"likelihood": likelihood(options["likelihood"], dims)}
    controls = options["controls"]
    model = kind(
        date_column="date", channel_columns=CHANNELS, control_columns=controls, **arguments
    )
    rows = table(rng, dims)[["date", *dims, *CHANNELS, *(controls or ()), "y"]]
    if options["effect"]:
        add_effect(model, options["effect"], dims)
    if options["effect"] in ("media", "control"):
        return model, *with_social(rows, dims, rng)
    return model, rows.drop(columns="y"), rows["y"]


def prior_as_posterior(seed, draws=DRAWS):
    """While this is active, the library's own fit takes prior draws in place of sampling."""

    def sample(*_, model=None, **__):
        graph = pm.modelcontext(model)
        names = [variable.name for variable in (*graph.free_RVs, *graph.deterministics)]
        drawn = pm.sample_prior_predictive(draws, graph, var_names=names, random_seed=seed)
        groups = {"posterior": "prior"} | {k: k for k in ("constant_data", "observed_data")}
        if isinstance(drawn, xr.DataTree):
            return xr.DataTree.from_dict({k: drawn[v].to_dataset() for k, v in groups.items()})
        return type(drawn)(**{k: drawn[v] for k, v in groups.items()})

    return mock.patch.object(pm, "sample", sample)
