"""How results are worded and drawn for a person, in a terminal, a notebook or a report."""
