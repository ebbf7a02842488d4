import os
import sys

import litserve

from network import BATCHED, run


class Tiny(litserve.LitAPI):
    def decode_request(self, request: dict) -> list[float]:
        return request["x"]

    def predict(self, x: list) -> list:
        return run(x).tolist() if BATCHED else run([x])[0].tolist()

    def encode_response(self, output: list[float]) -> dict:
        return {"y": output}


if __name__ == "__main__":
    api = Tiny(max_batch_size=32, batch_timeout=0.002) if BATCHED else Tiny()
    workers = int(os.environ["TINY_WORKERS"])
    server = litserve.LitServer(api, accelerator="cpu", workers_per_device=workers)
    server.run("127.0.0.1", int(sys.argv[1]), log_level="error", generate_client_file=False)
