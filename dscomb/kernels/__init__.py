"""Compiled loops: arrays in, arrays out, serial, with the GIL released."""
