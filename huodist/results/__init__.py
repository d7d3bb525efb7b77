"""Results, and the files and folders that store them."""
