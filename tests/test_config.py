import re
from pathlib import Path

import pytest
import yaml

from trajcache.config import load_config
from trajcache.config.fields import Section
from trajcache.errors import TrajcacheError

CONFIG_FOLDER = Path(__file__).parents[1] / "config"


def test_the_shipped_file_holds_the_defaults():
    assert load_config(yaml.safe_load((CONFIG_FOLDER / "config.yaml").read_text())) == load_config({})


def test_every_key_is_documented():
    manual = (CONFIG_FOLDER / "README.md").read_text()

    def keys(section):
        for name, value in section:
            yield from (f"{name}.{key}" for key in keys(value)) if isinstance(value, Section) else [name]

    assert [key for key in keys(load_config({})) if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ogbench": {"budget": [10]}}, "unknown key 'ogbench.budget'. Did you mean 'budgets'?"),
        ({"Cache_Dir": "x"}, "unknown key 'Cache_Dir'. Did you mean 'cache_dir'?"),
        ({"atari": {"zzz": 1}}, "unknown key 'atari.zzz'. The keys are: url, games"),
        ({"lerobot": {"datasets": {"arm": {"pth": "x"}}}}, "'lerobot.datasets.arm.pth'"),
        ({"ogbench": {"budgets": [0]}}, "ogbench.budgets.0"),
        ({"ogbench": {"budgets": [True]}}, "ogbench.budgets.0"),
        ({"ogbench": {"renderer": "quick"}}, "ogbench.renderer"),
        ({"ogbench": {"root": " "}}, "ogbench.root: must not be empty"),
        ({"ogbench": {"env": "visual-scene-v0"}}, "cube environments"),
        ({"ogbench": "fast"}, "ogbench"),
        ({"cache_dir": "a{b}"}, "wildcard"),
        ({"cache_dir": "a<b>"}, "variable"),
        ({"lerobot": {"datasets": {"<arm>": "x"}}}, "<word>"),
    ],
)
def test_a_mistake_is_named(values, message):
    with pytest.raises(TrajcacheError, match=re.escape(message)):
        load_config(values)


def test_values_as_people_type_them(monkeypatch):
    monkeypatch.setenv("HOME", "/home/lab")
    typed = {"root": "~/release/", "renderer": "Fast", "budgets": "0050", "require_gpu": "false"}
    clean = {"root": "/home/lab/release", "renderer": "fast", "budgets": [50], "require_gpu": False}
    assert load_config({"ogbench": typed, "atari": None, "cache_dir": None}) == load_config({"ogbench": clean})
