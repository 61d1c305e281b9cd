"""Upper bounds on counts, where None is no bound."""


def tighter(one: int | None, other: int | None) -> int | None:
    return other if one is None else one if other is None else min(one, other)


def exceeds(count: int, most: int | None) -> bool:
    return most is not None and count > most
