"""Sentence vectors from all-MiniLM-L6-v2, on the numpy layers that Crucible's `nli` extra runs."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from threadpoolctl import ThreadpoolController
from tokenizers import Tokenizer

from actor.judges.encoder import Array, Encoder

MAX_TOKENS = 256  # Where the model's publishers cut a text.


class MiniLM(Encoder):
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        self.weights = load_file(folder / "model.safetensors")
        self.pools = ThreadpoolController()
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)

    def embed(self, text: str) -> Array:
        """A unit vector. One text at a time on one thread, so that it depends on nothing but the text."""
        ids = self.tokenizer.encode(text).ids
        x = self.weights["embeddings.word_embeddings.weight"][ids]
        x += self.weights["embeddings.position_embeddings.weight"][: len(ids)]
        x += self.weights["embeddings.token_type_embeddings.weight"][0]
        x = self._norm(x, "embeddings.LayerNorm")
        with self.pools.limit(limits=1, user_api="blas"):
            for layer in range(self.config["num_hidden_layers"]):
                x = self._layer(x, f"encoder.layer.{layer}", len(ids))
        mean = x.mean(axis=0, dtype=np.float32)
        return mean / np.linalg.norm(mean)
