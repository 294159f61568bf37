"""Jobs that run out of memory on a card of 80 to 140 GiB. Each takes the lines of a fix, and uses them as they stand.

usage: failing.py JOB [LINE...]
"""

from __future__ import annotations

import os
import sys
import tempfile
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader

STEPS = 3
FIX = sys.argv[2:]


def fixed(**settings: Any) -> dict[str, Any]:
    """Applies the fix to a job's settings. A line is a statement, keyword arguments, or a call that has them."""
    for line in FIX:
        if line.startswith("Accelerator("):
            settings.update(eval(line, {"Accelerator": dict}))
        elif " = " in line or "//=" in line:
            exec(line, {}, settings)
        else:
            settings.update(eval(f"dict({line})", {}, settings))
    return settings


def tokens(length: int) -> list[dict[str, Any]]:
    return [dict.fromkeys(("input_ids", "labels"), torch.randint(5, 30000, (length,)))] * 4096


def t5_trainer() -> None:
    from transformers import T5Config, T5ForConditionalGeneration, Trainer, TrainingArguments

    with torch.device("cuda"):
        model = T5ForConditionalGeneration(
            T5Config(d_model=768, d_ff=3072, num_layers=12, num_heads=12, decoder_start_token_id=0)
        )
    settings = fixed(per_device_train_batch_size=96, max_steps=STEPS, bf16=True, report_to="none", save_strategy="no")
    Trainer(model, TrainingArguments(tempfile.mkdtemp(), **settings), train_dataset=tokens(512)).train()


def bert_accelerate() -> None:
    from accelerate import Accelerator
    from transformers import BertConfig, BertForMaskedLM

    settings = fixed(batch_size=384, gradient_accumulation_steps=1)
    accelerator = Accelerator(mixed_precision="bf16", gradient_accumulation_steps=settings["gradient_accumulation_steps"])
    model = BertForMaskedLM(BertConfig())
    loader = DataLoader(tokens(512), batch_size=settings["batch_size"])
    model, optimizer, loader = accelerator.prepare(model, torch.optim.AdamW(model.parameters()), loader)
    for _, batch in zip(range(STEPS * settings["gradient_accumulation_steps"]), loader):
        with accelerator.accumulate(model):
            accelerator.backward(model(**batch).loss)
            optimizer.step()
            optimizer.zero_grad()


def segmenter_lightning() -> None:
    import lightning
    from torchvision.models.segmentation import fcn_resnet50

    def training_step(self: Any, batch: Any) -> Any:
        return self.net(batch)["out"].square().mean()

    def configure_optimizers(self: Any) -> Any:
        return torch.optim.SGD(self.parameters(), lr=1e-4, momentum=0.9)

    methods = {"training_step": training_step, "configure_optimizers": configure_optimizers}
    module = type("Segmenter", (lightning.LightningModule,), methods)()
    module.net = fcn_resnet50(weights_backbone=None)
    settings = fixed(batch_size=256, accumulate_grad_batches=1)
    loader = DataLoader([torch.zeros(3, 512, 512)] * 1024, batch_size=settings.pop("batch_size"))
    lightning.Trainer(devices=1, max_steps=STEPS, logger=False, enable_checkpointing=False, **settings).fit(module, loader)


def wide_mlp() -> None:
    """Its optimizer's temporaries are what does not fit."""
    with torch.device("cuda"):
        model = nn.Sequential(*[nn.Linear(16384, 16384) for _ in range(int(0.215 * torch.cuda.mem_get_info()[1]) >> 30)])
    optimizer = torch.optim.AdamW(model.parameters(), **fixed(lr=1e-5))
    for _ in range(STEPS):
        model(torch.ones(64, 16384, device="cuda")).mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def swin_scoring() -> None:
    """It scores a model in eval mode, with gradients on."""
    from torchvision.models import swin_b

    model = swin_b().cuda().eval()
    exec("\n    ".join([*FIX, "model(images)"]), {"torch": torch, "model": model, "images": torch.ones(1536, 3, 224, 224).cuda()})


def lstm_total() -> None:
    """It adds up losses that were never run backward."""
    model, total = nn.LSTM(1024, 1024, 2).cuda(), 0
    add = compile(FIX[0] if FIX else "total = total + loss", "line", "exec")
    for _ in range(400):
        names = {"total": total, "loss": model(torch.ones(64, 128, 1024, device="cuda"))[0].mean()}
        exec(add, names)
        total = names.pop("total")


def convnext_ddp() -> None:
    from torchvision.models import convnext_base

    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29571")
    torch.distributed.init_process_group("nccl", rank=0, world_size=1)
    model = nn.parallel.DistributedDataParallel(convnext_base().cuda())
    optimizer = torch.optim.AdamW(model.parameters())
    batch_size = fixed(batch_size=640)["batch_size"]
    for _ in range(STEPS):
        model(torch.ones(batch_size, 3, 224, 224, device="cuda")).mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def gpt2_generation() -> None:
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config(n_layer=24, n_embd=1024, n_head=16)).eval()
    prompts = torch.randint(5, 30000, (fixed(batch_size=1024)["batch_size"], 900), device="cuda")
    model.generate(prompts, min_new_tokens=8, max_new_tokens=8, do_sample=False, pad_token_id=0)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
