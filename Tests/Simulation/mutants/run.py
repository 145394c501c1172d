"""Breaks weir in one way at a time, in a copy, and checks that the simulation notices."""
