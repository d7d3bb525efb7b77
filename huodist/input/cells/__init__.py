"""From cells of any type to ids, numbers and times."""
