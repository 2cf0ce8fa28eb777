# @package _global_
# Ollama silently truncates long requests: start it with OLLAMA_CONTEXT_LENGTH=65536.
defaults:
  - base/settings
  - base/study
  - _self_
  - override /sandbox: docker

model:
  preset: ollama
  name: gpt-oss:20b
  base_url: http://127.0.0.1:11434/v1
  context_tokens: 65536
  # Members queue for one local model.
  timeout: 7200
  price:
    input: 0
    cached_input: 0
    output: 0
