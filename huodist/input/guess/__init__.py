"""Finding the columns and the shape of a table. It is imported only when the options may not say enough.

Start with `rules`, which lists what must be true of a reading. `evidence` has the first rows that the rules are asked
of. `lines` and `rows` propose readings, and `readings` tries them and words the advice.
"""
