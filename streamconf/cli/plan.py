"""`streamconf plan`: how many scores a level needs, and what coverage to expect by chance."""

import json
from typing import Annotated, Any

import typer

from streamconf.drift import planning
from streamconf.levels import checked_levels, percent
from streamconf.storage.score_window import checked_window
from streamconf.validation import whole_number

_BUFFER_NAMES = {
    "sliding": "sliding window, as streamconf keeps (simulated)",
    "frozen": "frozen set of scores (beta-binomial)",
    "growing": "growing set of scores (binomial)",
}


def plan(
    confidence_level: Annotated[
        list[float] | None, typer.Option(help="A level; repeat for several.", show_default="0.9")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(help="How far the true coverage may lie from the level.")
    ] = 0.02,
    certainty: Annotated[
        float, typer.Option(help="The chance of being within the tolerance, and within a range.")
    ] = 0.95,
    window: Annotated[
        int | None, typer.Option(help="The scores kept.", show_default="as many as needed")
    ] = None,
    labels: Annotated[int, typer.Option(help="The labels that coverage is measured on.")] = 1000,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say how many scores a level needs, and what coverage to expect by chance."""
    labels = whole_number("--labels", labels, 1, planning.MAX_LABELS)
    window = None if window is None else checked_window(window, "--window")
    plans = [
        _plan_level(level, tolerance, certainty, window, labels)
        for level in checked_levels(confidence_level or [0.9])
    ]
    if as_json:
        asked = {"tolerance": tolerance, "certainty": certainty, "labels": labels}
        print(json.dumps(asked | {"levels": plans}, indent=2))
        return
    for level in plans:
        print(_describe(level, tolerance, certainty, labels), end="\n\n")
    print("These figures are for split conformal prediction on independent scores of one law.")


def _plan_level(
    level: float, tolerance: float, certainty: float, window: int | None, labels: int
) -> dict[str, Any]:
    needed = planning.scores_needed(level, tolerance, certainty)
    window = window or needed
    ranges = {
        buffer: planning.coverage_range(window, labels, level, buffer, certainty)
        for buffer in _BUFFER_NAMES
        if buffer != "sliding" or window + labels <= planning.MAX_SIMULATED
    }
    return {
        "confidence_level": level,
        "scores_for_finite": planning.scores_for_finite(level),
        "scores_needed": needed,
        "window": window,
        "coverage_range": dict.fromkeys(_BUFFER_NAMES) | ranges,
    }


def _describe(level: dict[str, Any], tolerance: float, certainty: float, labels: int) -> str:
    lines = [
        f"Level {percent(level['confidence_level'])}%",
        f"  {level['scores_for_finite']:,} scores give a bounded interval.",
        f"  {level['scores_needed']:,} scores put its true coverage within ±{percent(tolerance)} "
        f"points, {percent(certainty)}% of the time.",
        f"  With {level['window']:,} scores, {percent(certainty)}% of runs of {labels:,} labels "
        "cover:",
    ]
    for buffer, name in _BUFFER_NAMES.items():
        shares = level["coverage_range"][buffer]
        text = " to ".join(f"{share:.2%}" for share in shares) if shares else "too long to simulate"
        lines.append(f"    {text:22}{name}")
    return "\n".join(lines)
