# @package _global_
# Three providers beside the catalogue team: doit study=packing26 sweep=models
# Each provider whose API key is set bills two studies. Select others with model=none,ollama.
hydra:
  sweeper:
    params:
      model: none,glm,deepseek,openai
      seed: 1,2
