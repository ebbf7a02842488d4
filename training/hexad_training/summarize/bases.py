"""The pretrained networks that a model starts from."""

from hexad.models.pretrained import Pretrained

RANK = 4  # of the summariser's adapter
ENCODER = Pretrained(
    role="encoder",
    name="FacebookAI/roberta-base",
    revision="e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    loader="AutoModel",
    changes={"add_pooling_layer": False},
)
SUMMARISER = Pretrained(
    role="summariser",
    name="google/flan-t5-base",
    revision="7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    loader="AutoModelForSeq2SeqLM",
)
EMBEDDER = Pretrained(
    role="embedder",
    name="sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    loader="AutoModel",
)
WHISPER = Pretrained(
    role="whisper",
    name="openai/whisper-small",
    revision="973afd24965f72e36ca33b3055d56a652f456b4d",
    loader="AutoModelForSpeechSeq2Seq",
)
