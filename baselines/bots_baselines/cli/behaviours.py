"""`bots-env behaviours`"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from bots_baselines.behaviours import EXPERIMENTS, Finding, Study, outcomes, pictures
from bots_baselines.cli.flags import read_options
from bots_baselines.cli.terminal import print_table, progress_bar
from bots_env.charts import check_can_plot
from bots_env.errors import UsageError, unknown
from bots_env.files import expanded


@dataclasses.dataclass(frozen=True)
class Options:
    """Test the behaviours that Applet Bots describes, with the script in every seat."""

    only: tuple[str, ...] = ()
    """Experiments to run, such as F2 G3; by default all"""
    seed: int = 0
    """Chooses the games; different seeds share none"""
    effort: float = 1.0
    """Scales the number of games; fewer give wider intervals"""
    plots: Path | None = None
    """Write a picture of each finding into this folder, and with G2 the map of win rates"""
    overwrite: bool = False
    """Replace those pictures if they exist"""


def main(arguments: Sequence[str]) -> None:
    options = read_options("behaviours", Options, arguments)
    named = " ".join(options.only).replace(",", " ").upper().split()
    codes = list(dict.fromkeys(named or EXPERIMENTS))
    for code in codes:
        if code not in EXPERIMENTS:
            raise UsageError(unknown("experiment", code, EXPERIMENTS))
    folder = None if options.plots is None else expanded(options.plots)
    study = Study(options.seed, options.effort, pictures=folder is not None)
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in [*codes, "win-rates"] if "G2" in codes else codes:
            check_can_plot(folder / f"{name}.png", options.overwrite)

    findings: dict[str, Finding] = {}
    with progress_bar("Experimenting") as advance:
        for code in codes:
            findings[code] = EXPERIMENTS[code](study)
            if folder is not None:
                pictures.draw_finding(findings[code], folder / f"{code}.png", options.overwrite)
                if code == "G2":
                    rates = outcomes.win_rates(study)
                    pictures.draw_win_rates(rates, folder / "win-rates.png", options.overwrite)
            advance(len(findings) / len(codes))

    rows = []
    for code, finding in findings.items():
        rows.append((code, finding.claim, "", "", finding.verdict))
        for figure in finding.all_figures:
            measured = format(figure.estimate, figure.spec)
            rows.append(("", f"  {figure.name}", measured, figure.target, ""))
    print_table(("", "Claim and figures", "Mean [95% interval]", "Target", "Verdict"), rows)
