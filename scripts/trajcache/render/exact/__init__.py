"""The environment's own renderer: the pixels that a policy sees in evaluation, bit for bit."""

from trajcache.render.exact.checked import ExactRenderer
from trajcache.render.plain import plain_frames

__all__ = ["ExactRenderer", "plain_frames"]
