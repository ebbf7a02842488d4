"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

BAR_AFTER, LINE_EVERY = 0.5, 30  # seconds; quick work shows nothing, and never imports rich


class Meter:
    """Call it with the amount of work done since the last call. `total` may grow meanwhile."""

    def __init__(self, label: str, unit: str, total: float = 0, done: float = 0) -> None:
        self.label, self.unit, self.total, self.done = label, unit, total, done
        self._terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (BAR_AFTER if self._terminal else LINE_EVERY)
        self._bar: Progress | None = None

    def __call__(self, amount: float = 1) -> None:
        self.done += amount
        if time.monotonic() < self._due:
            return
        count = f"{self.done:,.0f} of {self.total:,.0f} {self.unit}"
        if self._terminal:
            bar = self._bar = self._bar or self._start()
            bar.update(bar.task_ids[0], completed=self.done, total=self.total, count=count)
        else:
            say(f"{self.label}: {count}")
        self._due = time.monotonic() + (0.1 if self._terminal else LINE_EVERY)

    def _start(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

        label = TextColumn("{task.description}", markup=False)
        columns = label, BarColumn(), TextColumn("{task.fields[count]}"), TimeRemainingColumn()
        bar = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        bar.add_task(self.label, count="")
        bar.start()
        return bar

    def hide(self) -> None:
        """Take the bar off the terminal, so that something else can be printed there."""
        if self._bar:
            self._bar.stop()
            self._bar = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.hide()


def printable(text: str) -> str:
    """Users' text, with nothing left in it that a terminal would act on."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def say(message: str) -> None:
    """Print a line on standard error."""
    print(printable(message), file=sys.stderr, flush=True)
