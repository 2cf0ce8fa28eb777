# @package _global_
# Any OpenAI-compatible endpoint. If it needs a key, set model.api_key_env too.
defaults:
  - base/settings
  - base/study
  - _self_
  - override /sandbox: docker

model:
  preset: compatible
  name: ???
  base_url: ???
