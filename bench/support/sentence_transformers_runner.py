"""`python -I sentence_transformers_runner.py MODEL TEXTS.json VECTORS.npy`: prints, as JSON, the
texts a second of sentence-transformers at several settings.

It runs apart because sentence-transformers needs an older `tokenizers` than users have. Without
`-I`, that would take this folder's `datasets` for Hugging Face's.
"""

import json
import sys
import time
from pathlib import Path
from statistics import median

# Its default is first.
BATCH_SIZES = (32, 256)
REPEATS = 3


def main(model_name: str, texts_file: str, vectors_file: str) -> None:
    import numpy as np
    from sentence_transformers import SentenceTransformer

    texts = json.loads(Path(texts_file).read_text("utf-8"))
    model = SentenceTransformer(model_name)
    np.save(vectors_file, model.encode(texts, normalize_embeddings=True))

    def rate(size: int) -> float:
        began = time.perf_counter()
        model.encode(texts, batch_size=size, normalize_embeddings=True)
        return len(texts) / (time.perf_counter() - began)

    rates = {}
    for precision, convert in (("full", model.float), ("half", model.half)):
        convert()
        for size in BATCH_SIZES:
            setting = f"{model.device.type}, {precision} precision, batches of {size}"
            rates[setting] = median(rate(size) for _ in range(REPEATS))
    print(json.dumps(rates))


if __name__ == "__main__":
    main(*sys.argv[1:])
