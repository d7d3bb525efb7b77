"""Finding the columns and the shape of a table. It is imported only when the options may not say enough."""
