"""How results are worded and drawn for a person: the cautions, the charts and the report."""
