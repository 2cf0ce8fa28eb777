# @package _global_
# The primary config of sweeps. docs/sweeps.md describes the format of a sweep file.
defaults:
  - /sweep/base/parallel
  - optional /sweep/base/launcher: null
  - /sweep: null
  - _self_
