"""The parts shared by the benchmarks of search quality: peers, racing and ablation."""
