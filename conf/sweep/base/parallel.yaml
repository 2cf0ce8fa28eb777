# @package _global_
# A separate file, as a sweep file cannot override an `override` in the primary config.
defaults:
  - override /hydra/launcher: joblib
