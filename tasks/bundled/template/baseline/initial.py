import json
from pathlib import Path


def solve() -> list[int]:
    cities = json.loads(Path("data/cities.json").read_bytes())
    return sorted(range(len(cities)), key=lambda city: cities[city])
