"""The task text-audit."""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from typing import IO

from hexad.files import Source
from hexad.io import media_types, views
from hexad.io.writers import write_zip
from hexad.models.store import Bundle
from hexad.records import column_records
from hexad.task import Kind, Progress, Record, Result, Task, Writer
from hexad_text_defense.audit import pages
from hexad_text_defense.audit.auditor import Auditor, DataSet
from hexad_text_defense.audit.cleaned_copy import cleaned_copy, with_file
from hexad_text_defense.audit.console import AuditView
from hexad_text_defense.audit.schemas import Auditing, Finding
from hexad_text_defense.rows import Row


def write_folder(given: Iterable[Result[Row, Finding]], out: IO[bytes]) -> None:
    """A zip of the results, the report and the cleaned copy."""
    results, page = list(given), BytesIO()
    views.write_html(TextAudit, "text-audit", "", results, page)
    write_zip(results, out, **{"report.html": page.getvalue()}, **cleaned_copy(results))


class TextAudit(Task[Row, Auditing, Finding]):
    """Find the rows of a labelled data set that plant a backdoor, or have a wrong label."""

    input, options, output = Row, Auditing, Finding
    kind, unit = Kind.WHOLE_SET, "rows"
    example_files = ("text/diners.csv",)
    view = AuditView
    downloads = {"csv": "Every row's finding", "zip": "Report and cleaned data"}
    writers = {
        "txt": Writer(media_types.TEXT, pages.write_plain),
        "zip": Writer(media_types.ZIP, write_folder),
    }

    @classmethod
    def read(cls, sources: Sequence[Source], options: Auditing) -> Iterator[Record]:
        """A record for each row of each file, from the columns that the options name."""
        columns = {"text": [options.text_column], "label": [options.label_column]}
        for source in sources:
            yield from with_file(source, column_records(source, Row, columns))

    def load(self, bundle: Bundle, device: str) -> None:
        """Open the sentence encoder."""
        self.auditor = Auditor(bundle, device)

    def predict(self, batch: Sequence[Row], options: Auditing, progress: Progress) -> list[Finding]:
        """A finding for each row of the `batch`, which is one whole data set."""
        data = DataSet(batch)
        return self.auditor.judge(data, self.auditor.embed(data.texts, progress), options)
