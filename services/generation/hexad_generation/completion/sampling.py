"""The paper's token choice: the language model's nucleus, reranked by the parser."""

from collections.abc import Callable

import numpy as np

from hexad_generation.completion.decoder import log_softmax
from hexad_generation.completion.schemas import Mix

# Candidate indices to the parser's log scores, at most 0.
Scorer = Callable[[np.ndarray], np.ndarray]
ROUNDS = (1, 6, None)  # candidates that the parser scores in each round


def top_k(logits: np.ndarray, count: int) -> np.ndarray:
    """Return the ids of the `count` highest logits, highest first."""
    top = np.argpartition(-logits, min(count, len(logits) - 1))[:count]
    return top[np.lexsort((top, -logits[top]))]


def nucleus(log_p: np.ndarray, options: Mix) -> np.ndarray:
    """Return the top-p, top-k nucleus as token ids, likeliest first, without banned tokens."""
    top = top_k(log_p, options.top_k)
    top = top[log_p[top] > -np.inf]
    return top[: np.searchsorted(np.exp(log_p[top]).cumsum(), options.top_p) + 1]


def choose(
    log_p: np.ndarray,
    scorer: Scorer | None,
    options: Mix,
    random: np.random.Generator,
) -> int:
    """Return a candidate's index: the argmax of, or a sample from, P^(1 - alpha) * score^alpha.

    Sampling uses the Gumbel-max trick. The parser's term is at most 0, so candidates that could not
    win even with that are never parsed.
    """
    alpha = options.alpha if scorer else 0
    lm_scores = (1 - alpha) * log_p.astype(float)
    if options.temperature:
        lm_scores += options.temperature * random.gumbel(size=len(lm_scores))
    if not scorer or not alpha or len(lm_scores) == 1:
        return int(lm_scores.argmax())
    weight = alpha / options.parser_temperature
    unscored, mixed = np.argsort(-lm_scores, kind="stable"), np.full(len(lm_scores), -np.inf)
    for count in ROUNDS:
        if len(scored := unscored[:count]):
            mixed[scored] = lm_scores[scored] + weight * scorer(scored)
            unscored = unscored[len(scored) :]
            unscored = unscored[lm_scores[unscored] > mixed.max()]
    return int(mixed.argmax())


def draw(log_p: np.ndarray, options: Mix, random: np.random.Generator) -> int:
    """Return the language model's own next token, from its nucleus."""
    tokens = nucleus(log_p, options)
    return int(tokens[choose(log_p[tokens], None, options, random)])


def spread(parser_scores: np.ndarray, options: Mix) -> float:
    """The paper's measure of how far the parser could move a step's distribution."""
    return round(float(np.ptp(np.exp(log_softmax(parser_scores / options.parser_temperature)))), 4)
