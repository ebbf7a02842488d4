import os

import bentoml

from network import BATCHED, run


@bentoml.service(
    workers=int(os.environ["TINY_WORKERS"]),
    metrics={"enabled": False},
    logging={"access": {"enabled": False}},
)
class Tiny:
    @bentoml.api(batchable=BATCHED, max_batch_size=32)
    def predict(self, x: list[list[float]]) -> list[list[float]]:
        return run(x).tolist()
