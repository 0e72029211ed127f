"""`mmm-gate`: the gate without pytest. The engine loads late, so that --help is quick."""

from __future__ import annotations

import argparse
import io
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from importlib.machinery import SourceFileLoader
from itertools import islice
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, NoReturn

from pytest_mmm import collector, options, outputs
from pytest_mmm.errors import MmmError, PolicyError, describe
from pytest_mmm.spelling import spoken_by

if TYPE_CHECKING:
    from pytest_mmm.engine.gate import Gate
    from pytest_mmm.engine.traces import Target

# The same as pytest's.
OK, NOT_PASSED, INTERRUPTED, INTERNAL_ERROR, USAGE_ERROR = range(5)

_FLAGS = {
    "update-baseline": options.FLAGS["update-baseline"],
    "partial": options.FLAGS["partial"],
    "optional": "exit 0 where the policy's trace is absent; the reports say INCOMPLETE",
    "gate": "judge by the policy alone, even where pytest would add marked tests or hooks",
}
_DESCRIPTION = """\
Check whether the saved fit of a Bayesian marketing-mix model can support its numbers.
The limits are those of the nearest [tool.mmm] in a pyproject.toml, or the defaults."""
_EPILOG = """\
examples:
  mmm-gate fit.nc --html=report.html
  mmm-gate fit.nc --baseline=baseline.json --accept="Geo tests are planned"
  mmm-gate new.nc --baseline=old.nc
  mmm-gate "fits/*.nc" --markdown=summary.md

exit status:
  0 passed, 1 blocked or incomplete, 2 interrupted, 3 a bug, 4 a bad option or policy"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PolicyError(f"{message}.", "See mmm-gate --help.")


def _parser() -> _Parser:
    parser = _Parser(
        prog="mmm-gate",
        usage="%(prog)s [FIT ...] [options]",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    fit = "a file, folder, glob, URL or MLflow URI (default: the policy's trace)"
    parser.add_argument("fits", nargs="*", metavar="FIT", help=fit)
    options.add(parser.add_argument, "--", _FLAGS)
    plugin = "a Python file with hooks, such as conftest.py; may be repeated"
    parser.add_argument("--plugin", action="append", default=[], metavar="PATH", help=plugin)
    everything = "show every finding, and each group's table of statistics"
    parser.add_argument("-v", "--verbose", action="store_true", help=everything)
    return parser


def _load_plugin(path: Path, cleanup: ExitStack) -> None:
    from pytest_mmm import hooks, registry

    # As under pytest, it may import the modules beside it.
    sys.path.insert(0, str(path.parent))
    cleanup.callback(sys.path.remove, str(path.parent))
    # As a module, it lasts to the end of the process, which then flushes any file that it holds.
    name = f"mmm_gate_plugin_{path.stem}"
    sys.modules[name] = module = ModuleType(name)
    module.__file__, members = str(path), vars(module)
    try:
        SourceFileLoader(name, str(path)).exec_module(module)
    except (Exception, SystemExit) as fault:  # The user's code can raise anything.
        cause = f"{path} can't be loaded ({describe(fault)})."
        raise PolicyError(cause, "Check the path, or correct the file.") from None
    ours = {n: members[n] for n in hooks.HOOK_NAMES if hasattr(members.get(n), hooks.MARK)}
    if not ours:
        raise PolicyError(f"{path} has no hooks.", "Mark each with @pytest_mmm.hookimpl.")
    registry.register(plugin := SimpleNamespace(**ours))
    cleanup.callback(registry.unregister, plugin)


def _declared(gate: Gate, here: Path, *, is_optional: bool) -> list[Target]:
    from pytest_mmm.engine import project, starting

    homes = dict.fromkeys((gate.policies.main, *map(gate.policies.near, project.packages(here))))
    found = [t for home in homes for t in starting.declared(gate, home, is_optional=is_optional)]
    if not (found or is_optional):
        raise PolicyError("There is no fit to gate.", "Name one, or set trace in [tool.mmm].")
    if not (found or gate.ledger.excused):
        gate.ledger.excuse("There is no trace")
    return list(dict.fromkeys(found))


def _say(text: str) -> None:
    """A reader that has gone, as `head` does, doesn't change the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(parsed: argparse.Namespace, reports: dict[str, Path], cleanup: ExitStack) -> int:
    from pytest_mmm.head_start import head_start

    here, plugins = Path.cwd(), dict.fromkeys(Path(path).resolve() for path in parsed.plugin)
    parsed.mmm_trace = [*parsed.fits, *parsed.mmm_trace]
    cleanup.enter_context(head_start(parsed.mmm_trace, here))
    with collector.paused():
        from pytest_mmm import registry
        from pytest_mmm.engine import project, starting
        from pytest_mmm.reporters import formats, terminal

        registry.manager()

    for path in plugins:
        _load_plugin(path, cleanup)
    gate, given = starting.open_gate(parsed, here, [here])
    cleanup.enter_context(closing(gate))
    targets = given or _declared(gate, here, is_optional=parsed.mmm_optional)
    tasks = [gate.assign(t, rule, "mmm-gate") for t in targets for rule in gate.rules(t.home)]
    if targets and not parsed.mmm_gate:
        homes = {target.home.folder for target in targets if target.home.folder}
        named = options.paths(parsed, options.PATHS, here)
        gate.ledger.gaps += project.left_to_pytest(here, homes, named, plugins)
    outcomes = [
        one for at, task in enumerate(tasks, 1) for one in gate.judge(task, islice(tasks, at, None))
    ]
    result = gate.conclude(outcomes, (), reports, formats.render)
    _say(terminal.render(result, verbose=parsed.verbose))
    if line := outputs.announcement(reports):
        _say(f"{terminal.inert(line)}\n")
    is_green = result.passed or gate.tolerates(result, is_partial=parsed.mmm_partial)
    return OK if is_green else NOT_PASSED


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    parser, reports = _parser(), {}
    with spoken_by("command"), ExitStack() as cleanup:
        try:
            parsed, unknown = parser.parse_known_intermixed_args(arguments)
            reports = options.reports(parsed, Path.cwd())
            outputs.clear(reports)
            if unknown:
                hint = " (options have no --mmm- here)" if unknown[0].startswith("--mmm-") else ""
                parser.error(f"There is no option {unknown[0]}{hint}")
            if arguments is None and not parsed.plugin:
                collector.skip_at_exit()
            return _run(parsed, reports, cleanup)
        except MmmError as error:
            from pytest_mmm.reporters.terminal import inert

            print(inert(f"mmm-gate: {error}"), file=sys.stderr)
            return USAGE_ERROR
        except KeyboardInterrupt:
            print("mmm-gate was interrupted: no verdict, and no report.", file=sys.stderr)
            status = INTERRUPTED
        except Exception:  # Python's own status, 1, would say that the fit was blocked.
            traceback.print_exc()
            status = INTERNAL_ERROR
        with suppress(outputs.OutputError):
            outputs.clear(reports)
        return status
