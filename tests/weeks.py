"""Random sales over some weeks, and their windows by brute force."""

from datetime import date, timedelta

from hypothesis import strategies as st

MONDAY = date(2020, 12, 7)  # four weeks before 2021-W01, in a year of 53
BASKETS = st.dictionaries(st.sampled_from("abcde"), st.integers(1, 9), min_size=1)
SALES = st.lists(
    st.tuples(st.integers(0, 70).map(lambda days: MONDAY + timedelta(days)), BASKETS), min_size=1, max_size=25
)


def lines(sales):
    return [
        {"transaction": number, "day": day, "item": item, "utility": value}
        for number, (day, basket) in enumerate(sales)
        for item, value in basket.items()
    ]


def weekly_windows(sales, length):
    """By label, the baskets of each window that has any."""
    weeks = [(day - MONDAY).days // 7 for day, _ in sales]
    windows = {
        "{}-W{:02}".format(*(MONDAY + timedelta(7 * last)).isocalendar()): [
            basket for week, (_, basket) in zip(weeks, sales, strict=True) if last - length < week <= last
        ]
        for last in range(max(weeks) + 1)
    }
    return {label: baskets for label, baskets in windows.items() if baskets}
