"""Finding the columns and the shape of a table. It is imported only when the options don't say enough.

Names and a sample of the rows give guesses (`sales`, `tables`). Each is tried on the sample through the real
reading path, and one that holds is a `Reading`: a set of options. `search` has the way in.
"""
