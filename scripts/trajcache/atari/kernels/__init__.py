"""The two inner loops that no library does fast enough, compiled by numba: undoing PNG filters, and deflating frames.

They work on bare pointers and allocate nothing. Only `loading` is imported on a usual run.
"""
