"""What `check` found, laid out for the terminal."""

from ..report.outcome import Outcome
from ..report.spelling import count_text, share_text
from ..report.words import verdict_of
from ._summary_text import console, print_table

_MOST_EVENTS = 10


def print_outcome(outcome: Outcome) -> None:
    verdict, shown = verdict_of(outcome), outcome.main_events(_MOST_EVENTS)
    shares = ", ".join(f"{share_text(share)} {name}" for name, share in outcome.shares.items())
    lines = [f"{verdict.headline}.", f"{count_text(outcome.rows, 'row')}: {shares}."]
    console().print("\n".join([*lines, *verdict.cautions]), soft_wrap=True)
    total = len(outcome.events)
    print_table(
        f"\nThe {len(shown)} main events of {total:,}" if len(shown) < total else "",
        ("Onset", "Lasted", "Outputs", "Likely cause", "Confidence", "Size"),
        [
            (
                each.onset,
                each.lasted,
                ", ".join(each.outputs),
                each.cause,
                each.confidence,
                each.size,
            )
            for each in shown
        ],
    )
    if verdict.event:
        console().print(f"{verdict.event.cause}: {verdict.event.advice}", soft_wrap=True)
