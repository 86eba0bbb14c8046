"""Methods for costs with a structure on which expansions fail: ordered, convex or repulsive."""
