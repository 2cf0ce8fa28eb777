def score(answer: float) -> float:
    return answer
