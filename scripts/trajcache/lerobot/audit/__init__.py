"""The audit: worker processes scan each file, and the scans are then held against the metadata."""
