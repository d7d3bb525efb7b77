"""Small random databases, and options to mine them with."""

import random

from hypothesis import strategies as st


def database(seed, lowest):
    """Few items and few different values, so that ties and perfect items are common."""
    chance = random.Random(seed)
    width, values = chance.randint(1, 9), [chance.randint(lowest, 9) for _ in range(chance.randint(1, 5))]
    odds = [chance.choice([0.15, 0.5, 0.85, 1]) for _ in range(width)]
    baskets = [
        {item: chance.choice(values) for item in range(width) if chance.random() < odds[item]}
        for _ in range(chance.randint(1, 14))
    ]
    return [basket or {0: 1} for basket in baskets]


@st.composite
def questions(draw):
    by = draw(st.sampled_from(["occupancy", "utility", "support"]))
    baskets = database(draw(st.integers(0, 10**6)), draw(st.sampled_from([-9, 1])) if by == "utility" else 0)
    items = draw(st.permutations(sorted({item for basket in baskets for item in basket})))
    optional = {
        "min_length": st.integers(1, 3),
        "max_length": st.integers(3, 5),
        "include": st.integers(1, 2).map(lambda count: items[:count]),
        "exclude": st.just(items[2:3]),
        "closed": st.booleans(),
        "maximal": st.booleans(),
        "top": st.sampled_from([1, 2, 5, 20]),
        "min_lift": st.sampled_from([0.9, 1, 1.1]),
        "max_overlap": st.sampled_from([0, 0.5, 0.75, 1]),
        "occupancy": st.sampled_from([0.1, 0.25, 0.5, 0.75, 1.0]),
        "utility": st.integers(-20, 120),
    }
    names = draw(st.sets(st.sampled_from(list(optional)), max_size=4)) | draw(st.sets(st.just(by)))
    options = {name: draw(optional[name]) for name in sorted(names - {"occupancy", "utility", "support"})}
    if by in names and by != "support":
        options[f"min_{by}"] = draw(optional[by])
    return baskets, {"by": by, "min_support": draw(st.integers(1, 4)), **options}
