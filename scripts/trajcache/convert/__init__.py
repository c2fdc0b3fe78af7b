"""Conversions between formats: each joins one source's reader to another's writer, through `Episode`."""
