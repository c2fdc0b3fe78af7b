"""Headless OpenGL."""


def current_driver() -> dict[str, str]:
    """Name the driver behind the current context."""
    from OpenGL import GL

    return {
        "gl_renderer": GL.glGetString(GL.GL_RENDERER).decode(),
        "gl_version": GL.glGetString(GL.GL_VERSION).decode(),
    }
