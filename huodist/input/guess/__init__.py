"""Finding the columns and the shape of a table. It is imported only when the options may not say enough.

The names (`vocabulary`) and a sample of the rows (`evidence`) give guesses (`sales`, `tables`). The `guesser` tries
each on the sample through the real reading path, and one that holds is a `Reading`. Start with `completion`.
"""
