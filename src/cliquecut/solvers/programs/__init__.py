"""Linear and integer programs on HiGHS, and the exact search around them. Private."""
