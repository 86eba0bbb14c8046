"""Message passing: TRW-S, its higher-order form, and belief propagation. Private."""
