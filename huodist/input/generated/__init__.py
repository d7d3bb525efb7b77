"""Made-up transactions, for benchmarks and the demo."""
