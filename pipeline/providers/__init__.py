"""Clients for model APIs.

To add a provider, implement `contract.Provider` in a new module of this package and construct it in
`factory.py`. A service with an OpenAI-compatible endpoint needs no code, only a preset in
`conf/model/`.
"""

from inforsi.pipeline.providers.contract import Completion, Message, Provider
from inforsi.pipeline.providers.factory import open_provider, validate_endpoint
from inforsi.pipeline.providers.prices import get_price
from inforsi.pipeline.providers.probing import probe_model

__all__ = [
    "Completion",
    "Message",
    "Provider",
    "get_price",
    "open_provider",
    "probe_model",
    "validate_endpoint",
]
