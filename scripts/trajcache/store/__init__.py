"""Outputs that are whole or absent, and that know their origin."""
