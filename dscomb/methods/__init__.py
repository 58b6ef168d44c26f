"""The ways to a law: Monte-Carlo, enumeration, and bounds from the SC-graph."""
