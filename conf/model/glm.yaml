# @package _global_
# Z.ai. In mainland China, set model.base_url=https://open.bigmodel.cn/api/paas/v4
defaults:
  - base/settings
  - base/study
  - _self_
  - override /sandbox: docker

model:
  preset: glm
  name: glm-5.3
  base_url: https://api.z.ai/api/paas/v4
  api_key_env: ZAI_API_KEY
  context_tokens: 256000
  request:
    stream: true
    # Otherwise the stream sends no data while the model generates a long tool call.
    tool_stream: true
    reasoning_effort: high
