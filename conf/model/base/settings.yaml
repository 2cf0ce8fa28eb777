# @package _global_
# The default settings of every preset. docs/models.md explains each key.
model:
  preset: ???
  name: ???
  base_url: ???
  api_key_env: null
  request: {}
  context_tokens: 128000
  # Long, as a request that times out is still billed.
  timeout: 1800
  retries: 6
  price:
    input: null
    cached_input: null
    output: null
