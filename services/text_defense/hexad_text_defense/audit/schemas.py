"""What text-audit takes and gives, and what its bundle holds."""

from typing import Literal

from pydantic import Field

from hexad.models.config import ModelConfig
from hexad.models.pretrained import Pretrained
from hexad.task import Output
from hexad_text_defense.rows import Columns

Verdict = Literal["clean", "review", "poisoned"]


class AuditConfig(ModelConfig):
    """An audit's bundle names only its sentence encoder."""

    design: Literal[1] = 1
    encoder: Pretrained


class Auditing(Columns):
    """The options of text-audit."""

    method: Literal["triggers", "labels", "spectral", "clusters"] = Field(
        "triggers", description="the others are for comparison, and flag rows of any data set"
    )
    strict: bool = Field(
        False, description="also flag groups that a quirk of clean data could explain"
    )
    share: float = Field(
        0.05, gt=0, lt=1, description="of the rows, for labels and spectral to flag"
    )


class Finding(Output):
    """What the audit says of one row. Results that 0.1.0 stored lack the fields with defaults."""

    suspicion: float = Field(description="of a backdoor, from 0 to 1; over 0.5 if flagged")
    flagged: bool = Field(description="worth removing")
    reason: str = Field(description="empty if there is nothing to say")
    group: str | None = Field(description="what it shares with other suspects")
    label_doubt: float | None = Field(None, description="the probability that its label is wrong")
    suggested_label: str | None = Field(None, description="the likeliest label, perhaps its own")
    near_duplicates: int | None = Field(
        None, description="a number shared by texts that are nearly the same, with unlike labels"
    )
    verdict: Verdict | None = Field(None, description="on the whole data set")
