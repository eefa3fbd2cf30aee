"""Lightning starts no processes here: it takes its rank from a launcher, from Slurm or from its variables."""

import os

import lightning
import torch
from common import say


class Line(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch: torch.Tensor) -> torch.Tensor:
        total = torch.tensor([self.global_rank + 1])
        torch.distributed.all_reduce(total)
        say(f"rank {self.global_rank}/{self.trainer.world_size} sum {total.item()}")
        return self.layer(batch).sum()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters())


nodes, devices = int(os.environ["ACCEL_NUM_NODES"]), int(os.environ["ACCEL_CHIPS_PER_NODE"])
trainer = lightning.Trainer(
    accelerator="cpu", strategy="ddp", num_nodes=nodes, devices=devices, max_steps=1, barebones=True
)
trainer.fit(Line(), torch.utils.data.DataLoader(torch.ones(8, 1)))
