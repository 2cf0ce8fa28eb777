def solve() -> float:
    return 1.0
