"""Model presets, their prices, and the probe."""

from threading import Event

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from inforsi.eval.loopback import calling
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import ModelSettings, Price
from inforsi.pipeline.providers import get_price, probe_model, validate_endpoint
from tests.providers.support import (
    NO_PRICE,
    complete_with_reply,
    make_completion_response,
    make_settings,
    serve_replies,
)

READY = calling(("report_ready", {"word": "yes"}))
USAGE = {
    "prompt_tokens": 10_000,
    "completion_tokens": 1000,
    "prompt_tokens_details": {"cached_tokens": 8000},
}


@pytest.fixture
def compose_preset(tmp_path):
    """Yield a function that composes a preset with a minimal primary config."""
    (tmp_path / "sandbox").mkdir()
    for kind in ("local", "docker"):
        (tmp_path / "sandbox" / f"{kind}.yaml").write_text(f"kind: {kind}")
    (tmp_path / "minimal.yaml").write_text("defaults: [_self_, sandbox: local, model: none]")
    packaged = "hydra.searchpath=[pkg://inforsi.conf]"
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        yield lambda preset, *overrides: compose(
            "minimal", [packaged, f"model={preset}", *overrides]
        )


def to_model_settings(config):
    return ModelSettings(**OmegaConf.to_container(config.model, resolve=True))


@pytest.mark.parametrize("preset", ["openai", "glm", "deepseek", "ollama"])
def test_preset_has_token_limit_docker_and_price_and_passes_probe(compose_preset, preset):
    config = compose_preset(preset)
    assert config.max_tokens > 4_000_000
    assert config.sandbox.kind == "docker"
    assert to_model_settings(config).preset == preset
    assert (get_price(to_model_settings(config)).output == 0) == (preset == "ollama")
    with serve_replies(READY) as server:
        local = compose_preset(
            preset, f"model.base_url={server.base_url}", "model.api_key_env=null"
        )
        assert probe_model(to_model_settings(local), Event()).cost is not None


def test_none_preset_needs_no_key_or_price(compose_preset):
    config = compose_preset("none")
    validate_endpoint(to_model_settings(config))
    assert (config.model.name, config.sandbox.kind) == (None, "local")
    assert get_price(to_model_settings(config)) is None


def test_compatible_preset_requires_name_and_base_url(compose_preset):
    model = compose_preset("compatible").model
    assert OmegaConf.missing_keys(model) == {"model.name", "model.base_url"}


def test_list_price_requires_known_provider():
    expected = Price(input=2.5, cached_input=1.25, output=10)
    assert get_price(make_settings("https://api.openai.com/v1", name="gpt-4o")) == expected
    assert (
        get_price(make_settings("http://127.0.0.1/v1", name="gpt-4o", preset="openai")) == expected
    )
    assert get_price(make_settings("http://127.0.0.1/v1", name="gpt-4o")) is None
    assert get_price(make_settings("https://api.openai.com/v1")) is None


@pytest.mark.parametrize(
    ("name", "price", "millionths"),
    [
        ("gpt-4o", {}, 2000 * 2.5 + 8000 * 1.25 + 1000 * 10),
        ("gpt-4o", {"output": 0}, 2000 * 2.5 + 8000 * 1.25),
        ("unlisted", {"input": 2, "cached_input": 1, "output": 4}, 4000 + 8000 + 4000),
        ("unlisted", {"input": 2, "output": 4}, 20_000 + 4000),
        ("unlisted", {"input": 2}, None),
        ("unlisted", {}, None),
    ],
)
def test_cost_uses_configured_price_then_list_price(name, price, millionths):
    response = make_completion_response({"content": "x"}, usage=USAGE)
    cost = complete_with_reply(response, preset="openai", name=name, price=NO_PRICE | price).cost
    assert cost == (millionths and pytest.approx(millionths / 1e6))


def test_cost_is_none_without_usage():
    assert (
        complete_with_reply(
            make_completion_response({"content": "x"}), preset="openai", name="gpt-4o"
        ).cost
        is None
    )


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"content": "I have no tools."}, "drops `tools`"),
        (make_completion_response({"content": None}, "length"), "output limit"),
        (calling(("report_ready", '{"wo')), "malformed"),
    ],
)
def test_probe_error_names_cause(reply, reason):
    with serve_replies(reply) as server, pytest.raises(Stopped, match=reason):
        probe_model(make_settings(server.base_url), Event())
