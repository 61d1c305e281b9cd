"""What the benchmarks share. `support`, beside this folder, is a link to the tests' own helpers."""
