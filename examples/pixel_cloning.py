"""Goal-conditioned behaviour cloning from pixels, with torch.

python examples/pixel_cloning.py cache/pix_b0010_frames.npy
"""

import argparse

import torch
from torch import nn

from trajcache.load import OgbenchSamples
from trajcache.load.torch import Loader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cache")
parser.add_argument("--epochs", type=int, default=20)
options = parser.parse_args()

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
samples = OgbenchSamples(options.cache)
loader = Loader(samples, batch_size=32)
policy = nn.Sequential(
    *(nn.Conv2d(6, 16, 4, stride=4), nn.GroupNorm(1, 16), nn.ReLU()),
    *(nn.Conv2d(16, 32, 3, stride=2), nn.GroupNorm(1, 32), nn.ReLU()),
    *(nn.Flatten(), nn.LazyLinear(128), nn.LayerNorm(128), nn.ReLU()),
    nn.Linear(128, len(samples[0]["action"])),
).to(device)
optimizer = torch.optim.Adam(policy.parameters(), 3e-4)

for epoch in range(options.epochs):
    total = 0.0
    for batch in loader:
        pixels = torch.cat([batch["observation"], batch["goal"]], dim=-1).to(device)
        loss = nn.functional.mse_loss(policy(pixels.permute(0, 3, 1, 2) / 127.5 - 1), batch["action"].to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"epoch {epoch}: loss {total / len(loader):.4f}")
