"""Reads a log and names the cause and the fix. What it knows is data, under rules/ and in each engine's logs/."""
