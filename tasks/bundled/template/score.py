import json
import math
from pathlib import Path


def score(tour: list[int]) -> float:
    cities = json.loads(Path("data/cities.json").read_bytes())
    if sorted(tour) != list(range(len(cities))):
        raise ValueError("The tour must visit every city exactly once.")
    return sum(math.dist(cities[tour[i - 1]], cities[tour[i]]) for i in range(len(tour)))
