"""Clone a goal-conditioned policy from a state cache, and count its successes in OGBench's evaluation tasks.

python examples/state_success.py cache/cube_state_b1000.npz
"""

import argparse

import gymnasium
import numpy as np
import ogbench  # noqa: F401  (registers the environments)
import torch
from torch import nn

from trajcache.load import OgbenchSamples
from trajcache.load.torch import Loader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cache")
parser.add_argument("--env", default="cube-single-v0")
parser.add_argument("--epochs", type=int, default=40)
parser.add_argument("--episodes", type=int, default=20, help="for each of the environment's tasks")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

torch.manual_seed(options.seed)
samples = OgbenchSamples(options.cache)
loader = Loader(samples, batch_size=256, seed=options.seed)
inputs, outputs = 2 * len(samples[0]["observation"]), len(samples[0]["action"])
policy = nn.Sequential(
    *(nn.Linear(inputs, 256), nn.LayerNorm(256), nn.GELU()),
    *(nn.Linear(256, 256), nn.LayerNorm(256), nn.GELU()),
    *(nn.Linear(256, 256), nn.LayerNorm(256), nn.GELU()),
    nn.Linear(256, outputs),
)
optimizer = torch.optim.Adam(policy.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=options.epochs * len(loader))

for epoch in range(options.epochs):
    total = 0.0
    for batch in loader:
        loss = nn.functional.l1_loss(policy(torch.cat([batch["observation"], batch["goal"]], 1)), batch["action"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        total += loss.item()
    print(f"epoch {epoch}: loss {total / len(loader):.4f}")


@torch.no_grad()
def succeeds(env, task, seed):
    observation, info = env.reset(seed=seed, options={"task_id": task, "render_goal": False})
    goal, is_over = info["goal"], False
    while not is_over:
        action = policy(torch.tensor(np.concatenate([observation, goal]), dtype=torch.float32))
        observation, _, terminated, truncated, info = env.step(action.clamp(-1, 1).numpy())
        is_over = terminated or truncated
    return bool(info["success"])


env = gymnasium.make(options.env, disable_env_checker=True)
rates = []
for task in range(1, env.unwrapped.num_tasks + 1):
    rates.append(np.mean([succeeds(env, task, 1000 * task + episode) for episode in range(options.episodes)]))
    print(f"task {task}: {rates[-1]:.0%}")
print(f"success rate: {np.mean(rates):.0%} of {len(rates) * options.episodes} episodes")
