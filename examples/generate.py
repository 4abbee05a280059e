# SPDX-License-Identifier: Apache-2.0
"""Stream text from a language model that litert-torch has exported, and print its speed.

    pip install "tokenizers>=1"
    python examples/generate.py model.tflite tokenizer.json "The capital of France is"

The model has the signatures "decode" and "prefill_N". They share one key-value cache, which they
update in place.
"""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from linnet import Interpreter
from linnet.interpreter import TensorDetails
from numpy.typing import NDArray
from tokenizers import Tokenizer

Arrays = dict[str, NDArray[Any]]


class Step:
    """One signature, bound to its arrays."""

    def __init__(self, interpreter: Interpreter, signature: str, cache: Arrays) -> None:
        def arrays_for(tensors: dict[str, TensorDetails]) -> Arrays:
            arrays = {name: np.zeros(t["shape"], t["dtype"]) for name, t in tensors.items()}
            for name in arrays:
                if name.startswith("kv_cache"):
                    arrays[name] = cache.setdefault(name, arrays[name])
            return arrays

        self.runner = interpreter.get_signature_runner(signature)
        self.inputs = arrays_for(self.runner.get_input_details())
        self.outputs = arrays_for(self.runner.get_output_details())
        self.runner.bind(self.inputs, self.outputs)
        self.width = self.inputs["tokens"].size
        self.capacity = self.inputs["mask"].shape[-1]

    def run(self, tokens: Sequence[int], position: int) -> None:
        """Padding after `tokens` leaves garbage in the cache, which later steps overwrite."""
        positions = position + np.arange(self.width)
        self.inputs["tokens"].flat[: len(tokens)] = tokens
        self.inputs["input_pos"][:] = positions
        self.inputs["mask"][:] = np.where(np.arange(self.capacity) <= positions[:, None], 0, -1e30)
        self.runner.invoke()


class LanguageModel:
    def __init__(self, path: Path, threads: int | None) -> None:
        interpreter = Interpreter(path, num_threads=threads)
        prefill = next(key for key in interpreter.get_signature_list() if key.startswith("prefill"))
        cache: Arrays = {}
        self.decode = Step(interpreter, "decode", cache)
        self.prefill = Step(interpreter, prefill, cache)

    def continuation(self, prompt: Sequence[int]) -> Iterator[int]:
        """The likeliest next tokens, until the cache is full."""
        tokens, done, width = list(prompt), 0, self.prefill.width
        # Prefill gives no logits, so it leaves the last token to decode.
        while done < len(tokens) - 1 and done + width <= self.prefill.capacity:
            chunk = tokens[done:-1][:width]
            self.prefill.run(chunk, done)
            done += len(chunk)
        for position in range(done, self.decode.capacity):
            self.decode.run([tokens[position]], position)
            if position == len(tokens) - 1:
                tokens.append(int(self.decode.outputs["logits"].argmax()))
                yield tokens[-1]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("tokenizer", help="the model's tokenizer.json")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=128, help="the most to generate")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()

    tokenizer = Tokenizer.from_file(args.tokenizer).compile()
    endings = {i for i, token in tokenizer.added_tokens.items() if token.special}
    prompt = tokenizer.encode(args.prompt).ids
    start = time.perf_counter()
    model = LanguageModel(args.model, args.threads)
    if not 0 < len(prompt) <= model.decode.capacity:
        parser.error(f"the prompt must have 1 to {model.decode.capacity} tokens, not {len(prompt)}")

    stream, times = tokenizer.decode_stream(), []
    for token in islice(model.continuation(prompt), max(args.tokens, 1)):
        times.append(time.perf_counter())
        if token in endings:
            break
        print(stream.step(token) or "", end="", flush=True)
    print()
    print(f"first token after {times[0] - start:.2f} s", file=sys.stderr)
    if len(times) > 1:
        print(f"{(len(times) - 1) / (times[-1] - times[0]):.1f} tokens per second", file=sys.stderr)


if __name__ == "__main__":
    main()
