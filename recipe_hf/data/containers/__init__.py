"""Bytes to rows. Libraries decode and parse; what a row means is left to the layouts."""
