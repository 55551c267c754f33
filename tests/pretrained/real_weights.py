"""Compares the llama, embed and resnet examples with the originals, on the real weights.

It needs torch, transformers, peft and pillow, and downloads the three models.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import originals
import torch
import transformers
from peft import PeftModel
from PIL import Image

ROOT = Path(__file__).parents[2]
TOLERANCE = 1e-3
QUESTIONS = ["A café opened in 1652. What did it sell?", "Name three fruits."]
ANSWER_TOKENS = 20


@dataclass(frozen=True)
class Example:
    command: list[str]
    scratch: Path

    def run(self, *arguments: object, typed: str = "") -> str:
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, input=typed, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout

    def agrees(self, what: str, expected: torch.Tensor, *arguments: object) -> bool:
        """Whether the task that `arguments` name writes the `expected` array."""
        self.run(*arguments, "--output", self.scratch / "result.npy")
        result = np.load(self.scratch / "result.npy")
        assert result.shape == expected.shape, f"{what}: {result.shape} is not {expected.shape}"
        difference = float(np.abs(result - expected.detach().numpy()).max())
        print(f"{what}: the largest difference is {difference:.1e}, and {TOLERANCE:.0e} is allowed")
        return difference <= TOLERANCE


def llama(example: Example) -> Iterator[bool]:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.LlamaForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompt = originals.prompt(tokenizer, [{"role": "user", "content": QUESTIONS[0]}])
    yield example.agrees("llama, logits", originals.logits(model, prompt), "logits", QUESTIONS[0])

    text = example.run("chat", "--temperature=0", f"--tokens={ANSWER_TOKENS}", typed="\n".join(QUESTIONS))
    answers = originals.answers(model, tokenizer, QUESTIONS, ANSWER_TOKENS)
    expected = "".join(f"{tokenizer.decode(answer)}\n" for answer in answers)
    print(f"llama, greedy answers: {text!r}", "agree" if text == expected else f"!= {expected!r}")
    yield text == expected

    folder = example.scratch / "adapter"
    example.run("finetune", ROOT / "examples/llama/pirate.jsonl", "--steps=3", "--output", folder)
    adapted = originals.logits(PeftModel.from_pretrained(model, folder), prompt)
    yield example.agrees("llama, with situ's adapter", adapted, "logits", QUESTIONS[0], "--adapter", folder)


def embed(example: Example) -> Iterator[bool]:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(name), transformers.BertModel.from_pretrained(name)
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    # The last line is longer than the model reads.
    lines = [line.strip() for line in text.splitlines() if line.strip()] + [" ".join(text.split())]
    (example.scratch / "lines.txt").write_text("\n".join(lines), encoding="utf-8")
    expected = originals.embeddings(model, tokenizer, lines, limit=256)
    yield example.agrees(f"embed, {len(lines)} vectors", expected, "vectors", example.scratch / "lines.txt")


def resnet(example: Example) -> Iterator[bool]:
    pictures, tuned = example.scratch / "pictures", example.scratch / "tuned"
    for label, (width, height) in {"wide": (641, 427), "tall": (150, 333)}.items():
        (pictures / label).mkdir(parents=True)
        colours = [Image.effect_mandelbrot((width, height), (-2, -1.2, 0.8, 1.2), depth) for depth in (8, 20, 60)]
        Image.merge("RGB", colours).save(pictures / label / "picture.png")

    def agrees(what: str, source: object, picture: Path) -> bool:
        model = transformers.ResNetForImageClassification.from_pretrained(source)
        images = originals.pixels(transformers.ConvNextImageProcessorPil.from_pretrained(source), [picture])
        return example.agrees(what, model(images).logits[0], "logits", picture, "--model", source)

    for label in ("wide", "tall"):
        yield agrees(f"resnet, logits of a {label} picture", "microsoft/resnet-18", pictures / label / "picture.png")
    example.run("finetune", pictures, "--epochs=2", "--output", tuned)
    yield agrees("resnet, from the folder that situ wrote", tuned, pictures / "wide/picture.png")


def main() -> None:
    comparisons = {compare.__name__: compare for compare in (llama, embed, resnet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=comparisons, help="one example instead of all")
    parser.add_argument("--device", default="cpu", help="where the examples run; the originals use the CPU")
    parser.add_argument("--programs", type=Path, help="the folder of the built examples; without it, cargo builds them")
    options = parser.parse_args()
    verdicts: list[bool] = []
    for name in [options.only] if options.only else comparisons:
        cargo = ["cargo", "run", "--quiet", "--release", f"--manifest-path={ROOT / 'Cargo.toml'}", "--example", name]
        program = [str(options.programs / name)] if options.programs else [*cargo, "--"]
        with tempfile.TemporaryDirectory() as scratch:
            verdicts += comparisons[name](Example([*program, "--device", options.device], Path(scratch)))
    if not all(verdicts):
        sys.exit("an example and its original disagree")


if __name__ == "__main__":
    main()
