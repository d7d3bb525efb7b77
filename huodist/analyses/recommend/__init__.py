"""`recommend`: rules learnt from sales, the offers that rules make, and the test of how good they are."""
