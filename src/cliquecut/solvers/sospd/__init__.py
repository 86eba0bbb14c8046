"""SoSPD: its steps, its duals and its guarantee."""
