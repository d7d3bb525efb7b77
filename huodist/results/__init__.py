"""Results: `Result`, its files and folders, and how it is worded and drawn for a person."""
