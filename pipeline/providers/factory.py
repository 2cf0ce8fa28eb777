"""Construct a provider from its settings."""

from inforsi.pipeline.core.settings import ModelSettings
from inforsi.pipeline.providers.contract import Provider
from inforsi.pipeline.providers.endpoint import Endpoint
from inforsi.pipeline.providers.openai_compatible import OpenAICompatibleProvider


def open_provider(settings: ModelSettings) -> Provider:
    """Return a thread-safe provider for the configured model."""
    return OpenAICompatibleProvider(settings)


def validate_endpoint(settings: ModelSettings) -> None:
    """Raise Stopped if the API key, `base_url` or `request` is invalid. Send no request."""
    if settings.name is not None:
        Endpoint.from_settings(settings)
