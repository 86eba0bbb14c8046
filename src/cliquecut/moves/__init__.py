"""Move-making: the kinds of move, the engine that makes one by a minimum cut, and their schedules."""
