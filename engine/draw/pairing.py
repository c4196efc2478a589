"""Let an added box take the place of a removed one, so that neither pane is half empty."""

from __future__ import annotations

from collections import defaultdict

from engine.draw.scene import Form, Role, Scene, depths


def shared_places(before: Scene, after: Scene) -> dict[str, str]:
    """For keys of `after`, the keys of `before` whose place they take."""
    places: dict[str, str] = {}
    old_rows, new_rows = _rows(before, Role.REMOVED), _rows(after, Role.ADDED)
    for old, new in _aligned(before, old_rows, after, new_rows):
        places.update(_paired(before, old, after, new))
    # "12 more readers" is named after a value, which the patch may have replaced.
    old, new = (
        [key for key, box in one.boxes.items() if box.form is Form.NOTE and key not in other.boxes]
        for one, other in ((before, after), (after, before))
    )
    return places | _paired(before, old, after, new)


def _rows(scene: Scene, role: Role) -> list[list[str]]:
    """The boxes of one role, from the top down."""
    rows = defaultdict(list)
    keys = (key for key, box in scene.boxes.items() if box.role is role)
    for key, depth in depths(keys, scene.arrows).items():
        rows[depth].append(key)
    return [rows[depth] for depth in sorted(rows)]


def _aligned(
    before: Scene, old: list[list[str]], after: Scene, new: list[list[str]]
) -> list[tuple[list[str], list[str]]]:
    """Slide the side with fewer rows along the other, to where most ops are alike."""

    def pairs(shift: int) -> list[tuple[list[str], list[str]]]:
        rows = (old[shift:], new) if len(old) > len(new) else (old, new[shift:])
        return list(zip(*rows, strict=False))

    def fit(shift: int) -> tuple[int, float]:
        alike = sum(
            bool({before.boxes[key].title for key in a} & {after.boxes[key].title for key in b})
            for a, b in pairs(shift)
        )
        return alike, -abs(shift - slack / 2)

    slack = abs(len(old) - len(new))
    return pairs(max(range(slack + 1), key=fit))


def _paired(before: Scene, old: list[str], after: Scene, new: list[str]) -> dict[str, str]:
    """Pair the boxes of one row: first those with the same neighbours, then from the middle."""

    def likeness(pair: tuple[str, str]) -> tuple[bool, int, float]:
        a, b = pair
        offset = (old.index(a) - (len(old) - 1) / 2) - (new.index(b) - (len(new) - 1) / 2)
        shared = len(_ends(before, a) & _ends(after, b))
        return before.boxes[a].title == after.boxes[b].title, shared, -abs(offset)

    def fits(a: str, b: str) -> bool:
        """A box may stand where a body was, but not outside its own."""
        frames = after.boxes[b].frames
        return before.boxes[a].frames[: len(frames)] == frames

    pairs = [(a, b) for a in old for b in new if fits(a, b)]
    places: dict[str, str] = {}
    for a, b in sorted(pairs, key=likeness, reverse=True):
        if b not in places and a not in places.values():
            places[b] = a
    return places


def _ends(scene: Scene, key: str) -> set[str]:
    return {end for arrow in scene.arrows if key in arrow[:2] for end in arrow[:2]}
