"""Benchmarks beside the peers. Run them from the checkout, as `python -m benchmarks.NAME`."""
