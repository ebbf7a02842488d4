"""The paper's choice of a token: the language model's nucleus, ranked again by the parser."""

from collections.abc import Callable

import numpy as np

from hexad_generation.completion.decoder import log_softmax
from hexad_generation.completion.schemas import Decoding

Judge = Callable[[np.ndarray], np.ndarray]  # candidates' indices to their fit: at best 0
ROUNDS = (1, 6, None)  # how many candidates the parser is asked about at a time


def likeliest(logits: np.ndarray, count: int) -> np.ndarray:
    top = np.argpartition(-logits, min(count, len(logits) - 1))[:count]
    return top[np.lexsort((top, -logits[top]))]


def nucleus(log_p: np.ndarray, options: Decoding) -> np.ndarray:
    """The fewest tokens that hold `top_p` of the probability, likeliest first. None is banned."""
    top = likeliest(log_p, options.top_k)
    top = top[log_p[top] > -np.inf]
    return top[: np.searchsorted(np.exp(log_p[top]).cumsum(), options.top_p) + 1]


def choose(
    log_p: np.ndarray, judge: Judge | None, options: Decoding, random: np.random.Generator
) -> int:
    """The best, or a draw, by P ** (1 - alpha) * score ** alpha.

    Adding Gumbel noise and taking the best is a draw from that product, normalised. The parser's
    share has a ceiling, so it is not asked about candidates that could not win even with that.
    """
    alpha = options.alpha if judge else 0
    own = (1 - alpha) * log_p.astype(float)
    if options.temperature:
        own += options.temperature * random.gumbel(size=len(own))
    if not judge or not alpha or len(own) == 1:
        return int(own.argmax())
    weight = alpha / options.parser_temperature
    waiting, mixed = np.argsort(-own, kind="stable"), np.full(len(own), -np.inf)
    for count in ROUNDS:
        if len(asked := waiting[:count]):
            mixed[asked] = own[asked] + weight * judge(asked)
            waiting = waiting[len(asked) :]
            waiting = waiting[own[waiting] > mixed.max()]
    return int(mixed.argmax())


def spread(judged: np.ndarray, options: Decoding) -> float:
    """The paper's measure of how far the parser could move a step's distribution."""
    return round(float(np.ptp(np.exp(log_softmax(judged / options.parser_temperature)))), 4)
