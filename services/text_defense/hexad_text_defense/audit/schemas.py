"""What text-audit takes and gives, and what its bundle holds."""

from typing import Literal

from pydantic import Field

from hexad.models.config import ModelConfig
from hexad.models.pretrained import Pretrained
from hexad.task import Output
from hexad_text_defense.rows import Columns


class AuditConfig(ModelConfig):
    design: Literal[1] = 1
    encoder: Pretrained


class Auditing(Columns):
    method: Literal["triggers", "labels", "spectral", "clusters"] = Field(
        "triggers", description="the others are for comparison, and flag rows of any data set"
    )
    strict: bool = Field(
        False, description="also flag groups that a quirk of clean data could explain"
    )
    share: float = Field(
        0.05, gt=0, lt=1, description="of the rows, for labels and spectral to flag"
    )


class Verdict(Output):
    suspicion: float = Field(description="from 0 to 1, for ranking; over 0.5 if flagged")
    flagged: bool = Field(description="worth removing")
    reason: str = Field(description="empty if there is nothing to say")
    group: str | None = Field(description="what it shares with other suspects")
