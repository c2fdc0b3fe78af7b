"""The loaders under the real torch, tianshou and TensorFlow. Each function runs in an environment that has them."""

import contextlib
import copy
import multiprocessing
import pickle
import time
from unittest import mock

import numpy as np

from support.load_checks import all_rows, digests
from trajcache.errors import TrajcacheError
from trajcache.load import AtariTransitions, OgbenchSamples, Windows


@contextlib.contextmanager
def refused(words):
    try:
        yield
    except TrajcacheError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"not refused: {words}")


def torch_loaders(pixels, shuffled, episodes, store):
    import torch
    from torch.utils.data import ConcatDataset, DataLoader, Subset, default_collate

    from trajcache.load.torch import Loader, Samples

    readers = [AtariTransitions(shuffled), AtariTransitions(episodes), OgbenchSamples(pixels), Windows(store, 3)]
    for reader in readers:
        rows = all_rows(reader)
        for workers in (0, 3):
            loader = Loader(reader, 4, num_workers=workers, persistent_workers=workers > 0)
            first, second = list(loader), list(loader)
            assert len(first) == len(loader) and isinstance(first[0]["action"], torch.Tensor)
            assert sorted(digests(*first)) == sorted(digests(*second)) == sorted(rows)
            assert digests(*first) != digests(*second)
            loader.set_epoch(0)
            assert digests(*loader) == digests(*first)
        assert digests(*Loader(reader, 2, shuffle=False, num_workers=2)) == rows
        samples = Samples(reader)
        assert digests(*DataLoader(samples, 50, num_workers=1)) == rows
        assert digests(*DataLoader(Subset(samples, [2, 0]), 2)) == [rows[2], rows[0]]

    slow, here = Loader(readers[2], 2, num_workers=1, worker_init_fn=lambda _: time.sleep(0.3)), Loader(readers[2], 2)
    assert [digests(*batches) for batches in (iter(slow), iter(slow))] == [digests(*here), digests(*here)]
    with refused("this process's rank"):
        Loader(readers[2], 2, ranks=2)

    def mark(batch):
        for sample in batch:
            sample["action"] = 7
        return default_collate(batch)

    pair, rows = Samples(readers[2]), all_rows(readers[2])
    assert next(iter(DataLoader(pair, 2, collate_fn=mark)))["action"].tolist() == [7, 7]
    for cut in (slice(None, None, -1), slice(2)):
        assert digests(default_collate(pair.__getitems__(range(len(pair)))[cut])) == rows[cut]
    assert digests(*DataLoader(ConcatDataset([pair, pair]), 5)) == rows * 2

    spawned = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"}
    loader, here = Loader(readers[0], 16, **spawned), Loader(readers[0], 16)
    assert [digests(*loader), digests(*loader)] == [digests(*here), digests(*here)]

    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    for rank in range(2):
        context.Process(target=_rank, args=(readers[0], rank, f"{shuffled}/../group", queue), daemon=True).start()
    assert sorted(queue.get(timeout=120) + queue.get(timeout=120)) == sorted(all_rows(readers[0]))


def _rank(reader, rank, meeting_place, queue):
    import os

    import torch

    from trajcache.load.torch import Loader

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{meeting_place}", rank=rank, world_size=2)
    rows = digests(*Loader(reader, 16))
    torch.distributed.barrier()
    queue.put(rows)


def healthy_items(audit, length):
    from torch.utils.data import DataLoader

    from trajcache.load.torch import healthy_subset

    subset = healthy_subset(list(range(int(length))), audit)
    assert type(subset.indices[0]) is int
    return [row for batch in DataLoader(subset, 8) for row in batch.tolist()]


def tianshou_buffers(states, pixels, shuffled, episodes):
    import torch
    from tianshou.algorithm import Algorithm

    from trajcache.load.tianshou import replay_buffer

    def value(observations):
        return observations.reshape(len(observations), -1).mean(1, dtype=np.float64)

    def returns(buffer, steps):
        def target(buffer, indices):
            return torch.tensor(value(buffer[indices].obs_next))

        batch, indices = buffer.sample(len(buffer))
        return indices, Algorithm.compute_nstep_return(batch, buffer, indices, target, 0.5, steps).returns.ravel()

    keys = ("observation", "action", "reward", "next_observation", "terminated", "truncated")
    readers = [AtariTransitions(path, buffer_bytes=4 << 20) for path in (episodes, shuffled)]
    for reader in readers + [OgbenchSamples(path, (*keys, "goal")) for path in (states, pixels)]:
        buffer, rows = replay_buffer(reader), reader.read(np.arange(len(reader)))
        if "goal" in rows:
            rows |= {key: np.concatenate([rows[key], rows["goal"]], -1) for key in ("observation", "next_observation")}
        for copied in (buffer, pickle.loads(pickle.dumps(buffer)), copy.deepcopy(buffer)):
            batch, indices = copied.sample(40)
            for name, key in zip(("obs", "act", "rew", "obs_next", "terminated", "truncated"), keys, strict=True):
                assert np.array_equal(batch[name], rows[key][indices]), name
            assert np.array_equal(batch.done, batch.terminated | batch.truncated)
        assert np.array_equal(buffer[1].obs, rows["observation"][1])

        steps, ahead = 1 if reader is readers[1] else 3, value(rows["next_observation"])
        for row, found in zip(*returns(buffer, steps), strict=True):
            last = row
            while last < row + steps - 1 and not (rows["terminated"][last] or rows["truncated"][last]):
                last += 1
            terms = [*rows["reward"][row : last + 1], 0 if rows["terminated"][last] else ahead[last]]
            expected = sum(term * 0.5**age for age, term in enumerate(terms))
            assert np.isclose(float(found), expected, atol=1e-5), (reader, row, found, terms)

    buffer = replay_buffer(readers[1], seed=1)
    first, second = buffer.sample_indices(len(buffer)), buffer.sample_indices(len(buffer))
    assert sorted(first) == sorted(second) == list(range(len(buffer))) and list(first) != list(second)
    with refused("rows are shuffled"):
        returns(buffer, 3)
    with refused("rows are shuffled"):
        buffer.sample(0)
    rows = readers[1].read(np.arange(len(readers[1])))
    buffer = replay_buffer(AtariTransitions(shuffled, buffer_bytes=1))
    interrupt = mock.patch("concurrent.futures.Future.exception", side_effect=KeyboardInterrupt)
    with interrupt, contextlib.suppress(KeyboardInterrupt):
        buffer.sample(len(buffer))
        raise AssertionError("no block gave up its slot")
    batch, indices = buffer.sample(len(buffer))
    assert np.array_equal(batch.obs, rows["observation"][indices])
    with refused("stack_num"):
        buffer.get([0], "obs", stack_num=4)
    with refused("read-only"):
        buffer.add(buffer[0])


def tianshou_trainer(states):
    """The offline trainer itself, with a continuous algorithm."""
    from gymnasium.spaces import Box
    from tianshou.algorithm import TD3BC
    from tianshou.algorithm.modelfree.ddpg import ContinuousDeterministicPolicy
    from tianshou.algorithm.optim import AdamOptimizerFactory
    from tianshou.trainer import OfflineTrainerParams
    from tianshou.utils.net.common import Net
    from tianshou.utils.net.continuous import ContinuousActorDeterministic, ContinuousCritic

    from trajcache.load.tianshou import replay_buffer

    buffer = replay_buffer(OgbenchSamples(states))
    width, actions = buffer.obs.shape[1], buffer.act.shape[1]
    actor = ContinuousActorDeterministic(preprocess_net=Net(state_shape=width, hidden_sizes=[32]), action_shape=actions)
    algorithm = TD3BC(
        policy=ContinuousDeterministicPolicy(actor=actor, action_space=Box(-1, 1, (actions,))),
        policy_optim=AdamOptimizerFactory(lr=3e-3),
        critic=ContinuousCritic(
            preprocess_net=Net(state_shape=width, action_shape=actions, hidden_sizes=[32], concat=True)
        ),
        critic_optim=AdamOptimizerFactory(),
        alpha=0.1,
    )

    def error():
        return np.square(actor(buffer.obs)[0].detach().numpy() - buffer.act).mean()

    before = error()
    settings = {"max_epochs": 1, "epoch_num_steps": 200, "batch_size": 8, "show_progress": False, "verbose": False}
    algorithm.run_training(OfflineTrainerParams(buffer=buffer, **settings))
    assert error() < before / 2


def tensorflow_pipeline(pixels):
    from trajcache.load.tensorflow import dataset

    reader = OgbenchSamples(pixels, ("observation", "goal", "action", "terminated"))
    batches = dataset(reader, 3, seed=5)
    expected = [batch for epoch in range(2) for batch in reader.batches(3, seed=5, epoch=epoch)]
    assert digests(*batches.repeat(2).as_numpy_iterator()) == digests(*expected)
    assert 2 * len(batches) == len(expected)
    assert dataset(reader, 3, drop_last=True).element_spec["goal"].shape == (3, 64, 64, 3)
