"""From utterances to minutes, with the model at HEXAD_LLM_URL finding and writing everything."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from hexad.errors import BadInput
from hexad.runtime.llm import Endpoint
from hexad_summarize.llm import prompts, topics
from hexad_summarize.llm.answers import Answer, Chat, Claim, batches, tokens
from hexad_summarize.llm.checks import Checker, Item, Kind
from hexad_summarize.llm.evidence import passage
from hexad_summarize.llm.merging import final_items
from hexad_summarize.minutes.schemas import ActionItem, Decision, Line, Minutes, MinutesOptions
from hexad_summarize.text.dates import due_date
from hexad_summarize.text.language import foreign_language
from hexad_summarize.text.sentences import clean
from hexad_summarize.text.transcript import Utterance

OVERLAP = 0.2  # of a window repeats the one before, so that a request and its answer meet
PIECE_CHARACTERS = 600  # a longer utterance is shown as several lines with one number
WINDOWS_A_STEP = 16  # asked for at once, which is all that a cancelled job leaves running
Numbered = tuple[int, str]


@dataclass(frozen=True)
class Window:
    """Numbered lines for one prompt. The first `repeated` were in the window before."""

    lines: list[Numbered]
    repeated: int = 0

    @property
    def texts(self) -> list[str]:
        """The lines as the model sees them."""
        return [text for _, text in self.lines]

    @property
    def shown(self) -> range:
        """The utterances that it has."""
        return range(self.lines[0][0], self.lines[-1][0] + 1)

    def halves(self) -> list["Window"]:
        """Two windows with its new lines between them, or itself if it has only one."""
        middle = (self.repeated + len(self.lines)) // 2
        if middle == self.repeated:
            return [self]
        back = min(2, middle)
        return [
            Window(self.lines[:middle], self.repeated),
            Window(self.lines[middle - back :], back),
        ]


def write_minutes(
    said: Sequence[Utterance],
    endpoint: Endpoint,
    options: MinutesOptions,
    progress: Callable[[float], None],
) -> Minutes:
    """The checked minutes of a meeting in any language. `progress` is told of each share done."""
    if not any(clean(each.text) for each in said):
        raise BadInput("there is no speech in it; check that this is the meeting's transcript")
    chat = Chat(endpoint, options.context_tokens, _instructions(options), progress)
    read = list(_read(list(windows(said, chat.room)), chat))
    language = foreign_language(" ".join(each.text for each in said))
    written = " ".join(span.summary for span in _sections(read))
    translated = (
        bool(options.instructions and written.strip()) and foreign_language(written) != language
    )
    checker = Checker(said, language, translated)
    items = final_items(list(_items(read, checker)), chat, checker)
    spans, summary = _sections(read), read[0][1].summary
    if len(read) > 1:
        spans, summary = topics.overview(spans, len(said), chat)
    found = topics.checked_topics(spans, items, checker)
    summary = topics.checked_text(summary, passage(said), items, checker)

    def actions(kind: Kind) -> list[ActionItem]:
        return [
            ActionItem(
                text=x.text,
                owner=x.owner,
                due=x.due,
                due_date=due_date(x.due_english, options.date),
                evidence=x.lines,
                score=x.score,
            )
            for x in items
            if x.kind == kind
        ]

    cited = sorted({n for item in items for n in item.lines})
    return Minutes(
        summary=summary or " ".join(topic.summary for topic in found),
        topics=found,
        decisions=[
            Decision(text=x.text, outcome=x.outcome, vote=x.vote, evidence=x.lines, score=x.score)
            for x in items
            if x.kind == "decision"
        ],
        action_items=actions("action"),
        possible_items=actions("possible"),
        speakers=list(dict.fromkeys(each.speaker for each in said if each.speaker)),
        lines=[Line(index=n, **said[n].model_dump()) for n in cited],
        written_by=endpoint.model,
        notes=checker.notes,
    )


def _instructions(options: MinutesOptions) -> str | None:
    aim = options.topics and f"Aim for {options.topics} topics in the whole meeting."
    return " ".join(filter(None, [aim or None, options.instructions])) or None


def windows(said: Sequence[Utterance], room: int) -> Iterator[Window]:
    """Overlapping windows of about `room` tokens at most, which between them have every line."""
    lines = [
        (n, f"[{n}] {each.speaker}: {piece}" if each.speaker else f"[{n}] {piece}")
        for n, each in enumerate(said)
        for piece in textwrap.wrap(
            each.text, min(PIECE_CHARACTERS, room // 2), break_on_hyphens=False
        )
    ]
    whole = sum(tokens(text) for _, text in lines) <= room
    overlap = 0 if whole else round(room * OVERLAP)
    repeated: list[Numbered] = []
    for new in batches(((line, line[1]) for line in lines), room - overlap):
        yield Window([*repeated, *new], len(repeated))
        repeated = next(batches(((line, line[1]) for line in reversed(new)), overlap))[::-1]
        repeated = repeated if tokens(repeated[-1][1]) <= overlap else []


def _read(found: Sequence[Window], chat: Chat) -> Iterator[tuple[Window, Answer]]:
    for start in range(0, len(found), WINDOWS_A_STEP):
        step = found[start : start + WINDOWS_A_STEP]
        answers = chat.attempts(prompts.WINDOW, [window.texts for window in step])
        for window, answer in zip(step, answers, strict=True):
            if answer is not None:
                yield window, answer
                continue
            halves = window.halves()  # its answer may have been too long to finish
            texts = [half.texts for half in halves]
            yield from zip(halves, chat.answers(prompts.WINDOW, texts), strict=True)
        chat.progress(0.9 * len(step) / len(found))


def _items(read: Sequence[tuple[Window, Answer]], checker: Checker) -> Iterator[Item]:
    for number, (window, answer) in enumerate(read):
        claims: dict[Kind, list[Claim]] = {
            "action": answer.action_items,
            "possible": answer.possible_items,
            "decision": answer.decisions,
            "withdrawal": answer.withdrawals,
        }
        for kind, listed in claims.items():
            # Some models fill an empty list with the prompt's blank example.
            given = (claim for claim in listed if claim.text or claim.quote)
            yield from filter(None, (checker.item(x, kind, window.shown, number) for x in given))


def _sections(read: Sequence[tuple[Window, Answer]]) -> list[topics.Span]:
    """Each window's topics, from its first new line on."""
    found: list[topics.Span] = []
    for window, answer in read:
        first = window.lines[window.repeated][0] if found else 0
        found += topics.spans(answer, range(first, window.shown.stop))
    return found
