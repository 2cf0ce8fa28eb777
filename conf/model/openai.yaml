# @package _global_
# OpenAI's current models reason and call tools together only through the Responses API.
defaults:
  - base/settings
  - base/study
  - _self_
  - override /sandbox: docker

model:
  preset: openai
  name: gpt-6.2-sol
  base_url: https://api.openai.com/v1/responses
  api_key_env: OPENAI_API_KEY
  # Prices rise for requests of more than 272,000 tokens.
  context_tokens: 272000
  request:
    stream: true
    reasoning:
      effort: high
