"""The Python front end."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from pytest_mmm.engine.gate import Gate
from pytest_mmm.engine.policies import Policies
from pytest_mmm.model.trace import Trace
from pytest_mmm.policy.parsing import PolicySource
from pytest_mmm.results import GateResult
from pytest_mmm.spelling import spoken_by


@spoken_by("python")
def run_gate(
    source: object,
    policy: PolicySource = None,
    *,
    prior: object = None,
    data: object = None,
    baseline: object = None,
    update_baseline: bool = False,
    accept: str | None = None,
    since: str | None = None,
    pictures: bool = False,
) -> GateResult:
    """The built-in gate, without pytest.

    Args:
        source: A fit, as `load_trace` takes it; or a glob or a list of paths, for a fleet.
        policy: A TOML file's path, a dictionary or a `Policy`. With None, the defaults hold.
        prior: Prior draws saved apart from the fit.
        data: A table of the model's inputs.
        baseline: The accepted model: a `.json` file, a folder, a path with `{name}`, or a fit.
        update_baseline: Write the baseline, if the run passes, instead of comparing with it.
        accept: A reason. Update the baseline, and record in it this fit's failures and warnings
            as known, so that they block only if they get worse.
        since: A git revision. Report how the baseline and the policy's file differ from its.
        pictures: Keep what the HTML report draws.

    Raises:
        TraceError: Where the only fit can't be opened. In a fleet, that is a blocking finding.
    """
    policies = Policies(source.policy if isinstance(source, Trace) and policy is None else policy)
    gate = Gate(
        policies,
        prior=prior,
        data=data,
        baseline=baseline,
        update_baseline=update_baseline,
        accept=accept,
        since=since,
        pictures=pictures,
    )
    with closing(gate):
        name = source.name if isinstance(source, Trace) else "fit"
        targets = gate.traces.of(source, policies.main, Path.cwd(), name)
        if len(targets) == 1:
            gate.loader.load(targets[0])
        rules = gate.rules(policies.main)
        tasks = [gate.assign(target, rule, "run_gate") for target in targets for rule in rules]
        return gate.conclude([outcome for task in tasks for outcome in gate.judge(task)])
