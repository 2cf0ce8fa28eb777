# @package _global_
# DeepSeek reasons by default, and keeps an idle connection alive without streaming.
defaults:
  - base/settings
  - base/study
  - _self_
  - override /sandbox: docker

model:
  preset: deepseek
  name: deepseek-flash
  base_url: https://api.deepseek.com
  api_key_env: DEEPSEEK_API_KEY
  context_tokens: 256000
  request:
    reasoning_effort: high
