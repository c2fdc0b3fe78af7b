"""Episodes in the official datasets' format, with the live environment's frames. Nothing of trajcache's is used."""

import functools
import warnings

import numpy as np

FAMILIES = {
    "cube": "cube-double-play-v0",
    "scene": "scene-play-v0",
    "puzzle": "puzzle-3x3-play-v0",
    "antmaze": "antmaze-teleport-navigate-v0",
    "humanoidmaze": "humanoidmaze-medium-navigate-v0",
}


def visual_env_id(dataset):
    *task, _, version = dataset.split("-")
    return "-".join(["visual", *task, version])


@functools.cache
def _environment(dataset, collecting):
    import gymnasium
    import ogbench  # noqa: F401

    options = {"mode": "data_collection"} if collecting and "maze" not in dataset else {}
    with warnings.catch_warnings(action="ignore"):
        return gymnasium.make(
            visual_env_id(dataset), terminate_at_goal=False, disable_env_checker=True, **options
        ).unwrapped


def _oracle(env, observation, info):
    from ogbench.manipspace.oracles.plan import button_plan, cube_plan, drawer_plan, window_plan

    kinds = {
        "cube": cube_plan.CubePlanOracle,
        "button": button_plan.ButtonPlanOracle,
        "drawer": drawer_plan.DrawerPlanOracle,
        "window": window_plan.WindowPlanOracle,
    }
    oracle = kinds[info["privileged/target_task"]](env=env, noise=0.1, noise_smoothing=0.5)
    oracle.reset(observation, info)
    return oracle


def play(dataset, rows, stride=1, seed=0, collecting=True, start_xy=None, refresh=False):
    """Every `stride`-th step of an episode, played as OGBench's generation scripts do, with all digits of its states.

    If not `collecting`, it is played in the environment that evaluates a policy. Where there is no scripted oracle,
    the actions are random. `refresh` has MuJoCo compute the poses again before each frame.
    """
    import mujoco

    def draw():
        if refresh:
            mujoco.mj_forward(env.model, env.data)
        return type(env).render(env)

    env, kept = _environment(dataset, collecting), []
    np.random.seed(seed)
    random = np.random.default_rng(seed)
    env.render = lambda: None  # Frames that are not kept are not drawn.
    with warnings.catch_warnings(action="ignore"):
        _, info = env.reset(seed=seed)
        if start_xy is not None:
            env.set_xy(start_xy)
        observation, action_shape = draw(), env.action_space.shape
        oracle = _oracle(env, None, info) if collecting and "maze" not in dataset else None
        for step in range((rows - 1) * stride + 1):
            action = np.clip(oracle.select_action(None, info) if oracle else random.normal(size=action_shape), -1, 1)
            env.render = draw if (step + 1) % stride == 0 and len(kept) + (step % stride == 0) < rows else lambda: None
            following, *_, info = env.step(action)
            if oracle and oracle.done:
                env.render = lambda: None
                oracle = _oracle(env, *env.set_new_target(p_stack=0.5))
            if step % stride == 0:
                names = [name for name in ("qpos", "qvel", "button_states") if f"prev_{name}" in info]
                row = {"observations": observation, "actions": action, "terminals": len(kept) == rows - 1}
                kept.append(row | {name: info[f"prev_{name}"] for name in names})
            observation = following
    del env.render
    return {name: np.array([row[name] for row in kept]) for name in kept[0]}


def as_stored(arrays):
    """With the types of the official files."""
    return {name: array.astype(np.float32) if array.dtype == float else array for name, array in arrays.items()}


def joined(episodes):
    return {name: np.concatenate([episode[name] for episode in episodes]) for name in episodes[0]}


def write_dataset(folder, name, training, validation):
    folder.mkdir(parents=True, exist_ok=True)
    for ending, arrays in (("", training), ("-val", validation)):
        np.savez_compressed(folder / f"{name}{ending}.npz", **as_stored(arrays))


def replayed(dataset, arrays, rewind=False):
    """The evaluation environment's frames of the stored states. `rewind` takes them back by one physics step."""
    import mujoco

    env, frames = _environment(dataset, collecting=False), []
    if getattr(env, "_never_compiled", False):
        with warnings.catch_warnings(action="ignore"):
            env.reset(seed=0)
    for row, (qpos, qvel) in enumerate(zip(arrays["qpos"].astype(float), arrays["qvel"].astype(float), strict=True)):
        if rewind and row and not arrays["terminals"][row - 1]:
            mujoco.mj_integratePos(env.model, qpos, qvel, -env.model.opt.timestep)
        env.set_state(qpos, qvel, *([arrays["button_states"][row]] if "button_states" in arrays else []))
        frames.append(env.render())
    return np.array(frames)
