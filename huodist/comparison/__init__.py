"""`compare`: which patterns differ between segments or periods. Start with `Comparison.result`."""
