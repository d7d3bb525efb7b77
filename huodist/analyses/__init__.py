"""What the commands compute. Each analysis is a miner for the run, built on the search and the measures."""
