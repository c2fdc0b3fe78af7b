"""Conservative Q-learning on Atari caches, with tianshou.

python examples/atari_cql.py cache/atari/Pong
"""

import argparse

import torch
from gymnasium.spaces import Discrete
from tianshou.algorithm import DiscreteCQL
from tianshou.algorithm.modelfree.qrdqn import QRDQNPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.utils.torch_utils import policy_within_training_step
from torch import nn

from trajcache.load import AtariTransitions
from trajcache.load.tianshou import replay_buffer

QUANTILES = 16

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shards", nargs="+")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--steps", type=int, default=50, help="updates in an epoch")
parser.add_argument("--n-step", type=int, default=1, help="more than 1 needs whole episodes")
options = parser.parse_args()


class Network(nn.Module):
    def __init__(self, actions):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(4, 16, 8, stride=4), nn.GroupNorm(1, 16), nn.ReLU()),
            *(nn.Conv2d(16, 32, 4, stride=2), nn.GroupNorm(1, 32), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(32 * 9 * 9, 256), nn.LayerNorm(256), nn.ReLU()),
            *(nn.Linear(256, actions * QUANTILES), nn.Unflatten(1, (actions, QUANTILES))),
        )

    def forward(self, obs, state=None, info=None):
        return self.layers(torch.as_tensor(obs, device=self.layers[0].weight.device) / 255), state


torch.manual_seed(0)
buffer = replay_buffer(AtariTransitions(options.shards))
actions = int(buffer.act.max()) + 1
algorithm = DiscreteCQL(
    policy=QRDQNPolicy(model=Network(actions), action_space=Discrete(actions)),
    optim=AdamOptimizerFactory(lr=3e-4),
    num_quantiles=QUANTILES,
    n_step_return_horizon=options.n_step,
    target_update_freq=200,
).to("cuda" if torch.cuda.is_available() else "cpu")

with policy_within_training_step(algorithm.policy):
    for epoch in range(options.epochs):
        losses = [algorithm.update(buffer, sample_size=32).loss for _ in range(options.steps)]
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.4f}")
