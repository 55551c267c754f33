"""Writes tiny/: random models as `transformers` and `peft` save them, their inputs, and what those compute."""

import json
import math
import shutil
import string
from pathlib import Path

import numpy as np
import originals
import peft
import tokenizers
import torch
import transformers
from PIL import ExifTags, Image
from safetensors.torch import save_file

TINY = Path(__file__).parent / "tiny"
Expected = dict[str, torch.Tensor]

# The tests have the same.
STEPS = 4
QUESTIONS = ["why", "and so"]
ANSWER_TOKENS = 8
TEMPERATURE, TOP_P = 2.0, 0.4

CHAT_TEMPLATE = (
    "{% if messages[0].role != 'system' %}{{ '<|im_start|>system\nbe kind<|im_end|>\n' }}{% endif %}"
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\n' }}"
    "{% if message.role == 'assistant' %}{% generation %}{{ message.content + '<|im_end|>' }}{% endgeneration %}"
    "{% else %}{{ message.content + '<|im_end|>' }}{% endif %}{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
CONVERSATIONS = [
    [("user", "hi"), ("assistant", "hello")],
    [("system", "no"), ("user", "a"), ("assistant", "b c"), ("user", "d"), ("assistant", "e")],
]
LINES = ["The cat sat on a mat", "dogs", "a dog sat on the cat on the mat on a dog on a cat", "Zebra cat", "a mat sat"]


def save_random(model: transformers.PreTrainedModel, name: str) -> None:
    """The usual start, with small weights, zero biases and unit variances, would hide most mistakes."""
    for key, tensor in model.state_dict().items():
        if key.endswith("running_var") or ("norm" in key.lower() and key.endswith("weight")):
            tensor.uniform_(0.5, 1.5)
        elif tensor.is_floating_point():
            tensor.normal_(std=1.5 / math.sqrt(tensor[0].numel()) if tensor.dim() > 1 else 0.2)
    model.train(False)
    model.save_pretrained(TINY / name)
    (TINY / name / "generation_config.json").unlink(missing_ok=True)


def llama() -> Expected:
    sizes = {"hidden_size": 16, "intermediate_size": 20, "num_hidden_layers": 2, "max_position_embeddings": 96}
    sizes |= {"vocab_size": 30, "num_attention_heads": 4, "num_key_value_heads": 2, "rope_theta": 50}
    model, untied = (
        transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, rms_norm_eps=1e-2, tie_word_embeddings=tied))
        for tied in (True, False)
    )
    save_random(model, "llama")
    save_random(untied, "llama-untied")

    letters = tokenizers.models.BPE({letter: i for i, letter in enumerate(string.ascii_lowercase + " \n")}, [])
    backend = tokenizers.Tokenizer(letters)
    backend.decoder = tokenizers.decoders.Fuse()
    backend.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    backend.save(str(TINY / "llama/tokenizer.json"), pretty=False)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|im_end|>", pad_token="<|im_end|>", chat_template=CHAT_TEMPLATE
    )

    prompt = originals.prompt(tokenizer, [{"role": "user", "content": QUESTIONS[0]}])
    answers = originals.answers(model, tokenizer, QUESTIONS, ANSWER_TOKENS)
    assert len(set(answers[0])) > 3 and answers[0] != answers[1], answers
    logits = originals.logits(model, prompt)
    kept = transformers.TopPLogitsWarper(TOP_P)(torch.tensor([prompt]), logits[-1:] / TEMPERATURE)
    expected = {"prompt": torch.tensor(prompt), "logits": logits, "untied": originals.logits(untied, prompt)}
    expected |= {"answers": torch.tensor(answers), "top_p": kept.softmax(-1)}

    lora = peft.LoraConfig(r=2, lora_alpha=6, target_modules=["q_proj", "v_proj", "up_proj"], task_type="CAUSAL_LM")
    adapted = peft.get_peft_model(model, lora)
    matrices = [parameter for parameter in adapted.parameters() if parameter.requires_grad]
    for matrix in matrices:
        torch.nn.init.normal_(matrix, std=0.2)
    adapted.save_pretrained(TINY / "adapter")
    (TINY / "adapter/README.md").unlink()
    expected["adapted"] = originals.logits(adapted, prompt)

    chats = [[{"role": role, "content": content} for role, content in chat] for chat in CONVERSATIONS]
    (TINY / "conversations.jsonl").write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    batch = tokenizer.apply_chat_template(chats, padding=True, return_assistant_tokens_mask=True, return_tensors="pt")
    labels = batch["input_ids"].masked_fill(batch.pop("assistant_masks") == 0, -100)
    groups = [{"params": matrices, "lr": 1e-2}]
    expected["losses"] = originals.train(groups, lambda: adapted(**batch, labels=labels).loss, STEPS, max_norm=1.0)
    return expected


def bert() -> Expected:
    words = "[PAD] [UNK] [CLS] [SEP] [MASK] the a cat dog ##s sat on mat".split()
    sizes = {"hidden_size": 12, "intermediate_size": 20, "num_hidden_layers": 2, "num_attention_heads": 3}
    config = transformers.BertConfig(**sizes, vocab_size=len(words), max_position_embeddings=16, layer_norm_eps=1e-2)
    model, folder, limit = transformers.BertModel(config), TINY / "bert", 10
    save_random(model, "bert")

    tokenizer = transformers.BertTokenizer({word: i for i, word in enumerate(words)})
    expected = {"vectors": originals.embeddings(model, tokenizer, LINES, limit)}
    # The published file has such settings too, and they must not count.
    tokenizer.backend_tokenizer.enable_padding(length=12)
    tokenizer.backend_tokenizer.enable_truncation(5)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)

    (folder / "1_Pooling").mkdir()
    stages = ["Transformer", "Pooling", "Normalize"]
    for name, settings in {
        "modules.json": [{"type": f"sentence_transformers.models.{stage}"} for stage in stages],
        "sentence_bert_config.json": {"max_seq_length": limit, "do_lower_case": False},
        "1_Pooling/config.json": {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True},
    }.items():
        (folder / name).write_text(json.dumps(settings) + "\n")
    (TINY / "lines.txt").write_text("\n".join(LINES) + "\n")
    return expected


def noise(width: int, height: int, mode: str = "RGB") -> Image.Image:
    return Image.fromarray(torch.randint(256, (height, width, 4), dtype=torch.uint8).numpy()).convert(mode)


def pictures() -> list[Path]:
    """Writes the pictures, and gives those of the classes, which all decoders read alike."""
    labelled = {
        "ant/wide.png": noise(47, 29),
        "ant/grey.png": noise(23, 41, "L"),
        "ant/small.bmp": noise(7, 9),
        "bee/alpha.png": noise(22, 22, "RGBA"),
        "bee/palette.gif": noise(21, 12, "P"),
        "bee/square.webp": noise(16, 16),
    }
    for name, image in labelled.items():
        (TINY / "pictures" / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(TINY / "pictures" / name, lossless=True)
    Image.fromarray(np.asarray(labelled["ant/grey.png"]).astype(np.uint16) * 257).save(TINY / "grey-16-bit.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    noise(30, 20).save(TINY / "turned.jpg", exif=exif, subsampling=0)
    return [TINY / "pictures" / name for name in sorted(labelled)]


def resnet() -> Expected:
    processor = transformers.ConvNextImageProcessorPil(
        size={"shortest_edge": 16}, crop_pct=0.875, image_mean=[0.5, 0.4, 0.3], image_std=[0.2, 0.25, 0.3]
    )
    processor.save_pretrained(TINY / "resnet")
    images = originals.pixels(processor, pictures())
    expected = {"images": images, "turned": originals.pixels(processor, [TINY / "turned.jpg"])}

    def make(name: str, **settings: object) -> transformers.ResNetForImageClassification:
        config = transformers.ResNetConfig(embedding_size=4, id2label={0: "ant", 1: "bee"}, **settings)
        model = transformers.ResNetForImageClassification(config)
        save_random(model, name)
        expected[name] = model(images).logits.detach()
        return model

    make("resnet-bottleneck", hidden_sizes=[8, 12], depths=[1, 2], downsample_in_first_stage=True)
    model = make("resnet", hidden_sizes=[4, 6], depths=[2, 1], layer_type="basic")
    model.train(True)
    groups = [{"params": model.resnet.parameters(), "lr": 1e-3}, {"params": model.classifier.parameters(), "lr": 1e-2}]
    labels = torch.tensor([0, 0, 0, 1, 1, 1])
    expected["losses"] = originals.train(groups, lambda: model(images, labels=labels).loss, STEPS, max_norm=math.inf)
    model.train(False)
    return expected | {"tuned": model(images).logits.detach()}


def main() -> None:
    shutil.rmtree(TINY, ignore_errors=True)
    for make in (llama, bert, resnet):
        torch.manual_seed(1)
        expected = {name: tensor.contiguous() for name, tensor in make().items()}
        save_file(expected, TINY / f"{make.__name__}.safetensors")


if __name__ == "__main__":
    main()
