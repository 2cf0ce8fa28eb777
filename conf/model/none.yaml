# @package _global_
# The catalogue team: no model, no key, no cost.
defaults:
  - base/settings
  - _self_

model:
  preset: none
  name: null
  base_url: null
